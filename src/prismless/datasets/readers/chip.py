"""The on-chip Fourier spectrometer. Every reading has its own unknown scale."""

import itertools
from pathlib import Path

import numpy as np
import xarray as xr

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.resample import resample
from prismless.arrays.types import Floats
from prismless.datasets.catalog import Files
from prismless.datasets.readers.common import paired
from prismless.instruments.instrument import Instrument

_AXIS = SpectralAxis(np.linspace(1550.0, 1570.0, 801))
_ANALYSER_READS_HIGH_NM = 0.7
_ANALYSER_HEADER_LINES = 29
_LASER_CENTRE_NM = 1560.0
_LASER_SPACINGS_NM = (0.1, 0.2, 0.3, 0.4, 0.5, 5.0, 10.0, 15.0)


def calibration(files: Files, repeat: int = 1) -> Instrument:
    return Instrument(np.loadtxt(files[f"A{repeat}.csv"], delimiter=",", skiprows=1), wavelength=_AXIS.values)


def broadband(files: Files) -> xr.Dataset:
    runs = list(itertools.product(("MZI1", "MZI1MZI2"), ("v1", "v2")))
    spectra = [_reference(files[f"{source}.CSV"]) for source, _ in runs]
    readings = [_reading(files[f"interferogram_{source}_{repeat}.txt"]) for source, repeat in runs]
    return paired(_AXIS, spectra, readings, [source for source, _ in runs]).assign_attrs(scale="free")


def lasers(files: Files) -> xr.Dataset:
    """No analyser saw the lasers, so their spectra are nominal: two equal lines, each one band wide."""
    positions = _LASER_CENTRE_NM + np.outer(_LASER_SPACINGS_NM, [-0.5, 0.5])
    spectra = (np.abs(positions[..., None] - _AXIS.values) < _AXIS.widths / 2).sum(axis=1, dtype=float)
    readings = [_reading(files[f"2laser_dlambda={spacing}nm_v1.txt"]) for spacing in _LASER_SPACINGS_NM]
    pairs = paired(_AXIS, spectra, readings, [f"{spacing:g} nm" for spacing in _LASER_SPACINGS_NM])
    pairs["line_position"] = (("sample", "line"), positions, {"units": "nm"})
    return pairs.assign_attrs(scale="free")


def _reading(path: Path) -> Floats:
    return np.loadtxt(path, skiprows=1, usecols=1)


def _reference(path: Path) -> Floats:
    nm, power = np.loadtxt(path, delimiter=",", skiprows=_ANALYSER_HEADER_LINES, unpack=True)
    spectrum = resample(power, SpectralAxis(nm - _ANALYSER_READS_HIGH_NM), _AXIS)
    return spectrum / spectrum.max()
