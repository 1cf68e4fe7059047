"""Scenes: images with a spectrum at each pixel."""

import numpy as np
from numpy.typing import NDArray
from scipy.io import loadmat
from scipy.ndimage import gaussian_filter

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.profiles import gaussian
from prismless.arrays.resample import resample
from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Floats
from prismless.datasets.catalog import SCENES, Files
from prismless.datasets.download import read
from prismless.datasets.synthetic import thermal_lines
from prismless.errors import InputError, unknown_name
from prismless.optics.planck import ROOM_KELVIN, exitance_on

_LEAVES = 400
# The least and greatest radius of a leaf, as a share of the scene's height.
_RADII = (0.03, 0.3)
# The lens blurs an edge by this many pixels.
_BLUR = 0.6
_CAVE_NM = np.arange(400.0, 701.0, 10.0)
_PLUME_SIDE = 128
# The centre and width, in cm-1, and the absorbance of each band of an invented gas.
_GAS_BANDS = ((950, 25, 0.7), (1150, 50, 0.3))


def paints(axis: SpectralAxis, count: int, rng: np.random.Generator) -> Floats:
    """(sample, band): smooth reflectances between 0.05 and 0.9, as pigments have."""
    orders = np.arange(1, 7)
    waves = np.cos(np.pi * np.outer(orders, axis.in_steps / (len(axis) - 1)))
    return 0.05 + 0.85 / (1 + np.exp(-2 * (rng.normal(size=(count, len(orders))) / orders**1.2) @ waves))


def mosaic_frame(cube: Floats, tile: NDArray[np.intp]) -> Floats:
    """(y, x): of readings (y, x, channel), the channel that a camera with this mosaic has at each pixel."""
    y, x = np.indices(cube.shape[:2])
    return cube[y, x, tile[y % tile.shape[0], x % tile.shape[1]]]


def dead_leaves(spectra: Floats, shape: tuple[int, int], rng: np.random.Generator) -> Floats:
    """(y, x, band): overlapping, shaded discs, each with one of the `spectra` (sample, band).

    Radii that follow a power law give the edges and the range of scales of a photograph: Lee, Mumford and
    Huang, "Occlusion models for natural images" (2001).
    """
    y, x = np.indices(shape) / shape[0]
    material, shading = np.zeros(shape, int), np.full(shape, 0.5)
    radii = np.sort(1 / rng.uniform(1 / _RADII[1], 1 / _RADII[0], _LEAVES))[::-1]
    for radius in radii:
        down, across = y - rng.uniform(), x - rng.uniform(0, shape[1] / shape[0])
        inside = down**2 + across**2 < radius**2
        slope = rng.normal(0, 0.3, 2) / radius
        material[inside] = rng.integers(len(spectra))
        shading[inside] = rng.uniform(0.4, 1) * np.exp(slope[0] * down[inside] + slope[1] * across[inside])
    texture = gaussian_filter(rng.normal(size=shape), 1.0)
    scene = spectra[material] * (shading * np.exp(0.05 * texture / texture.std()))[..., None]
    return gaussian_filter(scene, (_BLUR, _BLUR, 0)).astype(np.float32)


def load_scene(name: str, axis: SpectralAxis, side: int | None = None, seed: int = 0) -> Floats:
    """(y, x, band): the named scene on `axis`, or a square of `side` pixels from its middle."""
    if name not in SCENES:
        raise unknown_name("scene", name, SCENES)
    if reason := SCENES[name].unsuitable(axis):
        raise InputError(f"scene {name} does not apply: {reason}")
    if name == "gas_plume":
        return _gas_plume(axis, side or _PLUME_SIDE, named_rng(seed, name))
    reader = {"cloth": _cloth, "jasper_ridge": _jasper_ridge}.get(name, _cave)
    cube, nm = read(SCENES[name], name, reader)
    if side is not None:
        if side > min(cube.shape[:2]):
            raise InputError(f"scene {name} has only {cube.shape[0]} x {cube.shape[1]} pixels")
        top, left = ((size - side) // 2 for size in cube.shape[:2])
        cube = cube[top : top + side, left : left + side]
    return resample(cube.astype(float), SpectralAxis(nm), axis, "ratio")


def _cave(files: Files) -> tuple[Floats, Floats]:
    from PIL import Image

    return np.dstack([np.asarray(Image.open(files[name])) for name in sorted(files)]) / 65535, _CAVE_NM


def _cloth(files: Files) -> tuple[Floats, Floats]:
    return loadmat(files["testMSI_2.mat"])["Omsi"] / 65535, _CAVE_NM


def _jasper_ridge(files: Files) -> tuple[Floats, Floats]:
    """The file numbers the bands that it keeps of AVIRIS's 224, which are taken to be evenly spaced."""
    content = loadmat(files["jasperRidge2_R198.mat"])
    nm = np.linspace(380, 2500, 224)[content["SlectBands"].ravel().astype(int) - 1]
    return content["Y"].T.reshape(100, 100, -1).swapaxes(0, 1) / 1e4, nm


def _gas_plume(axis: SpectralAxis, side: int, rng: np.random.Generator) -> Floats:
    """Hot surfaces behind a turbulent plume at room temperature, which absorbs and emits in two bands."""
    surfaces = dead_leaves(thermal_lines(axis, 12, rng), (4 * side, 4 * side), rng)[:side, :side]
    y, x = np.indices((side, side)) / side
    eddies = gaussian_filter(rng.normal(size=(side, side)), side / 20)
    density = np.exp(-(((x - 0.3 - 0.4 * y) / (0.05 + 0.15 * y)) ** 2) + 0.4 * eddies / eddies.std())
    wavenumber = axis.expressed_as("wavenumber")
    absorbance = sum(depth * gaussian((wavenumber - centre) / width) for centre, width, depth in _GAS_BANDS)
    passed = np.exp(-density[..., None] * absorbance)
    return surfaces * passed + (1 - passed) * exitance_on(axis, ROOM_KELVIN)
