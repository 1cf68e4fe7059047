"""Repeated frames as one: of a file, of a dark reading or of a reference."""

from typing import Any

import numpy as np
import xarray as xr

from prismless.errors import InputError, warn
from prismless.files.exposure import dark_for


def file_means(readings: xr.DataArray) -> xr.DataArray:
    """The mean of each file's frames, as (sample, channel). A frame of zeros is a buffer's unfilled row."""
    rows = readings.values.reshape(-1, readings.shape[-1])
    files = readings["file"].variable if "file" in readings.coords else xr.Variable((), "")
    owners = files.set_dims(dict(zip(readings.dims[:-1], readings.shape, strict=False))).values.ravel()
    stems, means, unfilled = list(dict.fromkeys(owners.tolist())), [], 0
    for stem in stems:
        frames = rows[owners == stem]
        filled = frames.any(axis=1) | (not frames.any())
        means.append(frames[filled].mean(axis=0))
        unfilled += int(np.sum(~filled))
    if len(rows) > len(stems):
        warn(f"averaged the frames in each file{f', without {unfilled:,} of zeros' * bool(unfilled)}")
    coords: dict[str, Any] = {name: readings[name] for name in ("channel",) if name in readings.coords}
    coords |= {"sample": stems} if stems[0] else {}
    return xr.DataArray(np.array(means), coords, ("sample", "channel"), attrs=readings.attrs)


def frame_mean(frames: xr.DataArray, readings: xr.DataArray) -> xr.DataArray:
    """Repeated frames as one: one for each pixel or line position if they are images, else one for all."""
    if frames.ndim <= 2:
        return frames.mean(frames.dims[:-1], skipna=False)
    frames = _named_like(frames, readings)
    kept = [
        name for name, size in frames.sizes.items() if readings.sizes.get(name) == size and name != "time"
    ]
    if kept == ["channel"]:
        raise InputError(f"frames of shape {frames.shape} do not fit readings of shape {readings.shape}")
    return frames.mean([name for name in frames.dims if name not in kept], skipna=False)


def dark_level(frames: xr.DataArray, readings: xr.DataArray) -> xr.DataArray:
    """The mean of the dark frames: for each reading, of those with its exposure."""
    own = dark_for(frames, readings)
    return frame_mean(frames, readings) if own is None else own


def one_each(background: xr.DataArray, readings: xr.DataArray) -> xr.DataArray:
    """A background for each reading, or one for all."""
    if background.size == background.sizes["channel"]:
        return background.mean(background.dims[:-1])
    background = _named_like(background, readings)
    if any(readings.sizes.get(name) != size for name, size in background.sizes.items()):
        raise InputError(
            f"its shape {background.shape} fits neither one reading nor all, {readings.shape}; "
            "frames to average are --dark"
        )
    return background


def _named_like(frames: xr.DataArray, readings: xr.DataArray) -> xr.DataArray:
    """Files of different formats name their dimensions differently; then their positions count."""
    if frames.ndim < readings.ndim or set(frames.dims[:-1]) & set(readings.dims):
        return frames
    repeats = [f"repeat_{index}" for index in range(frames.ndim - readings.ndim)]
    return xr.DataArray(frames.data, dims=(*repeats, *readings.dims))
