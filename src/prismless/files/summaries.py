"""The totals and means that a spreadsheet adds below or beside its data."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from prismless.arrays.types import Floats

_STATISTICS: dict[str, list[Callable[..., Any]]] = {
    "(grand)?totals?|sum": [np.nansum],
    "mean|average|avg": [np.nanmean],
    "median": [np.nanmedian],
    "min(imum)?": [np.nanmin],
    "max(imum)?": [np.nanmax],
    "sd|std|std?dev|standarddeviation": [np.nanstd, partial(np.nanstd, ddof=1)],
}
_ROUNDING = 0.01


def without_summaries(names: Sequence[str], rows: Floats) -> int:
    """How many `rows` come before any last ones that are both called a statistic of them and equal to it."""
    statistics: list[list[Callable[..., Any]]] = []
    for name in reversed(names):
        word = re.sub(r"[\W_]", "", name.lower())
        found = [functions for pattern, functions in _STATISTICS.items() if re.fullmatch(pattern, word)]
        if not found:
            break
        statistics.insert(0, found[0])
    count = len(rows) - len(statistics)
    agree = (
        any(_agrees(row, function, rows[:count]) for function in functions)
        for row, functions in zip(rows[count:], statistics, strict=True)
    )
    return count if all(agree) else len(rows)


def _agrees(row: Floats, statistic: Callable[..., Any], rows: Floats) -> bool:
    filled = np.isfinite(row) & (np.isfinite(rows).sum(axis=0) > 1) & ~np.isinf(rows).any(axis=0)
    if not filled.any():
        return False
    error = np.abs(statistic(rows[:, filled], axis=0) - row[filled])
    return bool(error.max() <= _ROUNDING * np.abs(row[filled]).max())
