"""Users' readings and the arrays that go with them, with their channels put in the instrument's order."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.labels import aligned, comparable, counts, order_of, shuffled
from prismless.arrays.types import real_array
from prismless.errors import InputError, brief, warn
from prismless.instruments.instrument import Instrument, given_axis


def channels_last(instrument: Instrument, measurements: Any, what: str = "measurements") -> xr.DataArray:
    """`measurements` with the dimension `channel` last, checked against the instrument and in its order."""
    return in_channel_order(instrument, with_channels(instrument, measurements, what), what)


def check_orders(instrument: Instrument, arrays: dict[str, Any]) -> None:
    """Beside an array whose labels are out of order, one without labels may be in either order."""
    orders = {
        what: _order(instrument, with_channels(instrument, array, what)) for what, array in arrays.items()
    }
    mixed = [what for what, order in orders.items() if order is not None and (np.diff(order) < 0).any()]
    bare = [what for what, order in orders.items() if order is None]
    if mixed and bare:
        raise InputError(
            f"the channels of {mixed[0]} are not in the instrument's order: label those of {bare[0]} too"
        )


def with_channels(instrument: Instrument, measurements: Any, what: str) -> xr.DataArray:
    if isinstance(measurements, pd.DataFrame) and _lies_across(instrument, measurements):
        measurements = measurements.T
    readings = _as_labelled(measurements, what)
    fitting = channel_dimensions(readings.sizes, instrument.channels)
    if "channel" not in readings.dims:
        if len(fitting) > 1:
            raise InputError(f"{what}: any of {fitting} may be the channels; name that dimension `channel`")
        readings = readings.rename({(fitting or readings.dims)[-1]: "channel"})
    if readings.sizes["channel"] != instrument.channels:
        raise InputError(
            f"{what} have shape {readings.shape}, with {readings.sizes['channel']} channels, "
            f"but the instrument has {instrument.channels}{'; samples are rows' if fitting else ''}"
        )
    return readings.transpose(..., "channel")


def channel_dimensions(sizes: Mapping[Any, int], channels: int) -> list[str]:
    """The dimensions that may hold the channels: those of their length, and last those named for others."""
    fitting = [name for name, size in sizes.items() if size == channels]
    return [name for name in fitting if name not in ("sample", "time", "x", "y")] or fitting


def _lies_across(instrument: Instrument, frame: pd.DataFrame) -> bool:
    """Whether the frame's rows, and not its columns, have the instrument's own labels."""
    rows, columns = (order_of(index.to_numpy(), instrument.channel) is not None for index in frame.axes)
    return rows and not columns and not counts(frame.index.to_numpy())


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


def in_channel_order(instrument: Instrument, readings: xr.DataArray, what: str) -> xr.DataArray:
    order: NDArray[np.intp] | None
    if "channel" in readings.coords:
        order = channel_order(readings["channel"].values, instrument.channel, what)
    else:
        order = _order(instrument, readings)
    return readings if order is None or (np.diff(order) > 0).all() else readings.isel(channel=order)


def channel_order(labels: NDArray[Any], wanted: NDArray[Any], what: str) -> NDArray[np.intp]:
    """The indices that put channels in the instrument's order, or else leave them as they are."""
    if (order := order_of(labels, wanted)) is not None:
        return order
    if comparable(labels, wanted):
        raise InputError(
            f"{what} may be another instrument's: their channels are {brief(labels)}, not "
            f"{brief(wanted)}. To match by position, drop the labels (--ignore-labels)"
        )
    if shuffled(labels):
        raise InputError(
            f"{what} list their channels as {brief(labels)}, and the matrix does not name its own: name "
            "them there, or match by position (--ignore-labels)"
        )
    if labels.dtype.kind not in "fiu":
        warn(f"the matrix does not name its channels, so they were matched by position: {brief(labels)}")
    return np.arange(len(labels))


def _order(instrument: Instrument, readings: xr.DataArray) -> NDArray[np.intp] | None:
    """The indices that put `readings` in the order of the instrument's channels, if their labels show it."""
    names = [name for name in readings.coords if readings[name].dims == ("channel",) and name != "bad"]
    orders = (
        order_of(readings[name].values, instrument.channel)
        for name in (["channel"] if "channel" in names else names)
    )
    return next((order for order in orders if order is not None), None)


def placeholder(axis: SpectralAxis, readings: Any, what: str = "measurements") -> Instrument:
    """An instrument with only the bands and the channels of `readings`, for use before there is a matrix."""
    if isinstance(readings, xr.Dataset):
        readings = readings.get("measurement", np.zeros(1))
    if isinstance(readings, pd.DataFrame | pd.Series):
        labels = readings.axes[-1].to_numpy()
    elif isinstance(readings, xr.DataArray) and readings.ndim:
        others = [name for name in readings.dims if name != "sample"] or ["sample"]
        labels = readings["channel" if "channel" in others else others[-1]].values
    else:
        labels = np.arange(np.atleast_1d(real_array(readings, what)).shape[-1])
    return Instrument(
        xr.DataArray(np.ones((len(labels), len(axis))), axis.coords(), ("channel", "band")), channel=labels
    )


def placeholder_for(
    spectra: Any, measurements: Any, wavelength: Any = None, wavenumber: Any = None
) -> Instrument:
    """The placeholder for pairs, on the bands that are given or else on those of the spectra."""
    if wavelength is None and wavenumber is None and not hasattr(spectra, "coords"):
        raise InputError("without an instrument, give the spectra's wavelength (nm) or wavenumber (cm-1)")
    return placeholder(given_axis(spectra, wavelength, wavenumber), measurements)


def beside_readings(
    instrument: Instrument, readings: xr.DataArray, values: Any, what: str, measurements: Any
) -> xr.Variable:
    """`values` with the instrument's channels, and other dimensions that broadcast to those of `readings`."""
    if isinstance(values, pd.DataFrame | pd.Series) and instrument.channels in values.shape:
        values = with_channels(instrument, values, what)
        values = values.rename(dict(zip(values.dims[-2::-1], readings.dims[-2::-1], strict=False)))
    if not isinstance(values, xr.DataArray) or not values.ndim:
        values = xr.DataArray(aligned(readings, real_array(values, what), what))
    values = values.squeeze(drop=True)
    if not set(values.dims) <= set(readings.dims[:-1]):
        values = with_channels(instrument, values, what)
        check_orders(instrument, {"the measurements": measurements, f"the {what}": values})
        values = in_channel_order(instrument, values, what)
    variable = aligned(readings, values, what)
    if "channel" in variable.dims:
        return variable
    return variable.set_dims({**variable.sizes, "channel": instrument.channels})


def frame_mean(frames: xr.DataArray, readings: xr.DataArray) -> xr.DataArray:
    """Repeated frames as one: one for each pixel or line position if they are images, else one for all."""
    if frames.ndim <= 2:
        return frames.mean(frames.dims[:-1], skipna=False)
    frames = named_like(frames, readings)
    kept = [
        name for name, size in frames.sizes.items() if readings.sizes.get(name) == size and name != "time"
    ]
    if kept == ["channel"]:
        raise InputError(f"frames of shape {frames.shape} do not fit readings of shape {readings.shape}")
    return frames.mean([name for name in frames.dims if name not in kept], skipna=False)


def named_like(frames: xr.DataArray, readings: xr.DataArray) -> xr.DataArray:
    """Files of different formats name their dimensions differently; then their positions count."""
    if frames.ndim < readings.ndim or set(frames.dims[:-1]) & set(readings.dims):
        return frames
    repeats = [f"repeat_{index}" for index in range(frames.ndim - readings.ndim)]
    return frames.rename(dict(zip(frames.dims[:-1], (*repeats, *readings.dims[:-1]), strict=True)))
