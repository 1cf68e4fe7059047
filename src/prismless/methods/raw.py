"""Raw readings: the dark signal, saturated channels, and the ratio to a reference."""

import numpy as np
import xarray as xr

from prismless.errors import InputError
from prismless.methods.contract import Progress, no_progress
from prismless.methods.labelled import channels_last
from prismless.methods.model import Model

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
    reference = frame_mean(reference, readings, "reference")
    if background is not None:
        background = background.mean([name for name in background.dims if name not in reference.dims])
    return _ratio(result, spectra(reference, background))


def frame_mean(frames: xr.DataArray, readings: xr.DataArray, what: str) -> xr.DataArray:
    """Repeated frames as one: one for each pixel if they are images, else one for all readings."""
    pixels = [name for name in frames.dims if name in readings.dims and name != "sample" and frames.ndim > 2]
    kept = [name for name in pixels if frames.sizes[name] == readings.sizes[name] and name != "time"]
    if frames.ndim > 2 and not set(kept) - {"channel"}:
        raise InputError(f"the {what} has shape {frames.shape}, which does not fit {readings.shape}")
    return frames.mean([name for name in frames.dims if name not in (*kept, "channel")], skipna=False)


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
