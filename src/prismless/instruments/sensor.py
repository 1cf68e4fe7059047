"""The Sensor, which turns raw counts into a linear signal and a mask of clipped values."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from prismless.arrays.types import Flags, Floats, finite_array
from prismless.errors import InputError, brief, warn
from prismless.instruments.exposure import (
    Exposure,
    converted,
    counterparts,
    differs,
    is_divided_already,
    settings_of,
    variation,
)

if TYPE_CHECKING:
    import xarray as xr

    from prismless.instruments.response_curve import ResponseCurve

# The largest counts of the usual converters, and of those that fill the upper bits of a 16-bit word.
_FULL_SCALES = np.array(
    [2**bits - 1 for bits in (8, 10, 12, 14, 15, 16, 18, 20, 24)]
    + [2**16 - 2 ** (16 - bits) for bits in (10, 12, 14)],
    dtype=float,
)
# Counts that were divided by their exposure, and multiplied again, are off by no more than this.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Sensor:
    """What lies between the light on each channel and the counts that a device reports.

        signal = curve(counts - dark) / exposure

    `fit`, `calibrate` and `from_scan` fill it in from their readings, and it is stored with the instrument.

    Attributes
    ----------
    dark : (level, channel)
        The counts without light, in the instrument's order of channels. There is one level for each
        exposure in `dark_settings`. Without those, give one number, one reading, or frames to average.
    dark_settings
        The exposure time and gain of each level, where the dark frames stated them.
    exposure
        The settings at which the response matrix holds, and those that are divided out.
    saturation
        The count from which a channel is clipped. With None, it is recognised: a converter's full scale, or
        a whole count at which values pile up.
    curve
        The response curve, or None for a linear sensor.
    """

    dark: Floats = field(default_factory=lambda: np.zeros((1, 1)))
    dark_settings: Mapping[str, Sequence[float]] = field(default_factory=dict)
    exposure: Exposure = field(default_factory=Exposure)
    saturation: float | None = None
    curve: ResponseCurve | None = None

    def __post_init__(self) -> None:
        dark = np.atleast_2d(finite_array(self.dark, "dark"))
        object.__setattr__(self, "dark", dark if self.dark_settings else dark.mean(axis=0, keepdims=True))
        level = self.saturation
        if level is not None and not (isinstance(level, Real) and level > -np.inf):
            raise InputError(f"saturation must be one number, or inf for none; it is {level!r}")

    def signal(self, counts: Floats, dark: Floats, exposure: Floats | None = None) -> Floats:
        """The linear signal, for a `dark` level and an `exposure` factor that broadcast against `counts`."""
        signal = counts - dark.astype(counts.dtype) if dark.any() else counts
        if self.curve is not None:
            signal = self.curve.linear(signal).astype(counts.dtype, copy=False)
        return signal if exposure is None else signal / np.asarray(exposure, counts.dtype)

    def clipped(self, counts: Floats) -> Flags | None:
        """Which of the `counts` (..., channel) have reached the sensor's limit, if any have."""
        if self.saturation is not None:
            return clipped if (clipped := self.reaches_limit(counts)).any() else None
        peaks = np.fmax.reduce(counts, axis=-1, keepdims=True)
        levels, top = _FULL_SCALES, np.fmax.reduce(peaks, axis=None)
        if _is_raw_count(top) and _pile_up(counts, top):
            levels = np.append(levels, top)
        at_level = np.abs(peaks / levels - 1) < _ROUNDING
        if not at_level.any():
            return None
        # A reading may peak at 255 by chance. That is no limit if more readings go beyond it than stop at it.
        beyond = (peaks > levels) & ~at_level
        rows = tuple(range(counts.ndim - 1))
        stopped = at_level[..., at_level.sum(axis=rows) >= beyond.sum(axis=rows)].any(axis=-1, keepdims=True)
        return stopped & (counts >= peaks * (1 - _ROUNDING)) if stopped.any() else None

    def reaches_limit(self, counts: Any) -> Any:
        """Which counts have reached the stated `saturation`. They may be lazy."""
        level = np.float64(np.inf if self.saturation is None else self.saturation)
        return (counts >= level * (1 - _ROUNDING)) & (level < np.inf)

    def with_saturation(self, level: float | None) -> Sensor:
        return (
            self
            if level is None
            else replace(self, saturation=level if np.ndim(level) else np.asarray(level).item())
        )

    def with_dark(self, frames: xr.DataArray) -> Sensor:
        """With the mean of `frames` (..., channel) as its dark level: one mean for each exposure."""
        settings, level = dark_levels(frames)
        if frames.ndim > 2 and not level.any():
            # An image may have dead pixels, and need not fit in memory.
            means = frames.mean(frames.dims[:-1]).fillna(0).values[None]
        else:
            rows = finite_array(frames, "dark").reshape(-1, frames.shape[-1])
            level = np.resize(level, len(rows))
            means = np.array([rows[level == each].mean(axis=0) for each in range(level.max() + 1)])
        return replace(self, dark=means.astype(float), dark_settings=settings)

    def dark_for(self, readings: xr.DataArray, is_their_own: bool = False) -> xr.Variable:
        """The dark level that goes with the settings of each reading.

        is_their_own: whether the dark level was given with these readings, and so is in their units.
        """
        import xarray as xr

        if self.exposure.divided and is_divided_already(readings) and self.dark.any() and not is_their_own:
            raise InputError(
                "the stored dark level is in counts, so it does not fit readings that are divided "
                "already: give their own dark level, which may be 0"
            )
        if not self.dark_settings:
            return xr.Variable(("channel",), self.dark[0], fastpath=True)
        level = self.level_for(readings, self.dark_settings)
        return xr.Variable((*level.dims, "channel"), self.dark[level.values])

    def level_for(self, readings: xr.DataArray, dark_settings: Mapping[str, Sequence[float]]) -> xr.Variable:
        """For each reading, which of the dark's exposures is its own. A dark with only one serves all."""
        import xarray as xr

        stated = {} if self.exposure.ignored else settings_of(readings)
        if not is_divided_already(readings):
            # Readings that do not state a fixed setting are taken to have the calibration's.
            known = counterparts(stated, self.exposure.nominal).values()
            fixed = self.exposure.nominal.keys() - {*known, *self.exposure.divided}
            stated |= {name: xr.Variable((), self.exposure.nominal[name]) for name in fixed}
        count = max(map(len, dark_settings.values()), default=1)
        fits = xr.Variable("level", np.ones(count, bool))
        for name, own in counterparts(stated, dark_settings).items():
            levels = converted(xr.Variable("level", np.array(dark_settings[own])), own, name)
            agrees = ~differs(stated[name], levels)
            missing = stated[name].values[~agrees.any("level").values]
            if missing.size and count > 1:
                raise InputError(
                    f"no dark frame has the {name} {missing[0]:g}; they have {brief(np.unique(levels))}"
                )
            if missing.size and not self.exposure.allows_for(name):
                raise variation(name, np.append(missing, levels), stated)
            if missing.size:
                others = brief([f"{value:g}" for value in np.unique(missing)], 4)
                warn(f"the dark was taken with {name} at {levels.item():g}, and serves for {others} too")
            fits = fits & agrees
        if count == 1:
            return xr.Variable((), 0)
        # A reading that lost its setting fits every level, and fails later for want of an exposure.
        if not fits.any("level").all() or (fits.sum("level") > 1).all():
            raise InputError(
                f"the dark frames differ in {' and '.join(dark_settings)}, and not every reading states "
                "settings that pick one of them"
            )
        return fits.argmax("level")  # type: ignore[return-value]

    def to_json(self) -> str:
        """All but the dark level, which is an array in the instrument's file."""
        curve = self.curve and self.curve.model_dump()
        saturation = None if self.saturation is None else float(self.saturation)
        parts = {"dark_settings": self.dark_settings, "exposure": asdict(self.exposure)}
        return json.dumps(parts | {"saturation": saturation, "curve": curve})

    @classmethod
    def from_json(cls, text: str, dark: Floats) -> Sensor:
        parts: dict[str, Any] = json.loads(text)
        if parts.get("curve"):
            from prismless.instruments.response_curve import ResponseCurve

            parts["curve"] = ResponseCurve(**parts["curve"])
        parts["exposure"] = Exposure(**parts.get("exposure", {}))
        return cls(dark, **parts)


def dark_levels(frames: xr.DataArray) -> tuple[dict[str, list[float]], Any]:
    """The distinct settings of dark frames (..., channel), and the number of those that each frame has."""
    sizes = {name: frames.sizes[name] for name in frames.dims[:-1]}
    stated = {name: each for name, each in settings_of(frames).items() if np.isfinite(each.values).any()}
    for name, each in stated.items():
        if not np.isfinite(each.values).all():
            raise InputError(f"only some of the dark frames state their {name}")
    if all(np.ptp(each.values) == 0 for each in stated.values()):
        return {name: [float(each.values.flat[0])] for name, each in stated.items()}, np.zeros((), int)
    table = np.column_stack([each.set_dims(sizes).values.ravel() for each in stated.values()])
    distinct, level = np.unique(table, axis=0, return_inverse=True)
    return dict(zip(stated, distinct.T.tolist(), strict=True)), level.reshape(frames.shape[:-1])


def warn_of_plateau(counts: Floats) -> None:
    """Say so if values pile up at a level that is no raw count, as exact readings can do too."""
    if counts.size and not _is_raw_count(top := np.fmax.reduce(counts, axis=None)) and _pile_up(counts, top):
        warn(f"many readings stop at {top:g}; if that is the limit, give --saturation {top:g}")


def _is_raw_count(value: float) -> bool:
    """Whether a value is whole, and too large for noisy channels to share it by chance."""
    return bool(_FULL_SCALES[0] <= value < np.inf and abs(np.round(value) / value - 1) < _ROUNDING)


def _pile_up(counts: Floats, top: float) -> bool:
    """Whether over twice as many values stop at the largest, `top`, as at either of the next two."""
    at_top = counts == top
    stopped = np.count_nonzero(at_top)
    # Readings that were scaled to a common peak reach it once each.
    if stopped < 3 or (stopped < 2 * counts[..., 0].size and at_top.any(axis=-1).all()):
        return False
    _, repeats = np.unique(counts[counts < top], return_counts=True)
    return len(repeats) > 1 and stopped > 2 * repeats[-2:].max()


def is_full_scale(count: float) -> bool:
    return bool((np.abs(count / _FULL_SCALES - 1) < _ROUNDING).any())
