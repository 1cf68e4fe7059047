"""The search for settings on validation data."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import product
from typing import Any

# Steps in one direction without a gain before turning round: error curves have plateaus.
_PATIENCE = 2


def climb(
    error: Callable[[dict[str, Any]], float],
    knobs: Mapping[str, Sequence[Any]],
    start: Mapping[str, Any],
    plateau: float = float("inf"),
) -> dict[str, Any]:
    """Walk along one knob after another from `start` until none of them lowers the error.

    plateau: the search turns round at once where the error is higher by more than this share.
    """
    if not knobs:
        return {}

    def settings(place: tuple[int, ...]) -> dict[str, Any]:
        return {name: values[index] for (name, values), index in zip(knobs.items(), place, strict=True)}

    error_at = cache(lambda place: error(settings(place)))
    best = tuple(list(values).index(start[name]) for name, values in knobs.items())
    previous = None
    while best != previous:
        previous = best
        for knob, values in enumerate(knobs.values()):
            for step in (1, -1):
                index = best[knob] + step
                while 0 <= index < len(values) and abs(index - best[knob]) <= _PATIENCE:
                    place = (*best[:knob], index, *best[knob + 1 :])
                    if error_at(place) < error_at(best) * (1 - 1e-4):
                        best = place
                    elif error_at(place) > error_at(best) * (1 + plateau):
                        break
                    index += step
    return settings(best)


def scan(error: Callable[[dict[str, Any]], float], knobs: Mapping[str, Sequence[Any]]) -> dict[str, Any]:
    """The best of all combinations, for errors that are cheap and too flat to walk along."""
    return min((dict(zip(knobs, values, strict=True)) for values in product(*knobs.values())), key=error)


def powers_of_ten(lowest: int, highest: int, per_decade: int = 2) -> list[float]:
    return [10 ** (step / per_decade) for step in range(lowest * per_decade, highest * per_decade + 1)]
