"""How noisy a reading is, from its marginal likelihood under candidate Gaussian priors of any size."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from prismless.arrays.rows import rms
from prismless.arrays.types import Flags, Floats
from prismless.methods.contract import NOISE_FLOOR, Batch

# Real sensors and their calibrations are good to about this share of a reading, within a factor of e.
SENSOR_NOISE = 0.005
SENSOR_SPREAD = 1.0
# The log odds against the expected level: of any other, and of any larger one than is stated.
_ODDS_UNEXPECTED = -7.0
_ODDS_MISSTATED = -4.0
# Even a poor device seldom has more noise than this. Else any odd reading would pass for noise alone.
_POOR_NOISE = 0.04
_POOR_SPREAD = 0.4
# No stated level is taken to be known better than this, in its logarithm.
LEAST_SPREAD = 0.1
# Noise over the prior's size. Exact readings of an ill-conditioned device are useful far below the floor.
RATIOS = np.geomspace(NOISE_FLOOR / 1e5, 10, 85)


@dataclass(frozen=True, eq=False)
class Scales:
    """What each reading says of its noise and of its prior.

    candidates: (sample, candidate) posterior probabilities. size: the factor on the prior's variance.
    as_expected: whether the noise is of the stated level, or of a usual sensor's if none was stated.
    evidence: the reading's log density.
    """

    noise: Floats
    size: Floats
    candidates: Floats
    as_expected: Flags
    evidence: Floats


class NoiseEvidence:
    """For `reading ~ N(0, size * (covariance + ratio² I))`, with the covariance of one of the candidates.

    roots: for each candidate, a (term, row) matrix with `covariance = root.T @ root`.
    odds: their prior odds, which are even by default.
    """

    def __init__(self, roots: Iterable[Floats], odds: Floats | None = None) -> None:
        powers, directions = zip(*map(principal_axes, roots), strict=True)
        variances = np.array(powers)[..., None] + RATIOS**2
        self._directions, self._precisions = np.array(directions), 1 / variances
        odds = np.ones(len(powers)) if odds is None else odds
        self._constant = np.log(odds / odds.sum())[:, None] - 0.5 * np.log(variances).sum(axis=1)

    def __call__(self, batch: Batch) -> Scales:
        return weigh(batch, *self.likeliest_sizes(batch.readings))

    def likeliest_sizes(self, readings: Floats) -> tuple[Floats, Floats]:
        """(sample, candidate, ratio): the prior's likeliest size, and the log density at it."""
        rows = readings.shape[1]
        size = (np.square(readings @ self._directions) @ self._precisions).swapaxes(0, 1) / rows + 1e-200
        return size, self._constant - 0.5 * rows * (1 + np.log(2 * np.pi * size))


def at_typical_noise(readings: Floats, exact: Floats) -> Batch:
    """Unit readings with the level by which they typically miss `exact`, and never that of one reading."""
    log_noise = np.log(np.clip(rms(readings - exact), NOISE_FLOOR, 1.0))
    spread = float(np.sqrt(max(log_noise.var() - 0.5 / readings.shape[1], 0.0)))
    return Batch(readings, np.full(len(readings), np.exp(log_noise.mean())), spread)


def principal_axes(root: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues of `root.T @ root`, falling, and its eigenvectors, without squaring its condition."""
    _, strengths, directions = np.linalg.svd(np.linalg.qr(root, mode="r"))
    return np.pad(strengths**2, (0, root.shape[1] - len(strengths))), directions.T


def weigh(batch: Batch, size: Floats, density: Floats) -> Scales:
    """The posterior over (sample, candidate, ratio), where `size` is the likeliest for each."""
    unknown, grid = np.isinf(batch.noise_spread), (1, 2)
    centre = np.log(SENSOR_NOISE if unknown else batch.noise[:, None, None])
    prior_variance = (SENSOR_SPREAD if unknown else max(batch.noise_spread, LEAST_SPREAD)) ** 2
    variance = prior_variance + 0.5 / batch.readings.shape[1]
    log_size = np.log(size)
    excess = np.log(RATIOS) + log_size / 2 - centre
    # At the floor, the stated noise is only an upper limit.
    quieter = np.where(centre < np.log(1.01 * NOISE_FLOOR), -1.0, -np.inf)
    other = _ODDS_UNEXPECTED if unknown else np.where(excess > 0, _ODDS_MISSTATED, quieter)
    other = other - 0.5 * (np.maximum(excess + centre - np.log(_POOR_NOISE), 0) / _POOR_SPREAD) ** 2
    odds = np.stack([density - excess**2 / (2 * variance), density + other])
    best = odds.max(axis=(0, 2, 3))
    odds = np.exp(np.maximum(odds - best[:, None, None], -200))
    totals = odds.sum(axis=(2, 3))
    as_expected = totals[0] >= totals[1]
    # A small chance of a far larger level would swamp a mean, so the likelier hypothesis is taken whole.
    weights = np.where(as_expected[:, None, None], odds[0], odds[1]) / totals.max(axis=0)[:, None, None]
    shrinkage = as_expected[:, None, None] * excess * (1 - prior_variance / variance)
    return Scales(
        np.sum(weights * np.exp(centre + excess - shrinkage), axis=grid),
        np.exp(np.sum(weights * (log_size - 2 * shrinkage), axis=grid)),
        weights.sum(axis=2),
        as_expected,
        best + np.log(totals.sum(axis=0)),
    )
