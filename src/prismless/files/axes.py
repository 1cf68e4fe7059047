"""A file's spectral axis: its unit, its order, and whether the user's options agree with it."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from prismless.arrays.axis import SpectralAxis, parse_unit
from prismless.arrays.types import Floats
from prismless.errors import InputError, brief, warn
from prismless.files.options import Options
from prismless.files.tables.names import axis_unit, meaning, names_axis, other_unit_in, unit_in

_UNITS = {
    "nm": "wavelength",
    "um": "wavelength",
    "m": "wavelength",
    "cm-1": "wavenumber",
    "um-1": "wavenumber",
}
# Where a wavelength or a wavenumber has only one usual unit. From 3000 up, a wavelength may be in Å.
_USUAL_RANGES = {"nm": (100, 3000), "um": (0.1, 30), "m": (1e-7, 3e-5), "cm-1": (100, 1e5)}
# What silicon detectors see. Infrared spectra in cm-1 reach further.
_SILICON_NM = (150, 1200)
# Coarse bands round off a spectrum's lines, but leave most of it within this share of its mean.
_SAME_SPECTRUM = 0.25
# A second detector is seldom this many times finer than the first.
_MOST_IN_A_STEP = 4


@dataclass(frozen=True)
class AxisOption:
    """The `axis` option: values, or a range whose length is open."""

    values: Floats | slice | None = None
    title: str = ""


def agrees(own: Floats, given: Floats | slice, rounding: float = 1e-3) -> bool:
    """Whether two axes are the same but for rounding, in either direction."""
    ordered, tolerance = np.sort(own), min(np.ptp(own) / len(own) / 2, rounding * own.min())
    if isinstance(given, slice):
        ordered, given = ordered[[0, -1]], np.array([given.start, given.stop])
    return ordered.shape == given.shape and bool(np.abs(ordered - np.sort(given)).max() <= tolerance)


def chosen_axis(
    own: Floats | None, title: str, given: AxisOption, bands: int, options: Options, settles: str
) -> tuple[Floats | None, str]:
    """The file's own bands or the option's. The option `settles` says that the file's are mere labels."""
    if given.values is None:
        return own, title
    values = given.values
    values = np.linspace(values.start, values.stop, bands) if isinstance(values, slice) else values
    if own is not None and agrees(own, given.values, 1e-9 if getattr(options, settles) else 1e-3):
        return own, title if unit_in(title) or other_unit_in(title) else given.title or title
    if own is not None:
        mirrored = (own[0] < own[-1]) != (values[0] < values[-1])
        pixels = not names_axis(title) and bool(np.all(np.diff(own) == 1)) and own.max() < values.min()
        if mirrored or not (getattr(options, settles) or pixels):
            keep = "" if mirrored else f", or give {options.flag(settles, 'yes')} to replace the file's"
            keep += "" if title else f", or {options.flag(settles, 'no')} if those numbers are data"
            raise InputError(
                f"its own axis, {own[0]:g} to {own[-1]:g}, contradicts --axis {options.axis}: drop the "
                f"option{keep}"
            )
    if len(values) != bands:
        raise InputError(f"it has {bands} bands, but the axis has {len(values)}")
    return values, given.title


def in_units(values: Floats, title: str, options: Options, grid: SpectralAxis | None) -> SpectralAxis:
    """The axis in the unit that its title states, that the user gives, or that alone is left."""
    if re.search("raman|shift", title, re.I) or values.min() <= 0:
        raise InputError(
            f"its axis, {values[0]:g} to {values[-1]:g}, must be absolute and positive, which Raman "
            "shifts are not"
        )
    own, kind = title if parse_unit(title) else unit_in(title), meaning(title) if names_axis(title) else None
    if own is None and (other := other_unit_in(title)):
        if axis_unit(other) is None:
            raise InputError(f"its axis, {title!r}, is not a wavelength or a wavenumber: convert it to one")
        own = other
    told, parsed = options.unit, axis_unit(options.unit or "")
    if parsed and (axis_unit(own) != parsed if own else kind not in (None, parsed[0])):
        if not options.unit_is_shared:
            raise InputError(f"its axis is {title!r}, which contradicts --unit {told}: drop the option")
        told = None
    unit = own or told or only_unit(values, kind, grid)
    if not (unit or grid or kind) and _SILICON_NM[0] <= values.min() and values.max() <= _SILICON_NM[1]:
        warn(f"took the axis, {values[0]:g} to {values[-1]:g}, to be in nm; --unit states another")
        unit = "nm"
    if unit is None:
        raise InputError(
            f"the axis, {values[0]:g} to {values[-1]:g}, states no unit: give {options.flag('unit', 'nm')} "
            f"(or um, m, cm-1){'' if title or options.axis else ', or --axis if those numbers are data'}"
        )
    return _axis(values, unit)


def _axis(values: Floats, unit: str) -> SpectralAxis:
    if parse_unit(unit) is None and (length := axis_unit(unit)):
        # Rounding undoes the error of the product, so that 4e-7 m is exactly 400 nm.
        return SpectralAxis(np.round(values * length[1], 9))
    return SpectralAxis.in_units(values, unit)


def only_unit(values: Floats, kind: str | None, grid: SpectralAxis | None) -> str | None:
    """The one unit in which the axis reaches the middle of `grid`, or else lies in a usual range."""
    units, ends = [unit for unit in _UNITS if kind in (None, _UNITS[unit])], [values.min(), values.max()]
    if grid is not None and 0 < ends[0] < ends[1]:
        spans = {unit: _axis(np.array(ends), unit).nm for unit in units}
        reaching = [unit for unit, nm in spans.items() if nm.min() < np.median(grid.nm) < nm.max()]
        if len(reaching) == 1:
            return reaching[0]
    for unit, (low, high) in _USUAL_RANGES.items():
        if kind == _UNITS[unit] and low <= ends[0] and ends[1] <= high:
            return unit
    return None


def in_order(axis: Floats, values: Floats, places: list[str]) -> tuple[Floats, Floats]:
    """With repeated bands averaged, and without those where a second detector overlaps the first."""
    rising = axis * (1 if np.median(np.sign(np.diff(axis))) >= 0 else -1)
    reached = np.maximum.accumulate(rising)
    if (new := np.diff(reached, prepend=-np.inf) > 0).all():
        return axis, values
    if (finest := _finest_block(axis, rising, values, places)) is not None:
        return axis[finest], values[:, finest]
    band = np.searchsorted(rising[new], rising)
    # A mistyped band jumps ahead, and many then seem to overlap its one step.
    jumped = np.bincount(band, rising[new][band] != rising).max() > _MOST_IN_A_STEP
    if jumped or (reached - rising).max() >= np.ptp(axis) / 2:
        at = np.argmax(reached - rising)
        raise InputError(
            f"{places[at]}: the axis steps back to {axis[at]:g}; sort it, or give each scan its own column"
        )
    if np.ptp(np.bincount(band)) == 0:
        raise InputError(f"{places[np.argmin(new)]}: every band repeats; give each scan its own column")
    same, sums = rising[new][band] == rising, np.zeros((new.sum(), len(values)))
    np.add.at(sums, band[same], values.T[same])
    for which, what in ((same & ~new, "averaged repeated bands"), (~same, "left out an overlap of the axis")):
        if which.any():
            warn(f"{what} at {brief(np.array(places)[which], 4)}")
    return axis[new], sums.T / np.bincount(band[same])


def _finest_block(axis: Floats, rising: Floats, values: Floats, places: list[str]) -> Any:
    """The finer of two blocks that give the same spectra at two resolutions, as light meters write them."""
    blocks = sorted(np.split(np.arange(len(axis)), np.flatnonzero(np.diff(rising) <= 0) + 1), key=len)
    if len(blocks) != 2 or len(blocks[0]) < 3 or len(blocks[1]) < 1.5 * len(blocks[0]):
        return None
    coarse, fine = blocks
    if np.abs(rising[coarse[[0, -1]]] - rising[fine[[0, -1]]]).max() > np.diff(rising[coarse]).max():
        return None
    # A coarse band is either a sample of the fine ones or their mean.
    around = rising[coarse] + np.linspace(-0.4, 0.4, 5)[:, None] * np.diff(rising[coarse]).mean()
    near = np.array([np.interp(around, rising[fine], row[fine]) for row in values])
    error = min(np.abs(each - values[:, coarse]).mean() for each in (near[:, 2], near.mean(axis=1)))
    if error > _SAME_SPECTRUM * np.abs(near).mean():
        return None
    warn(f"left out {places[coarse[0]]} to {places[coarse[-1]]} (the same spectrum in coarser steps)")
    return fine
