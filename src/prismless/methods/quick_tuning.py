"""Tuning for methods whose solves are slow: from a good start, and dropping poor settings early."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from prismless.arrays.rows import evenly
from prismless.methods.contract import Method, State, Trial
from prismless.solvers.search import climb

# What a step has to gain, so that the search does not wander along plateaus.
_LEAST_GAIN = 0.003
_PLATEAU = 0.02
_PAIRS = 96
_USUAL_BANDS = 300
# The pairs are tried in parts, and settings go once they are this many standard errors behind the best.
_PAIRS_A_PART = 12
_BEHIND = 1.0
# The relative duality gap at which errors are as good as those at the optimum.
TUNING_TOLERANCE = 1e-2


def finer_than_usual(trial: Trial) -> float:
    """How much finer the grid is than those on which the starts of searches were chosen."""
    return trial.sensing.instrument.bands / _USUAL_BANDS


def tune_quickly(
    method: Method,
    state: State,
    trial: Trial,
    knobs: Iterable[str],
    **starts: tuple[float, float],
) -> dict[str, Any]:
    """Tune those of `knobs` that were not given, from their defaults or from the last noise level's values.

    starts: for knobs that do not start at their defaults, a factor and a power of the noise's variance.
    """
    free = {name: method.knobs[name] for name in knobs if name in method.free_knobs}
    start = {name: getattr(method, name) for name in free}
    carried = start | {name: trial.previous[name] for name in free.keys() & trial.previous.keys()}
    for name, (factor, power) in starts.items():
        if name in free:
            start[name] = _nearest(free[name], factor * float(np.median(trial.batch.noise)) ** (2 * power))
            # Levels are about 10 dB apart.
            carried[name] = _nearest(free[name], carried[name] * 0.1**power)
    rows = evenly(len(trial.batch), _PAIRS, down=True)
    count = -(-len(rows) // _PAIRS_A_PART)
    parts = [_part(trial, rows[first::count]) for first in range(count)]
    best = np.full(len(rows), np.inf)

    @cache
    def error_at(values: tuple[Any, ...]) -> float:
        nonlocal best
        solve = method.model_copy(update=dict(zip(free, values, strict=True))).solver(state, trial.sensing)
        errors = np.empty(0)
        for part in parts:
            errors = np.append(errors, part.errors(solve(part.batch).spectrum))
            excess = errors - best[: len(errors)] * (1 - _LEAST_GAIN)
            if excess.mean() > 0 and excess.mean() > _BEHIND * excess.std() / np.sqrt(len(excess)):
                return best.mean() + excess.mean()
        if excess.mean() >= 0:
            return best.mean() + excess.mean()
        best = errors
        return errors.mean()

    def error(settings: dict[str, Any]) -> float:
        return error_at(tuple(settings.values()))

    if not trial.previous or not free:
        return climb(error, free, start, _PLATEAU)
    # Starts that differ in more than their strength can lie in different valleys.
    strengths = {name for name, (_, power) in starts.items() if power}
    apart = any(carried[name] != start[name] for name in free.keys() - strengths)
    tried = sorted((carried, start), key=error)[: 1 + apart]
    return min((climb(error, free, each, _PLATEAU) for each in tried), key=error)


def _part(trial: Trial, rows: Any) -> Trial:
    return replace(trial, batch=trial.batch[rows], truth=trial.truth[rows], weight=trial.weight[rows])


def _nearest(values: Sequence[float], wanted: float) -> float:
    return min(values, key=lambda value: abs(np.log(value / wanted)))
