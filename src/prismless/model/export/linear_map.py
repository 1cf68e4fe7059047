"""The one matrix that is a model, or that comes closest to it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from prismless.arrays.rows import rms
from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Floats
from prismless.datasets.generic import generic_spectra
from prismless.errors import InputError
from prismless.instruments.exposure import settings_of, with_exposure
from prismless.instruments.instrument import Instrument
from prismless.instruments.noise import simulate
from prismless.instruments.response_curve import ResponseCurve
from prismless.methods.contract import Progress, no_progress
from prismless.model.model import Model

# What an ordinary photodiode array gives, for a model that states no noise level.
_USUAL_SNR_DB = 40.0
# With k readings for each unknown, chance adds about 1 / k to the squared distance from the model.
_READINGS_A_CHANNEL = 5
# Each reading costs a reconstruction. At 360 channels, 1800 of them give only 2% less error than 1000, since
# the light spans far fewer directions than the channels. More are taken only if each is a new example.
_FEWEST_READINGS, _MOST_READINGS = 400, 1000
_FOLDS = 5
_DAMPINGS = np.geomspace(1e-9, 1, 37)


@dataclass(frozen=True)
class Approximation:
    """Mean relative errors on examples that the matrix was not fitted to, and what it was fitted for."""

    model_error: float
    map_error: float
    distance: float
    examples: str
    snr_db: float


@dataclass(frozen=True, eq=False)
class LinearMap:
    """`spectrum = maximum(matrix @ (curve(readings - dark) - constant), minimum)`, at one exposure.

    An unknown offset has no effect on it.

    Attributes
    ----------
    matrix : (band, channel)
    dark, constant : (channel,)
        Without a curve, `dark` holds both and `constant` is zero.
    curve
        The sensor's response curve, or None.
    minimum
        0 if the model cuts spectra at zero, and otherwise -inf.
    settings
        The exposure time and gain that readings must have, as far as the model knows them.
    approximation
        None if this is the model itself.
    """

    instrument: Instrument
    matrix: Floats
    dark: Floats
    constant: Floats
    curve: ResponseCurve | None
    minimum: float
    settings: dict[str, float]
    approximation: Approximation | None = None

    def __call__(self, readings: Floats) -> Floats:
        signal: Floats = readings - self.dark
        signal = signal if self.curve is None else self.curve.linear(signal)
        return np.maximum((signal - self.constant) @ self.matrix.T, self.minimum)


def linear_map(
    model: Model,
    spectra: Floats | None = None,
    readings: Floats | None = None,
    snr_db: float | None = None,
    progress: Progress = no_progress,
    exposure: Any = None,
    with_curve: bool = True,
) -> LinearMap:
    """The model's own matrix, or else the one nearest to it on examples, which by default are its own.

    `readings` of the examples have been through the Sensor. The map is for raw ones at `exposure`.
    Without `with_curve`, the matrix stands in for the sensor's response curve as well as it can.
    """
    instrument = model.instrument
    settings, factor, dark = _at_exposure(instrument, exposure)
    curve, constant = instrument.sensor.curve, factor * instrument.intercept

    def as_the_map_sees(signal: Floats) -> Floats:
        if curve is None or with_curve:
            return signal
        return (curve.counts(factor * signal + constant) - constant) / factor

    if model.engine.operator is not None and (curve is None or with_curve):
        matrix, minimum, cost = model.engine.operator.T, model.engine.floor, None
    else:
        matrix, minimum, cost = _closest(model, spectra, readings, snr_db, as_the_map_sees, progress)
    if curve is None or not with_curve:
        return LinearMap(
            instrument, matrix / factor, dark + constant, 0 * constant, None, minimum, settings, cost
        )
    return LinearMap(instrument, matrix / factor, dark, constant, curve, minimum, settings, cost)


def _at_exposure(instrument: Instrument, exposure: Any) -> tuple[dict[str, float], float, Floats]:
    """The settings of the readings that an export is for, their exposure factor, and their dark level."""
    sensor = instrument.sensor
    if exposure is None and sensor.exposure.divided:
        values = ",".join(f"{name}=VALUE" for name in sensor.exposure.divided)
        raise InputError(f"an export is for one exposure, and this model takes any: give --exposure {values}")
    reading = with_exposure(xr.DataArray(np.zeros(instrument.channels), dims="channel"), exposure)
    sensor = replace(sensor, exposure=sensor.exposure.including(reading))
    factor = sensor.exposure.factor(reading)
    fixed = {
        name: value for name, value in sensor.exposure.nominal.items() if not sensor.exposure.allows_for(name)
    }
    settings = fixed | {name: float(value) for name, value in settings_of(reading).items()}
    return settings, 1.0 if factor is None else float(factor), sensor.dark_for(reading).values


def _closest(
    model: Model,
    spectra: Floats | None,
    readings: Floats | None,
    snr_db: float | None,
    as_the_map_sees: Callable[[Floats], Floats],
    progress: Progress,
) -> tuple[Floats, float, Approximation]:
    """The matrix that follows the model best on examples, its minimum, and what it costs in accuracy."""
    if spectra is None:
        spectra, readings = model.examples, model.example_readings
    truth, seen, fold, snr_db = _examples(model, spectra, readings, snr_db)
    signal = seen - model.instrument.background
    answers = model.engine.run(signal, None, None, progress)["spectrum"].values
    rows = as_the_map_sees(signal) @ model.sensing.projection.T
    usable = np.isfinite(answers).all(axis=1) & answers.any(axis=1) & rows.any(axis=1)
    if len(np.unique(fold[usable])) < 2:
        raise InputError(f"{model.name} gives no spectra for the examples, so no matrix can follow it")
    truth, answers, rows, fold = truth[usable], answers[usable], rows[usable], fold[usable]

    size = rms(answers)[:, None]
    held = np.empty_like(answers)
    for number in np.unique(fold):
        out = fold == number
        held[out] = rows[out] @ _regression((rows / size)[~out], (answers / size)[~out])
    minimum = 0.0 if answers.min() >= 0 else -np.inf
    held = np.maximum(held, minimum)
    matrix = _regression(rows / size, answers / size).T @ model.sensing.projection
    examples = "generic spectra" if spectra is None else f"{len(spectra):,} examples"
    cost = Approximation(_error(answers, truth), _error(held, truth), _error(held, answers), examples, snr_db)
    return matrix, minimum, cost


def _examples(
    model: Model, spectra: Floats | None, real: Floats | None, snr_db: float | None
) -> tuple[Floats, Floats, NDArray[np.integer], float]:
    """Spectra, their linear readings, a fold for each, and the SNR of the simulated ones among them."""
    instrument, rng = model.instrument, named_rng(model.seed, "export")
    most = max(_MOST_READINGS, 0 if spectra is None else len(spectra))
    count = int(np.clip(_READINGS_A_CHANNEL * instrument.channels, _FEWEST_READINGS, most))
    spectra = generic_spectra(instrument.axis, count, rng) if spectra is None else spectra
    lit = rng.permutation(np.flatnonzero((spectra @ model.sensing.matrix.T).any(axis=1)))[:count]
    if not len(lit):
        raise InputError("no example spectrum gives the instrument any signal")
    level = model.levels[0]
    if snr_db is None and np.isinf(level.spread):
        snr_db = _USUAL_SNR_DB
    elif snr_db is None:
        # A level's noise is relative to what is left of a reading without its offset.
        signal = spectra[lit] @ instrument.response.T
        left = np.median(rms(signal @ model.sensing.projection.T) / rms(signal))
        snr_db = float(-20 * np.log10(level.noise * left))
    chosen = np.resize(lit, count)
    readings = simulate(instrument, spectra[chosen], snr_db, rng)
    if real is not None:
        # A simulated value stands in for one that was clipped.
        readings[: len(lit)] = np.where(np.isnan(real[lit]), readings[: len(lit)], real[lit])
    # Repeats of a spectrum share a fold, unless there are too few spectra to leave any out.
    fold = np.arange(count) % (len(lit) if len(lit) >= _FOLDS else count) % _FOLDS
    return spectra[chosen], readings, fold, snr_db


def _regression(inputs: Floats, targets: Floats) -> Floats:
    """Ridge regression, with the damping that generalised cross-validation prefers."""
    left, gains, right = np.linalg.svd(inputs, full_matrices=False)
    parts = left.T @ targets
    kept = gains**2 / (gains**2 + (gains[0] * _DAMPINGS[:, None]) ** 2)
    residual = np.sum((targets - left @ parts) ** 2) + (1 - kept) ** 2 @ np.sum(parts**2, axis=1)
    damping = gains[0] * _DAMPINGS[np.argmin(residual / (len(inputs) - kept.sum(axis=1)) ** 2)]
    return (right.T * gains / (gains**2 + damping**2)) @ parts


def _error(estimate: Floats, truth: Floats) -> float:
    return float(np.mean(rms(estimate - truth) / rms(truth)))
