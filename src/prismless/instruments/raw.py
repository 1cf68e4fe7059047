"""Raw readings for a calibration or a fit, on their one way through the instrument's Sensor."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from prismless.arrays.labels import among, comparable, pairing
from prismless.arrays.types import Flags, Floats, finite_array
from prismless.errors import InputError, brief, warn
from prismless.instruments.exposure import (
    Exposure,
    as_recorded,
    is_divided_already,
    kind,
    requested,
    settings_of,
    unit_in_seconds,
    with_exposure,
)
from prismless.instruments.instrument import Instrument, check_is_instrument
from prismless.instruments.readings import channels_last
from prismless.instruments.sensor import Sensor, warn_of_plateau


@dataclass(frozen=True, eq=False)
class Raw:
    """The `dark`, `exposure` and `saturation` that go with raw readings, as `fit` describes them."""

    dark: Any = None
    exposure: Any = None
    saturation: float | None = None


@dataclass(frozen=True, eq=False)
class LinearReadings:
    """Readings as a linear sensor would give them at the nominal exposure.

    Attributes
    ----------
    instrument
        With a Sensor that remembers the dark level, the settings and the clipping level.
    readings : (sample, channel)
        They follow `instrument.predict`, and keep the names of their samples.
    clipped : (sample, channel)
        The values that reached the sensor's limit, which say nothing but that.
    exposure : (sample,)
        The factor that each reading was divided by.
    """

    instrument: Instrument
    readings: xr.DataArray
    clipped: Flags
    exposure: Floats


def with_sensor_settings(instrument: Instrument, raw: Raw) -> Instrument:
    """The instrument with what a user has said of its sensor, where there are no readings to go with it."""
    check_is_instrument(instrument)
    wanted = {} if raw.exposure is None else requested(raw.exposure)
    exposure = _ignoring(instrument.sensor.exposure) if "none" in wanted else instrument.sensor.exposure
    # With no readings to show a time's unit, one is fixed, so that files in s and in ms agree later.
    names = [
        f"{name} (ms)" if kind(name) == "time" and not unit_in_seconds(name) else name for name in wanted
    ]
    sensor = replace(
        instrument.sensor, exposure=exposure.dividing([name for name in names if name != "none"])
    )
    instrument = instrument.replace(sensor=sensor.with_saturation(raw.saturation))
    return instrument if raw.dark is None else instrument.with_dark(dark_frames(instrument, raw.dark, sensor))


def linear_readings(
    instrument: Instrument, measurements: Any, raw: Raw, lights: int | None = None, is_scan: bool = False
) -> LinearReadings:
    """Pass the readings that calibrate or train through the Sensor, which learns their settings.

    Parameters
    ----------
    instrument
        The device, or a `placeholder` if there is no matrix yet.
    measurements : (..., channel)
        Raw counts.
    raw
        Their dark frames, exposure and clipping level.
    lights
        How many known spectra, or steps of a scan, were measured. If there is a file for each, its frames
        are averaged. None stands for unknown light, which says nothing of the matrix's own exposure.
    is_scan
        Whether as many dark frames as steps mean that each step has its own.
    """
    check_is_instrument(instrument)
    frames = with_exposure(as_recorded(channels_last(instrument, measurements)), raw.exposure)
    counts = finite_array(frames, "measurements").reshape(-1, instrument.channels)
    ignoring = "none" if is_divided_already(frames) else None
    instrument = with_sensor_settings(instrument, replace(raw, exposure=ignoring))
    known = instrument.sensor.exposure
    sensor = replace(instrument.sensor, exposure=known.including(frames))

    def by_row(values: xr.Variable) -> Floats:
        return values.set_dims(dict(frames.sizes)).values.reshape(counts.shape)

    factor = sensor.exposure.factor(frames)
    exposure = by_row(xr.Variable((), 1.0) if factor is None else factor)[:, :1]
    if not np.isfinite(exposure).all():
        raise InputError(f"reading {np.argmin(np.isfinite(exposure)) + 1} does not state its exposure")
    names, light = _lights(frames, lights)
    own_dark = _dark_for_each(instrument, raw.dark, names, light) if is_scan else None
    mean_dark = by_row(sensor.dark_for(frames, raw.dark is not None))  # also checks the dark's settings
    dark = mean_dark if own_dark is None else own_dark
    signal, clipped = sensor.signal(counts, dark, exposure), sensor.clipped(counts)
    clipped = np.zeros(counts.shape, bool) if clipped is None else clipped
    if sensor.saturation is None:
        warn_of_plateau(counts)
    rows = _averaging(counts, light, lights)
    readings = xr.DataArray(rows(signal) + sensor.dark.mean(axis=0), dims=("sample", "channel"))
    if names is not None and len(names) == len(readings):
        readings = readings.assign_coords(sample=names)
    if lights is None:
        sensor = replace(sensor, exposure=known.dividing(sensor.exposure.divided))
    return LinearReadings(
        instrument.replace(sensor=sensor), readings, rows(clipped) > 0, rows(exposure)[:, 0]
    )


def dark_frames(instrument: Instrument, dark: Any, sensor: Sensor) -> xr.DataArray:
    """A user's `dark` as (..., channel) in the instrument's order. One number serves all channels."""
    dark = dark if np.ndim(dark) or isinstance(dark, xr.Dataset) else np.full(instrument.channels, dark)
    frames = as_recorded(channels_last(instrument, dark, "dark"))
    return with_exposure(frames, "none") if sensor.exposure.ignored and settings_of(frames) else frames


def _ignoring(exposure: Exposure) -> Exposure:
    """After `--exposure none`. A sensor that divides goes on doing so for readings that come undivided."""
    return exposure if exposure.divided else Exposure(ignored=True)


def _lights(frames: xr.DataArray, count: int | None) -> tuple[Any, Any]:
    """The names of the lights, if known, and the number of the light that each frame saw."""
    rows = frames.size // frames.shape[-1]
    if "file" in frames.coords and count is not None and 1 < count < rows:
        sizes = {name: frames.sizes[name] for name in frames.dims[:-1]}
        light, files = pd.factorize(frames["file"].variable.set_dims(sizes).values.ravel())
        if len(files) == count:
            return files, light
    labels = [name for name in ("sample", frames.dims[0]) if frames.ndim == 2 and name in frames.coords]
    return frames[labels[0]].values if labels else None, np.arange(rows)


def _averaging(counts: Floats, light: Any, lights: int | None) -> Any:
    """A function that takes a row for each frame, and gives the mean row of each light."""
    # Among repeated frames, one of zeros is a buffer's unfilled row.
    filled = counts.any(axis=1)
    if lights == 1 and filled.any():
        # The frames of one lamp stay apart, since their scatter is what tells noise from drift.
        return lambda rows: rows[filled]
    if light.max() + 1 == len(light):
        return lambda rows: rows
    filled |= np.bincount(light, filled)[light] == 0
    unfilled = int(np.sum(~filled))
    warn(f"averaged the frames in each file{f', without {unfilled:,} of zeros' * bool(unfilled)}")
    return lambda rows: _means(rows[filled], light[filled])


def _means(rows: Floats, light: Any) -> Floats:
    sums = np.zeros((light.max() + 1, rows.shape[1]))
    np.add.at(sums, light, rows)
    return sums / np.bincount(light)[:, None]


def _dark_for_each(instrument: Instrument, dark: Any, names: Any, light: Any) -> Floats | None:
    """(frame, channel) if there is a dark frame, or a file of them, for each step of a scan."""
    if dark is None or np.ndim(dark) != 2:
        return None
    frames, steps = dark_frames(instrument, dark, instrument.sensor), light.max() + 1
    own_names, step = _lights(frames, steps)
    if step.max() + 1 != steps:
        labels = np.unique(
            frames["file"] if "file" in frames.coords else [] if own_names is None else own_names
        )
        if (
            len(frames) != len(light)
            and names is not None
            and len(labels) > steps / 2
            and comparable(labels, names)
        ):
            lacking = names[~among(names, labels)]
            if 0 < len(lacking) < steps / 2:
                raise InputError(f"there is a dark frame for most steps, but none for {brief(lacking)}")
        return frames.values if len(frames) == len(light) else None
    means = _means(finite_array(frames, "dark"), step)
    if names is not None and own_names is not None:
        means = means[pairing(own_names, names, "the dark frames")]
    return means[light]
