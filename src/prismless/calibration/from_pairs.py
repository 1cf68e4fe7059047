"""Calibrating an instrument from reference spectra and their raw readings."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from prismless.arrays.groups import Numbers, group_numbers, labels_of
from prismless.arrays.resample import spectra_on
from prismless.arrays.rows import rms
from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Floats
from prismless.arrays.units import unit_text
from prismless.calibration import references, search
from prismless.calibration.larsen import MatrixSearch
from prismless.calibration.model import BASELINE, CURVE, DARK, Fit
from prismless.calibration.pairs import Pairs, folds_of
from prismless.calibration.record import Record, Settings
from prismless.calibration.regression import ENTRIES
from prismless.calibration.remaining import matrix_error, residual_covariance
from prismless.errors import InputError, warn
from prismless.instruments.devices.device import Device
from prismless.instruments.devices.physical import device_of
from prismless.instruments.instrument import Instrument, check_is_instrument
from prismless.instruments.matrix_error import MatrixError
from prismless.instruments.pairs import linear_pairs
from prismless.instruments.raw import Raw
from prismless.instruments.readings import channels_last, placeholder_for

# Pairs cannot tell a moved matrix from moved references. No drift goes beyond this share of the range.
_FARTHEST_DRIFT = 0.025
# The corrections of Larsen's fit of the response.
_RESPONSE = {"scale", "sensitivity", "background", "emission", "gap", "gap_shape", "bow"}
_MOST_VALUES = 2**21


@dataclass(frozen=True, eq=False)
class Calibration:
    """An instrument, and the pairs for a method to learn from.

    Attributes
    ----------
    spectra
        The references, without any shift or scale that was clearly their own.
    readings
        Linear, at unit exposure, and with clipped values predicted.
    held_out
        `readings`, with the errors that the calibration makes on groups that it did not see.
    """

    instrument: Instrument
    spectra: Floats
    readings: Floats
    held_out: Floats
    groups: Numbers


def calibration(
    instrument: Instrument | None,
    spectra: Any,
    measurements: Any,
    groups: ArrayLike | None = None,
    raw: Raw | None = None,
    *,
    wavelength: ArrayLike | None = None,
    wavenumber: ArrayLike | None = None,
    **options: Any,
) -> Calibration:
    """The arguments are those of `calibrate`."""
    settings, raw = Settings.checked(options), raw or Raw()
    if instrument is None and settings.fit != "auto":
        raise InputError(f"calibrate: fit={settings.fit!r} needs a matrix to start from")
    if instrument is not None and (wavelength is not None or wavenumber is not None):
        raise InputError("the instrument has its own bands, so give no wavelength or wavenumber")
    start = (
        placeholder_for(spectra, measurements, wavelength, wavenumber) if instrument is None else instrument
    )
    check_is_instrument(start)
    if max(channels_last(start, measurements).size, start.response.size) > _MOST_VALUES:
        raise InputError(
            f"calibration takes up to {_MOST_VALUES:,} values (pairs x channels), and as many matrix "
            "entries: give fewer, or fit with calibrate=False"
        )
    start, pairs = read_pairs(start, spectra, measurements, groups, raw)
    # A dark level that was measured is a fact. A constant on top of it can only come from the references.
    wanted = {DARK, "background"} if raw.dark is None else {BASELINE}
    # An offset hides how high the counts were, and so any curve.
    if not start.offset:
        wanted.add(CURVE)
    if instrument is None:
        pairs = _unclipped(pairs)
        references.check_order(pairs, None)
        first = search.first_point(Device(start), pairs, {ENTRIES, *wanted} - {"background"}, None)
        fit = search.best_fit(first)
        outcome = _Outcome(fit, _instrument(fit), _residuals(fit), Record(moved=_moved(fit)))
    else:
        outcome = _with_matrix(start, pairs, spectra, wanted, settings)
    result = _finished(outcome, start, instrument, raw.dark is None)
    # Spectra now come out in the references' unit.
    stated = getattr(spectra["spectrum"] if isinstance(spectra, xr.Dataset) else spectra, "attrs", {})
    units = unit_text(stated) or start.spectrum_units
    return replace(result, instrument=result.instrument.replace(spectrum_units=units))


def uncalibrated(
    instrument: Instrument | None, spectra: Any, measurements: Any, groups: ArrayLike | None, raw: Raw
) -> Calibration:
    """The pairs as they are after the Sensor, for an instrument that is to stay as given."""
    if instrument is None:
        raise InputError("without an instrument, the pairs must calibrate one")
    instrument, pairs = read_pairs(instrument, spectra, measurements, groups, raw)
    readings = _completed(pairs, instrument.predict(pairs.spectra))
    return Calibration(instrument, pairs.spectra, readings, readings, pairs.groups)


def read_pairs(
    instrument: Instrument, spectra: Any, measurements: Any, groups: ArrayLike | None, raw: Raw
) -> tuple[Instrument, Pairs]:
    """The instrument with what its Sensor learns from the raw readings, and the checked pairs."""
    check_is_instrument(instrument)
    examples = spectra_on(instrument.axis, spectra)
    linear = linear_pairs(instrument, spectra, measurements, raw)
    instrument, readings = linear.instrument, linear.readings.values
    if len(examples) == 1:
        # Several readings of one lamp.
        examples, spectra = examples.repeat(len(readings), axis=0), None
    numbers = group_numbers(examples, labels_of(spectra, groups))
    # With an offset there is no zero to count from, and the background may still be in other units.
    dark = (instrument.background - instrument.intercept) * (not instrument.offset)
    pairs = Pairs(
        examples, readings, numbers, instrument.offset, dark, linear.exposure[:, None], linear.clipped
    )
    if (mostly := linear.clipped.mean(axis=1) > 0.5).any():
        raise InputError(f"most channels of reading {mostly.argmax() + 1} are saturated: expose it less")
    if not (examples @ instrument.response.T).any() or not pairs.visible(readings - dark).any():
        raise InputError("the reference spectra or their measurements hold no signal")
    return instrument, pairs


def _unclipped(pairs: Pairs) -> Pairs:
    """Without a matrix, all channels are learned from the same pairs, so one clipped value spoils a pair."""
    if spoiled := int(pairs.clipped.any(axis=1).sum()):
        if spoiled > len(pairs.spectra) / 2:
            raise InputError(
                f"{spoiled} of the {len(pairs.spectra)} readings are saturated: expose them less"
            )
        warn(f"left out {spoiled} of the {len(pairs.spectra)} pairs, whose readings are saturated")
    return pairs[pairs.clipped.sum(axis=1) == 0]


def _completed(pairs: Pairs, predicted: Floats) -> Floats:
    """The readings with `predicted` values, at the reading's own offset, in place of clipped ones."""
    if pairs.offset:
        predicted = predicted + np.mean(
            pairs.readings - predicted, axis=1, keepdims=True, where=~pairs.clipped
        )
    return np.where(pairs.clipped, np.maximum(predicted, pairs.readings), pairs.readings)


@dataclass(frozen=True, eq=False)
class _Outcome:
    """The instrument that was chosen, with its residuals. It comes from `fit` unless that was `rejected`."""

    fit: Fit
    instrument: Instrument
    residuals: Floats
    record: Record
    rejected: bool = False


def _with_matrix(
    instrument: Instrument, pairs: Pairs, spectra: Any, wanted: set[str], settings: Settings
) -> _Outcome:
    if settings.fit in ("matrix", "blend") and pairs.group_count == 1:
        raise InputError(f"calibrate: fit={settings.fit!r} needs at least 2 groups to check itself")
    references.check_range(instrument, pairs)
    base, factor = references.in_units_of(instrument, pairs)
    searched = settings.fit == "auto" or settings.shifted == "references"
    shift, record = references.common_shift(base, pairs) if searched else 0.0, Record(**settings.model_dump())
    far = abs(shift) > _FARTHEST_DRIFT * np.ptp(base.axis.nm)
    if shift and (settings.shifted == "references" or (settings.shifted == "auto" and far)):
        pairs = references.without_shift(pairs, spectra, base.axis, shift)
        shift, record = 0.0, record.but(reference_shift=shift)
        base, factor = references.in_units_of(instrument, pairs)
    device = device_of(base)
    references.check_order(pairs, device.matrix({"shift": shift}))

    usual = {name for name, each in device.parameters.items() if each.fitted or name in base.uncertainty}
    wanted = wanted | (usual - {"background"}) if settings.fit == "auto" else _RESPONSE & usual
    if not settings.geometry:
        wanted -= device.optical.keys()
    # Nothing is fitted that the readings cannot show, or that was put down to the references.
    hidden = {"shift": record.reference_shift, "background": not base.background.any(), "leak": base.offset}
    wanted -= {name for name in hidden if hidden[name]}
    first = search.first_point(device, pairs, wanted, shift)
    fit = (
        search.best_fit(first)
        if settings.fit == "auto"
        else search.selected_fit(replace(first, rescale=False))
    )
    point, result, residuals, moved = fit.point, _instrument(fit), _residuals(fit), _moved(fit)

    # With scales of their own, the median pair sets the unit even if nothing else moves.
    units = {} if point.scales is None else {"scale": point.changes["scale"] - np.log(fit.slope_at_zero)}
    unmoved = point.visible(point.pairs.residuals(device.matrix(units)))
    record = record.but(error_before=pairs.error(unmoved), channels={"before": pairs.channel_errors(unmoved)})
    rejected = False
    if settings.fit in ("matrix", "blend"):
        matrices = MatrixSearch(fit)
        settings, residuals = matrices.best(settings)
        response, record = matrices.response(settings), record.but(**settings.model_dump())
        moved[ENTRIES] = float(np.linalg.norm(response - result.response) / np.linalg.norm(response))
        result = result.replace(response=response)
    elif settings.fit == "auto":
        rejected = not fit.corrections or pairs.error(residuals) > search.SHOWN * pairs.error(unmoved)
        unchecked = not pairs.levels.any() and "gain" not in base.uncertainty
        if unchecked and references.is_far_off(pairs, device.matrix({"shift": fit.changes.get("shift", 0)})):
            doubt = "errors so large that one lamp cannot tell them from a wrong reference"
            record, rejected = record.but(undetermined=[doubt]), True
    if rejected:
        result, residuals = device.at(units) if units else base, unmoved
        moved = {name: float(np.exp(np.sum(value))) for name, value in units.items()}
    if factor != 1:
        moved["scale"] = factor * moved.get("scale", 1)
    return _Outcome(fit, result, residuals, record.but(moved=moved), rejected)


def _residuals(fit: Fit) -> Floats:
    """Those of held-out groups. One group leaves nothing to hold out, so its residuals are its own."""
    point, posterior = fit.point, fit.posterior
    residuals = fit.linear(point.pairs).residuals(fit.matrix)
    if point.given.group_count > 1:
        own = posterior.residuals(point.design) / point.weights[:, None]
        held_out = search.HeldOut(fit, point.given.groups).residuals(posterior.variances)
        # What a withheld correction would have explained is still there.
        residuals = held_out + (residuals - own if fit.withheld else 0)
    return point.visible(residuals) / fit.slope_at_zero


def _instrument(fit: Fit) -> Instrument:
    dark, moved = fit.point.given.dark, fit.point.device.at(fit.changes)
    return moved.replace(
        response=fit.matrix[:, :-1] / fit.slope_at_zero,
        background=dark + (fit.matrix[:, -1] - dark) / fit.slope_at_zero,
        uncertainty={name: std for name, std in moved.uncertainty.items() if name not in fit.corrections},
        entry_error=matrix_error(fit),
    )


def _moved(fit: Fit) -> dict[str, float]:
    """How far each correction moved, as the record words it."""
    point, values = fit.point, fit.values
    moved: dict[str, Any] = {
        name: each.item() if each.size == 1 else rms(each[each != 0]) for name, each in values.items()
    }
    if point.known and "scale" in fit.changes:
        moved["scale"] = np.exp(np.sum(fit.changes["scale"])) / fit.slope_at_zero
    if "tilt" in moved:
        moved["tilt"] = np.sqrt(abs(moved["tilt"]))
    if "sensitivity" in moved:
        moved["sensitivity"] = np.std(np.log(point.device.band_gain(values)))
    if DARK in moved:
        moved[DARK] = rms(fit.dark) / np.median(rms(point.pairs.readings / point.pairs.dark_factor))
    if fit.curve:
        moved[CURVE] = 1 / (1 + sum(fit.curve.terms)) - 1
    if ENTRIES in fit.corrections:
        moved[ENTRIES] = np.linalg.norm(fit.posterior.entries) / np.linalg.norm(fit.matrix[:, :-1])
    return {name: float(size) for name, size in moved.items()}


def _by_channel(outcome: _Outcome) -> dict[str, list[float]]:
    fit, channels = outcome.fit, np.zeros(outcome.instrument.channels)
    values = {} if outcome.rejected else {name: np.ravel(each) for name, each in fit.values.items()}
    if DARK in values:
        values[DARK] = fit.dark / fit.slope_at_zero
    if "channel_shift" in values:
        values["shift"] = values["channel_shift"] + values.get("shift", 0)
    own = {
        name: (channels + values[name]).tolist()
        for name in ("gain", "shift", "width", DARK)
        if name in values
    }
    return own | {"after": fit.point.given.channel_errors(outcome.residuals)}


def _with_sensor(outcome: _Outcome, start: Instrument, without_dark: bool) -> tuple[Instrument, Pairs]:
    """The instrument with the fitted curve and constant where they belong, and the pairs as it reads them."""
    fit, sensor, pairs, result = outcome.fit, start.sensor, outcome.fit.point.given, outcome.instrument
    intercept = start.intercept + result.background - start.background
    if not outcome.rejected:
        curve, fitted = fit.curve, fit.dark / fit.slope_at_zero
        counts, above, slope = fitted * (pairs.dark_factor * pairs.exposure)[0], curve, 1.0
        if curve:
            counts = curve.counts(counts)
            above, slope = curve.above(counts.mean())
        readings = pairs.readings + counts * (1 - 1 / pairs.exposure)
        darker = replace(pairs, dark=pairs.dark + counts, readings=readings).through(above)
        pairs = pairs.through(curve)
        # A dark level does not grow with the exposure, so it goes to the Sensor, in counts. At a single
        # exposure the constant may be something else. Below zero it is more likely a baseline of the
        # references. And it is no dark level if taking it off before the curve would spoil the fit.
        change = slope * (darker.readings - darker.dark) + fitted - (pairs.readings - pairs.dark)
        harmless = pairs.error(change) <= pairs.error(outcome.residuals)
        if np.ptp(pairs.exposure) or (fitted.mean() > 0 and harmless):
            sensor, curve, pairs = replace(sensor, dark=sensor.dark + counts), above, darker
            result, intercept = result.replace(response=result.response / slope), (intercept - fitted) / slope
        if curve:
            sensor = replace(sensor, curve=curve.after(sensor.curve))
    holds_dark = without_dark and not start.lasting_intercept.any()
    return result.replace(sensor=sensor, intercept=intercept, holds_dark=holds_dark), pairs


def _finished(
    outcome: _Outcome, start: Instrument, given: Instrument | None, without_dark: bool
) -> Calibration:
    point, residuals, record = outcome.fit.point, outcome.residuals, outcome.record
    result, pairs = _with_sensor(outcome, start, without_dark)
    scaled, error, open_points = point.pairs.spectra, pairs.error(residuals), list(record.undetermined)
    unchanged = outcome.rejected and given is not None and given.calibration is not None
    if pairs.group_count >= search.FEWEST_GROUPS and not (unchanged and start.noise_covariance is not None):
        own = pairs.error(point.visible(pairs.readings - result.predict(scaled)))
        leverage, folds = 1 - own / error if own < error else 0.0, folds_of(pairs.groups)
        covariance, residuals = residual_covariance(result, residuals, pairs.groups, folds, leverage)
        result = result.replace(noise_covariance=covariance)
    elif pairs.group_count == 1:
        # The fit has used up some of the noise, and another spectrum would meet the matrix's error as well.
        noise = np.sqrt(outcome.fit.posterior.variances.noise.mean())
        residuals = residuals * noise / (rms((residuals * point.weights[:, None]).ravel()) or 1)
        residuals += MatrixError(result).draw(scaled, named_rng("held out"))
        if record.moved:
            open_points.append(
                "whether the fit carries over to other spectra, which a second lamp would show"
            )
        if len(residuals) == 1:
            open_points.append(
                "the noise, which one reading does not show and which is taken to be near 50 dB"
            )
    if outcome.fit.withheld - {CURVE}:
        open_points.append("a dark level that the readings seem to hold: give a dark reading")
    if CURVE in outcome.fit.withheld:
        open_points.append("a response curve, which the same light at several exposures would show")
    if "shift" in record.moved:
        open_points.append("whether it is the references that are shifted instead")
    record = record.but(
        groups=pairs.group_count,
        error_after=error,
        scales=point.scales and point.scales.spread,
        undetermined=open_points,
        channels=record.channels | _by_channel(outcome),
    )
    predicted = result.predict(scaled)
    return Calibration(
        record.stamped(result, given),
        references.agreeing_spectra(pairs, point.scales),
        _completed(pairs, predicted),
        predicted + residuals,
        pairs.groups,
    )
