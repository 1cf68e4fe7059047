"""Example spectra for an instrument, and the real readings that go with them."""

from pathlib import Path

import numpy as np
import xarray as xr

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.labels import comparable, paired_by_name, pairing
from prismless.arrays.types import finite_array
from prismless.errors import InputError, warn
from prismless.files.exposure import EXPOSURE, on_dark_level
from prismless.files.file_checks import naming
from prismless.files.formats import NETCDF
from prismless.files.formats.opening import open_file
from prismless.files.frames import file_means
from prismless.files.options import DEFAULTS, Options
from prismless.files.sources import Source, described, listed
from prismless.files.spectra import read_spectra
from prismless.instruments.instrument import Instrument
from prismless.instruments.readings import channels_last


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
    if kept.all() or kept.sum() != len(axis) or instrument.physics:
        return instrument
    return instrument.replace(
        response=instrument.response[:, kept], **{axis.kind: instrument.axis.values[kept]}
    )


def holds_pairs(source: Source) -> bool:
    return all(
        path.suffix.lower() in NETCDF
        and path.is_file()
        and "measurement" in getattr(open_file(path, DEFAULTS), "data_vars", ())
        for path in map(Path, listed(source))
    )


def with_readings(
    library: xr.Dataset, instrument: Instrument | None, readings: xr.DataArray, path: Source
) -> xr.Dataset:
    """The library with the `readings` of `path`, matched by the names of channels and samples.

    Where there is a file of readings for each spectrum, its frames are averaged.
    """
    count = library.sizes["sample"]
    files = len(np.unique(readings["file"])) if "file" in readings.coords else 1
    with naming(described(path)):
        readings = readings if instrument is None else channels_last(instrument, readings)
        if EXPOSURE in readings.coords:
            readings = on_dark_level(readings, instrument.background if instrument else None)
        if files == count > 1 and readings.size > count * readings.shape[-1]:
            readings = file_means(readings)
        rows = finite_array(readings, "measurements").reshape(-1, readings.shape[-1])
        if count == 1 and rows.any():
            # The frames of one lamp stay apart, since their scatter is what tells noise from drift.
            rows = rows[rows.any(axis=1)]
            count = len(rows)
            library = library.isel(sample=[0] * count).drop_vars("sample", errors="ignore")
        if len(rows) != count:
            names = library["sample"].values.astype(str).tolist() if "sample" in library.coords else []
            several = files > 1 and len({name.partition(" ")[0] for name in names}) == files
            hint = "; each file holds several spectra, so pick one with --column spectra=NAME" * several
            raise InputError(f"there are {len(rows)} measurements for {count} spectra{hint}")
        label = "sample" if "sample" in readings.coords else readings.dims[0]
        if readings.ndim == 2 and label in readings.coords and "sample" in library.coords:
            found, wanted = readings[label].values, library["sample"].values
            order = pairing(found, wanted, "the measurements")
            if count > 1 and comparable(found, wanted) and paired_by_name(found, wanted) is None:
                warn(f"the names differ, so the pairs follow their order: {found[0]} with {wanted[0]}, ...")
            rows = rows[order]
    if instrument is None and "channel" in readings.coords:
        library = library.assign_coords(channel=readings["channel"].values)
    return library.assign(measurement=(("sample", "channel"), rows))
