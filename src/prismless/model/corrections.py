"""Raw readings: the dark signal, the exposure, saturated channels, and the ratio to a reference."""

import numpy as np
import xarray as xr

from prismless.errors import warn
from prismless.files.exposure import EXPOSURE, per_exposure
from prismless.files.frames import frame_mean
from prismless.instruments.dark import intercept_of
from prismless.instruments.readings import channels_last
from prismless.methods.contract import Progress, no_progress
from prismless.model.model import Model
from prismless.model.ratios import check_lit, lamp_error, ratio

_FULL_SCALES = [2**bits - 1 for bits in (8, 10, 12, 14, 15, 16, 18, 20, 24)]


def reconstruct_raw(
    model: Model,
    readings: xr.DataArray,
    *,
    background: xr.DataArray | None = None,
    reference: xr.DataArray | None = None,
    reference_background: xr.DataArray | None = None,
    saturation: float | None = None,
    noise_std: float | None = None,
    draws: int = 0,
    progress: Progress = no_progress,
) -> xr.Dataset:
    """Spectra for `readings`, or their ratio to the spectrum of `reference`.

    A channel sums lamp times sample over many bands, so dividing channel by channel does not remove the
    lamp. Both spectra are reconstructed, and divided band by band. `reference_background` is for a reference
    whose exposure has a dark level of its own.
    """
    readings = channels_last(model.instrument, readings)
    intercept = intercept_of(model.instrument, beside_dark=background is not None)
    dark = (
        xr.DataArray(model.instrument.background - intercept, dims="channel")
        if background is None
        else channels_last(model.instrument, background, "the background")
    )
    if reference is not None:
        reference = channels_last(model.instrument, reference, "reference readings")
        saturation = _clipping_of(reference) if saturation is None else saturation
    mask = None if saturation is None else (readings >= saturation).variable
    if reference is None:
        return _spectra(model, readings, dark, intercept, mask, noise_std, draws, progress)
    clipped = None
    if mask is not None and saturation is not None:
        # One saturated frame spoils that channel's mean. Left out of both spectra, it distorts them alike.
        clipped = frame_mean(reference >= saturation, readings).variable > 0
        mask = mask | clipped
    if reference_background is None:
        reference_background = dark.mean(
            [name for name in dark.dims if name not in frame_mean(reference, readings).dims]
        )
    noise_std_of_lamp = noise_std
    if EXPOSURE in reference.coords:
        noise_std_of_lamp = noise_std and noise_std / float(reference[EXPOSURE].min())
        reference = per_exposure(reference, reference_background.variable)
        reference_background = xr.DataArray(0.0)
    signal = per_exposure(frame_mean(reference, readings), reference_background.variable)
    check_lit(signal, per_exposure(readings, dark.variable))
    lamp = _spectra(model, signal, xr.DataArray(0.0), intercept, clipped, noise_std_of_lamp, draws, progress)
    error = lamp_error(model, lamp, signal - intercept, reference, clipped, noise_std_of_lamp)
    return ratio(_spectra(model, readings, dark, intercept, mask, noise_std, draws, progress), lamp, error)


def _spectra(
    model: Model,
    raw: xr.DataArray,
    dark: xr.DataArray,
    intercept: np.ndarray,
    mask: xr.Variable | None,
    noise_std: float | None,
    draws: int,
    progress: Progress,
) -> xr.Dataset:
    std: xr.DataArray | float | None = noise_std
    if EXPOSURE in raw.coords:
        std = noise_std and noise_std / raw[EXPOSURE].fillna(1)
        raw, dark = per_exposure(raw, dark.variable), xr.DataArray(0.0)
    # The readings are in the instrument's order, so their labels have no more to say.
    raw = raw.drop_vars("channel", errors="ignore")
    dark = dark.drop_vars("channel", errors="ignore")
    # The model adds the part that outlasts a dark reading.
    if (rest := intercept - intercept_of(model.instrument, beside_dark=True)).any():
        dark = dark + xr.DataArray(rest, dims="channel")
    ignored = None if mask is None else xr.DataArray(mask)
    result = model.reconstruct(raw, std, dark, mask=ignored, draws=draws, progress=progress)
    return result if mask is None else result.assign(saturated=mask.sum("channel", keep_attrs=False))


def _clipping_of(reference: xr.DataArray) -> float | None:
    """The largest value of a reference, if two channels stop there or it is a converter's full scale."""
    peaks = reference.max(reference.dims[:-1]).values
    level = float(np.fmax.reduce(peaks))
    if level not in _FULL_SCALES and (np.sum(peaks == level) < 2 or level <= 0 or (peaks == level).all()):
        return None
    warn(
        f"the reference stops at {level:g}, so channels that reach it count as saturated; --saturation "
        "inf keeps them"
    )
    return level


def clipping_level(readings: xr.DataArray) -> float | None:
    """The largest value, if so many readings stop there that it looks like the sensor's limit."""
    levels, repeats = np.unique(readings.values[np.isfinite(readings.values)], return_counts=True)
    return float(levels[-1]) if len(levels) > 2 and repeats[-1] > 2 * repeats[-3:-1].max() else None
