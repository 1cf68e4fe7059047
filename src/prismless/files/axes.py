"""Finding a file's spectral axis and its unit."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np
import xarray as xr

from prismless.arrays.axis import SpectralAxis, parse_unit
from prismless.arrays.labels import counts
from prismless.arrays.types import Floats, finite_array
from prismless.errors import InputError
from prismless.files.file_checks import check_loadable, reading
from prismless.files.formats import axis_variables, open_file
from prismless.files.layout import Labels
from prismless.files.names import axis_kind, band_in, names_axis, other_unit_in, unit_in
from prismless.files.options import DEFAULTS, Options
from prismless.files.table import Table, monotonic

_RANGE = re.compile(r"(\d*\.?\d+(?:e-?\d+)?):(\d*\.?\d+(?:e-?\d+)?)(?::(\d{1,7}))?")
_UNITS = {"nm": "wavelength", "um": "wavelength", "cm-1": "wavenumber", "um-1": "wavenumber"}
_IN_NM = {"å": 0.1, "angstrom": 0.1, "angstroms": 0.1, "mm": 1e6, "m": 1e9}
# Where a wavelength or a wavenumber has only one usual unit. From 3000 up, a wavelength may be in Å.
_USUAL_RANGES = {"nm": (100, 3000), "um": (0.1, 30), "cm-1": (100, 1e5)}


def given_axis(content: Table | xr.Dataset, options: Options) -> tuple[Floats | slice | None, str]:
    """The `axis` option as values, or as a slice of a range whose length is open; and its title."""
    if options.axis is None:
        return None, ""
    if span := _RANGE.fullmatch(options.axis):
        start, stop = float(span[1]), float(span[2])
        return np.linspace(start, stop, int(span[3])) if span[3] else slice(start, stop), ""
    if isinstance(content, xr.Dataset) and options.axis in content.variables:
        return variable_axis(content, options.axis)
    if not Path(options.axis).is_file():
        raise InputError(f"--axis {options.axis} is not START:STOP, START:STOP:COUNT, a file or a variable")
    with reading(options.axis) as path:
        listed = open_file(path, DEFAULTS)
        if isinstance(listed, xr.Dataset):
            return variable_axis(listed, str(next(iter(axis_variables(listed) or listed), "")))
        if len(listed.values) == 1:
            listed = listed.flipped
        title = listed.columns.names[0] if listed.columns.names else ""
        if listed.values.shape[1] > 1 and not names_axis(title):
            raise InputError("an axis file must hold one row or column, or a column called wavelength")
        return listed.values[:, 0], title


def variable_axis(dataset: xr.Dataset, name: str) -> tuple[Floats, str]:
    if name not in dataset.variables or dataset[name].squeeze().ndim != 1:
        raise InputError("the axis must be one list of numbers")
    check_loadable([dataset[name].shape])
    return finite_array(dataset[name].squeeze(), name), dataset[name].attrs.get("units") or name


def own_axis(labels: Labels) -> tuple[Floats | None, str]:
    """Labels as band positions, if they can be: column numbers cannot."""
    if labels.values is None:
        return None, ""
    if not labels.numeric:
        bands = [band_in(name) for name in labels.values]
        return (None, "") if None in bands else (np.array(bands), str(labels.values[0]))
    if counts(labels.values):
        return None, ""
    return labels.values, labels.title


def resolved_axis(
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
    unit = own or told or (None if re.search(r"[(\[]", title) else only_unit(values, axis_kind(title), grid))
    if unit is None:
        raise InputError(
            f"the axis, {values[0]:g} to {values[-1]:g}, states no unit: "
            f"give {options.flag('unit', 'nm')} (or um, cm-1, um-1)"
        )
    return SpectralAxis.in_units(values, unit)


def only_unit(values: Floats, kind: str | None, grid: SpectralAxis | None) -> str | None:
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
