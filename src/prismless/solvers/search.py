"""The search for settings on validation data."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import chain, combinations, product
from operator import add
from typing import Any

Place = tuple[int, ...]

# Steps in one direction without a gain before turning round: error curves have plateaus.
_PATIENCE = 2


def climb(
    error: Callable[[dict[str, Any]], float],
    knobs: Mapping[str, Sequence[Any]],
    start: Mapping[str, Any],
    plateau: float = float("inf"),
) -> dict[str, Any]:
    """Walk along one knob after another from `start` until none of them lowers the error.

    Two knobs that trade off make a slanted valley, where either alone leads uphill. So before it stops, the
    search also tries a step along each two at once.

    plateau: the search turns round at once where the error is higher by more than this share.
    """
    if not knobs:
        return {}

    def settings(place: Place) -> dict[str, Any]:
        return {name: values[index] for (name, values), index in zip(knobs.items(), place, strict=True)}

    error_at = cache(lambda place: error(settings(place)))

    def walk(best: Place, direction: Place, patience: int) -> Place:
        place, misses = best, 0
        while misses < patience:
            place, misses = tuple(map(add, place, direction)), misses + 1
            if not all(0 <= index < len(values) for index, values in zip(place, knobs.values(), strict=True)):
                break
            if error_at(place) < error_at(best) * (1 - 1e-4):
                best, misses = place, 0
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


def scan(error: Callable[[dict[str, Any]], float], knobs: Mapping[str, Sequence[Any]]) -> dict[str, Any]:
    """The best of all combinations, for errors that are cheap and too flat to walk along."""
    return min((dict(zip(knobs, values, strict=True)) for values in product(*knobs.values())), key=error)


def powers_of_ten(lowest: int, highest: int, per_decade: int = 2) -> list[float]:
    return [10 ** (step / per_decade) for step in range(lowest * per_decade, highest * per_decade + 1)]
