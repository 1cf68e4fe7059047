"""From users' arrays, with any leading dimensions and labels, to the engine's rows and back."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from prismless.arrays.types import real_array
from prismless.errors import InputError
from prismless.instruments.instrument import Instrument
from prismless.methods.contract import Progress

if TYPE_CHECKING:
    from prismless.methods.model import Model


def channels_last(instrument: Instrument, measurements: Any) -> xr.DataArray:
    """`measurements` with the dimension `channel` last, checked against the instrument."""
    if isinstance(measurements, xr.Dataset):
        if "measurement" not in measurements:
            raise InputError("the dataset has no variable `measurement`")
        measurements = measurements["measurement"]
    if not isinstance(measurements, xr.DataArray):
        values = np.atleast_1d(real_array(measurements, "measurements"))
        leading = ["sample"] if values.ndim == 2 else [f"dim_{index}" for index in range(values.ndim - 1)]
        measurements = xr.DataArray(values, dims=[*leading, "channel"])
    if "channel" not in measurements.dims:
        measurements = measurements.rename({measurements.dims[-1]: "channel"})
    if measurements.sizes["channel"] != instrument.channels:
        raise InputError(
            f"measurements have shape {measurements.shape}, with {measurements.sizes['channel']} channels, "
            f"but the instrument has {instrument.channels}"
        )
    return measurements.transpose(..., "channel")


def reconstruct(
    model: Model, measurements: Any, noise_std: Any, background: Any, mask: Any, progress: Progress
) -> xr.Dataset:
    readings = channels_last(model.instrument, measurements)
    if readings.size == 0:
        raise InputError("there are no measurements")
    channels, template = model.instrument.channels, readings.isel(channel=0, drop=True)
    signal = real_array(readings.values, "measurements")
    background = model.instrument.background if background is None else background
    if np.any(background):
        signal = signal - _like(readings, background, "background").astype(signal.dtype, copy=False)
    if noise_std is not None:
        noise_std = _like(template, noise_std, "noise_std").ravel()
        if not (np.isfinite(noise_std) & (noise_std >= 0)).all():
            raise InputError("noise_std must be finite and not negative")
    if mask is not None:
        mask = _like(readings, mask, "mask").reshape(-1, channels) != 0
    outputs = model.engine.run(signal.reshape(-1, channels), noise_std, mask, progress)
    variables = {
        name: (
            (*template.dims, *output.dims),
            output.values.reshape(template.shape + output.values.shape[1:]),
            {"units": output.units} if output.units else {},
        )
        for name, output in outputs.items()
    }
    coords = {**template.coords, **model.instrument.axis.coords()}
    return xr.Dataset(variables, coords=coords, attrs={"method": model.name})


def _like(template: xr.DataArray, values: Any, what: str) -> np.ndarray:
    """`values` broadcast to the shape of `template`: by name if they have dimensions."""
    try:
        if isinstance(values, xr.DataArray):
            values = values.variable.set_dims(dict(template.sizes)).values
        return np.broadcast_to(real_array(values, what), template.shape)
    except InputError:
        raise
    except ValueError:
        raise InputError(
            f"{what} has shape {np.shape(values)}, which does not fit {template.shape}"
        ) from None
