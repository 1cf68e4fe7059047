"""Columns that are not data: labels, totals, and what instruments export beside a spectrum."""

import re
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise, permutations
from typing import Any

import numpy as np

from prismless.arrays.labels import counts
from prismless.arrays.types import Flags, Floats
from prismless.errors import unknown_name
from prismless.files.tables.names import meaning, names_axis, names_labels, names_ratio, word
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
_DECIBELS = re.compile(r"(dBm|(?<![A-Za-z])(dBW?|dbm|DBM|(?<=[_(\[])db))(?![A-Za-z]|-\d)")
_RAW = re.compile(r"(sample|scope|raw)(counts|data1?|signal|spectrum|intensity)?")
_BEHIND_A_RATIO = re.compile(r"\((ref(erence)?|target)\.?\)|(?-i:\bDN\b)", re.I)


def label_columns(table: Table) -> Flags:
    """Which columns hold labels. One headed `sample` does if it counts the rows, and is otherwise data."""
    if table.columns.names is None:
        return np.zeros(table.values.shape[1], dtype=bool)
    names = table.columns.headings
    found = np.array([names_labels(name) for name in names])
    for at in np.flatnonzero(found):
        if meaning(names[at]) == "label or data":
            values = table.values[:, at][~np.isnan(table.values[:, at])]
            counting = whole(values) and bool(np.isin(np.diff(values), (0, 1)).all())
            leading = at == 0 and table.rows.labels is None and not any(map(names_axis, names))
            found[at] = counting or (leading and (whole(values) or monotonic(values)))
    first = np.argmin(table.columns.places)
    if any(names) and table.columns.places[first] == 1:
        line = table.values[:, first]
        if not names[first]:
            found[first] = monotonic(line) or (table.columns.word == "column" and whole(line))
        found[first] |= table.rows.numbers is not None and counts(line)  # An index, before the axis.
    return found


def with_labels_first(table: Table) -> Table:
    """The table led by its axis, a wavelength before a wavenumber; else by a sweep or its first labels."""
    names, labels = table.columns.headings, np.flatnonzero(label_columns(table))

    def rank(at: int) -> tuple[bool, ...]:
        swept = meaning(names[at]) == "sweep" and len(np.unique(table.values[:, at])) > 1
        return meaning(names[at]) != "wavelength", not names_axis(names[at]), not swept

    first = min(labels.tolist(), key=rank, default=0)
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
    # U is the symbol of an uncertainty if it has the unit of the value before it. After T it is a channel.
    for at, (before, name) in enumerate(pairwise(names), 1):
        unit = re.fullmatch(r"[uU]( ?[(\[].+)", name)
        spare[at] |= bool(unit and before.endswith(unit[1]) and len(word(before)) > 1)
    return table if spare.all() else table.without(spare, "not data; --column keeps any column")


def only_spectra(table: Table, kind: str) -> Table:
    """Without the columns that an instrument exports beside each spectrum."""
    empty = np.asarray(np.isnan(table.values).all(axis=0))
    table = table.without(empty, "empty") if kind == "spectrum" and not empty.all() else table
    names = table.columns.headings
    # Ocean Optics heads its columns Dark, Reference, Sample and Processed by their first letters.
    behind = len(names) - 1 if "".join(names) in ("DRSP", "DSP") else _counts_before_ratio(table.values)
    table = table.without(np.arange(len(names)) < behind, "the counts behind the next column")
    # A matrix may have a dark channel or a reference diode.
    spare = ["deviation", "status", *["dark or reference"] * (kind == "spectrum")]
    spare += ["optical density"] * any(re.search(r"transmi|% ?T", name, re.I) for name in names)
    bounds = np.isin(names, [f"{name} {end}" for name in names for end in ("lower", "upper")])
    table = without_meanings(table.without(bounds, "bounds"), *spare)
    # A spectrum may be called `after exposure`, but a setting stays the same.
    settings = np.array([meaning(name) == "exposure" for name in table.columns.headings])
    settings &= (table.values == table.values[:1]).all(axis=0)
    table = table if settings.all() else table.without(settings, "settings")
    ratios = np.array([names_ratio(name) for name in table.columns.headings])
    sources = np.array([bool(_BEHIND_A_RATIO.search(name)) for name in table.columns.headings]) & ~ratios
    table = table.without(sources & ratios.any(), "the counts behind a ratio")
    counted = any(meaning(name) == "dark or reference" or word(name) == "processed" for name in names)
    raw = np.array([bool(_RAW.fullmatch(word(name))) for name in table.columns.headings])
    raw[-1] &= not raw.all()
    return table.without(raw, "raw counts") if counted and kind == "spectrum" else table


def _counts_before_ratio(values: Floats) -> int:
    """The number of first columns, if the next is their (sample - dark) / (reference - dark); else 0."""
    with np.errstate(all="ignore"):
        for count in range(2, min(values.shape[1], 4)) if len(values) >= 8 and values.shape[1] < 6 else ():
            for sample, reference, *dark in permutations(values.T[:count]):
                ratio, given = (sample - sum(dark)) / (reference - sum(dark)), values[:, count]
                for computed in (ratio, 100 * ratio, -np.log10(ratio)):
                    if np.mean(np.abs(computed - given) < _ROUNDING * np.abs(given)) > 0.75:
                        return count
    return 0


def linear(table: Table) -> Table:
    """With the columns that the file states in dB or dBm as powers."""
    titles = [f"{name} {table.stated.get('y', '')}" for name in table.columns.headings]
    if not any(map(_DECIBELS.search, titles)):
        return table
    return replace(table, values=np.transpose(list(map(as_power, table.values.T, titles))))


def as_power(values: Floats, title: str) -> Floats:
    """The values, or their powers if the title states decibels. A loss is written with either sign."""
    if not _DECIBELS.search(title):
        return values
    loss = re.search(r"loss|attenuation|\bIL\b", title, re.I) and np.nansum(values) > 0
    with np.errstate(over="ignore"):
        return 10 ** (values / (-10 if loss else 10))
