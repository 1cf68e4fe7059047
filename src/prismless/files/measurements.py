"""Reading an instrument's readings, from one to a cube of them."""

from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from prismless.arrays.labels import among, counts, order_of
from prismless.arrays.netcdf import PathLike
from prismless.errors import InputError
from prismless.files.cubes import in_blocks
from prismless.files.file_checks import MAX_TABLE_CELLS, reading
from prismless.files.formats import has_dimensions, open_file, pick
from prismless.files.layout import Layout, layouts, only
from prismless.files.options import DEFAULTS, Options
from prismless.files.table import Table
from prismless.instruments.readings import channel_dimensions


def read_measurements(
    path: PathLike, channels: int, options: Options = DEFAULTS, labels: NDArray[Any] | None = None
) -> xr.DataArray:
    """Readings (..., channel) of an instrument with that many channels. Large ones are a lazy dask array.

    Empty cells become NaN, which flags those readings later and spares the others. The instrument's channel
    `labels` help to find the readings in a table that is square or has spare columns.
    """
    with reading(path) as file:
        readings = _read(file, channels, options, None if options.ignore_labels else labels)
    return without_channel_labels(readings) if options.ignore_labels else readings


def without_channel_labels(readings: xr.DataArray) -> xr.DataArray:
    return readings.drop_vars([name for name in readings.coords if "channel" in readings[name].dims])


def _read(file: Path, channels: int, options: Options, labels: NDArray[Any] | None) -> xr.DataArray:
    content = open_file(file, options)
    if isinstance(content, Table):
        return _from_table(content, channels, options, labels)
    array = pick(content, "measurement", options)
    if not has_dimensions(array):
        if array.ndim <= 2 and array.size <= MAX_TABLE_CELLS:
            return _from_table(Table.of_array(array.values, options), channels, options, labels)
        array = _with_usual_dimensions(array, channels, options)
    channel = _channel_dimension(array, channels, options)
    array = array.rename({channel: "channel"}) if channel != "channel" else array
    readings = in_blocks(array).transpose(..., "channel")
    # Single precision holds camera counts exactly, and halves a cube's memory and file.
    return readings.astype(np.float32) if readings.dtype.itemsize <= 2 else readings


def _from_table(table: Table, channels: int, options: Options, known: NDArray[Any] | None) -> xr.DataArray:
    every = list(layouts(table, options))
    fitting = [] if known is None or counts(known) else _headed_by(known, table, options)
    fitting = fitting or [layout for layout in every if layout.values.shape[1] == channels]
    if not fitting:
        shape = min((layout.values.shape for layout in every[:1]), default=table.values.shape)
        size = " x ".join(map(str, shape[:: -1 if options.layout == "columns" else 1]))
        raise InputError(
            f"its {size} table of data does not fit an instrument with {channels} channels; "
            f"{options.flag('column', 'NUMBERS')} picks columns, and {options.flag('header', 'yes')} or "
            f"{options.flag('labels', 'yes')} sets the first row or column aside"
        )
    layout = only(fitting, "reading", options)
    labels = {"sample": layout.down.values, "channel": layout.across.values}
    coords = {name: _whole(values) for name, values in labels.items() if values is not None}
    return xr.DataArray(np.array(layout.values, dtype=float), coords, ("sample", "channel"))


def _headed_by(known: NDArray[Any], table: Table, options: Options) -> list[Layout]:
    """The layouts that have the instrument's own labels, without any columns under other names."""
    ways = {"header": "rows", "labels": "columns"}
    told = [
        options.model_copy(update={name: True, "layout": way})
        for name, way in ways.items()
        if getattr(options, name) is None and options.layout in (None, way)
    ]
    found = []
    for layout in chain(layouts(table, options), *(layouts(table, each) for each in told)):
        if (labels := layout.across.values) is None:
            continue
        kept = np.ones(len(labels), bool) if layout.across.numeric else among(labels, known)
        if order_of(labels[kept], known) is not None:
            across = replace(layout.across, values=labels[kept])
            found.append(replace(layout, values=layout.values[:, kept], across=across))
    return found


def _whole(labels: np.ndarray) -> np.ndarray:
    exact = labels.dtype.kind == "f" and np.all(np.abs(labels) < 2**53) and not np.any(labels % 1)
    return labels.astype(int) if exact else labels


def _with_usual_dimensions(array: xr.DataArray, channels: int, options: Options) -> xr.DataArray:
    channel = _channel_dimension(array, channels, options)
    others = [name for name in array.dims if name != channel]
    usual = {1: ["sample"], 2: ["y", "x"]}.get(len(others)) or [f"dim_{n}" for n in range(len(others))]
    return array.rename({channel: "channel", **dict(zip(others, usual, strict=True))})


def _channel_dimension(array: xr.DataArray, channels: int, options: Options) -> str:
    told = {"rows": array.dims[-1:], "columns": array.dims[:1], None: array.dims}[options.layout]
    dims = ["channel"] if "channel" in array.dims else told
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
