"""Raw readings: the dark signal, saturated channels, and the ratio to a reference."""

import numpy as np
import xarray as xr

from prismless.errors import InputError
from prismless.instruments.readings import channels_last
from prismless.methods.contract import Progress, no_progress
from prismless.model.model import Model

# Where the reference is fainter than this fraction of its peak, a ratio is mostly reconstruction error.
FAINTEST_REFERENCE = 0.01


def reconstruct_raw(
    model: Model,
    readings: xr.DataArray,
    *,
    background: xr.DataArray | None = None,
    reference: xr.DataArray | None = None,
    saturation: float | None = None,
    noise_std: float | None = None,
    progress: Progress = no_progress,
) -> xr.Dataset:
    """Spectra for `readings`, or their ratio to the spectrum of `reference`.

    A channel sums lamp times sample over many bands, so dividing channel by channel does not remove the
    lamp. Both spectra are reconstructed, and divided band by band.
    """

    def spectra(raw: xr.DataArray, dark: xr.DataArray | None) -> xr.Dataset:
        raw = channels_last(model.instrument, raw)
        mask = None if saturation is None else raw >= saturation
        result = model.reconstruct(raw, noise_std, dark, mask=mask, progress=progress)
        return (
            result
            if mask is None
            else result.assign(saturated=mask.variable.sum("channel", keep_attrs=False))
        )

    result = spectra(readings, background)
    if reference is None:
        return result
    reference = channels_last(model.instrument, reference, "reference readings")
    if saturation is not None:
        # One saturated frame spoils that channel's mean.
        reference = reference.where(reference < saturation, np.inf)
    reference = frame_mean(reference, readings)
    if background is not None:
        background = background.mean([name for name in background.dims if name not in reference.dims])
    return _ratio(result, spectra(reference, background))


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


def clipping_level(readings: xr.DataArray) -> float | None:
    """The largest value, if so many readings stop there that it looks like the sensor's limit."""
    levels, repeats = np.unique(readings.values[np.isfinite(readings.values)], return_counts=True)
    return float(levels[-1]) if len(levels) > 2 and repeats[-1] > 2 * repeats[-3:-1].max() else None


def _named_like(frames: xr.DataArray, readings: xr.DataArray) -> xr.DataArray:
    """Files of different formats name their dimensions differently; then their positions count."""
    if frames.ndim < readings.ndim or set(frames.dims[:-1]) & set(readings.dims):
        return frames
    repeats = [f"repeat_{index}" for index in range(frames.ndim - readings.ndim)]
    return xr.DataArray(frames.data, dims=(*repeats, *readings.dims))


def _ratio(result: xr.Dataset, reference: xr.Dataset) -> xr.Dataset:
    lamp = reference["spectrum"].variable
    if lamp.ndim == 1 and not (lamp > 0).any():
        raise InputError("the reference has no usable signal: it is dark, saturated or not finite")
    lamp = lamp.where(lamp > FAINTEST_REFERENCE * lamp.max("band", skipna=False).clip(min=0))
    ratio = result[[name for name in ("converged", "misfit", "saturated") if name in result]]
    for name in ("spectrum", "lower", "upper"):
        if name in result:
            ratio[name] = (
                (result[name] / lamp).drop_attrs(deep=False).assign_attrs(units="1", quantity="ratio")
            )
    ratio["converged"] = ratio["converged"] & reference["converged"].variable
    return ratio
