"""Reading rows of numbers over a spectral axis, which responses and spectra have in common."""

from __future__ import annotations

import re
from collections.abc import Callable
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
from prismless.files.names import axis_kind, band_in, names_axis, names_labels, other_unit_in, unit_in
from prismless.files.options import DEFAULTS, Options
from prismless.files.table import Table, monotonic

_RANGE = re.compile(r"(\d*\.?\d+(?:e-?\d+)?):(\d*\.?\d+(?:e-?\d+)?)(?::(\d{1,7}))?")
_EACH = {"response": "channel", "spectrum": "spectrum"}
_WIDEST_RATIO = 100
_SHORTEST_NM = 10
_UNITS = {"nm": "wavelength", "um": "wavelength", "cm-1": "wavenumber", "um-1": "wavenumber"}
_IN_NM = {"å": 0.1, "angstrom": 0.1, "angstroms": 0.1, "mm": 1e6, "m": 1e9}
# Where a wavelength or a wavenumber has only one usual unit. From 3000 up, a wavelength may be in Å.
_USUAL_RANGES = {"nm": (100, 3000), "um": (0.1, 30), "cm-1": (100, 1e5)}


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
        if dataset[name].ndim == 1 and dataset[name].dims[0] in array.dims:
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
    axes = {layout: axis for layout in possible if (axis := _own_axis(layout.across)[0]) is not None}
    plain = [layout for layout, axis in axes.items() if monotonic(axis) and axis.min() > 0]
    if options.unit is not None:
        # The unit may be meant for another file, and a rising curve from 0 to 1 is no axis in nm.
        in_nm = {layout: SpectralAxis.in_units(axes[layout], options.unit).nm for layout in plain}
        plain = [layout for layout in plain if layout.across.title or in_nm[layout].max() > _SHORTEST_NM]
    # The tail of a filter's curve is in order too, but spans decades.
    plain = _preferring(plain, lambda layout: axes[layout].max() < _WIDEST_RATIO * axes[layout].min())
    titled = [layout for layout in axes if layout.across.numeric and names_axis(layout.across.title)]
    # Names such as `LED 450 nm` are the axis only if no numbers on the other side could be.
    worded = [layout for layout in axes if not layout.across.numeric]
    longest = max((len(axes[layout]) for layout in plain), default=0)
    named = titled or [layout for layout in worded if len(axes[layout]) >= longest]
    named = _preferring(named, plain.__contains__)
    # Across a few columns, falling numbers are chance: `500, 1.5, 0.3` is not an axis.
    plain = [layout for layout in plain if len(axes[layout]) >= min(longest - 1, LONG_RUN)]
    plain = _preferring(plain, lambda layout: layout.across.numeric)
    if isinstance(given, slice):
        # Nothing but the labels gives the length of a range, so only the usual wide matrix is assumed.
        wide = [layout for layout in possible if len(layout.values) < layout.values.shape[1]]
        ends = [given.start, given.stop]
        same = [layout for layout in plain if np.allclose(axes[layout][[0, -1]], ends)]
        usual = [layout for layout in wide if layout.choices["layout"] == "rows"]
        fitting = same or named or usual or possible
    elif given is not None:
        fitting = [layout for layout in named or possible if layout.values.shape[1] == len(given)]
    else:
        fitting = named or (plain if grid is None else _for_grid(table, plain, options, grid))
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
    return only(_preferring(fitting, _is_usual), _EACH[kind], options)


def _for_grid(table: Table, plain: list[Layout], options: Options, grid: SpectralAxis) -> list[Layout]:
    """The layouts of a library whose axis has no title, or that has no axis and is on `grid` already."""

    def axis(layout: Layout) -> Floats:
        return np.sort(np.asarray(layout.across.values))

    on_grid = [layout for layout in layouts(table, options, True) if layout.values.shape[1] == len(grid)]
    numbered = [layout for layout in on_grid if layout.across.numeric]
    same = [layout for layout in numbered if np.allclose(axis(layout), np.sort(grid.values))]
    bare = [layout for layout in on_grid if _own_axis(layout.across)[0] is None]
    plain = [layout for layout in plain if not bare or layout.values.shape[1] >= LONG_RUN]
    # A rising reflectance could pass for an axis in um, so the user must tell such a line from data.
    apart = [layout for layout in plain if axis(layout)[-1] > 2 * np.fmax.reduce(layout.values, axis=None)]
    reaching = [layout for layout in plain if _only_unit(axis(layout), None, grid)]
    return same or apart or (reaching if reaching and options.unit else reaching + bare) or plain


def _preferring(fitting: list[Layout], *tests: Callable[[Layout], object]) -> list[Layout]:
    """The layouts that pass each test in turn. A test that none passes says nothing."""
    for test in tests:
        fitting = list(filter(test, fitting)) or fitting
    return fitting


def _is_usual(layout: Layout) -> bool:
    """Whether the corner's title heads the column below it, and the bands outnumber the rest."""
    title, (rows, bands) = layout.across.title, layout.values.shape
    downward = layout.choices["layout"] == "columns"
    return layout.across.numeric and names_labels(title) and names_axis(title) == downward and bands > rows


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
    if options.axis and options.unit:
        title = options.unit
    own = title if parse_unit(title) else unit_in(title)
    if own is None and (other := other_unit_in(title)):
        if other not in _IN_NM:
            raise InputError(f"its axis, {title!r}, is not a wavelength or a wavenumber: convert it to one")
        values, own = values * _IN_NM[other], "nm"
    told = options.unit
    if told and (parsed := parse_unit(told)) and axis_kind(title) not in (None, parsed[0]):
        told = None  # It was meant for another file.
    unit = own or told or (None if re.search(r"[(\[]", title) else _only_unit(values, axis_kind(title), grid))
    if unit is None:
        raise InputError(
            f"the axis, {values[0]:g} to {values[-1]:g}, states no unit: "
            f"give {options.flag('unit', 'nm')} (or um, cm-1, um-1)"
        )
    return SpectralAxis.in_units(values, unit)


def _only_unit(values: Floats, kind: str | None, grid: SpectralAxis | None) -> str | None:
    """The one unit in which the axis reaches the middle of `grid`, or else lies in a usual range."""
    units = [unit for unit in _UNITS if kind in (None, _UNITS[unit])]
    if grid is not None and monotonic(values) and values.min() > 0:
        spans = {unit: SpectralAxis.in_units(values, unit).nm for unit in units}
        units = [unit for unit, nm in spans.items() if nm.min() < np.median(grid.nm) < nm.max()]
        return units[0] if len(units) == 1 else None
    for unit, (low, high) in _USUAL_RANGES.items():
        if kind == _UNITS[unit] and low <= values.min() and values.max() <= high:
            return unit
    return None
