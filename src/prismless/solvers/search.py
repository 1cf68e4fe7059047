"""Searching a grid of settings for the least error. A knob is a setting with the values to try, in order."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import chain, combinations, product
from operator import add
from typing import Any

import numpy as np

from prismless.arrays.types import Floats

Place = tuple[int, ...]

# Steps in one direction without a gain before turning round: error curves have plateaus.
_PATIENCE = 2
# In a race, the share of the error that a step must gain, so that the search does not wander along plateaus.
_LEAST_GAIN = 0.003
# And the share that a step must lose for the search to turn round at once.
_CLEAR_LOSS = 0.02


def climb(
    error: Callable[[dict[str, Any]], float],
    knobs: Mapping[str, Sequence[Any]],
    start: Mapping[str, Any],
    plateau: float = float("inf"),
) -> dict[str, Any]:
    """Minimise `error` by a local search: step along one knob after another until none of them lowers it.

    Two knobs that trade off make a slanted valley, where either alone leads uphill. So before it stops, the
    search also tries a step along each two at once.

    plateau: the search turns round at once where the error is higher than the best by more than this share.
    """
    if not knobs:
        return {}

    def settings(place: Place) -> dict[str, Any]:
        return {name: values[index] for (name, values), index in zip(knobs.items(), place, strict=True)}

    error_at = cache(lambda place: error(settings(place)))

    def walk(best: Place, direction: Place, patience: int) -> Place:
        place, failures = best, 0
        while failures < patience:
            place, failures = tuple(map(add, place, direction)), failures + 1
            if not all(0 <= index < len(values) for index, values in zip(place, knobs.values(), strict=True)):
                break
            if error_at(place) < error_at(best) * (1 - 1e-4):
                best, failures = place, 0
            elif error_at(place) > error_at(best) * (1 + plateau):
                break
        return best

    ways = [[tuple(step * (knob == other) for other in knobs) for step in (1, -1)] for knob in knobs]
    diagonals = [tuple(map(add, *steps)) for pair in combinations(ways, 2) for steps in product(*pair)]
    best, previous = tuple(list(values).index(start[name]) for name, values in knobs.items()), None
    while best != previous:
        previous = best
        for direction in chain(*ways):
            best = walk(best, direction, _PATIENCE)
        for direction in diagonals if best == previous else ():
            best = walk(best, direction, 1)
    return settings(best)


def climb_by_racing(
    errors: Callable[[dict[str, Any]], Iterable[Floats]],
    knobs: Mapping[str, Sequence[Any]],
    starts: Sequence[dict[str, Any]],
    best_start_only: bool = False,
) -> dict[str, Any]:
    """`climb` from each start, for errors that are slow to compute. Returns the best settings found.

    `errors` yields the errors of the same samples for all settings, a few samples at a time. Settings drop
    out of the race as soon as they are a standard error behind the best so far, on the samples so far.
    """
    best: Floats | None = None

    @cache
    def race(values: tuple[Any, ...]) -> float:
        nonlocal best
        rounds = errors(dict(zip(knobs, values, strict=True)))
        if best is None:
            best = np.concatenate(list(rounds))
            return best.mean()
        found = np.empty(0)
        for more in rounds:
            found = np.append(found, more)
            behind = found - best[: len(found)] * (1 - _LEAST_GAIN)
            if behind.mean() > behind.std() / np.sqrt(len(behind)):
                break
        if behind.mean() >= 0:
            return best.mean() + behind.mean()
        best = found
        return best.mean()

    def error(settings: dict[str, Any]) -> float:
        return race(tuple(settings.values()))

    if len(starts) > 1:
        starts = sorted(starts, key=error)[: 1 if best_start_only else None]
    return min((climb(error, knobs, start, _CLEAR_LOSS) for start in starts), key=error)


def nearest(values: Sequence[Any], wanted: Any) -> Any:
    """The value of a knob that is `wanted`, or else the nearest to it in ratio. Failing that, the first."""
    if wanted in values:
        return wanted
    if not all(isinstance(value, int | float) and value > 0 for value in (*values, wanted)):
        return values[0]
    return min(values, key=lambda value: abs(np.log(value / wanted)))


def scan(error: Callable[[dict[str, Any]], float], knobs: Mapping[str, Sequence[Any]]) -> dict[str, Any]:
    """The best of all combinations, for errors that are cheap and too flat to walk along."""
    return min((dict(zip(knobs, values, strict=True)) for values in product(*knobs.values())), key=error)


def powers_of_ten(lowest: int, highest: int, per_decade: int = 2) -> list[float]:
    return [10 ** (step / per_decade) for step in range(lowest * per_decade, highest * per_decade + 1)]
