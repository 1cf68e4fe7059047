"""A reading's way through a model: from a user's array, through the Sensor and the engine, to a result."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from prismless.arrays.labels import aligned, counts, order_of
from prismless.arrays.types import Floats, real_array
from prismless.arrays.units import unit_attrs
from prismless.errors import InputError
from prismless.instruments.exposure import (
    as_recorded,
    divisor_of,
    with_exposure,
    without_settings,
)
from prismless.instruments.instrument import Instrument
from prismless.instruments.raw import Raw, dark_frames
from prismless.instruments.readings import (
    beside_readings,
    channels_last,
    frame_mean,
    named_like,
)
from prismless.instruments.sensor import Sensor, dark_levels, warn_of_plateau
from prismless.methods.contract import Extra, Progress, no_progress
from prismless.model import ratios
from prismless.model.blocks import Block, lazily
from prismless.model.engine import Engine
from prismless.model.fitted import Fitted

_GEOREFERENCE = ("map_info", "coordinate_system_string")
# The inputs of `Block.run` that have a value for each reading, and none for each channel.
BY_READING = ("noise_std", "exposure")


class Reconstructor:
    """A model with all that goes with its readings. The arguments are those of `Model.reconstruct`.

    A stream calls it once for each few lines. The settings of the first call hold for the later ones.
    """

    def __init__(
        self,
        engine: Engine,
        raw: Raw,
        *,
        background: Any = None,
        reference: Any = None,
        reference_exposure: Any = None,
        noise_std: Any = None,
        draws: int = 0,
    ) -> None:
        if raw.dark is not None and background is not None:
            raise InputError("a dark reading is the background: give dark or background, not both")
        instrument = engine.model.instrument
        self._engine, self._instrument, self._exposure = engine, instrument, raw.exposure
        self._background, self._noise_std, self._draws = background, noise_std, draws
        self._sensor, self._settings_are_known = instrument.sensor.with_saturation(raw.saturation), False
        self._has_own_dark = raw.dark is not None or background is not None
        self._intercept = instrument.lasting_intercept if self._has_own_dark else instrument.intercept
        self._dark_image = self._reference = None
        if raw.dark is not None:
            frames = dark_frames(instrument, raw.dark, self._sensor)
            if frames.ndim > 2:
                self._dark_image = frames
            else:
                self._sensor = self._sensor.with_dark(frames)
        if reference is not None:
            frames = channels_last(instrument, reference, "reference readings")
            self._reference = ratios.exposed(as_recorded(frames), reference_exposure, raw.exposure)
            if self._sensor.saturation is None:
                self._sensor = self._sensor.with_saturation(ratios.clipping_level(self._reference))

    def __call__(self, measurements: Any, mask: Any = None, progress: Progress = no_progress) -> xr.Dataset:
        instrument, sensor = self._instrument, self._sensor
        given = channels_last(instrument, measurements)
        readings = with_exposure(as_recorded(given), self._exposure)
        if sensor.saturation is None and readings.ndim > 1 and not readings.variable.chunks:
            warn_of_plateau(readings.values)
        if not self._settings_are_known:
            arrays = [readings] if self._reference is None else [readings, self._reference]
            if (exposure := sensor.exposure.including(*arrays)) != sensor.exposure:
                sensor = replace(sensor, exposure=exposure)
        factor = sensor.exposure.factor(readings)
        inputs = {"counts": readings.variable, "dark": self._dark(sensor, readings, measurements)}
        if factor is not None:
            inputs["exposure"] = factor
        if mask is not None:
            inputs["mask"] = beside_readings(instrument, readings, mask, "mask", measurements)
        if "bad" in readings.coords and readings["bad"].dims == ("channel",):  # as an ENVI header marks them
            bad = readings["bad"].variable.astype(bool)
            inputs["mask"] = inputs["mask"].where(~bad, True) if "mask" in inputs else bad
        if self._noise_std is not None:
            noise = _noise(instrument, readings, self._noise_std, measurements)
            # It is in the units of the readings as they were given, and the Sensor takes counts.
            inputs |= {name: std * divisor_of(given) for name, std in noise.items()}
        if self._reference is None:
            result = self._run(
                Block(self._engine, sensor, self._intercept, self._draws), readings, inputs, progress
            )
        else:
            result = self._ratio(sensor, self._reference, readings, inputs, progress)
        self._sensor, self._settings_are_known = sensor, True
        return result

    def _dark(self, sensor: Sensor, readings: xr.DataArray, measurements: Any) -> xr.Variable:
        if self._dark_image is not None:
            return frame_mean(self._dark_frames(sensor, readings), readings).variable
        if (background := self._background) is None:
            return sensor.dark_for(readings, self._has_own_dark)
        if isinstance(background, xr.DataArray) and "channel" in background.dims:
            background = named_like(as_recorded(background).transpose(..., "channel"), readings)
            sensor.level_for(readings, dark_levels(background)[0])
        return beside_readings(self._instrument, readings, background, "background", measurements)

    def _dark_frames(self, sensor: Sensor, images: xr.DataArray) -> xr.DataArray:
        """Those of the dark images that have the exposure of `images`."""
        assert self._dark_image is not None
        settings, level = dark_levels(self._dark_image)
        wanted = np.unique(sensor.level_for(images, settings))
        if not level.any():
            return self._dark_image
        chosen = (level == wanted[0]).reshape(len(level), -1)
        if len(wanted) > 1 or (chosen != chosen[:, :1]).any():
            raise InputError(
                f"the dark images differ in {' and '.join(settings)}: reconstruct each by itself"
            )
        return self._dark_image[chosen[:, 0]]

    def _ratio(
        self,
        sensor: Sensor,
        frames: xr.DataArray,
        readings: xr.DataArray,
        inputs: dict[str, xr.Variable],
        progress: Progress,
    ) -> xr.Dataset:
        """The readings' spectra over the reference's.

        A channel sums lamp times sample over many bands, so dividing channel by channel would not remove
        the lamp. Both spectra are reconstructed, and divided band by band.
        """
        if frames.ndim > 2:
            frames = named_like(frames, readings)
        factor = sensor.exposure.factor(frames, "reference")
        dark = inputs["dark"] if self._background is not None else None
        if self._dark_image is not None:
            dark = frame_mean(self._dark_frames(sensor, frames), readings).variable
        if dark is None:
            dark = sensor.dark_for(frames, self._has_own_dark)
        else:
            kept = frame_mean(frames, readings).dims
            dark = dark.mean([name for name in dark.dims if name not in kept])
        signals = frames.copy(data=_signal(sensor, frames.variable, dark, factor).data)
        signal = frame_mean(signals, readings)
        ratios.check_lit(
            signal.variable, _signal(sensor, readings.variable, inputs["dark"], inputs.get("exposure"))
        )
        lamp_inputs = {"counts": signal.variable, "dark": xr.Variable("channel", 0 * self._intercept)}
        if sensor.saturation is not None:
            # One saturated frame spoils a channel's mean. Left out of both spectra, it distorts them alike.
            clipped = frame_mean(frames.copy(data=sensor.reaches_limit(frames.data)), readings).variable > 0
            lamp_inputs["clipped"] = inputs["clipped"] = clipped
        if "mask" in inputs and inputs["mask"].dims == ("channel",):
            lamp_inputs["mask"] = inputs["mask"]
        for name in inputs.keys() & {"noise_std", "channel_std"}:
            std = inputs[name].mean([dim for dim in inputs[name].dims if dim != "channel"])
            lamp_inputs[name] = std if factor is None else std / factor.min()
        ideal = Block(self._engine, Sensor(saturation=np.inf), self._intercept, self._draws)
        lamp = self._run(ideal, signal, lamp_inputs, progress)
        error = ratios.lamp_error(
            self._instrument, lamp, lamp_inputs, signals, self._intercept, replace(ideal, draws=0).run
        )
        return ratios.ratio(self._run(replace(ideal, sensor=sensor), readings, inputs, progress), lamp, error)

    def _run(
        self, block: Block, readings: xr.DataArray, inputs: dict[str, xr.Variable], progress: Progress
    ) -> xr.Dataset:
        template = without_settings(readings).isel(channel=0, drop=True)
        if readings.size and any(variable.chunks for variable in inputs.values()):
            outputs = lazily(block, readings, inputs)
        else:
            # Dimensions of length 1 broadcast, and keep a dark level from growing to the size of a cube.
            dims = {name: (template if name in BY_READING else readings).dims for name in inputs}
            arrays = {name: each.set_dims(dims[name]).values for name, each in inputs.items()}
            outputs = block.run(**arrays, progress=progress)
        return as_dataset(self._engine.model, outputs, template)


def reconstruct_arrays(
    engine: Engine, counts: Any, noise_std: Any, background: Any, mask: Any, draws: int, raw: Raw
) -> dict[str, NDArray[Any]]:
    """The outputs as plain arrays. Where there are settings to check, the readings take the labelled way."""
    instrument = engine.model.instrument
    sensor, has_settings = instrument.sensor, isinstance(counts, xr.DataArray) or raw.exposure is not None
    if has_settings or sensor.exposure.divided or len(sensor.dark) > 1:
        labelled = Reconstructor(engine, raw, background=background, noise_std=noise_std, draws=draws)
        return {str(name): each.values for name, each in labelled(counts, mask).data_vars.variables.items()}
    counts, dark, intercept = real_array(counts, "measurements"), sensor.dark[0], instrument.intercept
    if background is not None:
        dark, intercept = real_array(background, "background"), instrument.lasting_intercept
    noise: dict[str, Any] = {}
    if noise_std is not None:
        by_channel = _is_by_channel(np.asarray(noise_std), counts.shape)
        noise = {"channel_std" if by_channel else "noise_std": _for_readings(noise_std, counts, by_channel)}
    block = Block(engine, sensor.with_saturation(raw.saturation), intercept, draws)
    return {name: output.values for name, output in block.run(counts, dark, None, mask, **noise).items()}


def _for_readings(noise_std: Any, counts: Floats, by_channel: bool) -> Floats:
    """Without the last axis of length 1 that marks one value for each reading."""
    values = real_array(noise_std, "noise_std")
    return values[..., 0] if not by_channel and values.ndim == counts.ndim and values.ndim else values


def _signal(
    sensor: Sensor, counts: xr.Variable, dark: xr.Variable, factor: xr.Variable | None
) -> xr.Variable:
    """`Sensor.signal` for arrays that broadcast by name, and may be lazy."""
    counts = counts if counts.dtype.kind == "f" else counts.astype(float)
    arrays = (counts, dark) if factor is None else (counts, dark, factor)
    signal = xr.apply_ufunc(sensor.signal, *arrays, dask="parallelized", output_dtypes=[counts.dtype])
    return signal.transpose(*counts.dims)


def as_dataset(model: Fitted, outputs: dict[str, Extra], template: xr.DataArray) -> xr.Dataset:
    units = {"readings": template.attrs.get("units")}
    # A response calibrated against spectra in known units gives those, whatever the readings are in.
    units["spectrum"] = model.instrument.spectrum_units or units["readings"]
    # A monochromator scan has a wavelength for each reading, which must not pass for the bands'.
    clashes = {"wavelength", "wavenumber", "band", "draw", *outputs} & {*template.coords, *template.dims}
    template = template.rename({name: f"measured_{name}" for name in clashes}) if clashes else template
    variables = {}
    for name, output in outputs.items():
        unit = output.units or units.get(output.scales_with or "")
        variables[name] = ((*template.dims, *output.dims), output.values, unit_attrs(unit))
    place = {key: template.attrs[key] for key in _GEOREFERENCE if key in template.attrs}
    bands, attrs = model.instrument.axis.coords(), {"method": model.name, **place}
    if not template.coords:  # the short way saves a third of the time for one reading
        return xr.Dataset(variables, bands, attrs)
    return xr.Dataset(variables, template.coords, attrs).assign_coords(bands)


def _noise(
    instrument: Instrument, readings: xr.DataArray, noise_std: Any, measurements: Any
) -> dict[str, xr.Variable]:
    """The noise under the name that says whether it has a value for each channel. Any labels decide."""
    template = readings.isel(channel=0, drop=True)
    if instrument.channels not in np.shape(noise_std):
        by_channel = False
    elif isinstance(noise_std, xr.DataArray):
        by_channel = not set(noise_std.squeeze().dims) <= set(template.dims)
    elif isinstance(noise_std, pd.Series) and not counts(labels := noise_std.index.to_numpy()):
        by_channel = order_of(labels, instrument.channel) is not None or len(labels) not in template.shape
    else:
        by_channel = _is_by_channel(np.asarray(noise_std), readings.shape)
    if by_channel:
        return {"channel_std": beside_readings(instrument, readings, noise_std, "noise_std", measurements)}
    return {"noise_std": aligned(template, noise_std, "noise_std")}


def _is_by_channel(noise_std: NDArray[Any], shape: tuple[int, ...]) -> bool:
    """Whether a bare array has a value for each channel, and not one for each reading."""

    def fits(sizes: tuple[int, ...]) -> bool:
        pairs = zip(noise_std.shape[::-1], sizes[::-1], strict=False)
        return noise_std.ndim <= len(sizes) and all(size in (1, room) for size, room in pairs)

    if not noise_std.ndim or noise_std.shape[-1] == 1:
        return False
    if fits(shape) and fits(shape[:-1]) and np.ptp(noise_std):
        raise InputError(
            f"noise_std of shape {noise_std.shape} may be for each channel or for each measurement: give it "
            f"all dimensions, such as (1, {shape[-1]}) for channels or ({shape[-2]}, 1) for measurements"
        )
    return not fits(shape[:-1])
