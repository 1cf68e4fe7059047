"""The one matrix that is a model, or that comes closest to it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.rows import rms
from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Floats
from prismless.datasets.generic import generic_spectra
from prismless.errors import InputError
from prismless.instruments.instrument import Instrument
from prismless.instruments.noise import simulate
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
    """`spectrum = maximum(matrix @ (readings - dark), minimum)`. An unknown offset has no effect on it.

    matrix: (band, channel). minimum: 0 or -inf. approximation: None if this is the model itself.
    """

    instrument: Instrument
    matrix: Floats
    minimum: float
    approximation: Approximation | None = None

    @property
    def dark(self) -> Floats:
        return self.instrument.background

    def __call__(self, readings: Floats) -> Floats:
        return np.maximum((readings - self.dark) @ self.matrix.T, self.minimum)


def linear_map(
    model: Model,
    spectra: Floats | None = None,
    readings: Floats | None = None,
    snr_db: float | None = None,
    progress: Progress = no_progress,
) -> LinearMap:
    """The model's own matrix, or else the one nearest to it on examples, which by default are its own."""
    if model.engine.operator is not None:
        return LinearMap(model.instrument, model.engine.operator.T, model.engine.floor)
    if spectra is None:
        spectra, readings = model.examples, model.example_readings
    truth, seen, fold, snr_db = _examples(model, spectra, readings, snr_db)
    answers = model.reconstruct(seen, progress=progress)["spectrum"].values
    rows = (seen - model.instrument.background) @ model.sensing.projection.T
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
    return LinearMap(model.instrument, matrix, minimum, cost)


def _examples(
    model: Model, spectra: Floats | None, real: Floats | None, snr_db: float | None
) -> tuple[Floats, Floats, NDArray[np.integer], float]:
    """Spectra, their raw readings, a fold for each, and the SNR of the simulated ones among them."""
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
        readings[: len(lit)] = real[lit]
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
