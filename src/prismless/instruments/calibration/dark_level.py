"""Pairs with a dark reading, which tells the dark level from the constant that the pairs add to it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from prismless.arrays.types import Floats
from prismless.instruments.calibration.from_pairs import Calibration
from prismless.instruments.calibration.placeholder import placeholder_for
from prismless.instruments.dark import mean_dark, with_dark, with_intercept
from prismless.instruments.instrument import Instrument
from prismless.instruments.readings import channels_last


def with_dark_level(
    calibrated: Callable[..., Calibration],
    given: Instrument | None,
    spectra: Any,
    measurements: Any,
    dark: ArrayLike | None,
    **axis: ArrayLike | None,
) -> Calibration:
    """`calibrated(given, spectra, measurements, **axis)`, for measurements that hold the `dark` level."""
    level: Floats | None = None
    subtracted: Floats | float = 0.0
    if dark is not None and given is not None:
        given = with_dark(given, level := mean_dark(given, dark))
    elif dark is not None:
        # Without a matrix there is no instrument to hold the dark level yet.
        blank = placeholder_for(spectra, measurements, **axis)
        subtracted = level = mean_dark(blank, dark)
        measurements = channels_last(blank, measurements) - level
    pairs = calibrated(given, spectra, measurements, **axis)
    return replace(
        pairs,
        instrument=given if pairs.instrument is given else with_intercept(pairs.instrument, given, level),
        readings=pairs.readings + subtracted,
        held_out=pairs.held_out + subtracted,
    )
