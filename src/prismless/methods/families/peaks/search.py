"""A best-first search for the posterior's modes."""

# ruff: noqa: NPY002  (in a kernel, np.random is numba's own stream, one for each thread)

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.types import Floats
from prismless.methods.families.peaks.density import Cell, best_cell, line_count, row_weights
from prismless.methods.families.peaks.jit import entry, inlined, kernel
from prismless.methods.families.peaks.moves import any_line, birth, merge, split
from prismless.methods.families.peaks.prior import EXACT_LEVEL, MOST_LINES
from prismless.methods.families.peaks.problem import (
    AREA,
    PEDESTAL,
    PER_LINE,
    POSITION,
    SHAPE,
    SHARED,
    WIDTH,
    Candidates,
    Clutter,
    Lines,
)
from prismless.methods.families.peaks.refine import refine, without

_STEPS = 700
# Cumulative chances of the moves. What remains swaps a line for a new one.
_BIRTH, _SPLIT, _DEATH, _MERGE, _RESPLIT = 0.12, 0.42, 0.54, 0.70, 0.87
_DARING = 0.6
# What each try takes off a mode's log evidence when the next mode to leave from is chosen.
_FATIGUE = 1.0


class Fits(NamedTuple):
    """values: (fit, parameter), of which each uses the first `size`. cell: (fit, 2). evidence: logarithms."""

    values: Floats
    size: NDArray[np.intp]
    cell: NDArray[np.intp]
    evidence: Floats


@kernel
def _room_for(count: int) -> Fits:
    values = np.empty((count, SHARED + PER_LINE * MOST_LINES))
    return Fits(values, np.zeros(count, np.intp), np.zeros((count, 2), np.intp), np.zeros(count))


@kernel
def _put(fits: Fits, index: int, fit: Floats, cell: Cell, evidence: float) -> None:
    for j in range(len(fit)):
        fits.values[index, j] = fit[j]
    fits.size[index], fits.evidence[index] = len(fit), evidence
    fits.cell[index, 0], fits.cell[index, 1] = cell


@inlined
def get(fits: Fits, index: int) -> tuple[Floats, Cell]:
    return fits.values[index, : fits.size[index]].copy(), (fits.cell[index, 0], fits.cell[index, 1])


@inlined
def _twin(modes: Fits, found: int, fit: Floats) -> int:
    """The index of a known mode with the same lines, or else `found`."""
    for index in range(found):
        same, known = modes.size[index] == len(fit), modes.values[index]
        for at in range(SHARED, len(fit), PER_LINE):
            if not same:
                break
            same, reach = False, 0.5 + 0.15 * np.exp(fit[at + WIDTH])
            for other in range(SHARED, len(fit), PER_LINE):
                near = abs(known[other + POSITION] - fit[at + POSITION]) < reach
                same |= near and abs(known[other + AREA] - fit[at + AREA]) < 0.3 * fit[at + AREA]
        if same:
            return index
    return found


@inlined
def _guess(
    lines: Lines, candidates: Candidates, reading: Floats, weights: Floats, fit: Floats, tries: int
) -> Floats:
    """A new mode tries the best birth, and then moves at random."""
    count, draw = line_count(fit), np.random.random()
    room = count < min(MOST_LINES, len(reading) // 2 + 1)
    if count > 0 and not (room and (tries == 0 or draw < _BIRTH)):
        at, other = any_line(fit), any_line(fit)
        if room and draw < _SPLIT:
            return split(lines, fit, at)
        if count > 1 and _DEATH <= draw < _RESPLIT:
            fit = merge(lines, fit, at)
            if draw < _MERGE:
                return fit
            return split(lines, fit, len(fit) - PER_LINE if np.random.random() < 0.5 else any_line(fit))
        fit = without(fit, at if fit[at + AREA] < fit[other + AREA] else other)
        if draw < _DEATH:
            return fit
    return birth(lines, candidates, reading, weights, fit, _DARING if tries else 0.0)


@entry
def search(lines: Lines, clutter: Clutter, candidates: Candidates, reading: Floats, effort: float) -> Fits:
    """The modes that were found, with their log evidence."""
    np.random.seed(0)
    budget = int(_STEPS * effort)
    modes, tries = _room_for(budget // 3 + 2), np.zeros(budget // 3 + 2, np.intp)
    fit: Floats = np.zeros(SHARED)
    fit[PEDESTAL], fit[SHAPE] = lines.beliefs.pedestal, lines.beliefs.shape
    cell = best_cell(clutter, reading, float(len(reading)))[0]
    found, best, stale, rival = 0, 0, 0, -np.inf
    while True:
        fit, cell, evidence, steps = refine(lines, clutter, reading, fit, cell, rival)
        budget -= steps
        stale = 0 if not found or evidence > modes.evidence[best] + 1 else stale + 1
        index = _twin(modes, found, fit)
        if index == found or evidence > modes.evidence[index] + 0.01:
            if evidence > modes.evidence[index] + 3:
                tries[index] = 0
            _put(modes, index, fit, cell, evidence)
            found = max(found, index + 1)
            best = index if evidence > modes.evidence[best] else best

        # An exact fit can only be improved by dropping lines. Otherwise more lines hide more modes.
        count = (modes.size[best] - SHARED) // PER_LINE
        exact = max(modes.cell[best, 0], modes.cell[best, 1]) <= EXACT_LEVEL
        if budget <= 0 or stale > (2 + count if exact else (8 + count**2) * max(effort, 1.0)):
            break
        parent, top = 0, -np.inf
        for index in range(found):
            promise = modes.evidence[index] - _FATIGUE * tries[index]
            if promise > top:
                parent, top = index, promise
        fit, cell = get(modes, parent)
        fit = _guess(lines, candidates, reading, row_weights(clutter, cell), fit, tries[parent])
        tries[parent] += 1
        rival = modes.evidence[parent]
    return Fits(modes.values[:found], modes.size[:found], modes.cell[:found], modes.evidence[:found])
