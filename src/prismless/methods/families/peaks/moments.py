"""The mean and variance of the spectrum over a set of fits."""

import math

import numpy as np

from prismless.arrays.types import Floats
from prismless.methods.families.peaks.algebra import add, backward
from prismless.methods.families.peaks.density import Cell, linearise, row_weights
from prismless.methods.families.peaks.jit import entry, inlined, kernel
from prismless.methods.families.peaks.prior import LEVELS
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
from prismless.methods.families.peaks.refine import curvature
from prismless.methods.families.peaks.search import Fits, get

_NUDGE = 0.01


@kernel
def _draw(fit: Floats, place: Floats) -> Floats:
    """The fit's lines and pedestal on the bands."""
    spectrum = np.full(len(place), fit[PEDESTAL])
    for at in range(SHARED, len(fit), PER_LINE):
        sharpness, position = math.exp(-fit[at + WIDTH]), fit[at + POSITION]
        lorentzian = fit[at + AREA] * sharpness * fit[SHAPE]
        gaussian = fit[at + AREA] * sharpness - lorentzian
        for band in range(len(place)):
            spectrum[band] += lorentzian / (1 + (2 * sharpness * (place[band] - position)) ** 2)
        for band in range(len(place)):
            distance = (2 * sharpness * (place[band] - position)) ** 2
            if distance < 22:
                spectrum[band] += gaussian * math.exp(-math.log(2.0) * distance)
    return spectrum


@inlined
def _spectrum(
    fit: Floats, cell: Cell, residual: Floats, weights: Floats, cross: Floats, place: Floats
) -> Floats:
    """The lines, and the continuum's share of what they leave."""
    spectrum = _draw(fit, place)
    for i in range(len(residual)):
        add(spectrum, LEVELS[cell[1]] ** 2 * weights[i] * residual[i], cross[i])
    return spectrum


@entry
def moments(
    lines: Lines,
    clutter: Clutter,
    cross: Floats,
    place: Floats,
    reading: Floats,
    fits: Fits,
    shares: Floats,
    widened: int,
) -> tuple[Floats, Floats, Floats]:
    """The mean, the variance between fits, and the variance that the reading takes from the continuum.

    widened: the fit whose Laplace covariance is added to stand for that within every mode.
    """
    mean, variance, known = np.zeros(len(place)), np.zeros(len(place)), np.zeros(len(reading))
    seen = 0.0
    for index in range(len(shares)):
        if shares[index] == 0:
            continue
        fit, cell = get(fits, index)
        weights = row_weights(clutter, cell)
        residual, slopes = linearise(lines, fit, reading)
        spectrum = _spectrum(fit, cell, residual, weights, cross, place)
        add(known, shares[index] * LEVELS[cell[1]] ** 4, weights)
        seen += shares[index]
        for band in range(len(place)):
            change = spectrum[band] - mean[band]
            mean[band] += change * shares[index] / seen
            variance[band] += shares[index] * change * (spectrum[band] - mean[band])
        if index != widened:
            continue
        factor = curvature(lines, fit, residual, slopes, weights)
        for j in range(len(fit)):
            step, left = np.zeros(len(fit)), residual.copy()
            step[j] = _NUDGE
            backward(factor, step)
            for k in range(j + 1):
                add(left, -step[k], slopes[k])
            add(step, 1.0, fit)
            nudged = _spectrum(step, cell, left, weights, cross, place)
            for band in range(len(place)):
                variance[band] += ((nudged[band] - spectrum[band]) / _NUDGE) ** 2
    return mean, variance, known
