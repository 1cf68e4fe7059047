"""From users' arrays, with any leading dimensions and labels, to the engine's rows and back."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from prismless.arrays.labels import comparable, order_of
from prismless.arrays.types import Floats, real_array
from prismless.errors import InputError
from prismless.instruments.instrument import Instrument
from prismless.methods.contract import Extra, Progress, no_progress

if TYPE_CHECKING:
    from prismless.methods.model import Model

_GEOREFERENCE = ("map_info", "coordinate_system_string")


def channels_last(instrument: Instrument, measurements: Any, what: str = "measurements") -> xr.DataArray:
    """`measurements` with the dimension `channel` last, checked against the instrument and in its order."""
    readings = _as_labelled(measurements, what)
    fitting = [name for name, size in readings.sizes.items() if size == instrument.channels]
    if "channel" not in readings.dims:
        fitting = [name for name in fitting if name not in ("sample", "time", "x", "y")] or fitting
        if len(fitting) > 1:
            raise InputError(f"{what}: any of {fitting} may be the channels; name that dimension `channel`")
        readings = readings.rename({(fitting or readings.dims)[-1]: "channel"})
    if readings.sizes["channel"] != instrument.channels:
        raise InputError(
            f"{what} have shape {readings.shape}, with {readings.sizes['channel']} channels, "
            f"but the instrument has {instrument.channels}"
        )
    return _in_order(instrument, readings, what).transpose(..., "channel")


def reconstruct(
    model: Model, measurements: Any, noise_std: Any, background: Any, mask: Any, progress: Progress
) -> xr.Dataset:
    instrument = model.instrument
    readings = channels_last(instrument, measurements)
    if readings.size == 0:
        raise InputError("there are no measurements")
    template = readings.isel(channel=0, drop=True)
    background = instrument.background if background is None else background
    inputs = {
        "signal": readings.variable,
        "background": _like(instrument, readings, background, "background"),
    }
    if mask is not None:
        inputs["mask"] = _like(instrument, readings, mask, "mask")
    if noise_std is not None:
        inputs["noise_std"] = _like(instrument, template, noise_std, "noise_std")
    if any(variable.chunks for variable in inputs.values()):
        outputs = _lazily(_Block(model, tuple(inputs)), readings, inputs)
    else:
        sizes = {name: (template if name == "noise_std" else readings).sizes for name in inputs}
        arrays = [variable.set_dims(dict(sizes[name])).values for name, variable in inputs.items()]
        outputs = _Block(model, tuple(inputs), progress).run(*arrays)
    return _as_dataset(model, outputs, template)


@dataclass(frozen=True)
class _Block:
    """Reconstructs arrays (..., channel) that are in memory. dask sends it to its workers."""

    model: Model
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
            mask = np.broadcast_to(mask != 0, signal.shape).reshape(-1, channels) if mask.any() else None
        if noise_std is not None:
            noise_std = np.broadcast_to(noise_std, leading).ravel()
            if not (np.isfinite(noise_std) & (noise_std >= 0)).all():
                raise InputError("noise_std must be finite and not negative")
        outputs = self.model.engine.run(signal.reshape(-1, channels), noise_std, mask, self.progress)
        return {
            name: Extra(
                out.values.reshape((*leading, *out.values.shape[1:])), out.dims, out.scales_with, out.units
            )
            for name, out in outputs.items()
        }

    def __call__(self, *arrays: NDArray[Any], dtypes: dict[str, Any]) -> tuple[NDArray[Any], ...]:
        outputs = self.run(*arrays)
        return tuple(outputs[name].values.astype(dtype, copy=False) for name, dtype in dtypes.items())


def _lazily(block: _Block, readings: xr.DataArray, inputs: dict[str, xr.Variable]) -> dict[str, Extra]:
    # One dark pixel shows which outputs the method has, and their sizes and types.
    probe = block.run(
        *(
            np.zeros(() if name == "noise_std" else readings.shape[-1], each.dtype)
            for name, each in inputs.items()
        )
    )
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
        dask_gufunc_kwargs={
            "allow_rechunk": True,
            "output_sizes": {
                dim: size
                for out in probe.values()
                for dim, size in zip(out.dims, out.values.shape, strict=True)
            },
        },
    )
    return {
        name: Extra(result.data, output.dims, output.scales_with, output.units)
        for (name, output), result in zip(probe.items(), results, strict=True)
    }


def _as_dataset(model: Model, outputs: dict[str, Extra], template: xr.DataArray) -> xr.Dataset:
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


def _as_labelled(measurements: Any, what: str) -> xr.DataArray:
    if isinstance(measurements, xr.Dataset):
        if "measurement" not in measurements:
            raise InputError("the dataset has no variable `measurement`")
        labels = [name for name in ("group",) if name in measurements]
        measurements = measurements.set_coords(labels)["measurement"]
    if isinstance(measurements, xr.DataArray) and measurements.ndim:
        if measurements.dtype.kind not in "fiub":
            return measurements.copy(data=real_array(measurements, what))
        return measurements
    values = measurements if hasattr(measurements, "dask") else np.atleast_1d(real_array(measurements, what))
    leading = ["sample"] if values.ndim == 2 else [f"dim_{index}" for index in range(values.ndim - 1)]
    dims = [*leading, "channel"]
    indexes = measurements.axes if isinstance(measurements, pd.DataFrame | pd.Series) else []
    return xr.DataArray(
        values, {dim: index.to_numpy() for dim, index in zip(dims, indexes, strict=False)}, dims
    )


def _in_order(instrument: Instrument, readings: xr.DataArray, what: str) -> xr.DataArray:
    """`readings` in the order of the instrument's channels, where their labels show it."""
    names = [name for name in readings.coords if readings[name].dims == ("channel",)]
    for name in ["channel"] if "channel" in names else names:
        labels = readings[name].values
        order = order_of(labels, instrument.channel)
        if order is not None:
            return readings if (np.diff(order) > 0).all() else readings.isel(channel=order)
        if name == "channel" and comparable(labels, instrument.channel):
            raise InputError(
                f"{what} may be another instrument's: their channels are {_span(labels)}, not "
                f"{_span(instrument.channel)}. To match by position, drop the labels (--ignore-labels)"
            )
    return readings


def _span(labels: NDArray[Any]) -> str:
    return ", ".join(map(str, labels if len(labels) < 5 else [*labels[:2], "...", labels[-1]]))


def _like(instrument: Instrument, template: xr.DataArray, values: Any, what: str) -> xr.Variable:
    """`values` with dimensions that broadcast to `template`: by name if they have them, else by position."""
    if isinstance(values, xr.DataArray) and values.ndim:
        if "channel" in template.dims and not set(values.dims) <= set(template.dims[:-1]):
            values = channels_last(instrument, values, what)
        for name in set(values.indexes) & set(template.indexes) - {"channel"}:
            if not values.indexes[name].equals(template.indexes[name]):
                order = order_of(values[name].values, template[name].values)
                values = values if order is None else values.isel({name: order})
        variable = values.variable
    else:
        array = real_array(values, what)
        if array.ndim > template.ndim:
            raise InputError(f"{what} has shape {array.shape}, which does not fit {template.shape}")
        variable = xr.Variable(template.dims[template.ndim - array.ndim :], array)
    variable = variable.squeeze([name for name, size in variable.sizes.items() if size == 1])
    if any(template.sizes.get(name) != size for name, size in variable.sizes.items()):
        raise InputError(f"{what} has shape {np.shape(values)}, which does not fit {template.shape}")
    if "channel" in template.dims and "channel" not in variable.dims:
        variable = variable.set_dims({**variable.sizes, "channel": instrument.channels})
    return variable


def _without_repeats(array: Floats) -> Floats:
    """A broadcast array at the size it had before."""
    return array[tuple(slice(None) if stride else slice(1) for stride in array.strides)]
