"""Where the source stood at each step of a scan: from the files' names, a table's labels or the options."""

import re
from typing import Any

import numpy as np
import xarray as xr

from prismless.arrays.types import Floats, finite_array
from prismless.errors import InputError
from prismless.files.axes import in_units
from prismless.files.bands import axis_option
from prismless.files.options import Options

# In a file's name the decimal mark is often a letter, as in 532p5nm.
_NUMBER = re.compile(r"(\d+(?:[.,p]\d+)?(?:e-\d\d?)?)[ _-]?(nm|[uµμ]m|cm-1)?(?![\d])", re.I)


def scan_steps(readings: xr.DataArray, options: Options) -> dict[str, Any]:
    """The `wavelength` or `wavenumber` of each step, as `from_scan` takes it."""
    if "file" in readings.coords:  # A file is one step, however many frames it holds.
        stems = list(dict.fromkeys(readings["file"].values.tolist()))
        _refuse_sweeps(readings, len(stems), options)
        readings = xr.DataArray(np.zeros(len(stems)), {"sample": stems})
    given = axis_option(None, options)
    if given.values is not None:
        ends, title = given.values, given.title
        values = np.linspace(ends.start, ends.stop, len(readings)) if isinstance(ends, slice) else ends
    elif readings.coords.keys() & {"wavelength", "wavenumber"}:
        return {}
    elif "sample" in readings.coords:
        labels = readings["sample"].values
        values, title = (
            (labels.astype(float), "")
            if labels.dtype.kind in "fiu"
            else _in_names(labels.astype(str).tolist())
        )
        title = title or readings["sample"].attrs.get("long_name", "")
    else:
        raise InputError("nothing gives the wavelength of each reading: give --axis, such as 400:700nm")
    distinct, step = np.unique(finite_array(values, "the wavelengths"), return_inverse=True)
    if not title and distinct[0] <= 1 and np.all(np.diff(distinct) == 1):
        raise InputError("the steps are counted, and have no wavelengths: give --axis, such as 400:700nm")
    axis = in_units(distinct, title, options, None)
    return {axis.kind: axis.values[step]}


def _refuse_sweeps(readings: xr.DataArray, files: int, options: Options) -> None:
    """A column that runs through the same values in every file was set, and is no channel."""
    if readings.ndim != 2 or len(readings) % files or len(readings) < 3 * files:
        return
    frames = readings.values.reshape(files, -1, readings.shape[-1])
    for at in np.flatnonzero((frames == frames[0]).all(axis=(0, 1)) & (np.ptp(frames[0], axis=0) > 0))[:1]:
        name = readings["channel"].values[at] if "channel" in readings.coords else at + 1
        raise InputError(
            f"column {name} runs through the same values in every file: pick the signal with "
            f"{options.flag('column', 'NAME')}, and add {options.flag('layout', 'columns')} "
            "if each row is a channel"
        )


def _in_names(names: list[str]) -> tuple[Floats, str]:
    """In each name the number that has a unit, or else the one that varies most; and that unit."""
    found = [_NUMBER.findall(name) for name in names]
    if any(unit for numbers in found for _, unit in numbers):
        found = [[each for each in numbers if each[1]] for numbers in found]
    usual = max(int(np.median([len(numbers) for numbers in found])), 1)
    for name, numbers in zip(names, found, strict=True):
        if len(numbers) != usual:
            raise InputError(
                f"{name} is not named for a wavelength as the others are: leave it out, or give --axis"
            )
    if len(units := {unit.lower() for numbers in found for _, unit in numbers}) > 1:
        raise InputError(f"the names mix the units {' and '.join(sorted(units))}")
    values = np.array([[float(re.sub("[,pP]", ".", text)) for text, _ in numbers] for numbers in found])
    variety = np.array([len(np.unique(column)) for column in values.T])
    if np.sum(variety > variety.max() / 2) > 1:
        raise InputError(f"several numbers in names such as {names[0]} may be the wavelength: give --axis")
    return values[:, variety.argmax()], units.pop()
