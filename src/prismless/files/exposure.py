"""The exposure and gain of readings, and the dark level that belongs to each exposure."""

import numpy as np
import xarray as xr

from prismless.arrays.types import Floats
from prismless.errors import InputError, brief, unknown_name, warn
from prismless.files.options import Options

# Readers keep each setting as a coordinate that begins so. `with_exposure` leaves only their product.
SETTING = "setting "
EXPOSURE = "exposure_factor"


def with_exposure(
    readings: xr.DataArray, options: Options, seen: dict[str, set[float]] | None = None
) -> xr.DataArray:
    """With the product of the settings that the option names. `seen` has the settings of related files."""
    settings = {
        str(name).removeprefix(SETTING): readings[name].variable
        for name in readings.coords
        if str(name).startswith(SETTING)
    }
    readings = readings.drop_vars([SETTING + name for name in settings])
    names, is_dark = options.exposure_names, options.role in ("dark", "background")
    seen = {} if seen is None else seen
    if options.exposure is None:
        for name, values in settings.items():
            seen.setdefault(name, set()).update(np.unique(values.values[np.isfinite(values.values)]).tolist())
        if varying := [name for name in settings if len(seen[name]) > 1]:
            levels = brief([f"{value:g}" for value in sorted(seen[varying[0]])], 4)
            raise InputError(
                f"{varying[0]} varies ({levels}): give --exposure {_quoted(','.join(settings))} to divide by "
                "it, or --exposure none if the readings are divided already"
            )
    if not names or (is_dark and not settings.keys() >= set(names)):
        return readings
    factor = xr.Variable((), 1.0)
    for name in names:
        if name not in settings:
            raise unknown_name("exposure column", name, settings)
        if "dB" in name or (settings[name] <= 0).any():
            raise InputError(f"{name} must be a positive factor, and not a register's code or decibels")
        factor = factor * settings[name]
    return readings.assign_coords({EXPOSURE: factor})


def _quoted(text: str) -> str:
    return text if text.replace(",", "").isidentifier() else f'"{text}"'


def dark_for(frames: xr.DataArray, readings: xr.DataArray) -> xr.DataArray | None:
    """For each reading, the mean of the dark frames with its exposure; None if the dark has only one."""
    if EXPOSURE not in frames.coords or EXPOSURE not in readings.coords or frames.ndim != 2:
        return None
    theirs, wanted = np.broadcast_to(frames[EXPOSURE].values, len(frames)), readings[EXPOSURE].variable
    levels = np.unique(theirs[np.isfinite(theirs)])
    nearest = np.abs(wanted.values[..., None] / levels - 1)
    missing = np.unique(wanted.values[nearest.min(axis=-1) > 1e-3])
    if len(levels) == 1:
        if len(missing):
            warn(
                f"the dark was taken at an exposure of {levels[0]:g}, and serves for {brief(missing, 4)} too"
            )
        return None
    if len(missing):
        raise InputError(f"no dark frame has the exposure {missing[0]:g}; they have {brief(levels)}")
    means = np.array([frames.values[theirs == level].mean(axis=0) for level in levels])
    return xr.DataArray(means[nearest.argmin(axis=-1)], dims=(*wanted.dims, "channel"))


def per_exposure(readings: xr.DataArray, dark: xr.Variable | float = 0.0) -> xr.DataArray:
    """`(readings - dark) / exposure`."""
    signal = readings.variable - dark
    if EXPOSURE in readings.coords:
        signal = signal / readings[EXPOSURE].variable
    return readings.copy(data=signal.transpose(*readings.dims).data).drop_vars(EXPOSURE, errors="ignore")


def on_dark_level(
    readings: xr.DataArray, level: Floats | None, frames: xr.DataArray | None = None
) -> xr.DataArray:
    """The readings at an exposure of 1, on top of the dark `level`, which whoever uses them subtracts."""
    mean = xr.Variable("channel", np.zeros(readings.shape[-1]) if level is None else level)
    own = None if frames is None else dark_for(frames, readings)
    signal = per_exposure(readings, mean if own is None else own.variable)
    return signal.copy(data=signal.data + mean.data)
