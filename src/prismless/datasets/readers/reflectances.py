"""Libraries of reflectances."""

import io
import zipfile
from collections.abc import Callable
from pathlib import PurePosixPath

import numpy as np

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.resample import resample
from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Floats
from prismless.datasets.catalog import Files
from prismless.datasets.readers.common import Library, covering, csv_columns, merged_groups
from prismless.datasets.synthetic import heated, min_to_max

_MUNSELL_SHIFT_NM = 100.0
_SAME_SURFACE = 0.01  # any further, and chains of neighbours join dozens of different chips
# What each set measured. Zeros pad the rest, and Krinov's were interpolated, so they ring.
_SFU_SETS_NM = {
    "macbeth": (380, 780),
    "munsell": (380, 780),
    "dupont": (392, 728),
    "objects": (392, 728),
    "krinov": (400, 648),
    "additional": (380, 780),
}


def usgs(files: Files, axis: SpectralAxis, seed: int) -> Library:
    spectra, materials = _usgs_zip(files, axis, "Wavelengths_ASD", lambda name: True)
    return min_to_max(spectra), materials


def usgs_thermal(files: Files, axis: SpectralAxis, seed: int) -> Library:
    reflectance, materials = _usgs_zip(
        files, axis, "Wavelengths_NIC4", lambda name: "_NIC4" in name and name.endswith("REF")
    )
    return heated(1 - reflectance.clip(0, 1), axis, named_rng(seed, "usgs_thermal")), materials


def munsell(files: Files, axis: SpectralAxis, seed: int) -> Library:
    return _chips(*_munsell_table(files), axis)


def munsell_5nm(files: Files, axis: SpectralAxis, seed: int) -> Library:
    from scipy.interpolate import CubicSpline

    nm, spectra = _munsell_table(files)
    coarse, fine = nm % 5 == 0, np.arange(nm[0], nm[-1] + 1)
    return _chips(fine, CubicSpline(nm[coarse], spectra[:, coarse], axis=1)(fine), axis)


def sfu(files: Files, axis: SpectralAxis, seed: int) -> Library:
    from scipy.io import loadmat

    sets = loadmat(files["SFU_1993.mat"])
    nm = sets["wavelength"].ravel().astype(float)
    spectra, names = [], []
    for name, (low, high) in _SFU_SETS_NM.items():
        if low <= axis.nm.min() and axis.nm.max() <= high:
            measured = (low <= nm) & (nm <= high)
            spectra.append(resample(sets[name][:, measured], SpectralAxis(nm[measured]), axis, "ratio"))
            names += [f"{name} {number}" for number in range(len(sets[name]))]
    reflectance = np.vstack(spectra)
    return reflectance, merged_groups(names, reflectance, _SAME_SURFACE)


def plastics(files: Files, axis: SpectralAxis, seed: int) -> Library:
    import pandas as pd

    repeated, in_percent = pd.read_excel(files["Plastic Raw.xlsx"], sheet_name=[0, 1], index_col=0).values()
    table = pd.concat([repeated, in_percent / 100], axis=1)
    # Columns are headed resin_number. The first sheet has many readings of the same few pieces of each resin.
    names = [f"resin {name.split('_')[0]}" for name in repeated] + [f"piece {name}" for name in in_percent]
    spectra = table.to_numpy(float).T
    groups = merged_groups(names, spectra, _SAME_SURFACE)
    return resample(spectra, SpectralAxis(table.index.to_numpy(float)), axis, "ratio"), groups


def _usgs_zip(files: Files, axis: SpectralAxis, axis_file: str, wanted: Callable[[str], bool]) -> Library:
    (path,) = files.values()
    with zipfile.ZipFile(path) as archive:

        def values(member: PurePosixPath, bands: slice = slice(None)) -> Floats:
            return np.array(archive.read(str(member)).splitlines()[1:][bands], dtype=np.float64)

        members = sorted(PurePosixPath(name) for name in archive.namelist() if name.endswith(".txt"))
        source = SpectralAxis(1e3 * values(next(member for member in members if axis_file in member.name)))
        bands = covering(source, axis)
        members = [member for member in members if member.parent.name.startswith("Chapter")]
        members = [member for member in members if wanted(member.stem)]
        spectra = np.array([values(member, bands) for member in members])
    complete = (spectra > -1e30).all(axis=1)
    titles = (member.stem.removeprefix("s07_ASD_").removeprefix("splib07a_") for member in members)
    materials = np.array([title.split("_")[0].lower() for title in titles])
    return resample(spectra[complete], SpectralAxis(source.values[bands]), axis, "ratio"), materials[complete]


def _munsell_table(files: Files) -> tuple[Floats, Floats]:
    (path,) = files.values()
    if path.suffix == ".csv":
        return csv_columns(path)[:2]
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
    bands = covering(SpectralAxis(nm), axis)
    spectra = resample(spectra[:, bands], SpectralAxis(nm[bands]), axis, "ratio")
    return min_to_max(spectra), np.arange(len(spectra)).astype(str)
