"""The model's probabilities: of a fit's parameters, and of what it leaves of a reading."""

import math

import numpy as np

from prismless.arrays.types import Floats
from prismless.methods.families.peaks.algebra import add
from prismless.methods.families.peaks.atlas import WIDTH_STEP, look_up
from prismless.methods.families.peaks.jit import kernel
from prismless.methods.families.peaks.prior import LEVELS
from prismless.methods.families.peaks.problem import (
    AREA,
    PEDESTAL,
    PER_LINE,
    POSITION,
    SHAPE,
    SHARED,
    WIDTH,
    Beliefs,
    Clutter,
    Lines,
)

Cell = tuple[int, int]
"""Indices into LEVELS: of the noise, and of the continuum."""

LOG_TWO_PI = math.log(2 * math.pi)
# Heights are half-normal, with a scale for each spectrum that is known to this many degrees of freedom.
HEIGHT_FREEDOM = 2.0
_NEGLIGIBLE = 4.0
_LOG_LEVELS = np.log(LEVELS)
_PRECISIONS = LEVELS**-2


@kernel
def line_count(fit: Floats) -> int:
    return (len(fit) - SHARED) // PER_LINE


@kernel
def linearise(lines: Lines, fit: Floats, reading: Floats) -> tuple[Floats, Floats]:
    """What the fit leaves of the reading, and the (parameter, row) slopes of what it explains."""
    residual = reading.copy()
    slopes = np.zeros((len(fit), len(reading)))
    line = np.empty((20, len(reading)))
    add(slopes[PEDESTAL], 1.0, lines.flat)
    add(residual, -fit[PEDESTAL], lines.flat)
    for at in range(SHARED, len(fit), PER_LINE):
        look_up(lines.atlas, lines.grid, fit[at + POSITION], fit[at + WIDTH], fit[SHAPE], line)
        area = fit[at + AREA]
        for i in range(len(reading)):
            residual[i] -= area * line[0, i]
            slopes[at + AREA, i] = line[0, i]
            slopes[at + POSITION, i] = area * line[1, i]
            slopes[at + WIDTH, i] = area * line[2, i]
            slopes[SHAPE, i] += area * line[3, i]
    return residual, slopes


@kernel
def height_per_area(beliefs: Beliefs, width: float) -> float:
    """Turns an area into the tilted height that the prior speaks of."""
    return math.exp((beliefs.tilt - 1) * width) / beliefs.height


@kernel
def height_squares(beliefs: Beliefs, fit: Floats) -> float:
    total = HEIGHT_FREEDOM
    for at in range(SHARED, len(fit), PER_LINE):
        total += (fit[at + AREA] * height_per_area(beliefs, fit[at + WIDTH])) ** 2
    return total


@kernel
def log_width_prior(lines: Lines, width: float) -> float:
    place = (width - lines.grid.narrowest) / WIDTH_STEP
    node = max(0, min(int(place), lines.grid.widths - 2))
    return lines.width_prior[node] + (place - node) * (lines.width_prior[node + 1] - lines.width_prior[node])


@kernel
def log_prior(lines: Lines, fit: Floats) -> float:
    """The density of the fit as a set of lines, in whatever order."""
    beliefs, count = lines.beliefs, line_count(fit)
    freedom = HEIGHT_FREEDOM + count
    total = lines.count_prior[count] + math.lgamma(count + 1.0)
    total += math.lgamma(freedom / 2) - math.lgamma(HEIGHT_FREEDOM / 2)
    total += (
        HEIGHT_FREEDOM * math.log(HEIGHT_FREEDOM) - freedom * math.log(height_squares(beliefs, fit))
    ) / 2
    total += count * math.log(2 / math.sqrt(math.pi) / beliefs.height / (lines.grid.last - lines.grid.first))
    for at in range(SHARED, len(fit), PER_LINE):
        total += log_width_prior(lines, fit[at + WIDTH]) + (beliefs.tilt - 1) * fit[at + WIDTH]
    total -= ((fit[PEDESTAL] - beliefs.pedestal) / beliefs.pedestal_std) ** 2 / 2
    total -= ((fit[SHAPE] - beliefs.shape) / beliefs.shape_std) ** 2 / 2
    return total - LOG_TWO_PI - math.log(beliefs.pedestal_std * beliefs.shape_std)


@kernel
def _ratio(noise: int, level: int) -> int:
    return level - noise + len(LEVELS) - 1


@kernel
def row_weights(clutter: Clutter, cell: Cell) -> Floats:
    """One over each row's variance."""
    weights = np.empty(len(clutter.precision))
    for i in range(len(weights)):
        weights[i] = _PRECISIONS[cell[0]] * clutter.precision[i, _ratio(cell[0], cell[1])]
    return weights


@kernel
def log_cell(clutter: Clutter, cell: Cell, rows: float) -> float:
    """The cell's prior, and the likelihood's normalisation over `rows` rows."""
    log_std = _LOG_LEVELS[cell[0]] + clutter.log_std[_ratio(cell[0], cell[1])]
    return clutter.noise_prior[cell[0]] + clutter.level_prior[cell[1]] - rows * (log_std + LOG_TWO_PI / 2)


@kernel
def best_cell(clutter: Clutter, residual: Floats, freedom: float) -> tuple[Cell, float]:
    """The likeliest cell for a residual, and the logarithm of how much all cells together outweigh it."""
    size = len(LEVELS)
    halves = np.zeros(len(clutter.log_std))
    for i in range(len(residual)):
        square = residual[i] ** 2 / 2
        for ratio in range(len(halves)):
            halves[ratio] += clutter.precision[i, ratio] * square
    scores, tops = np.empty((size, size)), np.empty(size)
    noise = 0
    for row in range(size):
        base, top = clutter.noise_prior[row] - freedom * _LOG_LEVELS[row], -1e300
        for level in range(size):
            at = np.uintp(_ratio(row, level))  # unsigned, so that the loop is vectorised
            misfit = freedom * clutter.log_std[at] + _PRECISIONS[row] * halves[at]
            scores[row, level] = base + clutter.level_prior[level] - misfit
            top = max(top, scores[row, level])
        tops[row] = top
        noise = row if top > tops[noise] else noise
    best, total = 0, 0.0
    for row in range(size):
        for level in range(size if tops[row] > tops[noise] - _NEGLIGIBLE else 0):
            if scores[row, level] > tops[noise] - _NEGLIGIBLE:
                total += math.exp(scores[row, level] - tops[noise])
            if row == noise and scores[row, level] > scores[row, best]:
                best = level
    return (noise, best), math.log(total)
