"""Each reading's posterior: a mixture of normals, one for each mode.

Within each mode the lines vary as they do in the best one, by Laplace's method. The continuum varies as a
Gaussian process.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.fft import idct
from scipy.linalg.lapack import dtrtri

from prismless.arrays.types import Flags, Floats
from prismless.methods.contract import Batch
from prismless.methods.families.peaks.lines import add_lines
from prismless.methods.families.peaks.prior import LEVELS, noise_prior
from prismless.methods.families.peaks.problem import Problem
from prismless.methods.families.peaks.records import (
    FIT,
    PEDESTAL,
    PER_LINE,
    SHARED,
    SYSTEM,
    Record,
    Workspace,
)
from prismless.methods.families.peaks.search import most_modes, search

_LEAST_ODDS = 0.01  # against the best mode; lesser ones are not worth drawing on the bands
# Far below the least noise and far above rounding errors, which the search would amplify.
_QUANTUM = 2.0**-23
_NUDGE = 0.01  # the step of a finite difference, in standard deviations


class Posterior(NamedTuple):
    """mean, variance: (sample, band). deviations: (sample, draw, band). best: each one's FIT.

    spread: (sample,) the root mean square of the standard deviation, under the first prior alone.
    """

    mean: Floats
    variance: Floats
    deviations: Floats
    best: NDArray[np.void]
    spread: Floats
    noise: Floats
    log_evidence: Floats
    converged: Flags

    @property
    def line_count(self) -> NDArray[np.intp]:
        return (self.best["size"] - SHARED) // PER_LINE


def infer(problem: Problem, batch: Batch, effort: float) -> Posterior:
    count, bands, draws = len(batch), len(problem.place), batch.draws
    log_noise, generators = noise_prior(batch.noise, batch.noise_spread), batch.generators("peaks")
    work, system = Workspace.of(problem.tables, most_modes(effort)), np.zeros(1, SYSTEM)[0]
    readings = np.round(batch.readings @ problem.rotation / _QUANTUM) * _QUANTUM
    mean, variance = np.empty((count, bands)), np.empty((count, bands))
    deviations = np.empty((count, draws, bands))
    fits, converged, known = np.empty(count, FIT), np.empty(count, bool), np.empty(readings.shape)
    noise, level, log_evidence = np.empty((3, count))
    for row, reading in enumerate(readings):
        found, best, converged[row] = search(
            problem.prior, problem.tables, work, system, reading, log_noise[row], effort
        )
        evidence, fits[row] = work.modes["log_evidence"][:found], work.modes[best]
        odds = np.exp(evidence - evidence[best])
        kept = np.flatnonzero(odds >= _LEAST_ODDS)
        shares, log_evidence[row] = odds[kept] / odds[kept].sum(), evidence[best] + np.log(odds.sum())
        noises, levels = work.modes["noise"][kept], work.modes["level"][kept]
        # For each mode: the variance of the noise, that of the continuum, and the latter over each row's.
        powers = LEVELS[noises] ** 2, LEVELS[levels] ** 2
        gains = problem.tables.precision[:, levels - noises + len(LEVELS) - 1] * (powers[1] / powers[0])
        noise[row], level[row], known[row] = (
            shares @ powers[0],
            shares @ powers[1],
            gains @ (shares * powers[1]),
        )

        spectra, root = _spectra(problem, work, system, kept, best)
        mean[row] = shares @ spectra
        spectra -= mean[row]
        variance[row] = shares @ spectra**2 + np.einsum("pb,pb->b", root, root)
        if draws:
            rng = next(generators)
            mode = rng.choice(len(kept), draws, p=shares)
            deviations[row] = spectra[mode] + rng.standard_normal((draws, len(root))) @ root
            deviations[row] += _continua(
                problem, LEVELS[noises[mode]], LEVELS[levels[mode]], gains.T[mode], rng
            )
    variance += np.maximum(level[:, None] * problem.variance - known @ problem.cross**2, 0)
    spread = np.sqrt(variance.mean(axis=1))
    return Posterior(mean, variance, deviations, fits, spread, np.sqrt(noise), log_evidence, converged)


def _spectra(
    problem: Problem, work: Workspace, system: Record, kept: NDArray[np.intp], best: int
) -> tuple[Floats, Floats]:
    """The kept modes' spectra, and a (parameter, band) square root of the best one's covariance."""
    count, size = len(kept), work.modes["size"][best]
    factor = system["factor"][:size, :size].copy()
    factor.flat[:: size + 1] **= -1
    steps = _NUDGE * dtrtri(factor, lower=True)[0]
    # After the modes come the best one, and that one again moved by each step.
    chosen = np.concatenate([kept, [best] * (size + 1)])
    values, residuals = work.modes["values"][chosen], work.residuals[chosen]
    values[count + 1 :, :size] += steps
    residuals[count + 1 :] -= steps @ work.jacobian[:size] * work.weights
    # The continuum takes its share of what the lines leave.
    spectra = LEVELS[work.modes["level"][chosen], None] ** 2 * residuals @ problem.cross
    spectra += values[:, PEDESTAL, None]
    add_lines(values, work.modes["size"][chosen], problem.place, spectra)
    return spectra[:count], (spectra[count + 1 :] - spectra[count]) / _NUDGE


def _continua(
    problem: Problem, noise: Floats, level: Floats, gains: Floats, rng: np.random.Generator
) -> Floats:
    """By Matheron's rule: continua from the prior, less their estimates from their own noisy readings."""
    cosines = level[:, None] * np.sqrt(problem.power) * rng.standard_normal((len(level), len(problem.power)))
    continua = idct(cosines, norm="ortho")
    readings = continua @ problem.matrix.T + noise[:, None] * rng.standard_normal(gains.shape)
    return continua - gains * readings @ problem.cross
