"""From a guess to the nearest mode by Levenberg-Marquardt, and that mode's evidence by Laplace's method."""

import math

import numpy as np

from prismless.arrays.types import Floats
from prismless.methods.families.peaks.algebra import backward, cholesky, dot, forward
from prismless.methods.families.peaks.density import (
    HEIGHT_FREEDOM,
    LOG_TWO_PI,
    Cell,
    best_cell,
    height_per_area,
    height_squares,
    line_count,
    linearise,
    log_cell,
    log_prior,
    log_width_prior,
    row_weights,
)
from prismless.methods.families.peaks.jit import inlined, kernel
from prismless.methods.families.peaks.problem import (
    AREA,
    PEDESTAL,
    PER_LINE,
    POSITION,
    SHAPE,
    SHARED,
    WIDTH,
    Clutter,
    Lines,
)

_STEPS_A_ROUND = 4
_MOST_ROUNDS = 12
_SETTLED = 0.05


@kernel
def without(fit: Floats, at: int) -> Floats:
    """The fit less the line that starts at index `at`."""
    rest = np.empty(len(fit) - PER_LINE)
    for j in range(len(rest)):
        rest[j] = fit[j if j < at else j + PER_LINE]
    return rest


@kernel
def _limits(lines: Lines, index: int) -> tuple[float, float]:
    if index < SHARED:
        return (0.0, 1.0) if index == SHAPE else (-np.inf, np.inf)
    kind, grid = (index - SHARED) % PER_LINE, lines.grid
    if kind == AREA:
        return 0.0, np.inf
    return (grid.first, grid.last) if kind == POSITION else (grid.narrowest, grid.widest)


@kernel
def _local_prior(lines: Lines, fit: Floats) -> tuple[Floats, Floats]:
    """The means and precisions of independent normals that stand in for the prior near this fit."""
    beliefs = lines.beliefs
    mean, precision = np.zeros(len(fit)), np.zeros(len(fit))
    mean[PEDESTAL], precision[PEDESTAL] = beliefs.pedestal, 1 / beliefs.pedestal_std**2
    mean[SHAPE], precision[SHAPE] = beliefs.shape, 1 / beliefs.shape_std**2
    scale = (HEIGHT_FREEDOM + line_count(fit)) / height_squares(beliefs, fit)
    for at in range(SHARED, len(fit), PER_LINE):
        precision[at + AREA] = scale * height_per_area(beliefs, fit[at + WIDTH]) ** 2
        # A line that moves by more than its width is another mode, however weak the line is.
        mean[at + POSITION], precision[at + POSITION] = fit[at + POSITION], math.exp(-2 * fit[at + WIDTH]) / 4
        mean[at + WIDTH], precision[at + WIDTH] = beliefs.width, 1 / beliefs.width_std**2
    return mean, precision


@kernel
def _window(lines: Lines, fit: Floats) -> Floats:
    """Precisions that confine a mode to its own share of the prior.

    Without them, a line that the reading does not need would add evidence, by counting negative areas
    and the places of other lines.
    """
    precision = _local_prior(lines, fit)[1]
    crowding = line_count(fit) / (lines.grid.last - lines.grid.first)
    for at in range(SHARED, len(fit), PER_LINE):
        precision[at + AREA] += 1 / fit[at + AREA] ** 2
        precision[at + POSITION] += 2 * math.pi * crowding**2
        peak = 2 * math.pi * math.exp(2 * log_width_prior(lines, fit[at + WIDTH]))
        precision[at + WIDTH] = max(precision[at + WIDTH], peak)
    return precision


@kernel
def _cost(residual: Floats, weights: Floats, fit: Floats, mean: Floats, precision: Floats) -> float:
    total = 0.0
    for i in range(len(residual)):
        total += weights[i] * residual[i] * residual[i]
    for j in range(len(fit)):
        total += precision[j] * (fit[j] - mean[j]) ** 2
    return total / 2


@kernel
def _normal_equations(slopes: Floats, weights: Floats, residual: Floats) -> tuple[Floats, Floats]:
    weighted, pull = np.empty(slopes.shape), np.empty(len(slopes))
    for j in range(len(slopes)):
        total = 0.0
        for i in range(len(weights)):
            weighted[j, i] = weights[i] * slopes[j, i]
            total += weighted[j, i] * residual[i]
        pull[j] = total
    return np.dot(weighted, slopes.T), pull


@kernel
def curvature(lines: Lines, fit: Floats, residual: Floats, slopes: Floats, weights: Floats) -> Floats:
    """The Cholesky factor of the posterior's precision."""
    return cholesky(_normal_equations(slopes, weights, residual)[0], _window(lines, fit))


@inlined
def _descend(
    lines: Lines,
    reading: Floats,
    weights: Floats,
    fit: Floats,
    residual: Floats,
    slopes: Floats,
    damping: float,
) -> tuple[Floats, Floats, Floats, float, float, int]:
    """A few steps at fixed weights. Also returns the damping, the last step's gain and the steps taken."""
    mean, precision = _local_prior(lines, fit)
    cost, gain, steps = _cost(residual, weights, fit, mean, precision), np.inf, 0
    gram, pull = _normal_equations(slopes, weights, residual)
    while steps < _STEPS_A_ROUND and gain > _SETTLED:
        steps += 1
        trial, extra = np.empty(len(fit)), np.empty(len(fit))
        for j in range(len(fit)):
            trial[j] = pull[j] - precision[j] * (fit[j] - mean[j])
            low, high = _limits(lines, j)
            pinned = (fit[j] <= low and trial[j] < 0) or (fit[j] >= high and trial[j] > 0)
            extra[j] = precision[j] + (1e12 if pinned else damping) * (gram[j, j] + precision[j])
        factor = cholesky(gram, extra)
        forward(factor, trial)
        promised = dot(trial, trial) / 2
        if promised < _SETTLED / 5 and damping < 1e-3:
            return fit, residual, slopes, damping, 0.0, steps
        backward(factor, trial)
        for j in range(len(fit)):
            low, high = _limits(lines, j)
            trial[j] = min(max(fit[j] + trial[j], low), high)
        new_residual, new_slopes = linearise(lines, trial, reading)
        new_cost = _cost(new_residual, weights, trial, mean, precision)
        if not new_cost < cost - 1e-6:
            damping = min(max(damping * 10, 1e-5), 1e3)
            continue
        gain, cost = cost - new_cost, new_cost
        damping *= 0.1 if gain > promised / 2 else 1.0
        fit, residual, slopes = trial, new_residual, new_slopes
        if steps < _STEPS_A_ROUND and gain > _SETTLED:
            gram, pull = _normal_equations(slopes, weights, residual)
    return fit, residual, slopes, damping, gain, steps


@kernel
def refine(
    lines: Lines, clutter: Clutter, reading: Floats, fit: Floats, cell: Cell, rival: float
) -> tuple[Floats, Cell, float, int]:
    """The mode, its cell, its log evidence and the steps taken. It gives up once `rival` is out of reach."""
    residual, slopes = linearise(lines, fit, reading)
    weights = row_weights(clutter, cell)
    damping, evidence, work = 1e-3, -np.inf, 0
    for _ in range(_MOST_ROUNDS):
        fit, residual, slopes, damping, gain, steps = _descend(
            lines, reading, weights, fit, residual, slopes, damping
        )
        work += steps + 2
        for at in range(len(fit) - PER_LINE, SHARED - 1, -PER_LINE):
            if fit[at + AREA] <= 0:
                fit, gain = without(fit, at), np.inf
        if len(fit) < len(slopes):
            residual, slopes = linearise(lines, fit, reading)

        # Each parameter that the reading determines takes a degree of freedom from the residual.
        window, freedom = _window(lines, fit), float(len(reading))
        factor = cholesky(_normal_equations(slopes, weights, residual)[0], window)
        for j in range(len(fit)):
            freedom -= 1 - window[j] / factor[j, j] ** 2
        old, (cell, others) = cell, best_cell(clutter, residual, max(freedom, 0.5))
        if cell != old:
            weights = row_weights(clutter, cell)
            factor = cholesky(_normal_equations(slopes, weights, residual)[0], window)
        previous = evidence
        evidence = log_cell(clutter, cell, float(len(reading))) + others + log_prior(lines, fit)
        evidence -= _cost(residual, weights, fit, fit, window)
        for j in range(len(fit)):
            evidence += LOG_TWO_PI / 2 - math.log(factor[j, j])
        settled = gain <= _SETTLED and abs(cell[0] - old[0]) <= 1 and abs(cell[1] - old[1]) <= 1
        if settled or evidence + 3 * min(evidence - previous, 4 * gain + 1) < rival - 3:
            break
    return fit, cell, evidence, work
