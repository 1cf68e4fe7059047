"""One reading's posterior, summarised."""

from typing import NamedTuple

import numpy as np

from prismless.arrays.types import Floats
from prismless.methods.families.peaks.moments import moments
from prismless.methods.families.peaks.prior import LEVELS
from prismless.methods.families.peaks.problem import Problem
from prismless.methods.families.peaks.search import search

# Laplace's evidence is rough and the model seldom exact, so the odds between modes are flattened.
_TEMPER = 0.7
_LEAST_ODDS = 0.01
# Far below the least noise and far above rounding errors, which the search would amplify.
_QUANTUM = 2.0**-23


class Posterior(NamedTuple):
    """mean, variance: of the spectrum. fit, level: the best mode, and its continuum's index in LEVELS."""

    mean: Floats
    variance: Floats
    fit: Floats
    level: int
    noise: float
    log_evidence: float


def infer(problem: Problem, reading: Floats, noise_prior: Floats, effort: float) -> Posterior:
    lines, clutter = problem.lines, problem.clutter._replace(noise_prior=noise_prior)
    reading = np.round(reading @ problem.rotation / _QUANTUM) * _QUANTUM
    modes = search(lines, clutter, problem.candidates, reading, effort * problem.effort)
    best = int(modes.evidence.argmax())
    odds = np.exp(modes.evidence - modes.evidence[best])
    shares = odds**_TEMPER
    shares[shares < _LEAST_ODDS] = 0
    shares /= shares.sum()
    mean, variance, known = moments(
        lines, clutter, problem.cross, problem.place, reading, modes, shares, best
    )
    noise, level = shares @ LEVELS[modes.cell] ** 2
    variance += np.maximum(level * problem.variance - known @ problem.cross**2, 0)
    fit = modes.values[best, : modes.size[best]].copy()
    return Posterior(
        mean, variance, fit, modes.cell[best, 1], noise**0.5, modes.evidence[best] + np.log(odds.sum())
    )
