"""From users' arrays, with any leading dimensions and labels, to the engine's rows and back."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from prismless.arrays.labels import counts, order_of, pairing
from prismless.arrays.types import Floats, real_array
from prismless.arrays.units import unit_attrs
from prismless.errors import InputError
from prismless.instruments.dark import intercept_of
from prismless.instruments.instrument import Instrument
from prismless.instruments.readings import channels_last, check_orders, in_channel_order, with_channels
from prismless.methods.contract import Extra, Progress, no_progress
from prismless.model.engine import Engine
from prismless.model.fitted import Fitted

_GEOREFERENCE = ("map_info", "coordinate_system_string")


def reconstruct(
    engine: Engine,
    measurements: Any,
    noise_std: Any,
    background: Any,
    mask: Any,
    draws: int,
    progress: Progress,
) -> xr.Dataset:
    instrument = engine.model.instrument
    readings = channels_last(instrument, measurements)
    template = readings.isel(channel=0, drop=True)
    inputs = {"signal": readings.variable}
    for name, values in (("background", background), ("mask", mask)):
        if values is not None:
            inputs[name] = _like(instrument, readings, values, name, measurements)
    if "bad" in readings.coords and readings["bad"].dims == ("channel",):  # as an ENVI header marks them
        bad = readings["bad"].variable.astype(bool)
        inputs["mask"] = inputs["mask"].where(~bad, True) if "mask" in inputs else bad
    if noise_std is not None and _for_each_channel(instrument, template, noise_std):
        inputs["channel_std"] = _like(instrument, readings, noise_std, "noise_std", measurements)
    elif noise_std is not None:
        inputs["noise_std"] = _like(instrument, template, noise_std, "noise_std")
    if readings.size and any(variable.chunks for variable in inputs.values()):
        outputs = _lazily(_Block(engine, tuple(inputs), draws), readings, inputs)
    else:
        sizes = {name: (template if name == "noise_std" else readings).sizes for name in inputs}
        arrays = {name: variable.set_dims(dict(sizes[name])).values for name, variable in inputs.items()}
        outputs = run_arrays(engine, **arrays, draws=draws, progress=progress)
    return _as_dataset(engine.model, outputs, template)


def run_arrays(
    engine: Engine,
    signal: Any,
    noise_std: Any = None,
    channel_std: Any = None,
    background: Any = None,
    mask: Any = None,
    draws: int = 0,
    progress: Progress = no_progress,
) -> dict[str, Extra]:
    """The outputs for an array (..., channel) in memory, against which the other arrays broadcast.

    noise_std has a value for each reading, and channel_std one for each channel too.
    """
    signal, instrument = real_array(signal, "measurements"), engine.model.instrument
    *leading, channels = shape = signal.shape
    if channels != instrument.channels:
        raise InputError(
            f"measurements have {channels} channels, but the instrument has {instrument.channels}"
        )
    if signal.size == 0:
        raise InputError("there are no measurements")
    if background is None:
        background = instrument.background
    else:
        background = _without_repeats(np.asarray(background)) + intercept_of(instrument, beside_dark=True)
    if background.any():
        signal = signal - background.astype(signal.dtype)
    signal = signal.reshape(-1, channels)
    if mask is not None:
        mask = np.asarray(mask)
        if mask.dtype != bool and not np.isin(_without_repeats(mask), (0, 1)).all():
            raise InputError("mask must be True or False for each channel, and not a list of channels")
        mask = np.broadcast_to(mask != 0, shape).reshape(-1, channels) if mask.any() else None
    unused: Any = False
    if channel_std is not None:
        noise_std = np.broadcast_to(channel_std, shape).reshape(-1, channels)
        # Noise that was worked out from a lost or saturated value may be lost with it.
        unused = ~np.isfinite(signal) | (False if mask is None else mask)
    elif noise_std is not None:
        noise_std = np.broadcast_to(noise_std, leading).ravel()
    if noise_std is not None and not (np.isfinite(noise_std) & (noise_std >= 0) | unused).all():
        raise InputError("noise_std must be finite and not negative")
    return {
        name: Extra(
            out.values.reshape((*leading, *out.values.shape[1:])), out.dims, out.scales_with, out.units
        )
        for name, out in engine.run(signal, noise_std, mask, progress, draws).items()
    }


@dataclass(frozen=True)
class _Block:
    """Reconstructs one block of a lazy array. dask sends it to its workers."""

    engine: Engine
    names: tuple[str, ...]
    draws: int

    def run(self, *arrays: NDArray[Any]) -> dict[str, Extra]:
        given: dict[str, Any] = dict(zip(self.names, arrays, strict=True))
        return run_arrays(self.engine, **given, draws=self.draws)

    def __call__(self, *arrays: NDArray[Any], dtypes: dict[str, Any]) -> tuple[NDArray[Any], ...]:
        outputs = self.run(*arrays)
        return tuple(outputs[name].values.astype(dtype, copy=False) for name, dtype in dtypes.items())


def _lazily(block: _Block, readings: xr.DataArray, inputs: dict[str, xr.Variable]) -> dict[str, Extra]:
    # One dark pixel shows which outputs the method has, and their sizes and types.
    probe = block.run(*(np.zeros(each.sizes.get("channel", ()), each.dtype) for each in inputs.values()))
    sizes = {dim: out.values.shape[at] for out in probe.values() for at, dim in enumerate(out.dims)}
    cores = [[name for name in variable.dims if name == "channel"] for variable in inputs.values()]
    inputs = inputs | {"signal": readings.variable.chunk({"channel": -1})}
    results = xr.apply_ufunc(
        block,
        *(each.chunk({"channel": -1}) if "channel" in each.chunksizes else each for each in inputs.values()),
        kwargs={"dtypes": {name: output.values.dtype for name, output in probe.items()}},
        input_core_dims=cores,
        output_core_dims=[output.dims for output in probe.values()],
        output_dtypes=[output.values.dtype for output in probe.values()],
        dask="parallelized",
        dask_gufunc_kwargs={"allow_rechunk": True, "output_sizes": sizes},
    )
    block.engine.check_draws(block.draws, math.prod(results[0].data.chunksize[: readings.ndim - 1]))
    return {name: replace(probe[name], values=each.data) for name, each in zip(probe, results, strict=True)}


def _as_dataset(model: Fitted, outputs: dict[str, Extra], template: xr.DataArray) -> xr.Dataset:
    units = {"readings": template.attrs.get("units")}
    # A response calibrated against spectra in known units gives those, whatever the readings are in.
    units["spectrum"] = model.instrument.physics.attrs.get("spectrum_units", units["readings"])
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


def _for_each_channel(instrument: Instrument, template: xr.DataArray, noise_std: Any) -> bool:
    """Labels decide. Without them, an array that fits as one value for each measurement is taken as that."""
    shape = np.shape(noise_std)
    if instrument.channels not in shape:
        return False
    if isinstance(noise_std, xr.DataArray):
        return not set(noise_std.squeeze().dims) <= set(template.dims)
    if isinstance(noise_std, pd.Series):
        labels = noise_std.index.to_numpy()
        if not counts(labels) and order_of(labels, instrument.channel) is not None:
            return True
    if len(shape) > template.ndim:
        return shape[-1] != 1
    return any(size not in (1, room) for size, room in zip(shape[::-1], template.shape[::-1], strict=False))


def _like(
    instrument: Instrument, template: xr.DataArray, values: Any, what: str, measurements: Any = None
) -> xr.Variable:
    """`values` with dimensions that broadcast to `template`: by name if they have them, else by position."""
    shape, per_channel = np.shape(values), "channel" in template.dims
    if isinstance(values, pd.DataFrame | pd.Series) and per_channel and instrument.channels in shape:
        values = with_channels(instrument, values, what)
        values = values.rename(dict(zip(values.dims[-2::-1], template.dims[-2::-1], strict=False)))
    if not isinstance(values, xr.DataArray) or not values.ndim:
        array = real_array(values, what)
        array = array.squeeze() if array.ndim > template.ndim else array
        if array.ndim > template.ndim:
            raise InputError(f"{what} has shape {shape}, which does not fit {template.shape}")
        values = xr.DataArray(array, dims=template.dims[template.ndim - array.ndim :])
    values = values.squeeze(drop=True)
    if per_channel and not set(values.dims) <= set(template.dims[:-1]):
        values = with_channels(instrument, values, what)
        check_orders(instrument, {"the measurements": measurements, f"the {what}": values})
        values = in_channel_order(instrument, values, what)
    for name in set(values.indexes) & set(template.indexes) - {"channel"}:
        if not values.indexes[name].equals(template.indexes[name]):
            order = pairing(values[name].values, template[name].values, f"the {what}'s rows")
            values = values.isel({name: order})
    variable = values.variable
    if any(template.sizes.get(name) != size for name, size in variable.sizes.items()):
        raise InputError(f"{what} has shape {shape}, which does not fit {template.shape}")
    if per_channel and "channel" not in variable.dims:
        variable = variable.set_dims({**variable.sizes, "channel": instrument.channels})
    return variable


def _without_repeats(array: Floats) -> Floats:
    """A broadcast array at the size it had before."""
    return array[tuple(slice(None) if stride else slice(1) for stride in array.strides)]
