"""A best-first search for the posterior's modes.

The first visit to a mode adds the line that explains most. Later ones split and merge its lines at random.
These are the moves of reversible-jump samplers (Richardson and Green, 1997). Here each proposal is refined to
its mode and weighed by Laplace's method, which takes far fewer steps than sampling would.
"""

# ruff: noqa: NPY002  (in a kernel, np.random is numba's own stream, one for each thread)

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.types import Floats
from prismless.methods.families.peaks.density import choose_levels, expand_prior, set_weights
from prismless.methods.families.peaks.lines import linearise
from prismless.methods.families.peaks.moves import birth, merge, split
from prismless.methods.families.peaks.prior import MOST_LINES
from prismless.methods.families.peaks.records import (
    AREA,
    PER_LINE,
    POSITION,
    SHARED,
    WIDTH,
    Record,
    Tables,
    Workspace,
    entry,
    kernel,
)
from prismless.methods.families.peaks.refine import normal_equations, refine, solve

# At an effort of 1. This cuts short about 2% of noise-free readings of six lines or more, and few others.
_STEPS = 1200
# The search ends after this many proposals in a row fail, and one more for each parameter of a line.
_PATIENCE = 4
# A proposal fails unless it raises the best log evidence by this, about the error of Laplace's method.
_IMPROVEMENT = 1.0
# The chances of two of the moves. Results hardly depend on them.
_SPLIT, _MERGE = 0.35, 0.25
# What a visit takes off a mode's log evidence when the next is chosen. With 1 the search stays in a wrong
# mode; with 3 it wanders among poor ones in noisy readings.
_VISIT_PENALTY = 2.0
# Two lines are the same within half a band and this share of their width, and this share of their area.
_SAME_POSITION, _SAME_AREA = 0.15, 0.3


@kernel
def _twin(modes: NDArray[np.void], found: int, fit: Record) -> int:
    """The index of a known mode with the same lines, or else `found`."""
    values = fit.values
    for index in range(found):
        same, known = modes[index].size == fit.size, modes[index].values
        for at in range(SHARED, fit.size, PER_LINE):
            if not same:
                break
            same, reach = False, 0.5 + _SAME_POSITION * math.exp(values[at + WIDTH])
            for other in range(SHARED, fit.size, PER_LINE):
                near = abs(known[other + POSITION] - values[at + POSITION]) < reach
                same |= near and abs(known[other + AREA] - values[at + AREA]) < _SAME_AREA * values[at + AREA]
        if same:
            return index
    return found


@kernel
def _change(prior: Record, fit: Record, can_add: bool) -> None:
    """Split a line, merge two, or merge two and split them anew."""
    count, draw = (fit.size - SHARED) // PER_LINE, np.random.random()
    at = SHARED + PER_LINE * int(np.random.random() * count)
    if count > 1 and not (can_add and draw < _SPLIT):
        merge(prior, fit, at)
        if draw < _SPLIT + _MERGE:
            return
        at = fit.size - PER_LINE
    split(prior, fit, at)


@entry
def search(
    prior: Record,
    tables: Tables,
    work: Workspace,
    system: Record,
    reading: Floats,
    log_noise: Floats,
    effort: float,
) -> tuple[int, int, bool]:
    """Fill `work.modes`, and leave `work` and `system` linearised at the best.

    Returns how many modes were found, the best one's index, and whether that one had stopped improving.
    """
    np.random.seed(0)
    modes, weights, jacobian = work.modes, work.weights, work.jacobian
    # A line takes three numbers, so this many are already more than the reading can determine.
    fit, most = modes[-1], min(MOST_LINES, max(len(reading) // 2 + 1, 2))
    fit.size = SHARED
    for j in range(SHARED):
        fit.values[j] = prior.mean[j]
    choose_levels(prior, tables.precision, log_noise, reading, float(len(reading)), fit, system)
    found: Any = np.intp(0)  # a literal 0 would compile `_twin` twice
    best, failures, steps, top = 0, 0, 0, -np.inf
    while True:
        steps += refine(prior, tables, work, system, reading, log_noise, fit, top)
        failures = 0 if fit.log_evidence > top + _IMPROVEMENT else failures + 1
        index = _twin(modes, found, fit)
        if index == found or fit.log_evidence > modes[index].log_evidence:
            fit.visits = modes[index].visits if index < found else 0
            modes[index], found = fit, max(found, index + 1)
            for i in range(len(reading)):
                work.residuals[index, i] = weights[i] * jacobian[fit.size, i]
            if fit.log_evidence > top:
                best, top = index, fit.log_evidence

        # From the first mode, which has no lines, there is only one move.
        parent, promise = 0, -np.inf
        for index in range(1, found):
            score = modes[index].log_evidence - _VISIT_PENALTY * modes[index].visits
            if score > promise:
                parent, promise = index, score
        patience = (_PATIENCE + modes[best].size - SHARED) * max(effort, 1.0) if parent else 0
        ended = failures > patience or steps >= _STEPS * effort
        modes[-1] = modes[best if ended else parent]
        modes[parent].visits += 1
        can_add = fit.size < SHARED + PER_LINE * most
        if not ended and fit.size > SHARED and (fit.visits or not can_add):
            _change(prior, fit, can_add)
            continue
        set_weights(prior, tables.precision, fit, weights)
        linearise(prior, tables.atlas, tables.flat, fit, reading, jacobian, work.line)
        normal_equations(jacobian, weights, fit.size, system)
        expand_prior(prior, fit, system)
        solve(system, fit.size)
        if ended:
            return found, best, failures > min(patience, _PATIENCE)
        birth(
            prior,
            tables.candidates,
            tables.places,
            weights,
            jacobian,
            work.probes,
            work.overlaps,
            system,
            fit,
        )


def most_modes(effort: float) -> int:
    """A proposal takes at least three steps, and the last place is for the fit in hand."""
    return int(_STEPS * effort) // 3 + 3
