"""Tuning for methods whose solves are slow: on fewer pairs, from a start that suits the noise."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from prismless.arrays.rows import evenly
from prismless.methods.contract import Method, State, Trial
from prismless.solvers.search import climb

# What each step away from the start has to gain, so that the search does not wander along plateaus.
_LEAST_GAIN = 0.003


def tune_quickly(
    method: Method,
    state: State,
    trial: Trial,
    pairs: int,
    knobs: Iterable[str],
    near: Mapping[str, float] | None = None,
) -> dict[str, Any]:
    """Tune those of `knobs` that were not given. They start at their defaults, or at the values `near`."""
    rows = evenly(len(trial.batch), pairs, down=True)
    trial = replace(trial, batch=trial.batch[rows], truth=trial.truth[rows], weight=trial.weight[rows])

    free = {name: method.knobs[name] for name in knobs if name in method.free_knobs}
    start = {
        name: _nearest(values, near[name]) if near and name in near else getattr(method, name)
        for name, values in free.items()
    }

    def error(settings: dict[str, Any]) -> float:
        solve = method.model_copy(update=settings).solver(state, trial.sensing)
        steps = sum(
            abs(free[name].index(value) - free[name].index(start[name])) for name, value in settings.items()
        )
        return trial.error(solve(trial.batch).spectrum) * (1 + _LEAST_GAIN) ** steps

    return climb(error, free, start)


def _nearest(values: Sequence[float], wanted: float) -> float:
    return min(values, key=lambda value: abs(np.log(value / wanted)))
