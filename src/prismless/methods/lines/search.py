"""A best-first search for the posterior's modes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.types import Floats
from prismless.methods.lines.density import Cell, best_cell, line_count, row_weights
from prismless.methods.lines.jit import entry, kernel
from prismless.methods.lines.moves import any_line, birth, merge, split
from prismless.methods.lines.prior import MOST_LINES
from prismless.methods.lines.problem import (
    AREA,
    PEDESTAL,
    PER_LINE,
    POSITION,
    SHAPE,
    SHARED,
    Candidates,
    Clutter,
    Lines,
)
from prismless.methods.lines.refine import refine, without


class Fits(NamedTuple):
    """values: (fit, parameter), of which each uses the first `size`. cell: (fit, 2). weight: logarithms."""

    values: Floats
    size: NDArray[np.intp]
    cell: NDArray[np.intp]
    weight: Floats


@kernel
def room_for(count: int) -> Fits:
    values = np.empty((count, SHARED + PER_LINE * MOST_LINES))
    return Fits(values, np.zeros(count, np.intp), np.zeros((count, 2), np.intp), np.zeros(count))


@kernel
def put(fits: Fits, index: int, fit: Floats, cell: Cell, weight: float) -> None:
    for j in range(len(fit)):
        fits.values[index, j] = fit[j]
    fits.size[index], fits.weight[index] = len(fit), weight
    fits.cell[index, 0], fits.cell[index, 1] = cell


@kernel
def get(fits: Fits, index: int) -> tuple[Floats, Cell]:
    return fits.values[index, : fits.size[index]].copy(), (fits.cell[index, 0], fits.cell[index, 1])


@kernel
def _twin(modes: Fits, found: int, fit: Floats) -> int:
    """The index of a known mode with the same lines, or else `found`."""
    for index in range(found):
        same, known = modes.size[index] == len(fit), modes.values[index]
        for at in range(SHARED, len(fit), PER_LINE):
            if not same:
                break
            same, reach = False, 0.5 + 0.15 * np.exp(fit[at + 2])
            for other in range(SHARED, len(fit), PER_LINE):
                near = abs(known[other + POSITION] - fit[at + POSITION]) < reach
                same |= near and abs(known[other + AREA] - fit[at + AREA]) < 0.3 * fit[at + AREA]
        if same:
            return index
    return found


@kernel
def _guess(
    lines: Lines, candidates: Candidates, reading: Floats, weights: Floats, fit: Floats, tries: int, T: Floats
) -> Floats:
    """A new mode tries the best birth, and then moves at random."""
    count, draw = line_count(fit), np.random.random()
    full = count >= min(MOST_LINES, len(reading) // 2 + 1)
    if count == 0 or (not full and (tries == 0 or draw < T[0])):
        return birth(lines, candidates, reading, weights, fit, T[5] if tries else 0.0)
    at = any_line(fit)
    if not full and draw < T[1]:
        return split(lines, fit, at)
    if count > 1 and draw < T[2]:
        return merge(lines, fit, at)
    other = any_line(fit)
    rest = without(fit, at if fit[at + AREA] < fit[other + AREA] else other)
    if draw < T[3]:
        return rest
    if count > 1 and draw < T[4]:
        rest = merge(lines, fit, at)
        return split(lines, rest, len(rest) - PER_LINE if np.random.random() < 0.5 else any_line(rest))
    return birth(lines, candidates, reading, weights, rest, T[5])


@entry
def search(
    lines: Lines, clutter: Clutter, candidates: Candidates, reading: Floats, budget: int, T: Floats
) -> tuple[Fits, int]:
    """The modes found within `budget` steps, weighted by their evidence."""
    np.random.seed(0)
    modes, tries = room_for(budget // 3 + 2), np.zeros(budget // 3 + 2, np.intp)
    fit = np.zeros(SHARED)
    fit[PEDESTAL], fit[SHAPE] = lines.beliefs.pedestal, lines.beliefs.shape
    cell = best_cell(clutter, reading, float(len(reading)))[0]
    found, best, work, stale, rival = 0, 0, 0, 0, -np.inf
    while True:
        fit, cell, evidence, steps = refine(lines, clutter, reading, fit, cell, rival)
        work += steps
        stale = 0 if evidence > modes.weight[best] + 1 else stale + 1
        index = _twin(modes, found, fit)
        if index == found or evidence > modes.weight[index] + 0.01:
            if evidence > modes.weight[index] + 3:
                tries[index] = 0
            put(modes, index, fit, cell, evidence)
            found = max(found, index + 1)
            best = index if evidence > modes.weight[best] else best

        count = (modes.size[best] - SHARED) // PER_LINE
        exact = max(modes.cell[best, 0], modes.cell[best, 1]) <= T[6]
        if work >= budget or stale > (2 + count if exact else T[7] + T[8] * count**2):
            break
        parent, top = 0, -np.inf
        for index in range(found):
            promise = modes.weight[index] - T[9] * tries[index]
            if promise > top:
                parent, top = index, promise
        fit, cell = get(modes, parent)
        fit = _guess(lines, candidates, reading, row_weights(clutter, cell), fit, tries[parent], T)
        tries[parent] += 1
        rival = modes.weight[parent]
    return Fits(modes.values[:found], modes.size[:found], modes.cell[:found], modes.weight[:found]), work
