"""Tuning for methods whose solves are slow: on fewer pairs, from a start that suits the noise."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from prismless.methods.contract import Method, State, Trial
from prismless.methods.search import climb


def powers_of_ten(lowest: int, highest: int, per_decade: int = 2) -> list[float]:
    return [10 ** (step / per_decade) for step in range(lowest * per_decade, highest * per_decade + 1)]


def tune_quickly(
    method: Method,
    state: State,
    trial: Trial,
    pairs: int,
    knobs: Iterable[str],
    near: Mapping[str, float] | None = None,
) -> dict[str, Any]:
    """Tune those of `knobs` that were not given. They start at their defaults, or at the values `near`."""
    rows = np.linspace(0, len(trial.batch) - 1, min(pairs, len(trial.batch))).astype(int)
    trial = replace(trial, batch=trial.batch[rows], truth=trial.truth[rows], weight=trial.weight[rows])

    def error(settings: dict[str, Any]) -> float:
        solve = method.model_copy(update=settings).solver(state, trial.sensing)
        return trial.error(solve(trial.batch).spectrum)

    free = {name: method.knobs[name] for name in knobs if name not in method.model_fields_set}
    start = {
        name: _nearest(values, near[name]) if near and name in near else getattr(method, name)
        for name, values in free.items()
    }
    return climb(error, free, start)


def _nearest(values: Sequence[float], wanted: float) -> float:
    return min(values, key=lambda value: abs(np.log(value / wanted)))
