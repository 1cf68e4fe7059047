"""Exposure times and gains: how readings state them, and which of them a sensor divides out.

Readings carry each setting as a coordinate, such as `setting exposure_ms`. Labs spell one setting in many
ways, so names are matched by what they mean, and times are converted between the units in their names.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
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
_UNIT = re.compile(r"(?:(?<=[\W_])|(?<=time)|(?<=exposure))(m|[uµμ]|milli|micro|)s(?:ec(?:ond)?s?)?\W*$")
_SECONDS = {"": 1.0, "m": 1e-3, "milli": 1e-3} | dict.fromkeys(("u", "µ", "μ", "micro"), 1e-6)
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
            # A later unit says what the numbers of a setting without one have meant.
            names = {
                own: name for name, own in known.items() if unit_in_seconds(name) and not unit_in_seconds(own)
            }
            nominal = {names.get(own, own): value for own, value in exposure.nominal.items()}
            first = {name: _first(stated[name], readings) for name in stated if name not in known}
            nominal |= {name: value for name, value in first.items() if np.isfinite(value)}
            divided = tuple(names.get(own, own) for own in exposure.divided)
            exposure = replace(exposure, nominal=nominal, divided=divided)
        return exposure

    def dividing(self, names: Collection[str]) -> Exposure:
        """With these settings divided out too. A new one is nominally 1."""
        if not names:
            return self
        known = counterparts(names, self.nominal)
        nominal = {**self.nominal, **{name: 1.0 for name in names if name not in known}}
        return Exposure(nominal, tuple(dict.fromkeys([*self.divided, *(known.get(n, n) for n in names)])))

    def factor(self, readings: xr.DataArray) -> xr.Variable | None:
        """What each reading's signal is divided by, if anything. Any other change of a setting is refused."""
        stated, factor = self._heeded(readings), None
        known = counterparts(stated, self.nominal)
        if (missing := set(self.divided) - set(known.values())) and not is_divided_already(readings):
            name = min(missing)
            raise InputError(
                f"readings are divided by {name}, which these do not state: give --exposure "
                f"{_quoted(f'{name}=VALUE')}, or --exposure none if they are divided already"
            )
        for name, values in stated.items():
            own = known.get(name, name)
            nominal = converted(self.nominal.get(own, np.nan), own, name)
            if own in self.divided:
                if "dB" in name or ((values <= 0) | (values == np.inf)).any():
                    raise InputError(
                        f"{name} must be a positive factor, and not a register's code or decibels"
                    )
                factor = values / nominal if factor is None else factor * values / nominal
            elif not self.allows_for(name) and differs(values.values, nominal).any():
                raise variation(name, np.append(values.values, nominal), stated)
        return factor

    def allows_for(self, name: str) -> bool:
        """Whether this setting may vary. An exposure time stands for the registers that set it."""
        by_time = any(kind(own) == "time" for own in self.divided) and kind(name) in ("time", "register")
        return by_time or counterparts([name], self.nominal).get(name) in self.divided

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
        return dict(exposure) if isinstance(exposure, Mapping) else {"exposure": exposure}
    parts = (part.partition("=") for part in exposure.split(","))
    return {name.strip(): value or None for name, _, value in parts}


def with_exposure(readings: xr.DataArray, exposure: Any) -> xr.DataArray:
    """`readings` (..., channel) with a user's `exposure` argument among their settings. The values stay."""
    if exposure is None:
        return readings
    wanted = requested(exposure)
    if _NONE in wanted:
        return without_settings(readings).assign_coords({SETTING + _NONE: 1.0})
    readings = as_recorded(readings).drop_vars(SETTING + _NONE, errors="ignore")
    stated = settings_of(readings)
    own = counterparts(wanted, stated)
    for name, values in wanted.items():
        if values is not None:
            readings = readings.drop_vars([SETTING + own[name]] if name in own else [])
            variable = _for_each_reading(values, readings)
        elif name in own:
            name, variable = own[name], stated[own[name]]
        elif name in readings.coords:
            variable = _for_each_reading(readings[name], readings)
        else:
            raise unknown_name("exposure column", name, stated)
        readings = readings.assign_coords({SETTING + name: (variable.dims, variable.values, {_DIVIDE: 0})})
    return readings


def divided(readings: xr.DataArray) -> xr.DataArray:
    """`readings` over the settings that `with_exposure` marked, in a way that `as_recorded` can undo."""
    return _rescaled(readings, done=1)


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
    found = {name: other for name in names for other in others if stem(name) == stem(other)}
    found |= {name: name for name in names if name in others}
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
    """The values of the setting `name` in the unit of `other`, if both names state one."""
    ours, theirs = unit_in_seconds(name), unit_in_seconds(other)
    return values * (ours / theirs) if ours and theirs else values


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
    return _SECONDS[unit[1]] if unit else None


def stem(name: str) -> str:
    """A setting's name without its unit, case and punctuation."""
    return re.sub(r"[\W_]", "", _UNIT.sub("", name.lower()))


def _quoted(text: str) -> str:
    return text if re.fullmatch(r"[\w,=]+", text) else f'"{text}"'
