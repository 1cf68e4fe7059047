"""The ratio of spectra to a reference's, with the reference's flags and error."""

import numpy as np
import xarray as xr

from prismless.arrays.rows import rms
from prismless.arrays.units import unit_attrs
from prismless.errors import InputError
from prismless.files.writers import FLAGS
from prismless.methods.contract import Z_95
from prismless.model.model import Model

# Where the reference is fainter than this fraction of its peak, a ratio is mostly reconstruction error.
_FAINTEST_REFERENCE = 0.01
# The usual limit of detection, in standard deviations.
_ABOVE_ERROR = 3
# The darkest standard tiles reflect 2%, so no sample is this much brighter than a lit reference.
_BRIGHTEST_SAMPLE = 100
_REPEATS = 16


def check_lit(reference: xr.DataArray, readings: xr.DataArray) -> None:
    """Both without their dark. Of images, the middle pixels are compared."""
    lamp, sample = (
        np.nansum(np.abs(_middle(each.variable) if each.chunks else each.values), axis=-1)
        for each in (reference, readings)
    )
    if np.median(sample) > _BRIGHTEST_SAMPLE * np.max(lamp) and not (reference.chunks and not lamp):
        raise InputError(
            f"the reference is over {_BRIGHTEST_SAMPLE} times fainter than the readings: was the lamp off?"
        )


def lamp_error(
    model: Model,
    lamp: xr.Dataset,
    signal: xr.DataArray,
    frames: xr.DataArray,
    mask: xr.Variable | None,
    noise_std: float | None,
) -> xr.Variable:
    """The standard deviation of the reference's spectrum: its interval's, or more from noise."""
    from scipy.optimize import nnls

    reading, error = _middle(signal.variable), np.zeros(model.instrument.bands)
    kept = np.isfinite(reading) & (True if mask is None else ~_middle(mask))
    if kept.any() and reading[kept].any():
        matrix, seen = model.instrument.response[kept], reading[kept]
        if model.instrument.offset:
            matrix, seen = matrix - matrix.mean(axis=0), seen - seen.mean()
        # What no light could have caused is noise, whatever the model was told.
        noise = [noise_std or 0, nnls(matrix, seen, maxiter=100 * len(matrix.T))[1] / np.sqrt(len(seen))]
        if frames.ndim == 2 and len(frames) > 2:
            # A lamp that flickers changes only the scale.
            scatter = frames.values[:, kept] - frames.values[:, kept].mean(axis=0)
            scatter -= np.outer(scatter @ seen, seen) / max(seen @ seen, 1e-300)
            noise.append(float(rms(scatter.ravel())) / np.sqrt(len(frames) - 1))
        repeats = reading + max(noise) * np.random.default_rng(0).normal(size=(_REPEATS, len(reading)))
        spectra = model.reconstruct(repeats + model.instrument.background, noise_std, mask=~kept)[
            "spectrum"
        ].values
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
        theirs = reference["draws"].variable.roll(draw=1)  # Each draw is seeded alike in both.
        parts["draws"] = result["draws"] / np.maximum(theirs, lamp / _ABOVE_ERROR)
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
