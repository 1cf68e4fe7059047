"""Reading an instrument's readings, from one to a cube of them."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from prismless.arrays.labels import as_labels, matching
from prismless.arrays.types import real_array
from prismless.errors import InputError, warn
from prismless.files import cubes
from prismless.files.file_checks import MAX_TABLE_CELLS, naming
from prismless.files.formats.netcdf import valid
from prismless.files.formats.opening import array_settings, has_dimensions, open_file, pick
from prismless.files.options import DEFAULTS, Options
from prismless.files.sources import Source, described, files_in, read_bands, read_each, row_names
from prismless.files.tables.bands import axis_title
from prismless.files.tables.channels import channel_table, respelled
from prismless.files.tables.table import Table
from prismless.instruments.exposure import SETTING, Exposure, divided, in_common_units, with_exposure
from prismless.instruments.readings import channel_dimensions
from prismless.instruments.sensor import Sensor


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
        if not readings.chunks and (clipped := Sensor().clipped(readings.values)) is not None:
            readings = readings.where(~clipped)  # Without their dark level they would pass for sound.
        readings = readings.copy(data=readings.data - real_array(dark, "dark"))
    return divided(readings)


def read_raw(
    path: Source, channels: int | None, options: Options, labels: NDArray[Any] | None
) -> xr.DataArray:
    """The counts as they are, with coordinates for their settings and, among several, their `file`."""
    known = None if options.ignore_labels else labels
    paths = files_in(path)
    # The images of a scan are its steps.
    cube = None if channels == 1 or options.role == "scan" else read_bands(paths, options)
    if cube is None:
        files = read_each(paths, options, lambda file, options: _read(file, channels, options, known))
    else:
        if "channel" in cube.coords and known is not None:
            cube = cube.assign_coords(channel=respelled(cube["channel"].values, known))
        with naming(described(path)):
            files = {"": _from_arrays(cube.to_dataset(), channels, options, known)}
    if options.ignore_labels:
        files = {stem: without_channel_labels(readings) for stem, readings in files.items()}
    with naming(described(path)):
        # A dark is not divided, and need not state its exposure.
        is_dark = options.role in ("dark", "background") and options.exposure != "none"
        exposure, shared = (
            None if is_dark else options.exposure,
            options.role in ("reference", "measurements"),
        )
        if len(files) == 1:
            return with_exposure(files.popitem()[1], exposure, shared)
        # Each file may lack a value that was given, and stacking forgets which settings to divide by.
        files = {stem: with_exposure(each, exposure, shared=True) for stem, each in files.items()}
        return with_exposure(_stacked(files), exposure, shared=True)


def _read(file: Path, channels: int | None, options: Options, labels: NDArray[Any] | None) -> xr.DataArray:
    content = open_file(file, options, readings=True, channels=channels)
    if isinstance(content, Table):
        return _from_table(content, channels, options, labels)
    return _from_arrays(content, channels, options, labels)


def _from_arrays(
    content: xr.Dataset, channels: int | None, options: Options, labels: NDArray[Any] | None
) -> xr.DataArray:
    array = pick(content, "measurement", options)
    settings = array_settings(content, array, options)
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
            name: xr.Variable("sample", each.values.ravel()) if each.ndim else each
            for name, each in settings.items()
            if each.size in (1, array.sizes.get("sample"))
        }
    channel = _channel_dimension(array, channels, options)
    array = array.rename({channel: "channel"}) if channel != "channel" else array
    readings = valid(cubes.in_blocks(array)).transpose(..., "channel")
    for name, each in settings.items():
        if set(each.dims) <= set(readings.dims[:-1]):
            readings = readings.assign_coords({SETTING + name: each})
    # Single precision holds camera counts exactly, and halves a cube's memory and file.
    return readings.astype(np.float32) if array.dtype.itemsize <= 2 else readings


def _from_table(
    table: Table, channels: int | None, options: Options, known: NDArray[Any] | None
) -> xr.DataArray:
    table = channel_table(table, channels, options, known)
    for remark in table.remarks:
        warn(remark)
    sides = {"sample": table.rows.labels, "channel": table.columns.labels}
    coords: dict[str, Any] = {name: as_labels(labels) for name, labels in sides.items() if labels is not None}
    if options.role == "scan" and "sample" in coords:
        steps = coords["sample"] if table.rows.numbers is None else table.rows.numbers
        coords["sample"] = ("sample", steps, {"long_name": axis_title(table.flipped)})
    coords |= {SETTING + name: ("sample", values) for name, values in table.rows.settings.items()}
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
        hint = "; for a raw frame, give --mosaic" * (array.sizes.get("channel") == 1)
        raise InputError(f"its shape {array.shape} does not fit an instrument with {channels} channels{hint}")
    if len(fitting) > 1:
        raise InputError(
            f"several dimensions of its shape {array.shape} may be the channels: give "
            f"{options.flag('layout', 'rows')} for the last, "
            f"or {options.flag('layout', 'columns')} for the first"
        )
    return fitting[0]


def _stacked(files: dict[str, xr.DataArray]) -> xr.DataArray:
    """Tables one after another, or images along `file`, with their channels in the order of the first."""
    files = dict(zip(files, in_common_units(list(files.values())), strict=True))
    (first_stem, first), parts = next(iter(files.items())), []
    for stem, part in files.items():
        if part.shape[-1] != first.shape[-1] or (
            max(part.ndim, first.ndim) > 2 and part.sizes != first.sizes
        ):
            raise InputError(f"{stem} has shape {part.shape}, but {first_stem} has {first.shape}")
        with naming(stem):
            part = in_order_of(part, first)
        if odd := {name for name in {*part.coords} ^ {*first.coords} if str(name).startswith(SETTING)}:
            raise InputError(f"only one of {first_stem} and {stem} has the {odd.pop()}")
        part = without_channel_labels(part)
        if part.ndim <= 2:
            part = part.expand_dims("sample") if part.ndim == 1 else part.rename({part.dims[0]: "sample"})
            labels = part["sample"].values.tolist() if "sample" in part.coords else None
            part = part.assign_coords(
                sample=row_names(stem, labels, len(part)), file=("sample", [stem] * len(part))
            )
        parts.append(part if part.ndim <= 2 else part.expand_dims(file=[stem]))
    shared = set.intersection(*({*part.coords} for part in parts))
    parts = [part.drop_vars({*part.coords} - shared) for part in parts]
    readings = xr.concat(parts, parts[0].dims[0], coords="different", compat="equals", join="override")
    return readings.assign_coords(channel=first["channel"].values) if "channel" in first.coords else readings


def in_order_of(readings: xr.DataArray, first: xr.DataArray) -> xr.DataArray:
    """The readings with their channels in the order of an earlier file's, if both label them."""
    if "channel" not in readings.coords or "channel" not in first.coords:
        return readings
    complaint = (
        "its channels are not named as those of the first readings; --ignore-labels matches them by position"
    )
    order = matching(readings["channel"].values, first["channel"].values, complaint)
    return readings if (np.diff(order) > 0).all() else readings.isel(channel=order)


def without_channel_labels(readings: xr.DataArray) -> xr.DataArray:
    return readings.drop_vars(
        [name for name in readings.coords if "channel" in readings[name].dims and name != "bad"]
    )
