"""Example spectra for an instrument, and the real readings that go with them."""

from pathlib import Path

import xarray as xr

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.netcdf import PathLike
from prismless.files.file_checks import reading
from prismless.files.formats import NETCDF, open_file
from prismless.files.options import DEFAULTS, Options
from prismless.files.spectra import read_spectra
from prismless.instruments.instrument import Instrument
from prismless.instruments.pairs import paired_readings


def read_library(path: PathLike, options: Options, axis: SpectralAxis | None, turned: bool) -> xr.Dataset:
    """Spectra on `axis`. Those without one follow the response's file, which may be `turned` round."""
    turn = slice(None, None, -1 if turned else 1)
    grid = None if axis is None else SpectralAxis(axis.values[turn], axis.kind)
    return read_spectra(path, options, grid).isel(band=turn)


def holds_pairs(path: Path) -> bool:
    return path.suffix.lower() in NETCDF and "measurement" in getattr(
        open_file(path, DEFAULTS), "data_vars", ()
    )


def with_readings(
    library: xr.Dataset, instrument: Instrument, readings: xr.DataArray, path: PathLike
) -> xr.Dataset:
    """The library with the `readings` of the file `path`, matched by the names of channels and samples."""
    with reading(path):
        rows = paired_readings(instrument, library, readings, library.sizes["sample"])
    return library.assign(measurement=(("sample", "channel"), rows))
