"""Reading rows of numbers over a spectral axis, which responses and spectra have in common."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.types import Floats, finite_array
from prismless.errors import InputError, warn
from prismless.files.axes import AxisOption, agrees, chosen_axis, in_order, in_units
from prismless.files.file_checks import check_loadable, reading
from prismless.files.formats.netcdf import valid
from prismless.files.formats.opening import axis_variables, has_dimensions, open_file, pick
from prismless.files.options import DEFAULTS, Options
from prismless.files.tables.bands import band_layouts, own_axis
from prismless.files.tables.columns import as_power
from prismless.files.tables.layout import LONG_RUN, Layout
from prismless.files.tables.names import names_axis, stated_quantity, unit_in
from prismless.files.tables.table import Table

_RANGE = re.compile(r"(\d*\.?\d+(?:e-?\d+)?):(\d*\.?\d+(?:e-?\d+)?)(?::(\d{1,7}))? ?(nm|[uµ]?m|[cuµ]m-1)?")
_LEAST_DBM = -300


def over_bands(
    content: Table | xr.Dataset,
    kind: str,
    options: Options,
    grid: SpectralAxis | None = None,
    channels: int | None = None,
) -> list[xr.DataArray]:
    """The file's `kind` as (row, band), once for each axis. A file with no axis is taken to be on `grid`."""
    attrs: dict[Any, Any]
    given, attrs = axis_option(content, options), {}
    if isinstance(content, xr.Dataset):
        blocks = content.attrs.get("blocks") if options.variable is None else None
        arrays = [content[name] for name in blocks] if blocks else [pick(content, kind, options)]
        check_loadable(array.shape for array in arrays)
        array = arrays[0]
        if has_dimensions(array) and _band_dimension(content, array):
            return [_from_labelled(content, valid(each), given, options, grid) for each in arrays]
        own = [name for name in axis_variables(content) if name != array.name]
        if len(own) == 1 and (options.axis is None or _RANGE.fullmatch(options.axis)):
            given = _own_variable(_variable_axis(content, own[0]), given, options)
        if array.ndim > 2:
            if kind == "response":
                raise InputError(f"{array.name} has shape {array.shape}, but a response has two dimensions")
            cube = array.rename({_cube_bands(array, given, options, grid): "band"})
            return [_from_labelled(cube.to_dataset(), valid(cube), given, options, grid)]
        content, attrs = Table.of_array(valid(array).values), array.attrs
    layouts = list(band_layouts(content, kind, given, options, grid, channels))
    if remarks := dict.fromkeys(remark for layout in layouts for remark in layout.table.remarks):
        warn("; ".join(remarks))
    return [_from_table(layout, kind, given, options, grid).assign_attrs(attrs) for layout in layouts]


def _cube_bands(cube: xr.DataArray, given: AxisOption, options: Options, grid: SpectralAxis | None) -> Any:
    """The dimension of a cube that is as long as the axis."""
    if "channel" in cube.dims or options.layout:
        return "channel" if "channel" in cube.dims else cube.dims[-1 if options.layout == "rows" else 0]
    axis = grid if given.values is None else given.values
    length = None if axis is None or isinstance(axis, slice) else len(axis)
    fitting = [name for name in cube.dims if cube.sizes[name] == length]
    if len(fitting) != 1 and axis is not None:
        raise InputError(
            f"it is not clear which dimension of {cube.shape} holds the bands: give "
            f"{options.flag('layout', 'rows')} for the last, "
            f"or {options.flag('layout', 'columns')} for the first"
        )
    return (fitting or cube.dims)[-1]


def _from_table(
    layout: Layout, kind: str, given: AxisOption, options: Options, grid: SpectralAxis | None
) -> xr.DataArray:
    table, values, bands = layout.table, layout.table.values, layout.table.columns
    if options.missing is not None:
        values = np.where(np.isnan(values), options.missing, values)
    if gap := replace(table, values=values).first_gap():
        hint = f"; if the curve is zero there, give {options.flag('missing', '0')}"
        raise InputError(gap + hint * ("empty" in gap))
    # Analysers that state no unit write dBm, and no light is far below zero in nearly every band.
    negative = values.min() > _LEAST_DBM and (np.quantile(values, 0.9, axis=1) < -3).all()
    if kind == "spectrum" and layout.width >= LONG_RUN and negative:
        warn("its values are nearly all negative, so they were read as decibels")
        values = 10 ** (values / 10)
    settles = "header" if layout.layout == "rows" else "labels"
    own, title = chosen_axis(*own_axis(table), given, layout.width, options, settles)
    places = [f"{bands.word} {place}" for place in bands.places]
    labels = {"row": table.rows.labels, "group": table.rows.groups}
    coords = {name: ("row", each) for name, each in labels.items() if each is not None}
    return (
        _on_axis(values, own, title, places, options, grid).assign_coords(coords).assign_attrs(_stated(table))
    )


def _stated(table: Table) -> dict[str, str]:
    headings = [f"{name} {table.stated.get('y', '')}" for name in table.rows.headings]
    attrs = stated_quantity(headings)
    if str(table.text[0, 0]).endswith("%"):  # Such cells are read as fractions.
        attrs.pop("units", None)
    return attrs


def _from_labelled(
    dataset: xr.Dataset, array: xr.DataArray, given: AxisOption, options: Options, grid: SpectralAxis | None
) -> xr.DataArray:
    band, coordinate = _band_dimension(dataset, array) or ("band", None)
    own, title = None, ""
    if coordinate is not None:
        own = finite_array(coordinate, "the axis")
        title = str(coordinate.attrs.get("units") or coordinate.attrs.get("long_name", coordinate.name))
    own, title = chosen_axis(own, title, given, array.sizes[band], options, "header")
    array, places = array.transpose(..., band), np.arange(array.sizes[band]) + 1
    if "bad" in array.coords and own is not None:
        good = ~array["bad"].values
        array, own, places = array[..., good], own[good], places[good]
    sources = {"row": array.dims[0], "group": "group"} if array.ndim == 2 else {}
    coords = {
        name: ("row", array[source].values)
        for name, source in sources.items()
        if source in array.coords and array[source].dims == array.dims[:1]
    }
    values = array.values.reshape(-1, array.shape[-1])
    if array.ndim > 2 and 0 < (missing := np.isnan(values).any(axis=1)).sum() < len(values):
        warn(f"left out {missing.sum():,} of {len(values):,} pixels, which have missing values")
        values = values[~missing]
    values = finite_array(values, str(array.name))
    units = str(array.attrs.get("units", ""))
    powers = as_power(values, units)
    rows = _on_axis(powers, own, title, [f"band {place}" for place in places], options, grid)
    linear = {} if powers is values else {"units": "mW" if "dbm" in units.lower() else "1"}
    ratio = stated if "quantity" in (stated := stated_quantity([units])) else {}
    return rows.assign_coords(coords).assign_attrs(array.attrs | ratio | linear)


def _on_axis(
    values: Floats,
    own: Floats | None,
    title: str,
    places: list[str],
    options: Options,
    grid: SpectralAxis | None,
) -> xr.DataArray:
    if own is not None and len(own) > 1:
        own, values = in_order(own, values, places)
        grid = in_units(own, title, options, grid)
    elif grid is None or len(grid) != len(places):
        raise InputError(
            f"its {len(places)} bands have no axis: give {options.flag('axis', 'START:STOP', 'FILE')}"
        )
    return xr.DataArray(np.array(values, dtype=float), grid.coords(), ("row", "band"))


def _band_dimension(dataset: xr.Dataset, array: xr.DataArray) -> tuple[str, xr.DataArray | None] | None:
    """The dimension of a netCDF, ENVI or JCAMP array that holds bands, and its coordinate."""
    with_units = [
        name for name in array.coords if str(name).startswith("band") and "units" in array[name].attrs
    ]
    for name in (*axis_variables(dataset), *with_units):
        if dataset[name].ndim == 1 and dataset[name].dims[0] in array.dims:
            return str(dataset[name].dims[0]), dataset[name]
    return next(((str(name), None) for name in array.dims if name == "band" or names_axis(str(name))), None)


def axis_option(content: Table | xr.Dataset | None, options: Options) -> AxisOption:
    if options.axis is None:
        return AxisOption()
    if span := _RANGE.fullmatch(options.axis):
        start, stop = float(span[1]), float(span[2])
        return AxisOption(
            np.linspace(start, stop, max(int(span[3]), 2)) if span[3] else slice(start, stop), span[4] or ""
        )
    if isinstance(content, xr.Dataset) and options.axis in content.variables:
        return _variable_axis(content, options.axis)
    if not Path(options.axis).is_file():
        raise InputError(f"--axis {options.axis} is not START:STOP, START:STOP:COUNT, a file or a variable")
    with reading(options.axis) as path:
        listed = open_file(path, DEFAULTS)
        if isinstance(listed, xr.Dataset):
            return _variable_axis(listed, str(next(iter(axis_variables(listed) or listed), "")))
        listed = listed.flipped if len(listed.values) == 1 else listed
        if listed.values.shape[1] > 1 and not names_axis(listed.columns.headings[0]):
            raise InputError("an axis file must hold one row or column, or a column called wavelength")
        return AxisOption(finite_array(listed.values[:, 0], "the axis"), listed.columns.headings[0])


def _own_variable(own: AxisOption, given: AxisOption, options: Options) -> AxisOption:
    """The file's axis, which a range may repeat but neither mirror nor contradict."""
    if given.values is not None and not agrees(np.asarray(own.values), given.values):
        raise InputError(f"its variable {own.title} contradicts --axis {options.axis}: drop the option")
    return AxisOption(own.values, own.title if unit_in(own.title) else given.title or own.title)


def _variable_axis(dataset: xr.Dataset, name: str) -> AxisOption:
    if name not in dataset.variables or dataset[name].squeeze().ndim != 1:
        raise InputError("the axis must be one list of numbers")
    check_loadable([dataset[name].shape])
    return AxisOption(finite_array(dataset[name].squeeze(), name), dataset[name].attrs.get("units") or name)
