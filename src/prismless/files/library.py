"""Example spectra for an instrument, and the real readings that go with them."""

from pathlib import Path

import numpy as np
import xarray as xr

from prismless.arrays.axis import SpectralAxis
from prismless.errors import InputError, warn
from prismless.files.file_checks import naming
from prismless.files.formats import NETCDF
from prismless.files.formats.opening import open_file
from prismless.files.options import DEFAULTS, Options
from prismless.files.sources import Source, described, listed
from prismless.files.spectra import read_spectra
from prismless.instruments.instrument import Instrument
from prismless.instruments.pairs import linear_pairs
from prismless.instruments.raw import Raw
from prismless.instruments.readings import placeholder_for


def read_library(
    path: Source, options: Options, axis: SpectralAxis | None, turned: bool, partly: bool = False
) -> xr.Dataset:
    """Spectra on `axis`. Those without one follow the response's file, which may be `turned` round."""
    turn = slice(None, None, -1 if turned else 1)
    grid = None if axis is None else SpectralAxis(axis.values[turn], axis.kind)
    return read_spectra(path, options, grid, partly).isel(band=turn)


def cut_to(instrument: Instrument, axis: SpectralAxis) -> Instrument:
    """A plain matrix on those of its bands that `axis` has, as references that cover only part of it need."""
    kept = np.isin(instrument.axis.values, axis.values)
    modelled = instrument.physics or instrument.calibration
    if kept.all() or kept.sum() != len(axis) or modelled:
        return instrument
    basis = np.equal.outer(np.flatnonzero(kept), np.arange(len(kept)))
    return instrument.on_basis(basis.astype(float), instrument.axis.values[kept])


def holds_pairs(source: Source) -> bool:
    return all(
        path.suffix.lower() in NETCDF
        and path.is_file()
        and "measurement" in getattr(open_file(path, DEFAULTS), "data_vars", ())
        for path in map(Path, listed(source))
    )


def with_readings(
    library: xr.Dataset,
    instrument: Instrument | None,
    readings: xr.DataArray,
    path: Source,
    raw: Raw | None = None,
) -> xr.Dataset:
    """The library with the `readings` of `path` as its `measurement`, as an ideal sensor would give them.

    Pairs with saturated channels are left out. Without an instrument, the dark level is subtracted.
    """
    with naming(described(path)):
        blank = instrument or placeholder_for(library, readings)
        linear = linear_pairs(blank, library, readings, raw or Raw())
        if not (whole := ~linear.clipped.any(axis=1)).any():
            raise InputError("every reading has saturated channels")
    if not whole.all():
        warn(f"left out {np.sum(~whole):,} of {whole.size:,} pairs, which have saturated channels")
    if library.sizes["sample"] == 1:
        library = library.isel(sample=[0] * whole.size).drop_vars("sample", errors="ignore")
    if instrument is None and "channel" in readings.coords:
        library = library.assign_coords(channel=readings["channel"].values)
    rows = linear.readings.values - linear.instrument.background + blank.background
    return library.assign(measurement=(("sample", "channel"), rows)).isel(sample=whole)
