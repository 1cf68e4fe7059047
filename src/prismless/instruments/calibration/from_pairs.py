"""Calibrating an instrument from reference spectra and their readings."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from prismless.arrays.groups import Numbers
from prismless.arrays.rows import rms
from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Floats
from prismless.arrays.units import unit_text
from prismless.errors import InputError, validating
from prismless.instruments.calibration import layers, references
from prismless.instruments.calibration.covariance import residual_covariance
from prismless.instruments.calibration.layered_fit import LayeredFit
from prismless.instruments.calibration.linearised import DARK
from prismless.instruments.calibration.matrix_search import MatrixSearch
from prismless.instruments.calibration.record import Record, Settings
from prismless.instruments.calibration.regression import ENTRIES
from prismless.instruments.calibration.remaining import remaining_error
from prismless.instruments.devices.device import Device
from prismless.instruments.devices.physical import device_of
from prismless.instruments.instrument import Instrument, check_is_instrument
from prismless.instruments.matrix_error import MatrixError
from prismless.instruments.pairs import Pairs
from prismless.instruments.readings import channels_last, placeholder_for

# Free entries also absorb errors of the reference spectra, which harms reconstruction.
_WORTHWHILE = 0.8
# A smaller gain on held-out groups is as likely chance.
_SHOWN = 0.98
# Pairs cannot tell a moved matrix from moved references. No drift goes beyond this share of the range.
_MOST_DRIFT = 0.025
# The median change of a channel's reading that one lamp may make, apart from a common factor.
_MOST_FOR_ONE_LAMP = 0.1
_RESPONSE = ("scale", "sensitivity", "background", "emission")
_GEOMETRY = ("gap", "gap_shape", "bow")
_FEWEST_FOR_COVARIANCE = 3
_MOST_VALUES = 2**21


@dataclass(frozen=True, eq=False)
class Calibration:
    """spectra: the references, scaled and shifted where they had to be to agree with `instrument`.

    held_out: `readings`, with the errors that the calibration makes on groups that it did not see.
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
    *,
    wavelength: ArrayLike | None = None,
    wavenumber: ArrayLike | None = None,
    **options: Any,
) -> Calibration:
    """The arguments are those of `calibrate`."""
    settings = _settings(options)
    if instrument is None:
        if settings.fit != "auto":
            raise InputError(f"calibrate: fit={settings.fit!r} needs a matrix to start from")
        blank = placeholder_for(spectra, measurements, wavelength, wavenumber)
        result = _without_matrix(blank, _pairs(blank, spectra, measurements, groups))
    elif wavelength is not None or wavenumber is not None:
        raise InputError("the instrument has its own bands, so give no wavelength or wavenumber")
    else:
        pairs = _pairs(instrument, spectra, measurements, groups)
        if settings.fit in ("matrix", "blend") and not pairs.groups.any():
            raise InputError(f"calibrate: fit={settings.fit!r} needs at least 2 groups to check itself")
        result = _with_matrix(instrument, pairs, spectra, settings)
    # Spectra now come out in the references' unit.
    stated = getattr(spectra["spectrum"] if isinstance(spectra, xr.Dataset) else spectra, "attrs", {})
    if units := unit_text(stated):
        result = replace(result, instrument=result.instrument.replace(spectrum_units=units))
    return result


def _pairs(instrument: Instrument, spectra: Any, measurements: Any, groups: ArrayLike | None) -> Pairs:
    check_is_instrument(instrument)
    if max(channels_last(instrument, measurements).size, instrument.response.size) > _MOST_VALUES:
        raise InputError(
            f"calibration takes up to {_MOST_VALUES:,} values (pairs x channels), and as many matrix "
            "entries: give fewer, or fit with calibrate=False"
        )
    return Pairs.checked(instrument, spectra, measurements, groups)


def _with_matrix(instrument: Instrument, pairs: Pairs, spectra: Any, settings: Settings) -> Calibration:
    base, factor = references.in_units_of(instrument, pairs)
    searched = settings.fit == "auto" or settings.shifted == "references"
    shift, reference_shift = references.common_shift(base, pairs) if searched else 0.0, None
    far = abs(shift) > _MOST_DRIFT * np.ptp(base.axis.nm)
    if shift and (settings.shifted == "references" or (settings.shifted == "auto" and far)):
        pairs, shift, reference_shift = references.without_shift(pairs, spectra, base.axis, shift), 0.0, shift
        base, factor = references.in_units_of(instrument, pairs)
    device = device_of(base)
    references.check_pairing(pairs, device.matrix({"shift": shift}))
    wanted = _wanted(device, settings) - ({"shift"} if reference_shift else set())
    fit, residuals = _best_fit(device, pairs, wanted, shift, settings)
    result, moved, point = _instrument(fit), _moved(fit), fit.point

    units = {} if point.scales is None else {"scale": point.changes["scale"]}
    unmoved = point.visible(point.pairs.misses(device.matrix(units)))
    before, wild = point.pairs.error(unmoved), settings.fit == "auto" and _is_wild(fit)
    if settings.fit in ("matrix", "blend"):
        search = MatrixSearch(fit, pairs)
        settings, residuals = search.best(settings)
        result = result.replace(response=search.response(settings))
        moved[ENTRIES] = float(
            np.linalg.norm(result.response - fit.matrix[:, :-1]) / np.linalg.norm(result.response)
        )
    elif settings.fit == "auto":
        shown = (fit.values or fit.entries.any()) and point.pairs.error(residuals) < _SHOWN * before
        if wild or not shown:
            result, residuals = device.at(units) if units else base, unmoved
            moved = {name: float(np.exp(np.sum(value))) for name, value in units.items()}
    if factor != 1:
        moved["scale"] = factor * moved.get("scale", 1)
    record = Record(
        **settings.model_dump(),
        moved=moved,
        error_before=before,
        reference_shift=reference_shift,
        undetermined=["errors so large that one lamp cannot tell them from a wrong reference"] * wild,
    )
    return _finished(result, instrument, fit, residuals, record)


def _wanted(device: Device, settings: Settings) -> set[str]:
    stated = device.instrument.uncertainty
    usual = [name for name, each in device.parameters.items() if each.fitted or name in stated]
    wanted = {*usual, DARK} if settings.fit == "auto" else {*_RESPONSE, *_GEOMETRY}
    return wanted if settings.geometry else wanted - device.optical.keys()


def _best_fit(
    device: Device, pairs: Pairs, wanted: set[str], shift: float, settings: Settings
) -> tuple[LayeredFit, Floats]:
    """The fit with free entries or the one without them, and its held-out residuals."""
    fit, residuals = _checked(layers.fit_layers(device, pairs, wanted, shift, settings.fit == "auto"))
    if settings.fit == "auto" and pairs.groups.any() and (freed := layers.free_entries(fit, pairs)):
        freed, misses = freed.checked()
        if pairs.error(misses) < _WORTHWHILE * pairs.error(residuals):
            return freed, misses
    return fit, residuals


def _is_wild(fit: LayeredFit) -> bool:
    """Whether most channels miss one lamp by far more than drift would, at the best shift and scale."""
    if fit.point.pairs.groups.any() or "gain" in fit.point.device.instrument.uncertainty:
        return False
    pairs, matrix = fit.point.pairs, fit.point.device.matrix({"shift": fit.changes.get("shift", 0)})
    expected = pairs.visible(pairs.spectra.mean(axis=0) @ matrix[:, :-1].T)
    found = pairs.visible(pairs.readings.mean(axis=0) - matrix[:, -1])
    misses = found - expected * (expected @ found) / (expected @ expected)
    return bool(np.median(np.abs(misses)) > _MOST_FOR_ONE_LAMP * rms(found))


def _settings(options: dict[str, Any]) -> Settings:
    if isinstance(one := options.get("smoothness"), int | float):
        options["smoothness"] = (one, one)
    with validating("calibrate: "):
        settings = Settings(**options)
    if settings.blend is not None and settings.fit in ("response", "matrix"):
        raise InputError(f"calibrate: blend has no meaning with fit={settings.fit!r}")
    if settings.steps and (settings.anchored or settings.fit not in ("matrix", "blend")):
        raise InputError("calibrate: steps needs fit='matrix' or 'blend', and is never anchored")
    if settings.fit == "auto" and (settings.blend, settings.smoothness, settings.anchored) != (None,) * 3:
        return settings.model_copy(update={"fit": "blend"})
    return settings


def _without_matrix(blank: Instrument, pairs: Pairs) -> Calibration:
    fit, residuals = _checked(layers.fit_without_matrix(Device(blank), pairs))
    return _finished(_instrument(fit), None, fit, residuals, Record(moved=_moved(fit)))


def _checked(fit: LayeredFit) -> tuple[LayeredFit, Floats]:
    """One group leaves nothing to hold out, so its residuals are its own."""
    pairs = fit.point.pairs
    if pairs.groups.any():
        return fit.checked()
    return fit, fit.point.visible(pairs.misses(fit.matrix))


def _instrument(fit: LayeredFit) -> Instrument:
    uncertainty, entry_error = remaining_error(fit)
    return fit.point.device.at(fit.changes).replace(
        response=fit.matrix[:, :-1],
        background=fit.matrix[:, -1],
        uncertainty=uncertainty,
        entry_error=entry_error,
    )


def _moved(fit: LayeredFit) -> dict[str, float]:
    point, values = fit.point, fit.values
    moved: dict[str, Any] = {
        name: each.item() if each.size == 1 else rms(each[each != 0]) for name, each in values.items()
    }
    if point.known and "scale" in fit.changes:
        moved["scale"] = np.exp(np.sum(fit.changes["scale"]))
    if "tilt" in moved:
        moved["tilt"] = np.sqrt(abs(moved["tilt"]))
    if "sensitivity" in moved:
        moved["sensitivity"] = np.std(np.log(point.device.band_gain(values)))
    if DARK in moved:
        moved[DARK] /= np.median(rms(point.pairs.readings))
    if fit.entries.any():
        moved[ENTRIES] = np.linalg.norm(fit.entries) / np.linalg.norm(fit.matrix[:, :-1])
    return {name: float(size) for name, size in moved.items()}


def _finished(
    result: Instrument, given: Instrument | None, fit: LayeredFit, residuals: Floats, record: Record
) -> Calibration:
    point, pairs = fit.point, fit.point.pairs
    groups, error = int(pairs.groups.max()) + 1, pairs.error(residuals)
    undetermined = list(record.undetermined)
    if groups >= _FEWEST_FOR_COVARIANCE:
        own = pairs.error(point.visible(pairs.readings - result.predict(pairs.spectra)))
        leverage = 1 - own / error if own < error else 0.0
        covariance, residuals = residual_covariance(result, residuals, pairs.groups, pairs.folds, leverage)
        result = result.replace(noise_covariance=covariance)
    elif groups == 1:
        # The fit has used up some of the noise, and another spectrum would meet the matrix's error as well.
        noise = np.sqrt(fit.posterior.variances.noise.mean()) / (
            rms((residuals * point.weights[:, None]).ravel()) or 1
        )
        residuals = residuals * noise + MatrixError(result).draw(pairs.spectra, named_rng("held out"))
        if record.moved:
            undetermined.append(
                "whether the fit carries over to other spectra, which a second lamp would show"
            )
        if len(residuals) == 1:
            undetermined.append(
                "the noise, which one reading does not show and which is taken to be near 50 dB"
            )
    if "shift" in record.moved:
        undetermined.append("whether it is the references that are shifted instead")
    scales = None if point.scales is None else float(np.std(np.log(point.scales.factors)))
    found = {"groups": groups, "error_after": error, "scales": scales, "undetermined": undetermined}
    result = record.model_copy(update=found).stamped(result, given)
    return Calibration(
        result, pairs.spectra, pairs.readings, result.predict(pairs.spectra) + residuals, pairs.groups
    )
