"""A background in two parts: the dark level, and the intercept that pairs have added to it.

The intercept belongs to the calibration, as when it stands for a baseline of the references. So it outlasts
a new dark reading, and it has the units of a reading at an exposure of 1.
"""

from typing import Any

import numpy as np

from prismless.arrays.types import Floats, finite_array
from prismless.instruments.instrument import Instrument, check_is_instrument
from prismless.instruments.readings import channels_last


def mean_dark(instrument: Instrument, frames: Any) -> Floats:
    """(channel,) from a user's dark frames, or from one number for all channels."""
    check_is_instrument(instrument)
    values = finite_array(channels_last(instrument, frames, "dark") if np.ndim(frames) else frames, "dark")
    return (values + np.zeros(instrument.channels)).reshape(-1, instrument.channels).mean(axis=0)


def with_intercept(calibrated: Instrument, given: Instrument | None, dark: Floats | None) -> Instrument:
    """`calibrated` from pairs with the `dark` level, which was subtracted first unless `given` held it."""
    if given is None:
        intercept = calibrated.background
        calibrated = calibrated if dark is None else calibrated.replace(background=intercept + dark)
    else:
        intercept = calibrated.background - given.background + intercept_of(given)
    holds_dark = dark is None and (given is None or not intercept_of(given, beside_dark=True).any())
    variable = ("channel", intercept, {"units": "1", "holds_dark": int(holds_dark)})
    return calibrated.replace(physics=calibrated.physics.assign(intercept=variable))


def intercept_of(instrument: Instrument, beside_dark: bool = False) -> Floats:
    """Pairs without a dark reading leave the dark level in the intercept, which a dark reading then ends."""
    intercept = instrument.physics.get("intercept")
    if intercept is None or (beside_dark and intercept.attrs["holds_dark"]):
        return np.zeros(instrument.channels)
    return intercept.values


def with_dark(instrument: Instrument, dark: Floats) -> Instrument:
    intercept = intercept_of(instrument, beside_dark=True)
    physics = (
        instrument.physics if intercept.any() else instrument.physics.drop_vars("intercept", errors="ignore")
    )
    return instrument.replace(background=dark + intercept, physics=physics)
