"""Scenes: images with a spectrum at each pixel."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.types import Floats

_LEAVES = 400
# The least and greatest radius of a leaf, as a share of the scene's height.
_RADII = (0.03, 0.3)
# The lens blurs an edge by this many pixels.
_BLUR = 0.6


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
