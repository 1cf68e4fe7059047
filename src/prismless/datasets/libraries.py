"""Readers of the measured libraries. Each returns spectra (sample, band) on an axis, and their materials."""

import io
import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.resample import resample
from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Floats
from prismless.datasets.synthetic import heated, min_to_max

Library = tuple[Floats, NDArray[np.str_]]
_MUNSELL_SHIFT_NM = 100.0
_FAINTEST_LAMP = 0.01


def usgs(path: Path, axis: SpectralAxis, seed: int) -> Library:
    spectra, materials = _usgs_zip(path, axis, "Wavelengths_ASD", lambda name: True)
    return min_to_max(spectra), materials


def usgs_thermal(path: Path, axis: SpectralAxis, seed: int) -> Library:
    reflectance, materials = _usgs_zip(
        path, axis, "Wavelengths_NIC4", lambda name: "_NIC4" in name and name.endswith("REF")
    )
    return heated(1 - reflectance.clip(0, 1), axis, named_rng(seed, "usgs_thermal")), materials


def munsell(path: Path, axis: SpectralAxis, seed: int) -> Library:
    return _chips(*_munsell_table(path), axis)


def munsell_5nm(path: Path, axis: SpectralAxis, seed: int) -> Library:
    from scipy.interpolate import CubicSpline

    nm, spectra = _munsell_table(path)
    coarse, fine = nm % 5 == 0, np.arange(nm[0], nm[-1] + 1)
    return _chips(fine, CubicSpline(nm[coarse], spectra[:, coarse], axis=1)(fine), axis)


def lamps(path: Path, axis: SpectralAxis, seed: int) -> Library:
    nm, everywhere, names = _columns(path)
    source = SpectralAxis(nm)
    bands = _covering(source, axis)
    inside = everywhere[:, bands]
    lit = (np.ptp(inside, axis=1) > 0) & (inside.max(axis=1) >= _FAINTEST_LAMP * everywhere.max(axis=1))
    spectra = resample(inside[lit], SpectralAxis(nm[bands]), axis, "density")
    # Names run maker.series.details, and one series shares its phosphors or its dies.
    return min_to_max(spectra), np.array([".".join(name.split(".")[:2]) for name in names])[lit]


def _covering(source: SpectralAxis, target: SpectralAxis) -> slice:
    """The bands of `source` that overlap `target`."""
    edges = SpectralAxis(target.edges, target.kind).expressed_as(source.kind)
    reach = 0.499 * source.widths
    inside = np.flatnonzero((source.values + reach > edges.min()) & (source.values - reach < edges.max()))
    return slice(inside[0], inside[-1] + 1)


def _usgs_zip(path: Path, axis: SpectralAxis, axis_file: str, wanted: Callable[[str], bool]) -> Library:
    with zipfile.ZipFile(path) as archive:

        def values(member: PurePosixPath, bands: slice = slice(None)) -> Floats:
            return np.array(archive.read(str(member)).splitlines()[1:][bands], dtype=np.float64)

        members = sorted(PurePosixPath(name) for name in archive.namelist() if name.endswith(".txt"))
        source = SpectralAxis(1e3 * values(next(member for member in members if axis_file in member.name)))
        bands = _covering(source, axis)
        members = [member for member in members if member.parent.name.startswith("Chapter")]
        members = [member for member in members if wanted(member.stem)]
        spectra = np.array([values(member, bands) for member in members])
    complete = (spectra > -1e30).all(axis=1)
    titles = (member.stem.removeprefix("s07_ASD_").removeprefix("splib07a_") for member in members)
    materials = np.array([title.split("_")[0].lower() for title in titles])
    return resample(spectra[complete], SpectralAxis(source.values[bands]), axis, "ratio"), materials[complete]


def _columns(path: Path) -> tuple[Floats, Floats, list[str]]:
    import pandas as pd

    table = pd.read_csv(path, index_col=0)
    return table.index.to_numpy(float), table.to_numpy(float).T, list(table.columns)


def _munsell_table(path: Path) -> tuple[Floats, Floats]:
    if path.suffix == ".csv":
        return _columns(path)[:2]
    from scipy.io import loadmat

    content = path.read_bytes()
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            content = archive.read(next(name for name in archive.namelist() if name.endswith(".mat")))
    spectra = loadmat(io.BytesIO(content))["X" if "glossy" in path.name else "munsell"].T
    return 380.0 + np.arange(spectra.shape[1]), spectra


def _chips(nm: Floats, spectra: Floats, axis: SpectralAxis) -> Library:
    if axis.nm.max() > nm[-1]:
        # As in the paper, where 400-749 nm stand in for 500-849 nm.
        nm = nm + _MUNSELL_SHIFT_NM
    bands = _covering(SpectralAxis(nm), axis)
    spectra = resample(spectra[:, bands], SpectralAxis(nm[bands]), axis, "ratio")
    return min_to_max(spectra), np.arange(len(spectra)).astype(str)


READERS: dict[str, Callable[[Path, SpectralAxis, int], Library]] = {
    "usgs": usgs,
    "usgs_thermal": usgs_thermal,
    "munsell_glossy": munsell,
    "munsell_glossy_5nm": munsell_5nm,
    "munsell_matt": munsell,
    "lamps": lamps,
}
