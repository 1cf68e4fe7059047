"""The model's probabilities: of a fit's parameters, and of what it leaves of a reading.

The lines' heights are half-normal with a common scale. Integrating that scale out under an inverse gamma
prior leaves a multivariate half Student's t. With the continuum integrated out, row i of the residual is
normal with the variance `noise² + level² strength_i`, where `noise` and `level` each take one of LEVELS.
"""

import math

import numpy as np

from prismless.arrays.types import Floats
from prismless.methods.families.peaks.atlas import WIDTH_STEP
from prismless.methods.families.peaks.prior import HEIGHT_FREEDOM, LEVELS
from prismless.methods.families.peaks.records import AREA, PER_LINE, POSITION, SHARED, WIDTH, Record, kernel

# Levels this far below the best in log probability add under 2% each to the evidence.
_NEGLIGIBLE = 4.0
_SIZE = len(LEVELS)
_LOG_LEVELS = np.log(LEVELS)
_PRECISIONS = LEVELS**-2


@kernel
def expand_prior(prior: Record, fit: Record, system: Record) -> float:
    """The log prior density of the fit as a set of lines, in whatever order.

    system: `mean` and `precision` get the normals that stand in for the prior near this fit. `diagonal` gets
        the precisions for Laplace's method, which also confine each area to its own size. Without that, a
        needless line would add evidence by counting negative areas.
    """
    values, mean, precision, window = fit.values, system.mean, system.precision, system.diagonal
    count = (fit.size - SHARED) // PER_LINE
    total, squares, crowding = prior.log_count[count], HEIGHT_FREEDOM, count / (prior.last - prior.first)
    for j in range(SHARED):
        mean[j] = prior.mean[j]
        precision[j] = window[j] = prior.precision[j]
        total -= precision[j] * (values[j] - mean[j]) ** 2 / 2
    for at in range(SHARED, fit.size, PER_LINE):
        width = values[at + WIDTH]
        place = (width - prior.narrowest) / WIDTH_STEP
        node = max(0, min(int(place), prior.widths - 2))
        log_width = prior.log_width[node] * (1 + node - place) + prior.log_width[node + 1] * (place - node)
        total += log_width + (prior.tilt - 1) * width
        # The square of the tilted height that a unit area has.
        mean[at + AREA], precision[at + AREA] = 0.0, math.exp(2 * (prior.tilt - 1) * width) / prior.height**2
        squares += precision[at + AREA] * values[at + AREA] ** 2
        # A line that moves by more than its width, or as far as the next line, is another mode.
        mean[at + POSITION] = values[at + POSITION]
        precision[at + POSITION] = window[at + POSITION] = (
            math.exp(-2 * width) / 4 + 2 * math.pi * crowding**2
        )
        mean[at + WIDTH] = prior.mean[at + WIDTH]
        precision[at + WIDTH] = window[at + WIDTH] = prior.precision[at + WIDTH]
    for at in range(SHARED + AREA, fit.size, PER_LINE):
        precision[at] *= (HEIGHT_FREEDOM + count) / squares
        window[at] = precision[at] + 1 / (values[at] ** 2 + 1e-300)
    return total - (HEIGHT_FREEDOM + count) * math.log(squares) / 2


@kernel
def set_weights(prior: Record, precision: Floats, fit: Record, weights: Floats) -> float:
    """Fill `weights` for the fit's noise and continuum, and return the likelihood's log normalisation."""
    ratio = fit.level - fit.noise + _SIZE - 1
    for i in range(len(weights)):
        weights[i] = _PRECISIONS[fit.noise] * precision[i, ratio]
    return -len(weights) * (_LOG_LEVELS[fit.noise] + prior.log_std[ratio] + math.log(2 * math.pi) / 2)


@kernel
def choose_levels(
    prior: Record,
    precision: Floats,
    log_noise: Floats,
    residual: Floats,
    freedom: float,
    fit: Record,
    system: Record,
) -> float:
    """Give the fit its likeliest noise and continuum. Returns their log prior, raised to stand for all."""
    squares, scores, log_std, log_level = system.squares, system.scores, prior.log_std, prior.log_level
    tops = scores[_SIZE]
    for ratio in range(len(squares)):
        squares[ratio] = 0.0
    for i in range(len(residual)):
        half = residual[i] ** 2 / 2
        for ratio in range(len(squares)):
            squares[ratio] += precision[i, ratio] * half
    best, total = -1e300, 0.0
    for noise in range(_SIZE):
        base, top = log_noise[noise] - freedom * _LOG_LEVELS[noise], -1e300
        for level in range(_SIZE):
            at = np.uintp(level - noise + _SIZE - 1)  # unsigned, so that the loop is vectorised
            score = base + log_level[level] - freedom * log_std[at] - _PRECISIONS[noise] * squares[at]
            scores[noise, level], top = score, max(top, score)
        tops[noise] = top
        if top > best:
            best, fit.noise = top, noise
    for noise in range(_SIZE):
        for level in range(_SIZE if tops[noise] > best - _NEGLIGIBLE else 0):
            if scores[noise, level] > best - _NEGLIGIBLE:
                total += math.exp(scores[noise, level] - best)
                if scores[noise, level] == best and noise == fit.noise:
                    fit.level = level
    return log_noise[fit.noise] + log_level[fit.level] + math.log(total)
