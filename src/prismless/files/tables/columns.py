"""Columns that are not data: labels, totals, and what instruments export beside a spectrum."""

import re
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import permutations
from typing import Any

import numpy as np

from prismless.arrays.types import Flags, Floats
from prismless.errors import unknown_name
from prismless.files.tables.names import meaning, names_axis, names_labels, word
from prismless.files.tables.table import Table, monotonic, whole

_STATISTICS: dict[str, list[Callable[..., Any]]] = {
    **{name: [np.nansum] for name in ("total", "totals", "grandtotal", "sum", "summe", "somme")},
    **{name: [np.nanmean] for name in ("mean", "average", "avg", "mittelwert", "moyenne")},
    **{
        name: [np.nanstd, partial(np.nanstd, ddof=1)]
        for name in ("sd", "std", "stdev", "stddev", "standarddeviation")
    },
    **{name: [np.nanmin] for name in ("min", "minimum")},
    **{name: [np.nanmax] for name in ("max", "maximum")},
    "median": [np.nanmedian],
}
_ROUNDING = 0.01
_DECIBELS = re.compile(r"(?<![A-Za-z])(dB[mW]?|dbm|DBM)(?![A-Za-z])")


def label_columns(table: Table) -> Flags:
    """Which columns are headed as labels. A measured `sample` is neither whole nor in order."""
    if table.columns.names is None:
        return np.zeros(table.values.shape[1], dtype=bool)
    names = table.columns.headings
    found = np.array([names_labels(name) for name in names])
    for at in np.flatnonzero(found):
        if meaning(names[at]) == "label or data":
            values = table.values[:, at][~np.isnan(table.values[:, at])]
            counting = whole(values) and bool(np.isin(np.diff(values), (0, 1)).all())
            found[at] = counting or (
                at == 0 and not any(map(names_axis, names)) and (whole(values) or monotonic(values))
            )
    first = np.argmin(table.columns.places)
    if not names[first] and any(names) and table.columns.places[first] == 1:
        found[first] = monotonic(line := table.values[:, first]) or (
            table.columns.word == "column" and whole(line)
        )
    return found


def with_labels_first(table: Table) -> Table:
    """The table led by its axis, a wavelength before a wavenumber, or else by its first labels."""
    names, labels = table.columns.headings, np.flatnonzero(label_columns(table))
    first = min(
        labels, key=lambda at: (meaning(names[at]) != "wavelength", not names_axis(names[at])), default=0
    )
    return table.take([first, *np.delete(np.arange(len(names)), first)]) if first else table


def named_columns(table: Table, text: str) -> list[int]:
    """The columns in a list of names, numbers from 1 and ranges."""
    known = {str(place): at for at, place in enumerate(table.columns.places)}
    known |= {name: at for at, name in reversed(list(enumerate(table.columns.headings))) if name}
    wanted: list[str] = []
    for part in [text] if text in known else map(str.strip, text.split(",")):
        span = None if part in known else re.fullmatch(r"(\d{1,6})-(\d{1,6})", part)
        wanted += [str(at) for at in (range(int(span[1]), int(span[2]) + 1) if span else ())] or [part]
    for part in wanted:
        if part not in known:
            raise unknown_name("column of numbers", part, {*list(known)[:20], *list(known)[-20:]})
    return [known[part] for part in wanted]


def selected(table: Table, text: str) -> Table:
    """The chosen columns, with the nearest axis or labels to their left."""
    chosen, labels = named_columns(table, text), np.flatnonzero(label_columns(table)).tolist()
    axes = [at for at in labels if names_axis(table.columns.headings[at])]
    labels = axes or labels or [0] * (len(table.values) > 2 and monotonic(table.values[:, 0]))
    if not labels or set(labels) & set(chosen):
        return table.take(chosen)
    lead = max((at for at in labels if at < chosen[0]), default=labels[0])
    return table.take([lead, *chosen]).labelled()


def without_summaries(table: Table) -> Table:
    """Without any last columns that are both called a statistic of the others and equal to it."""
    names, count = table.columns.headings, table.values.shape[1]
    while count > 2 and word(names[count - 1]) in _STATISTICS:
        count -= 1
    with warnings.catch_warnings(action="ignore"):
        for name, line in zip(names[count:], table.values.T[count:], strict=True):
            errors = (each(table.values[:, :count], axis=1) - line for each in _STATISTICS[word(name)])
            if not any(np.nanmax(np.abs(error)) <= _ROUNDING * np.nanmax(np.abs(line)) for error in errors):
                return table
    return table.without(np.arange(len(names)) >= count, "statistics of the others")


def without_meanings(table: Table, *meanings: str) -> Table:
    """Without further labels, and without the columns whose names have one of `meanings`."""
    if table.columns.names is None:
        return table
    names = table.columns.headings
    spare = label_columns(table) | np.array([meaning(name) in (*meanings, "energy") for name in names])
    return table if spare.all() else table.without(spare, "not data; --column keeps any column")


def only_spectra(table: Table, kind: str) -> Table:
    """Without the columns that an instrument exports beside each spectrum."""
    empty = np.asarray(np.isnan(table.values).all(axis=0))
    table = table.without(empty, "empty") if kind == "spectrum" and not empty.all() else table
    names = table.columns.headings
    if "".join(names) in ("DRSP", "DSP") or _ends_in_ratio(table.values):  # The letters are Ocean Optics'.
        return table.without(np.arange(len(names)) < len(names) - 1, "the counts behind the last column")
    # A matrix may have a dark channel or a reference diode.
    spare = ["deviation", *["dark or reference"] * (kind == "spectrum")]
    spare += ["optical density"] * any(re.search(r"transmi|% ?T", name, re.I) for name in names)
    bounds = np.isin(names, [f"{name} {end}" for name in names for end in ("lower", "upper")])
    table = without_meanings(table.without(bounds, "bounds"), *spare)
    raw = np.array(
        [bool(re.fullmatch(r"sample|scope|raw\w*", word(name))) for name in table.columns.headings]
    )
    counted = kind == "spectrum" and len(raw) == 2 and "dark or reference" in map(meaning, names)
    return table.without(raw, "raw counts") if counted and not raw.all() else table


def _ends_in_ratio(values: Floats) -> bool:
    """Whether the last column is (sample - dark) / (reference - dark) of the two or three before it."""
    if values.shape[1] not in (3, 4) or len(values) < 8:
        return False
    with np.errstate(all="ignore"):
        for sample, reference, *dark in permutations(values.T[:-1]):
            ratio = (sample - sum(dark)) / (reference - sum(dark))
            for computed in (ratio, 100 * ratio, -np.log10(ratio)):
                if np.mean(np.abs(computed - values[:, -1]) < _ROUNDING * np.abs(values[:, -1])) > 0.75:
                    return True
    return False


def linear(table: Table) -> Table:
    """With the columns that the file states in dB or dBm as powers."""
    stated = table.stated.get("y", "")
    decibels = np.array([bool(_DECIBELS.search(f"{name} {stated}")) for name in table.columns.headings])
    if not decibels.any():
        return table
    with np.errstate(over="ignore"):
        return replace(table, values=np.where(decibels, 10 ** (table.values / 10), table.values))
