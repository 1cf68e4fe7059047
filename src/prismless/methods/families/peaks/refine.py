"""From a guess to the nearest mode by Levenberg-Marquardt, and that mode's evidence by Laplace's method.

With J the slopes of the fit's readings, W the rows' weights and P the prior's precision, each step solves
`(J' W J + P + damping) step = gradient` (Marquardt, 1963). At the mode, with `H = J' W J + P`,

    log evidence = log likelihood + log prior - log det(H / 2 pi) / 2.

The algebra is in plain loops, which at these sizes beat a call to LAPACK.
"""

import math

import numpy as np

from prismless.arrays.types import Floats
from prismless.methods.families.peaks.density import choose_levels, expand_prior, set_weights
from prismless.methods.families.peaks.lines import linearise
from prismless.methods.families.peaks.moves import remove
from prismless.methods.families.peaks.records import (
    AREA,
    PER_LINE,
    SHARED,
    Record,
    Tables,
    Workspace,
    inlined,
    kernel,
    reordered,
)

# A round is some steps at fixed noise and continuum, which are then chosen anew. With fewer steps, fits of
# many lines are given up before they come good.
_STEPS_A_ROUND = 6
_MOST_ROUNDS = 12
_FIRST_DAMPING = 1e-3  # Marquardt's value
# A gain in log probability that changes a mode's odds by only 5%.
_TOLERANCE = 0.05
# A fit is given up if this many more rounds like the last would leave it at odds of 1 to 20 against the best.
_ROUNDS_AHEAD, _OUT_OF_REACH = 3, 3.0


@reordered
def normal_equations(jacobian: Floats, weights: Floats, size: int, system: Record) -> None:
    """Fill the lower half of `gram`, the residual's row included."""
    gram = system.gram
    for j in range(size + 1):
        for k in range(j + 1):
            total = 0.0
            for i in range(len(weights)):
                total += weights[i] * jacobian[j, i] * jacobian[k, i]
            gram[j, k] = total


@kernel
def solve(system: Record, size: int) -> float:
    """Factorise, replace the gradient in `step` with Newton's step, and return the gain that it promises.

    `factor` is the lower Cholesky factor, with reciprocals on its diagonal.
    """
    gram, factor, step, promised = system.gram, system.factor, system.step, 0.0
    for j in range(size):
        pivot, value = gram[j, j] + system.diagonal[j], step[j]
        for k in range(j):
            pivot -= factor[j, k] ** 2
            value -= factor[j, k] * step[k]
        # A pivot lost to rounding is kept just positive.
        inverse = 1 / math.sqrt(max(pivot, 1e-14 * gram[j, j] + 1e-300))
        factor[j, j], step[j] = inverse, value * inverse
        promised += step[j] ** 2 / 2
        for i in range(j + 1, size):
            total = gram[i, j]
            for k in range(j):
                total -= factor[i, k] * factor[j, k]
            factor[i, j] = total * inverse
    for j in range(size - 1, -1, -1):
        value = step[j]
        for k in range(j + 1, size):
            value -= factor[k, j] * step[k]
        step[j] = value * factor[j, j]
    return promised


@kernel
def _cost(fit: Record, residual: Floats, weights: Floats, system: Record) -> float:
    total = 0.0
    for i in range(len(weights)):
        total += weights[i] * residual[i] ** 2
    for j in range(fit.size):
        total += system.precision[j] * (fit.values[j] - system.mean[j]) ** 2
    return total / 2


@kernel
def _damp(prior: Record, fit: Record, system: Record, damping: float) -> None:
    """Set up a step, in which a parameter that presses on its limit stays there."""
    for j in range(fit.size):
        value, precision = fit.values[j], system.precision[j]
        gradient = system.gram[fit.size, j] - precision * (value - system.mean[j])
        pinned = value <= prior.low[j] if gradient < 0 else value >= prior.high[j]
        system.start[j], system.step[j] = value, gradient
        system.diagonal[j] = precision + (1e12 if pinned else damping) * (system.gram[j, j] + precision)


@kernel
def _advance(prior: Record, fit: Record, system: Record, length: float) -> None:
    for j in range(fit.size):
        fit.values[j] = min(max(system.start[j] + length * system.step[j], prior.low[j]), prior.high[j])


@inlined
def refine(
    prior: Record,
    tables: Tables,
    work: Workspace,
    system: Record,
    reading: Floats,
    log_noise: Floats,
    fit: Record,
    best: float,
) -> int:
    """Move the fit to a mode, and return the steps taken. It gives up once `best` is out of reach."""
    atlas, weights, jacobian, line = tables.atlas, work.weights, work.jacobian, work.line
    damping, evidence, done = _FIRST_DAMPING, -np.inf, 0
    normalisation = set_weights(prior, tables.precision, fit, weights)
    linearise(prior, atlas, tables.flat, fit, reading, jacobian, line)
    normal_equations(jacobian, weights, fit.size, system)
    expand_prior(prior, fit, system)
    for _ in range(_MOST_ROUNDS):
        cost, gain, outdated = _cost(fit, jacobian[fit.size], weights, system), np.inf, False
        for _ in range(_STEPS_A_ROUND):
            done += 1
            _damp(prior, fit, system, damping)
            promised = solve(system, fit.size)
            if promised < _TOLERANCE / 5 and damping < _FIRST_DAMPING:
                gain = 0.0
                break
            _advance(prior, fit, system, 1.0)
            linearise(prior, atlas, tables.flat, fit, reading, jacobian, line)
            fall = cost - _cost(fit, jacobian[fit.size], weights, system)
            outdated = fall <= 1e-6
            if outdated:
                _advance(prior, fit, system, 0.0)
                damping = min(max(damping * 10, 1e-5), 1e3)
                continue
            normal_equations(jacobian, weights, fit.size, system)
            gain, cost = fall, cost - fall
            damping *= 0.1 if gain > promised / 2 else 1.0
            if gain <= _TOLERANCE:
                break
        done += 2  # the evidence costs about two steps
        for at in range(fit.size - PER_LINE, SHARED - 1, -PER_LINE):
            if fit.values[at + AREA] <= 0:
                remove(fit, at)
                gain, outdated = np.inf, True
        if outdated:
            linearise(prior, atlas, tables.flat, fit, reading, jacobian, line)
            normal_equations(jacobian, weights, fit.size, system)

        previous, evidence = evidence, expand_prior(prior, fit, system)
        solve(system, fit.size)
        # Each parameter that the reading determines takes a degree of freedom from the residual.
        freedom = float(len(reading))
        for j in range(fit.size):
            freedom -= 1 - system.diagonal[j] * system.factor[j, j] ** 2
        noise, level = fit.noise, fit.level
        evidence += choose_levels(
            prior, tables.precision, log_noise, jacobian[fit.size], max(freedom, 0.5), fit, system
        )
        change = max(abs(fit.noise - noise), abs(fit.level - level))
        if change:
            normalisation = set_weights(prior, tables.precision, fit, weights)
            normal_equations(jacobian, weights, fit.size, system)
            solve(system, fit.size)
        evidence += normalisation - system.gram[fit.size, fit.size] / 2
        for j in range(fit.size):
            evidence += math.log(math.sqrt(2 * math.pi) * system.factor[j, j])
        hope = evidence + _ROUNDS_AHEAD * min(evidence - previous, 4 * gain + 1)
        if (gain <= _TOLERANCE and change <= 1) or hope < best - _OUT_OF_REACH:
            break
    fit.log_evidence = evidence
    return done
