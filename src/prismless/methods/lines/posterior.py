"""One reading's posterior, summarised."""

from typing import NamedTuple

import numpy as np

from prismless.arrays.types import Floats
from prismless.methods.lines.moments import moments
from prismless.methods.lines.prior import LEVELS
from prismless.methods.lines.problem import Problem
from prismless.methods.lines.search import search

T = np.array([0.2, 0.45, 0.55, 0.65, 0.8, 0.7, 6, 10, 3, 0.5, 1500, 1.0, 0, 0, 0, 0, 0, 0, 0, 0])


class Posterior(NamedTuple):
    """mean, variance: of the spectrum. fit, level: the likeliest mode, and its continuum's index in LEVELS."""

    mean: Floats
    variance: Floats
    fit: Floats
    level: int
    noise: float
    log_evidence: float


def infer(problem: Problem, reading: Floats, noise_prior: Floats, effort: float) -> Posterior:
    lines, clutter = problem.lines, problem.clutter._replace(noise_prior=noise_prior)
    reading = reading @ problem.rotation
    modes, work = search(lines, clutter, problem.candidates, reading, int(T[10] * effort), T)
    best = int(modes.weight.argmax())
    odds = np.exp(modes.weight - modes.weight[best])
    shares = odds ** T[11]
    shares[shares < 0.01] = 0
    shares /= shares.sum()
    mean, variance, known = moments(
        lines, clutter, problem.cross, problem.place, reading, modes, shares, best
    )
    noise, level = shares @ LEVELS[modes.cell] ** 2
    variance += np.maximum(level * problem.variance - known @ problem.cross**2, 0)
    fit = modes.values[best, : modes.size[best]].copy()
    return Posterior(
        mean, variance, fit, modes.cell[best, 1], noise**0.5, modes.weight[best] + np.log(odds.sum())
    )
