"""Reading an instrument's readings, from one to a cube of them."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from prismless.arrays.labels import as_labels
from prismless.arrays.types import real_array
from prismless.errors import InputError, warn
from prismless.files import cubes
from prismless.files.file_checks import MAX_TABLE_CELLS, naming
from prismless.files.formats.netcdf import valid
from prismless.files.formats.opening import has_dimensions, open_file, pick
from prismless.files.options import DEFAULTS, Options
from prismless.files.sources import Source, described, read_each
from prismless.files.stacking import stacked, without_channel_labels
from prismless.files.tables.channels import channel_table
from prismless.files.tables.names import meaning
from prismless.files.tables.table import Table
from prismless.instruments.exposure import SETTING, Exposure, divided, with_exposure
from prismless.instruments.readings import channel_dimensions


def read_measurements(
    path: Source,
    channels: int | None = None,
    options: Options = DEFAULTS,
    labels: NDArray[Any] | None = None,
    dark: ArrayLike | None = None,
) -> xr.DataArray:
    """Read an instrument's readings, from one to a cube of them.

    Parameters
    ----------
    path
        A file, several files, a folder or a pattern.
    channels
        How many channels the instrument has, which tells which way round a table is.
    options
        What the file does not say itself. The readings are divided by the settings in `options.exposure`.
    labels
        The instrument's channel labels. They help in a table that is square or has spare columns.
    dark : (channel,) array, optional
        Subtracted before any division, in the file's order of channels.

    Returns
    -------
    xarray.DataArray
        (..., channel), and a lazy dask array if it is large. An empty cell is NaN, which flags that reading
        later. Exposure times and gains are kept as coordinates, which `fit` and `reconstruct` act on.
    """
    readings = read_raw(path, channels, options, labels)
    with naming(described(path)):
        # Whoever takes only the values would not notice a setting that varies.
        Exposure().including(readings).factor(readings)
    if dark is not None:
        if np.shape(dark) != readings.shape[-1:]:
            raise InputError(f"dark has shape {np.shape(dark)}, but there are {readings.shape[-1]} channels")
        readings = readings.copy(data=readings.data - real_array(dark, "dark"))
    return divided(readings)


def read_raw(
    path: Source, channels: int | None, options: Options, labels: NDArray[Any] | None
) -> xr.DataArray:
    """The counts as they are, with coordinates for their settings and, among several, their `file`."""
    known = None if options.ignore_labels else labels
    files = read_each(path, options, lambda file, options: _read(file, channels, options, known))
    if options.ignore_labels:
        files = {stem: without_channel_labels(readings) for stem, readings in files.items()}
    with naming(described(path)):
        readings = stacked(files) if len(files) > 1 else files.popitem()[1]
        # A dark is not divided, and need not state its exposure.
        is_dark = options.role in ("dark", "background") and options.exposure != "none"
        return readings if is_dark else with_exposure(readings, options.exposure)


def _read(file: Path, channels: int | None, options: Options, labels: NDArray[Any] | None) -> xr.DataArray:
    content = open_file(file, options)
    if isinstance(content, Table):
        return _from_table(content, channels, options, labels)
    array = pick(content, "measurement", options)
    settings = {
        str(name): each
        for name, each in content.variables.items()
        if each.dtype.kind in "fiu" and (meaning(str(name)) == "exposure" or name in options.exposure_names)
    }
    if not has_dimensions(array):
        large = array.size > MAX_TABLE_CELLS or (
            channels in array.shape
            and array.size > cubes.BLOCK_PIXELS * (channels or 0)
            and not options.column
        )
        if array.ndim <= 2 and not large:
            array = _from_table(Table.of_array(array.values), channels, options, labels)
        else:
            array = _with_usual_dimensions(array, channels, options)
        settings = {
            name: xr.Variable("sample", each.values.ravel())
            for name, each in settings.items()
            if each.size == array.sizes.get("sample")
        }
    channel = _channel_dimension(array, channels, options)
    array = array.rename({channel: "channel"}) if channel != "channel" else array
    readings = valid(cubes.in_blocks(array)).transpose(..., "channel")
    for name, each in settings.items():
        if set(each.dims) <= set(readings.dims[:-1]):
            readings = readings.assign_coords({SETTING + name: each.compute()})
    # Single precision holds camera counts exactly, and halves a cube's memory and file.
    return readings.astype(np.float32) if array.dtype.itemsize <= 2 else readings


def _from_table(
    table: Table, channels: int | None, options: Options, known: NDArray[Any] | None
) -> xr.DataArray:
    table, settings = channel_table(table, channels, options, known)
    for remark in table.remarks:
        warn(remark)
    sides = {"sample": table.rows.labels, "channel": table.columns.labels}
    coords: dict[str, Any] = {name: as_labels(labels) for name, labels in sides.items() if labels is not None}
    coords |= {SETTING + name: ("sample", values) for name, values in settings.items()}
    return xr.DataArray(np.array(table.values, dtype=float), coords, ("sample", "channel"))


def _with_usual_dimensions(array: xr.DataArray, channels: int | None, options: Options) -> xr.DataArray:
    channel = _channel_dimension(array, channels, options)
    others = [name for name in array.dims if name != channel]
    usual = {1: ["sample"], 2: ["y", "x"]}.get(len(others)) or [f"dim_{n}" for n in range(len(others))]
    return array.rename({channel: "channel", **dict(zip(others, usual, strict=True))})


def _channel_dimension(array: xr.DataArray, channels: int | None, options: Options) -> str:
    told = {"rows": array.dims[-1:], "columns": array.dims[:1], None: array.dims}[options.layout]
    dims = ["channel"] if "channel" in array.dims else told
    if channels is None:
        return str(dims[-1])
    fitting = channel_dimensions({name: array.sizes[name] for name in dims}, channels)
    if not fitting:
        raise InputError(f"its shape {array.shape} does not fit an instrument with {channels} channels")
    if len(fitting) > 1:
        raise InputError(
            f"several dimensions of its shape {array.shape} may be the channels: give "
            f"{options.flag('layout', 'rows')} for the last, "
            f"or {options.flag('layout', 'columns')} for the first"
        )
    return fitting[0]
