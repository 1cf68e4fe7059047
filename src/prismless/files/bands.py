"""Reading rows of numbers over a spectral axis, which responses and spectra have in common."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from prismless.arrays.axis import SpectralAxis, parse_unit
from prismless.arrays.labels import counts
from prismless.arrays.types import Floats, finite_array
from prismless.errors import InputError
from prismless.files.formats import axis_variables, has_dimensions, open_file, pick
from prismless.files.guards import check_loadable, reading
from prismless.files.layout import LONG_RUN, Labels, Layout, layouts, only
from prismless.files.names import band_in, names_axis, unit_in
from prismless.files.options import DEFAULTS, Options
from prismless.files.table import Table, monotonic

_RANGE = re.compile(r"(\d*\.?\d+(?:e-?\d+)?):(\d*\.?\d+(?:e-?\d+)?)(?::(\d{1,7}))?")
_EACH = {"response": "channel", "spectrum": "spectrum"}


def over_bands(
    content: Table | xr.Dataset, kind: str, options: Options, grid: SpectralAxis | None = None
) -> xr.DataArray:
    """The file's `kind` as (row, band), in the file's order. A file with no axis is taken to be on `grid`."""
    given, title = _given_axis(content, options)
    attrs = {}
    if isinstance(content, xr.Dataset):
        array = pick(content, kind, options)
        check_loadable([array.shape])
        if has_dimensions(array) and (found := _band_dimension(content, array)):
            return _from_labelled(array, *found, given, title, options, grid)
        if array.ndim > 2:
            raise InputError(f"{array.name} has shape {array.shape}, but must have one or two dimensions")
        if given is None and len(own := axis_variables(content)) == 1 and own[0] != array.name:
            given, title = _variable_axis(content, own[0])
        content, attrs = Table.of_array(array.values, options), array.attrs
    layout = _choose(content, kind, given, options, grid)
    layout.refuse_non_finite()
    own_axis, own_title = _own_axis(layout.across)
    axis = _axis(
        own_axis if given is None else given, title or own_title, layout.values.shape[1], options, grid
    )
    coords: dict[str, Any] = dict(axis.coords())
    if layout.down.values is not None:
        coords["row"] = layout.down.values
    if groups := layout.down.side.groups:
        coords["group"] = ("row", groups[-len(layout.values) :])
    return xr.DataArray(np.array(layout.values, dtype=float), coords, ("row", "band"), attrs=attrs)


def _given_axis(content: Table | xr.Dataset, options: Options) -> tuple[Floats | slice | None, str]:
    """The `axis` option as values, or as a slice of a range whose length is open; and its title."""
    if options.axis is None:
        return None, ""
    if span := _RANGE.fullmatch(options.axis):
        start, stop = float(span[1]), float(span[2])
        return np.linspace(start, stop, int(span[3])) if span[3] else slice(start, stop), ""
    if isinstance(content, xr.Dataset) and options.axis in content.variables:
        return _variable_axis(content, options.axis)
    if not Path(options.axis).is_file():
        raise InputError(f"--axis {options.axis} is not START:STOP, START:STOP:COUNT, a file or a variable")
    with reading(options.axis) as path:
        listed = open_file(path, DEFAULTS)
        if isinstance(listed, xr.Dataset):
            return _variable_axis(listed, str(next(iter(axis_variables(listed) or listed), "")))
        if len(listed.values) == 1:
            listed = listed.flipped
        title = listed.columns.names[0] if listed.columns.names else ""
        if listed.values.shape[1] > 1 and not names_axis(title):
            raise InputError("an axis file must hold one row or column, or a column called wavelength")
        return listed.values[:, 0], title


def _variable_axis(dataset: xr.Dataset, name: str) -> tuple[Floats, str]:
    if name not in dataset.variables or dataset[name].squeeze().ndim != 1:
        raise InputError("the axis must be one list of numbers")
    check_loadable([dataset[name].shape])
    return finite_array(dataset[name].squeeze(), name), dataset[name].attrs.get("units") or name


def _band_dimension(dataset: xr.Dataset, array: xr.DataArray) -> tuple[str, xr.DataArray | None] | None:
    """The dimension of a netCDF, ENVI or JCAMP array that holds bands, and its coordinate."""
    with_units = [
        name for name in array.coords if str(name).startswith("band") and "units" in array[name].attrs
    ]
    for name in (*axis_variables(dataset), *with_units):
        if dataset[name].dims[0] in array.dims:
            return str(dataset[name].dims[0]), dataset[name]
    return next(((str(name), None) for name in array.dims if name == "band" or names_axis(str(name))), None)


def _from_labelled(
    array: xr.DataArray,
    band: str,
    coordinate: xr.DataArray | None,
    given: Floats | slice | None,
    title: str,
    options: Options,
    grid: SpectralAxis | None,
) -> xr.DataArray:
    if coordinate is not None:
        given = coordinate.values if given is None else given
        title = title or str(coordinate.attrs.get("units") or coordinate.name)
    axis = _axis(given, title, array.sizes[band], options, grid)
    array = array.transpose(..., band)
    coords: dict[str, Any] = dict(axis.coords())
    if array.ndim == 2:
        for name, source in (("row", array.dims[0]), ("group", "group")):
            if source in array.coords and array[source].dims == array.dims[:1]:
                coords[name] = ("row", array[source].values)
    values = finite_array(array.values, str(array.name)).reshape(-1, len(axis))
    return xr.DataArray(values, coords, ("row", "band"), attrs=array.attrs)


def _own_axis(labels: Labels) -> tuple[Floats | None, str]:
    """Labels as band positions, if they can be: column numbers cannot."""
    if labels.values is None:
        return None, ""
    if not labels.numeric:
        bands = [band_in(name) for name in labels.values]
        return (None, "") if None in bands else (np.array(bands), str(labels.values[0]))
    if counts(labels.values):
        return None, ""
    return labels.values, labels.title


def _choose(
    table: Table, kind: str, given: Floats | slice | None, options: Options, grid: SpectralAxis | None
) -> Layout:
    every = list(layouts(table, options, has_axis=given is None and options.unit is not None))
    possible = [layout for layout in every if layout.values.shape[1] > 1]
    with_axis = [layout for layout in possible if _own_axis(layout.across)[0] is not None]
    named = [layout for layout in with_axis if names_axis(layout.across.title) or not layout.across.numeric]
    plain = [
        layout
        for layout in with_axis
        if layout.across.numeric
        and monotonic(values := np.asarray(layout.across.values))
        and values.min() > 0
    ]
    # Across a few columns, falling numbers are chance: `500, 1.5, 0.3` is not an axis.
    longest = max((layout.values.shape[1] for layout in plain), default=0)
    plain = [layout for layout in plain if layout.values.shape[1] >= min(longest - 1, LONG_RUN)]
    if isinstance(given, slice):
        # Nothing but the labels gives the length of a range, so only the usual wide matrix is assumed.
        wide = [layout for layout in possible if len(layout.values) < layout.values.shape[1]]
        fitting = named or [layout for layout in wide if layout.choices["layout"] == "rows"] or possible
    elif given is not None:
        fitting = [layout for layout in named or possible if layout.values.shape[1] == len(given)]
    else:
        on_grid = [layout for layout in possible if grid and layout.values.shape[1] == len(grid)]
        fitting = named or plain or on_grid
        if options.unit is not None and len({layout.choices["layout"] for layout in fitting}) == 1:
            # The unit accounts for one doubtful row or column of labels, and not for a second.
            fitting = [layout for layout in fitting if _is_sure(layout, table, options)] or fitting
    if not fitting:
        size = " x ".join(map(str, table.values.shape))
        if given is not None and not isinstance(given, slice):
            raise InputError(f"its {size} table does not fit an axis of {len(given)} bands")
        raise InputError(
            f"no spectral axis was found in its {size} table: give "
            f"{options.flag('axis', 'START:STOP', 'FILE')}, or "
            f"{options.flag('unit', 'UNIT')} if the first row or column is the axis"
        )
    return only(fitting, _EACH[kind], options)


def _is_sure(layout: Layout, table: Table, options: Options) -> bool:
    """Whether the labels that are not the axis would be read this way without the unit's help."""
    along, other = ("header", "labels") if layout.choices["layout"] == "rows" else ("labels", "header")
    told = options.model_copy(update={along: True})
    return any(plain.choices[other] == layout.choices[other] for plain in layouts(table, told))


def _axis(
    values: Floats | slice | None, title: str, bands: int, options: Options, grid: SpectralAxis | None
) -> SpectralAxis:
    if values is None:
        if grid is not None and len(grid) == bands:
            return grid
        raise InputError(f"its {bands} bands have no axis: give {options.flag('axis', 'START:STOP', 'FILE')}")
    if isinstance(values, slice):
        values = np.linspace(values.start, values.stop, bands)
    if len(values) != bands:
        raise InputError(f"it has {bands} bands, but the axis has {len(values)}")
    own = title if parse_unit(title) else unit_in(title)
    unit = (options.unit or own) if options.axis else (own or options.unit)
    if unit is None:
        raise InputError(
            f"the axis, {values[0]:g} to {values[-1]:g}, states no unit: "
            f"give {options.flag('unit', 'nm')} (or um, cm-1, um-1)"
        )
    return SpectralAxis.in_units(values, unit)
