"""The instrument and the pairs that a method is fitted on."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from prismless.errors import InputError
from prismless.instruments.calibration.from_pairs import Calibration, calibration
from prismless.instruments.calibration.record import Record
from prismless.instruments.calibration.references import own_scales, without_shift
from prismless.instruments.instrument import Instrument, check_is_instrument
from prismless.instruments.pairs import Pairs, linear_pairs
from prismless.instruments.raw import Raw
from prismless.instruments.readings import placeholder_for


def calibrated_pairs(
    instrument: Instrument | None,
    spectra: Any,
    measurements: Any,
    groups: ArrayLike | None,
    calibrate: bool | Mapping[str, Any],
    **axis: ArrayLike | None,
) -> Calibration:
    """An instrument that pairs have calibrated before stays as it is, and these are made to agree with it."""
    options: dict[str, Any] = {**axis, **({} if isinstance(calibrate, bool) else calibrate)}
    if instrument is None:
        if calibrate is False:
            raise InputError("without an instrument, the pairs must calibrate one")
        return calibration(None, spectra, measurements, groups, **options)
    check_is_instrument(instrument)
    record = Record.of(instrument) if instrument.calibration else None
    if calibrate is not False and (record is None or record.groups == 0):
        return calibration(instrument, spectra, measurements, groups, **options)
    pairs = Pairs.checked(instrument, spectra, measurements, groups)
    matrix, scales = np.column_stack([instrument.response, instrument.background]), None
    if record and record.reference_shift:
        moved = without_shift(pairs, spectra, instrument.axis, record.reference_shift)
        pairs = min(pairs, moved, key=lambda each: each.error(each.misses(matrix)))
    if record and record.scales:
        scales = own_scales(pairs, matrix)
    agreeing = pairs.spectra if scales is None else pairs.spectra * scales.factors[:, None]
    return Calibration(instrument, agreeing, pairs.readings, pairs.readings, pairs.groups)


def on_raw_pairs(
    calibrated: Callable[..., Calibration],
    given: Instrument | None,
    spectra: Any,
    measurements: Any,
    raw: Raw,
    **axis: ArrayLike | None,
) -> Calibration:
    """`calibrated(given, spectra, readings, **axis)`, for `measurements` that are raw counts."""
    linear = linear_pairs(given or placeholder_for(spectra, measurements, **axis), spectra, measurements, raw)
    if linear.clipped.any():
        raise InputError(f"{linear.clipped.sum():,} of the readings' values are saturated: expose them less")
    start, readings = linear.instrument, linear.readings.assign_coords(channel=linear.instrument.channel)
    # Without a matrix there is no instrument to hold the dark level during the fit.
    dark = 0 * start.background if given else start.background
    pairs = calibrated(given and start, spectra, readings - dark, **axis)
    if pairs.instrument is start:
        return pairs
    intercept = start.intercept + pairs.instrument.background + dark - start.background
    holds_dark = raw.dark is None and not start.lasting_intercept.any()
    instrument = pairs.instrument.replace(sensor=start.sensor, intercept=intercept, holds_dark=holds_dark)
    return replace(
        pairs, instrument=instrument, readings=pairs.readings + dark, held_out=pairs.held_out + dark
    )
