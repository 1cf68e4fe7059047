"""The ratio of spectra to a reference's, with the reference's flags and error."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from prismless.arrays.rows import rms
from prismless.arrays.types import Floats
from prismless.arrays.units import unit_attrs
from prismless.errors import InputError, warn
from prismless.files.writers import FLAGS
from prismless.instruments.exposure import (
    counterparts,
    is_divided_already,
    requested,
    settings_of,
    with_exposure,
)
from prismless.instruments.instrument import Instrument
from prismless.instruments.sensor import is_full_scale
from prismless.methods.contract import Z_95, Extra

# Where the reference is fainter than this fraction of its peak, a ratio is mostly reconstruction error.
_FAINTEST_REFERENCE = 0.01
# The usual limit of detection, in standard deviations.
_ABOVE_ERROR = 3
# The darkest standard tiles reflect 2%, so no sample is this much brighter than a lit reference.
_BRIGHTEST_SAMPLE = 100
_REPEATS = 16


def exposed(reference: xr.DataArray, own: Any, exposure: Any) -> xr.DataArray:
    """The reference with its `own` exposure, or else with the `exposure` that all the readings share."""
    if own is not None or exposure is None or is_divided_already(reference):
        return with_exposure(reference, own)
    wanted = requested(exposure)
    stated = counterparts(wanted, settings_of(reference))
    for name, values in wanted.items():
        levels = np.unique(values) if values is not None and name not in stated else [None]
        if len(levels) > 1:
            raise InputError("the readings' exposures differ, so give the reference's as reference_exposure")
        wanted[name] = levels[0]
    return with_exposure(reference, wanted)


def clipping_level(reference: xr.DataArray) -> float | None:
    """The largest value of a reference, if two channels stop there or it is a converter's full scale."""
    peaks = reference.max(reference.dims[:-1]).values
    level = float(np.fmax.reduce(peaks))
    if not is_full_scale(level) and (np.sum(peaks == level) < 2 or level <= 0 or (peaks == level).all()):
        return None
    warn(
        f"the reference stops at {level:g}, so channels that reach it count as saturated; --saturation "
        "inf keeps them"
    )
    return level


def check_lit(reference: xr.Variable, readings: xr.Variable) -> None:
    """Refuse a reference whose signal is far below the readings'. Of images, the middle pixels count."""
    lamp, sample = (
        np.nansum(np.abs(_middle(each) if each.chunks else each.values), axis=-1)
        for each in (reference, readings)
    )
    if np.median(sample) > _BRIGHTEST_SAMPLE * np.max(lamp) and not (reference.chunks and not lamp):
        raise InputError(
            f"the reference is over {_BRIGHTEST_SAMPLE} times fainter than the readings: was the lamp off?"
        )


def lamp_error(
    instrument: Instrument,
    lamp: xr.Dataset,
    inputs: dict[str, xr.Variable],
    frames: xr.DataArray,
    intercept: Floats,
    reconstruct: Callable[..., dict[str, Extra]],
) -> xr.Variable:
    """The standard deviation of the reference's spectrum: its interval's, or more from noise.

    `reconstruct(**inputs)` gave the `lamp`, from the mean of the signals in `frames`.
    """
    from scipy.optimize import nnls

    pixel = {name: _middle(each) for name, each in inputs.items()}
    reading, error = pixel["counts"] - intercept, np.zeros(instrument.bands)
    kept = np.isfinite(reading) & np.logical_not(pixel.get("clipped", 0) + pixel.get("mask", 0))
    if kept.any() and reading[kept].any():
        matrix, seen = instrument.response[kept], reading[kept]
        if instrument.offset:
            matrix, seen = matrix - matrix.mean(axis=0), seen - seen.mean()
        # What no light could have caused is noise, whatever the model was told.
        unexplained = nnls(matrix, seen, maxiter=100 * len(matrix.T))[1] / np.sqrt(len(seen))
        noise = [np.mean(pixel.get("noise_std", pixel.get("channel_std", 0))), unexplained]
        if frames.ndim == 2 and len(frames) > 2:
            # A lamp that flickers changes only the scale.
            scatter = frames.values[:, kept] - frames.values[:, kept].mean(axis=0)
            scatter -= np.outer(scatter @ seen, seen) / max(seen @ seen, 1e-300)
            noise.append(float(rms(scatter.ravel())) / np.sqrt(len(frames) - 1))
        repeats = pixel["counts"] + max(noise) * np.random.default_rng(0).normal(
            size=(_REPEATS, len(reading))
        )
        spectra = reconstruct(**pixel | {"counts": repeats, "mask": ~kept})["spectrum"].values
        error = np.std(spectra, axis=0, ddof=1)
    if "upper" not in lamp:
        return xr.Variable("band", error)
    return ((lamp["upper"].variable - lamp["spectrum"].variable) / Z_95).clip(min=xr.Variable("band", error))


def ratio(result: xr.Dataset, reference: xr.Dataset, error: xr.Variable) -> xr.Dataset:
    lamp = reference["spectrum"].variable
    faintest = _FAINTEST_REFERENCE * lamp.max("band", skipna=False).clip(min=0)
    lamp = lamp.where((lamp > faintest) & (lamp > _ABOVE_ERROR * error))
    if lamp.ndim == 1 and lamp.isnull().all():
        raise InputError(
            "in no band is the reference well above its own error: it is dark, saturated or too noisy"
        )
    middle = result["spectrum"] / lamp
    parts = {"spectrum": middle}
    for name, sign in (("lower", -1), ("upper", 1)):
        if name in result:
            parts[name] = (
                middle + sign * np.hypot(result[name] - result["spectrum"], Z_95 * middle * error) / lamp
            )
    if "draws" in result:
        parts["draws"] = result["draws"] / np.maximum(reference["draws"].variable, lamp / _ABOVE_ERROR)
    found = result[[name for name in FLAGS if name in result]]
    for name, part in parts.items():
        found[name] = part.drop_attrs(deep=False).assign_attrs(unit_attrs("ratio"))
    found["converged"] = found["converged"] & reference["converged"].variable
    if "misfit" in found:
        found["misfit"] = found["misfit"] | reference["misfit"].variable
    return found


def _middle(readings: xr.Variable) -> np.ndarray:
    return readings.isel(
        {name: size // 2 for name, size in readings.sizes.items() if name != "channel"}
    ).values
