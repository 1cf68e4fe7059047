"""Exposure times and gains: how readings state them, and which of them a sensor divides out.

Readings carry each setting as a coordinate, such as `setting exposure_ms`. Labs spell one setting in many
ways, so names are matched by what they mean, and times are converted between the units in their names.
"""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from prismless.arrays.labels import aligned
from prismless.errors import InputError, brief, unknown_name

if TYPE_CHECKING:
    import xarray as xr

SETTING = "setting "
# The attribute of a setting that the user asked to divide by. It is true if a reader has divided already.
_DIVIDE = "divide_was_done"
_NONE = "none"
# Files round their settings, and no sensor steps them this finely.
_TOLERANCE = 1e-3
_UNIT = re.compile(
    r"(?:(?<=[\W_])|(?<=time)|(?<=exposure))(?:(m|[uµμ]|n|milli|micro|nano|)s(?:ec(?:ond)?s?)?|(min)(?:utes?)?)\W*$"
)
_SECONDS = {"min": 60.0, "": 1.0, "m": 1e-3, "milli": 1e-3, "n": 1e-9, "nano": 1e-9}
_SECONDS |= dict.fromkeys(("u", "µ", "μ", "micro"), 1e-6)
# The name of an exposure that is given as a bare number.
_BARE = "exposure (ms)"
_KINDS = {"register": r"^a(time|step)$", "gain": r"gain|^iso", "time": r"exp|integ|shutter|time|tint|zeit"}


@dataclass(frozen=True)
class Exposure:
    """What a sensor remembers of exposure times and gains.

    Attributes
    ----------
    nominal
        The value of each setting at which the response matrix holds.
    divided
        The settings that may take other values. The signal is divided by their ratio to the nominal ones.
    ignored
        Whether the device's readings come divided already, so that their settings do not matter.
    """

    nominal: Mapping[str, float] = field(default_factory=dict)
    divided: Collection[str] = ()
    ignored: bool = False

    def including(self, *arrays: xr.DataArray) -> Exposure:
        """With the settings that these readings state, and with those that they ask to divide by."""
        exposure = self
        for stated in map(self._heeded, arrays):
            exposure = exposure.dividing([name for name in stated if _DIVIDE in stated[name].attrs])
        for readings in arrays:
            stated = exposure._heeded(readings)
            known = counterparts(stated, exposure.nominal)
            unmatched = [own for own in exposure.nominal if own not in known.values()]
            first = {name: _first(stated[name], readings) for name in stated if name not in known}
            for name, own in product(first, unmatched):
                if kind(name) == kind(own) and kind(name) in ("time", "gain") and own not in exposure.divided:
                    raise InputError(
                        f"{own} was stated before, and {name} may or may not be the same setting"
                    )
            found = {name: value for name, value in first.items() if np.isfinite(value)}
            exposure = replace(exposure, nominal={**exposure.nominal, **found})
        return exposure

    def dividing(self, names: Collection[str]) -> Exposure:
        """With these settings divided out too. A new one is nominally 1."""
        if not names:
            return self
        known = counterparts(names, self.nominal)
        nominal = {**self.nominal, **{name: 1.0 for name in names if name not in known}}
        return Exposure(nominal, tuple(dict.fromkeys([*self.divided, *(known.get(n, n) for n in names)])))

    def factor(self, readings: xr.DataArray, role: str = "") -> xr.Variable | None:
        """What each reading's signal is divided by, if anything. Any other change of a setting is refused.

        `role` names the readings in a refusal, if they are not the main ones.
        """
        stated, factor = self._heeded(readings), None
        known = counterparts(stated, self.nominal)
        if (missing := set(self.divided) - set(known.values())) and not is_divided_already(readings):
            name, aimed = min(missing), f"{role}=" * bool(role)
            raise InputError(
                f"readings are divided by {name}, which {f'those of the {role}' if role else 'these'} do not "
                f"state: give --exposure {_quoted(f'{aimed}{name}=VALUE')}, or --exposure {aimed}none if "
                "they are divided already"
            )
        divided = [name for name in stated if known.get(name) in self.divided]
        if len(times := [name for name in divided if kind(name) == "time"]) > 1:
            raise InputError(f"{' and '.join(times)} are both exposure times: divide by one of them")
        changed = {}
        for name, values in stated.items():
            own = known.get(name, name)
            nominal = self.nominal.get(own, np.nan)
            if name in divided:
                if "dB" in name or ((values <= 0) | (values == np.inf)).any():
                    raise InputError(
                        f"{name} must be a positive factor, and not a register's code or decibels"
                    )
                ratio = values / converted(nominal, own, name)
                factor = ratio if factor is None else factor * ratio
            elif not (times and (kind(name) == "register" or _same_time(name, times[0], stated))):
                nominal = (
                    nominal
                    if (values == nominal).all() and _guessed(name, own)
                    else converted(nominal, own, name)
                )
                if differs(values.values, nominal).any():
                    changed[name] = np.append(values.values, nominal)
        if changed:
            raise variation(*next(iter(changed.items())), [*divided, *changed])
        return factor

    def allows_for(self, name: str) -> bool:
        """Whether this setting may vary. An exposure time stands for the registers that set it."""
        if kind(name) == "register" and any(kind(own) == "time" for own in self.divided):
            return True
        return name in self.divided or (name not in self.nominal and bool(counterparts([name], self.divided)))

    def _heeded(self, readings: xr.DataArray) -> dict[str, xr.Variable]:
        stated = settings_of(readings)
        return {} if self.ignored and not any(_DIVIDE in each.attrs for each in stated.values()) else stated


def settings_of(readings: xr.DataArray) -> dict[str, xr.Variable]:
    """The settings that readings state, by name."""
    return {
        name.removeprefix(SETTING): readings.coords.variables[name]
        for name in map(str, readings.coords)
        if name.startswith(SETTING) and name != SETTING + _NONE
    }


def without_settings(readings: xr.DataArray) -> xr.DataArray:
    names = [name for name in map(str, readings.coords) if name.startswith(SETTING)]
    return readings.drop_vars(names) if names else readings


def in_common_units(arrays: list[xr.DataArray]) -> list[xr.DataArray]:
    """Several files' readings, with each setting under one name: the one with the finest unit."""
    common: dict[str, None] = {}
    for stated in map(settings_of, arrays):
        known = counterparts(stated, common)
        for name in stated:
            if name not in known or (unit_in_seconds(name) or np.inf) < (
                unit_in_seconds(known[name]) or np.inf
            ):
                common = {own: None for own in common if own != known.get(name)} | {name: None}
    unified = []
    for readings in arrays:
        stated = settings_of(readings)
        for name, own in counterparts(stated, common).items():
            if name != own:
                values = converted(stated[name], name, own)
                readings = readings.drop_vars(SETTING + name).assign_coords({SETTING + own: values})
        unified.append(readings)
    return unified


def is_divided_already(readings: xr.DataArray) -> bool:
    """Whether the user said so, with the exposure `none`."""
    return SETTING + _NONE in readings.coords


def requested(exposure: Any) -> dict[str, Any]:
    """An `exposure` argument as names and values. None stands for the value that the readings state."""
    if not isinstance(exposure, str):
        return dict(exposure) if isinstance(exposure, Mapping) else {_BARE: exposure}
    parts = (part.partition("=") for part in exposure.split(","))
    return {name.strip(): value or None for name, _, value in parts}


def with_exposure(readings: xr.DataArray, exposure: Any, shared: bool = False) -> xr.DataArray:
    """`readings` (..., channel) with a user's `exposure` argument among their settings. The values stay.

    A given value must not contradict a stated one. If it was `shared` with other files, theirs may differ.
    """
    if exposure is None:
        return readings
    wanted = requested(exposure)
    if _NONE in wanted:
        return without_settings(readings).assign_coords({SETTING + _NONE: 1.0})
    readings = as_recorded(readings).drop_vars(SETTING + _NONE, errors="ignore")
    stated = settings_of(readings)
    own = counterparts(wanted, stated)
    for name, values in wanted.items():
        if name in own:
            variable = stated[own[name]]
            readings = readings.drop_vars(SETTING + own[name])
            # The user's name may supply the unit that the file lacks.
            label = name if unit_in_seconds(name) and not unit_in_seconds(own[name]) else own[name]
            if values is not None:
                given = converted(_for_each_reading(values, readings), name, label)
                if not shared and differs(variable, given).any():
                    raise InputError(f"the readings state another {label} than the one that was given")
        elif values is not None or name in readings.coords:
            label, variable = name, _for_each_reading(readings[name] if values is None else values, readings)
        else:
            raise unknown_name("exposure column", name, stated)
        readings = readings.assign_coords({SETTING + label: (variable.dims, variable.values, {_DIVIDE: 0})})
    return readings


def divided(readings: xr.DataArray) -> xr.DataArray:
    """`readings` over the settings that `with_exposure` marked, in a way that `as_recorded` can undo."""
    # A constant setting then outlasts the mean of the frames, and can still be undone.
    constant = {
        SETTING + name: ((), values.values.flat[0], values.attrs)
        for name, values in settings_of(readings).items()
        if values.size and not np.ptp(values.values)
    }
    return _rescaled(readings.assign_coords(constant), done=1)


def divisor_of(readings: Any) -> xr.Variable | float:
    """What a reader has divided these readings by."""
    stated = settings_of(readings) if hasattr(readings, "coords") else {}
    return math.prod((each for each in stated.values() if each.attrs.get(_DIVIDE)), start=1.0)


def as_recorded(readings: xr.DataArray) -> xr.DataArray:
    """The counts again, if a reader has divided them. The dark level and clipping apply to counts."""
    return _rescaled(readings, done=0)


def _rescaled(readings: xr.DataArray, done: int) -> xr.DataArray:
    for name, values in settings_of(readings).items():
        if values.attrs.get(_DIVIDE, done) != done:
            scaled = readings.variable / values if done else readings.variable * values
            marked = {SETTING + name: (values.dims, values.values, {_DIVIDE: done})}
            readings = readings.copy(data=scaled.data).assign_coords(marked)
    return readings


def _for_each_reading(values: Any, readings: xr.DataArray) -> xr.Variable:
    return aligned(readings.isel(channel=0, drop=True), values, "exposure").astype(float)


def _first(values: xr.Variable, readings: xr.DataArray) -> float:
    """The setting of the first reading that is whole."""
    if not values.size:
        return np.nan
    by_row = values.ndim == 1 and readings.ndim == 2 and not readings.chunks
    return float(values.values.flat[np.isfinite(readings.values).all(axis=1).argmax() if by_row else 0])


def counterparts(names: Collection[str], others: Collection[str]) -> dict[str, str]:
    """Which of `others` each name means: the one spelled alike, or else the only other time or gain."""
    found = {name: name for name in names if name in others}
    for name, other in product(names, others):
        if stem(name) == stem(other) and name not in found and other not in found.values():
            found[name] = other
    for wanted in ("time", "gain"):
        ours = [name for name in names if kind(name) == wanted and name not in found]
        theirs = [other for other in others if kind(other) == wanted and other not in found.values()]
        if len(ours) == len(theirs) == 1:
            found[ours[0]] = theirs[0]
    return found


def kind(name: str) -> str | None:
    """Whether a setting is a `time`, a `gain`, or a `register` of a sensor chip, if its name shows that."""
    return next((each for each, pattern in _KINDS.items() if re.search(pattern, stem(name))), None)


def converted(values: Any, name: str, other: str) -> Any:
    """The values of the setting `name` in the unit of `other`."""
    ours, theirs = unit_in_seconds(name), unit_in_seconds(other)
    if _guessed(name, other):
        bare, full = (other, name) if ours else (name, other)
        raise InputError(
            f'{bare} has no unit, so it cannot be compared with {full}: give --exposure "{bare} (ms)", or '
            "whichever unit it has, where those readings are read"
        )
    return values * (ours / theirs) if ours and theirs else values


def _guessed(name: str, other: str) -> bool:
    """Whether only one of two differently named times has a unit, so that the other's would be a guess."""
    one_unit = (unit_in_seconds(name) is None) != (unit_in_seconds(other) is None)
    return one_unit and stem(name) != stem(other) and _BARE not in (name, other)


def _same_time(name: str, other: str, stated: Mapping[str, xr.Variable]) -> bool:
    """Whether a setting only repeats the `other` exposure time, perhaps in another unit."""
    if kind(name) != "time" or _guessed(name, other):
        return False
    return not differs(converted(stated[name], name, other), stated[other]).any()


def differs(values: Any, other: Any) -> Any:
    """Whether values of a setting are known, and are not the `other` ones."""
    return np.isfinite(values) & ~(np.abs(values - other) <= _TOLERANCE * np.abs(other))


def variation(name: str, values: Any, settings: Collection[str]) -> InputError:
    """The refusal of a setting that takes several `values` and is not divided out."""
    levels = [f"{value:g}" if np.isfinite(value) else "not stated" for value in np.unique(values)]
    return InputError(
        f"{name} varies ({brief(levels, 4)}) among the readings, or from their dark, reference or "
        f"calibration: give --exposure {_quoted(','.join(settings))} to divide by it, or --exposure none if "
        "the readings are divided already"
    )


def unit_in_seconds(name: str) -> float | None:
    """The unit of time that ends a setting's name, if any does."""
    unit = _UNIT.search(name.lower())
    return _SECONDS[unit[2] or unit[1]] if unit else None


def stem(name: str) -> str:
    """A setting's name without its unit, case and punctuation."""
    return re.sub(r"[\W_]", "", _UNIT.sub("", name.lower()))


def _quoted(text: str) -> str:
    return text if re.fullmatch(r"[\w,=]+", text) else f'"{text}"'
