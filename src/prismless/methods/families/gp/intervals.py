"""Turning a standard deviation into a 95% interval, and deciding which readings do not fit."""

import numpy as np

from prismless.arrays.rows import rms
from prismless.arrays.types import Flags, Floats
from prismless.methods.contract import Batch, Trial

COVERAGE = 0.95
# Noise of more than this share of the reading leaves nothing to trust.
_HOPELESS_NOISE = 0.6
# A reading is odd when its log density is this far, for each row, below that of the oddest examples.
_ODDNESS_MARGIN = 0.5


def interval_scale(trial: Trial, spectrum: Floats, std: Floats) -> float:
    """The multiple of `std` that covers 95% of the validation errors, a little more if spectra are few."""
    ratios = (np.abs(spectrum - trial.truth) / np.maximum(std, 1e-300))[:, trial.scored]
    return float(np.clip(np.quantile(ratios, COVERAGE + 0.02 * min(1, 10 / trial.distinct)), 1e-3, 1e6))


def least_typicality(typicality: Floats) -> float:
    """The log density for each row below which a reading is unlike the validation readings."""
    return float(np.quantile(typicality, 0.01) - _ODDNESS_MARGIN)


def unexplained(batch: Batch, matrix: Floats, spectrum: Floats) -> Flags:
    """Readings that differ from what their spectrum would give by far more than the stated noise."""
    residual = rms(batch.readings - spectrum @ matrix.T)
    if np.isinf(batch.noise_spread):
        return residual > _HOPELESS_NOISE
    return residual > 3 * batch.noise * np.exp(2 * batch.noise_spread) + 0.005
