"""Calibrating intervals and draws on held-out spectra, and deciding which readings do not fit."""

from dataclasses import replace

import numpy as np

from prismless.arrays.rows import dots
from prismless.arrays.types import Floats
from prismless.methods.contract import Z_95, Batch, State, Training, Trial

COVERAGE = 0.95
# Enough to give the spread of an integral to about 15%.
CALIBRATION_DRAWS = 24
# The scale that spectra unlike the examples need. Few examples cannot vouch for one far below it.
_WARY_SCALE = 3.5
_FEW_SPECTRA = 10
# Integrals are calibrated over the halves, quarters and eighths of the range.
_PARTS = (2, 4, 8)
# With no level stated, a working device leaves less than this share of a reading unexplained.
_MOST_NOISE = 0.06
# A residual this small is within any calibration's error, whatever noise was stated.
_HARMLESS = 0.005
# And this much leaves nothing to trust, unless the calibration's own errors come close to it.
_HOPELESS = 0.75
# A reading is odd when its log density is this far, for each row, below that of the oddest examples.
_ODDNESS_MARGIN = 1.0


def validation_state(training: Training) -> State:
    """Whether tuning will have real spectra. One group of examples leaves none to hold out."""
    several = len(np.unique(training.train_set.groups)) > 1 or len(training.validation_set) > 0
    return {"validated": np.array(int(several))}


def real_spectra(state: State, trial: Trial) -> int:
    """How many different real spectra the trial has. Generic ones say little of the errors on real light."""
    return trial.distinct * int(state.get("validated", 0))


def interval_scale(trial: Trial, spectrum: Floats, std: Floats, distinct: float) -> float:
    """The multiple of `std` that covers 95% of the validation errors."""
    return _covering((spectrum - trial.truth)[:, trial.scored], std[:, trial.scored], distinct)


def draw_scale(trial: Trial, spectrum: Floats, deviations: Floats, distinct: float) -> float:
    """The same for integrals over stretches of the axis, as a multiple of the draws' standard deviation."""
    places = np.arange(trial.scored.sum()) / trial.scored.sum()
    stretches = np.hstack([np.eye(parts)[(places * parts).astype(int)] for parts in _PARTS])
    # Each length of stretch counts equally.
    stretches = np.repeat(stretches, np.repeat(max(_PARTS) // np.array(_PARTS), _PARTS), axis=1)
    std = np.sqrt(np.mean((deviations[..., trial.scored] @ stretches) ** 2, axis=1))
    return _covering((spectrum - trial.truth)[:, trial.scored] @ stretches, std, distinct)


def shape_and_brightness(
    trial: Trial, spectrum: Floats, deviations: Floats, distinct: float
) -> tuple[float, float]:
    """The draws' scale for errors of shape, and the relative error of brightness that they then lack."""
    along = np.sign(spectrum) * trial.scored
    along /= dots(along, spectrum)[:, None] + 1e-300
    found, drawn = dots(trial.truth - spectrum, along), dots(deviations, along[:, None])
    shapes = replace(trial, truth=trial.truth - found[:, None] * spectrum)
    scale = draw_scale(shapes, spectrum, deviations - drawn[..., None] * spectrum[:, None], distinct)
    # The least addition with which the brightness is covered too.
    lacking = np.quantile(found**2 - scale**2 * np.mean(drawn**2, axis=1), COVERAGE)
    return scale, float(np.sqrt(np.clip(lacking, 0, 1))) / Z_95


def _caution(distinct: float) -> float:
    """Nearly 1 for no real validation spectra, and 0 for many. Generic spectra count as two real ones."""
    return _FEW_SPECTRA / (_FEW_SPECTRA + (distinct or 2))


def _covering(errors: Floats, std: Floats, distinct: float) -> float:
    caution = _caution(distinct)
    found = np.quantile(np.abs(errors) / np.maximum(std, 1e-300), COVERAGE + 0.025 * caution)
    return float(np.clip(found, caution * _WARY_SCALE, 1e6))


def least_typicality(typicality: Floats, distinct: float) -> float:
    """The log density for each row below which a reading is unlike the validation readings."""
    return float(np.quantile(typicality, 0.01) - _ODDNESS_MARGIN * (1 + _caution(distinct)))


def most_noise(batch: Batch, stated_error: Floats) -> Floats:
    """The largest residual or noise that is not beyond the stated noise, or beyond any working device's."""
    if np.isinf(batch.noise_spread):
        return np.hypot(_MOST_NOISE, 3 * stated_error)
    stated = np.hypot(batch.noise * np.exp(2 * batch.noise_spread), stated_error)
    return np.minimum(3 * stated + _HARMLESS, np.maximum(1.5 * stated, _HOPELESS))
