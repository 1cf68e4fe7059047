"""Which reference, or which set of lines, belongs to each spectrum."""

import re

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.labels import pairing
from prismless.errors import InputError


def partners_of(names: list[str], candidates: list[str], what: str) -> NDArray[np.intp]:
    """For each name, the candidate that it holds as whole words; else the only one, or that in its place."""
    if len(candidates) == 1:
        return np.zeros(len(names), dtype=np.intp)
    by_words = {_words(name): index for index, name in enumerate(candidates)}
    held = [_longest_held(_words(name), by_words) for name in names]
    if len(by_words) == len(candidates) and None not in held:
        return np.array(held)
    if len(candidates) == len(names):
        return pairing(np.array(candidates), np.array(names), f"the {what}")
    raise InputError(
        f"there are {len(candidates)} {what} for {len(names)} spectra, and their names do not say which is "
        f"for '{names[held.index(None) if None in held else 0]}'"
    )


def _words(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"(?:[^\W_]|(?<=\d)\.(?=\d))+", name.lower()))


def _longest_held(words: tuple[str, ...], candidates: dict[tuple[str, ...], int]) -> int | None:
    for length in range(len(words), 0, -1):
        runs = {words[start : start + length] for start in range(len(words) - length + 1)}
        if found := [candidates[run] for run in runs if run in candidates]:
            return found[0] if len(found) == 1 else None
    return None
