"""From users' arrays, with any leading dimensions and labels, to the engine's rows and back."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from prismless.arrays.labels import pairing
from prismless.arrays.types import Floats, real_array
from prismless.errors import InputError
from prismless.instruments.instrument import Instrument
from prismless.instruments.readings import channels_last, check_orders, in_channel_order, with_channels
from prismless.methods.contract import Extra, Progress, no_progress
from prismless.model.engine import Engine
from prismless.model.fitted import Fitted

_GEOREFERENCE = ("map_info", "coordinate_system_string")


def reconstruct(
    engine: Engine, measurements: Any, noise_std: Any, background: Any, mask: Any, progress: Progress
) -> xr.Dataset:
    instrument = engine.model.instrument
    readings = channels_last(instrument, measurements)
    if readings.size == 0:
        raise InputError("there are no measurements")
    template = readings.isel(channel=0, drop=True)
    inputs = {"signal": readings.variable, "background": xr.Variable("channel", instrument.background)}
    for name, values in (("background", background), ("mask", mask)):
        if values is not None:
            inputs[name] = _like(instrument, readings, values, name, measurements)
    if noise_std is not None:
        inputs["noise_std"] = _like(instrument, template, noise_std, "noise_std")
    if any(variable.chunks for variable in inputs.values()):
        outputs = _lazily(_Block(engine, tuple(inputs)), readings, inputs)
    else:
        sizes = {name: (template if name == "noise_std" else readings).sizes for name in inputs}
        arrays = [variable.set_dims(dict(sizes[name])).values for name, variable in inputs.items()]
        outputs = _Block(engine, tuple(inputs), progress).run(*arrays)
    return _as_dataset(engine.model, outputs, template)


@dataclass(frozen=True)
class _Block:
    """Reconstructs arrays (..., channel) that are in memory. dask sends it to its workers."""

    engine: Engine
    names: tuple[str, ...]
    progress: Progress = no_progress

    def run(self, *arrays: NDArray[Any]) -> dict[str, Extra]:
        given = dict(zip(self.names, arrays, strict=True))
        signal = real_array(given["signal"], "measurements")
        *leading, channels = signal.shape
        if _without_repeats(given["background"]).any():
            signal = signal - _without_repeats(given["background"]).astype(signal.dtype)
        mask, noise_std = given.get("mask"), given.get("noise_std")
        if mask is not None:
            if mask.dtype != bool and not np.isin(_without_repeats(mask), (0, 1)).all():
                raise InputError("mask must be True or False for each channel, and not a list of channels")
            mask = np.broadcast_to(mask != 0, signal.shape).reshape(-1, channels) if mask.any() else None
        if noise_std is not None:
            noise_std = np.broadcast_to(noise_std, leading).ravel()
            if not (np.isfinite(noise_std) & (noise_std >= 0)).all():
                raise InputError("noise_std must be finite and not negative")
        outputs = self.engine.run(signal.reshape(-1, channels), noise_std, mask, self.progress)
        return {
            name: replace(out, values=out.values.reshape((*leading, *out.values.shape[1:])))
            for name, out in outputs.items()
        }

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
    return {name: replace(probe[name], values=each.data) for name, each in zip(probe, results, strict=True)}


def _as_dataset(model: Fitted, outputs: dict[str, Extra], template: xr.DataArray) -> xr.Dataset:
    units = {"readings": template.attrs.get("units")}
    # A response calibrated against spectra in known units gives those, whatever the readings are in.
    units["spectrum"] = model.instrument.physics.attrs.get("spectrum_units", units["readings"])
    # A monochromator scan has a wavelength for each reading, which must not pass for the bands'.
    clashes = {"wavelength", "wavenumber", "band", *outputs} & {*template.coords, *template.dims}
    template = template.rename({name: f"measured_{name}" for name in clashes})
    variables = {}
    for name, output in outputs.items():
        unit = output.units or units.get(output.scales_with or "")
        variables[name] = ((*template.dims, *output.dims), output.values, {"units": unit} if unit else {})
    place = {key: template.attrs[key] for key in _GEOREFERENCE if key in template.attrs}
    result = xr.Dataset(variables, template.coords, {"method": model.name, **place})
    return result.assign_coords(model.instrument.axis.coords())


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
