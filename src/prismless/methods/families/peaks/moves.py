"""The proposals with which the search leaves one mode for another."""

# ruff: noqa: NPY002  (in a kernel, np.random is numba's own stream, one for each thread)

import math

import numpy as np

from prismless.arrays.profiles import FWHM_PER_SIGMA
from prismless.arrays.types import Floats
from prismless.methods.families.peaks.records import AREA, PER_LINE, POSITION, SHARED, WIDTH, Record, kernel

# Of the candidates' single precision, summed over the rows.
_ROUNDING = 1e-6


@kernel
def _add(prior: Record, fit: Record, area: float, position: float, width: float) -> None:
    values, at = fit.values, fit.size
    values[at + AREA] = area
    values[at + POSITION] = min(max(position, prior.first), prior.last)
    values[at + WIDTH] = min(max(width, prior.narrowest), prior.widest)
    fit.size += PER_LINE


@kernel
def remove(fit: Record, at: int) -> tuple[float, float, float]:
    """Take out the line that starts at index `at`, and return it. The last line takes its place."""
    values, last = fit.values, fit.size - PER_LINE
    line = values[at + AREA], values[at + POSITION], values[at + WIDTH]
    for j in range(PER_LINE):
        values[at + j] = values[last + j]
    fit.size = last
    return line


@kernel
def birth(
    prior: Record,
    candidates: Floats,
    places: Floats,
    weights: Floats,
    jacobian: Floats,
    probes: Floats,
    overlaps: Floats,
    system: Record,
    fit: Record,
) -> None:
    """Add the candidate that explains most once the present lines adjust.

    `jacobian` and `system` must be the fit's, factorised. They are overwritten.
    """
    size, rows, count = fit.size, len(weights), len(places)
    # By Gram-Schmidt, the first probes span what the present lines can absorb. The last is what they leave.
    factor = system.factor
    for j in range(size):
        factor[size, j] = system.gram[size, j]
        for k in range(j):
            factor[size, j] -= factor[j, k] * factor[size, k]
        factor[size, j] *= factor[j, j]
    factor[size, size] = 1.0
    for j in range(size + 1):
        for k in range(j):
            share = factor[j, k]
            for i in range(rows):
                jacobian[j, i] -= share * jacobian[k, i]
        scale = factor[j, j]
        for i in range(rows):
            jacobian[j, i] *= scale
            probes[j, i] = weights[i] * jacobian[j, i]
    for j in range(size + 3):
        for c in range(count):
            overlaps[j, c] = 0
    # Four rows at a time, so that the sums are not loaded and stored for each one.
    for i in range(0, rows, 4):
        first, second, third, fourth = candidates[i], candidates[i + 1], candidates[i + 2], candidates[i + 3]
        for j in range(size + 1):
            p, q, r, s = probes[j, i], probes[j, i + 1], probes[j, i + 2], probes[j, i + 3]
            for c in range(count):
                overlaps[j, c] += p * first[c] + q * second[c] + r * third[c] + s * fourth[c]
    whole, taken = overlaps[size + 1], overlaps[size + 2]
    for i in range(rows):
        weight = np.float32(weights[i])
        for c in range(count):
            whole[c] += weight * candidates[i, c] * candidates[i, c]
    for j in range(size):
        for c in range(count):
            taken[c] += overlaps[j, c] * overlaps[j, c]
    chosen, top, area = 0, 0.0, 0.0
    for c in range(count):
        overlap, norm = overlaps[size, c], abs(whole[c] - taken[c]) + _ROUNDING * whole[c]
        if overlap * abs(overlap) > top * norm:
            # The geometric mean of its areas with the present lines fixed, and with them free.
            chosen, top, area = c, overlap**2 / norm, overlap / math.sqrt(norm * whole[c])
    _add(prior, fit, area, places[chosen, 0], places[chosen, 1])


@kernel
def split(prior: Record, fit: Record, at: int) -> None:
    """Two lines with the area, centre and spread of one, in random proportions."""
    area, position, width = remove(fit, at)
    # The lesser line has 15-50% of the area, and the distance between them gives up to 90% of the spread.
    share, apart = 0.15 + 0.35 * np.random.random(), 1.8 * np.random.random() - 0.9
    shift = apart * math.exp(width) / FWHM_PER_SIGMA
    width += math.log(1 - apart**2) / 2
    odds = math.sqrt(share / (1 - share))
    _add(prior, fit, area * share, position + shift / odds, width)
    _add(prior, fit, area * (1 - share), position - shift * odds, width)


@kernel
def merge(prior: Record, fit: Record, at: int) -> None:
    """One line with the area, centre and spread of a line and its nearest neighbour."""
    area, position, width = remove(fit, at)
    nearest, gap = at, np.inf
    for other in range(SHARED, fit.size, PER_LINE):
        if abs(position - fit.values[other + POSITION]) < abs(gap):
            nearest, gap = other, position - fit.values[other + POSITION]
    other_area, other_position, other_width = remove(fit, nearest)
    share = area / (area + other_area)
    square = share * math.exp(2 * width) + (1 - share) * math.exp(2 * other_width)
    square += share * (1 - share) * (FWHM_PER_SIGMA * gap) ** 2
    _add(prior, fit, area + other_area, other_position + share * gap, math.log(square) / 2)
