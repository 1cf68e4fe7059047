"""The guesses with which the search leaves one mode for another."""

# ruff: noqa: NPY002  (in a kernel, np.random is numba's own stream, one for each thread)

import math

import numpy as np

from prismless.arrays.types import Floats
from prismless.methods.families.peaks.algebra import add
from prismless.methods.families.peaks.density import line_count, linearise
from prismless.methods.families.peaks.jit import kernel
from prismless.methods.families.peaks.problem import (
    AREA,
    PER_LINE,
    POSITION,
    SHARED,
    WIDTH,
    Candidates,
    Lines,
)
from prismless.methods.families.peaks.refine import curvature, without


@kernel
def with_line(lines: Lines, fit: Floats, area: float, position: float, width: float) -> Floats:
    grid, at = lines.grid, len(fit)
    grown = np.zeros(at + PER_LINE)
    add(grown, 1.0, fit)
    grown[at + AREA] = area
    grown[at + POSITION] = min(max(position, grid.first), grid.last)
    grown[at + WIDTH] = min(max(width, grid.narrowest), grid.widest)
    return grown


@kernel
def any_line(fit: Floats) -> int:
    return SHARED + PER_LINE * int(np.random.random() * line_count(fit))


@kernel
def neighbour(fit: Floats, at: int) -> int:
    """The nearest other line."""
    nearest, least = at, np.inf
    for other in range(SHARED, len(fit), PER_LINE):
        distance = abs(fit[other + POSITION] - fit[at + POSITION])
        if other != at and distance < least:
            nearest, least = other, distance
    return nearest


@kernel
def birth(
    lines: Lines, candidates: Candidates, reading: Floats, weights: Floats, fit: Floats, daring: float
) -> Floats:
    """Add the candidate that explains most once the present lines adjust, or by `daring` a lesser one."""
    residual, slopes = linearise(lines, fit, reading)
    factor = curvature(lines, fit, residual, slopes, weights)
    size, rows = slopes.shape
    # The first probes span what the present lines can absorb. The last is what they leave.
    probes = np.empty((size + 1, rows), np.float32)
    for j in range(size):
        for k in range(j):
            for i in range(rows):
                slopes[j, i] -= factor[j, k] * slopes[k, i]
        for i in range(rows):
            slopes[j, i] /= factor[j, j]
            probes[j, i] = weights[i] * slopes[j, i]
    left = residual.copy()
    for j in range(size):
        absorbed = 0.0
        for i in range(rows):
            absorbed += weights[i] * slopes[j, i] * residual[i]
        add(left, -absorbed, slopes[j])
    readings, count = candidates.readings, len(candidates.places)
    whole, taken = np.zeros(count, np.float32), np.zeros(count, np.float32)
    for i in range(rows):
        probes[size, i], weight = weights[i] * left[i], np.float32(weights[i])
        for c in range(count):
            whole[c] += weight * readings[i, c] * readings[i, c]
    overlaps = np.dot(probes, readings)
    for j in range(size):
        for c in range(count):
            taken[c] += overlaps[j, c] * overlaps[j, c]
    chosen, top, area = 0, 0.0, 0.0
    for c in range(count):
        # The grid is coarse, so a candidate is never taken to lie wholly among the present lines.
        overlap, norm = overlaps[size, c], whole[c] - 0.995 * taken[c]
        gain = overlap * abs(overlap) / (norm + 1e-30)
        if gain > top:
            gain *= 1 - daring * (1 - np.random.random() ** 3)
            if gain > top:
                chosen, top, area = c, gain, overlap / math.sqrt(abs(norm * whole[c]) + 1e-60)
    return with_line(lines, fit, area, candidates.places[chosen, 0], candidates.places[chosen, 1])


@kernel
def split(lines: Lines, fit: Floats, at: int) -> Floats:
    """Two lines with the area, centre and spread of one: side by side, or a narrow one on a broad one."""
    area, position, width = fit[at + AREA], fit[at + POSITION], fit[at + WIDTH]
    share, apart = 0.15 + 0.35 * np.random.random(), 1.8 * np.random.random() - 0.9
    shift = apart * math.exp(width) / 2.355
    width += math.log(1 - apart**2) / 2
    odds, narrower = math.sqrt(share / (1 - share)), (1 - abs(apart)) * (1.6 * np.random.random() - 0.5)
    fit = with_line(lines, without(fit, at), area * share, position + shift / odds, width - narrower)
    return with_line(lines, fit, area * (1 - share), position - shift * odds, width + narrower * share)


@kernel
def merge(lines: Lines, fit: Floats, at: int) -> Floats:
    """One line with the area, centre and spread of a line and its neighbour."""
    other = neighbour(fit, at)
    area = fit[at + AREA] + fit[other + AREA]
    share, gap = fit[at + AREA] / area, fit[at + POSITION] - fit[other + POSITION]
    square = share * math.exp(2 * fit[at + WIDTH]) + (1 - share) * math.exp(2 * fit[other + WIDTH])
    square += share * (1 - share) * (2.355 * gap) ** 2
    rest = without(without(fit, max(at, other)), min(at, other))
    return with_line(lines, rest, area, fit[other + POSITION] + share * gap, math.log(square) / 2)
