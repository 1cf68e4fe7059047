"""Which way round a table is, and whether its first row and column are labels or data.

Every reading of the table that its numbers allow is listed. The caller keeps those that have the shape it
needs, and more than one survivor is an ambiguity for the user to settle.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.labels import counts
from prismless.arrays.types import Floats
from prismless.errors import InputError
from prismless.files.names import unit_in
from prismless.files.options import Options
from prismless.files.table import Side, Table, holds_labels, monotonic, whole

# Measured values do not run in equal steps for this long by chance.
LONG_RUN = 8


@dataclass(frozen=True, eq=False)
class Labels:
    """Numbers or names along one side of the data, and the text that heads them."""

    values: NDArray[Any] | None
    title: str
    side: Side

    @property
    def numeric(self) -> bool:
        return self.values is not None and self.values.dtype.kind in "fiu"


@dataclass(frozen=True, eq=False)
class Layout:
    """One reading of a table: `values` has a row for each spectrum, measurement or channel's response."""

    values: Floats
    down: Labels
    across: Labels
    choices: dict[str, str]

    def refuse_non_finite(self) -> None:
        for row, column in np.argwhere(~np.isfinite(self.values))[:1]:
            sides = [
                (self.down.side, row - len(self.values)),
                (self.across.side, column - self.values.shape[1]),
            ]
            places = sorted((f"{side.word} {side.places[index]}" for side, index in sides), reverse=True)
            found = "is infinite" if np.isinf(self.values[row, column]) else "is empty or NaN"
            raise InputError(f"{', '.join(places)} {found}")


def layouts(table: Table, options: Options, has_axis: bool = False) -> Iterator[Layout]:
    """The readings of `table` that its contents allow. `has_axis`: the user says that it holds an axis."""
    height, width = table.values.shape
    for top, left in product((False, True), repeat=2):
        if top >= height or left >= width:
            continue
        header = _may_be(top, options.header, table, left, has_axis)
        if not header or not _may_be(left, options.labels, table.flipped, top, has_axis):
            continue
        values = table.values[int(top) :, int(left) :]
        columns, rows = _labels(table, top, left), _labels(table.flipped, left, top)
        choices = {"header": "yes" if top else "no", "labels": "yes" if left else "no"}
        if options.layout != "columns":
            yield Layout(values, rows, columns, {"layout": "rows"} | choices)
        if options.layout != "rows":
            yield Layout(values.T, columns, rows, {"layout": "columns"} | choices)


def only(fitting: list[Layout], each: str, options: Options) -> Layout:
    """The one layout, or the question that would tell the survivors apart."""
    questions = {
        "layout": f"each {each} may be a row or a column of its {{}} x {{}} table",
        "header": "its first row of numbers may be data, or column numbers or positions",
        "labels": "its first column of numbers may be data, or row numbers or positions",
    }
    for name, question in questions.items():
        answers = sorted({layout.choices[name] for layout in fitting}, reverse=True)
        if len(answers) > 1 and any(layout.values.size > 1 for layout in fitting):
            shape = next(
                layout for layout in fitting if layout.choices["layout"] == fitting[0].choices["layout"]
            )
            size = shape.values.shape[:: 1 if shape.choices["layout"] == "rows" else -1]
            raise InputError(f"{question.format(*size)}: give {options.flag(name, *answers)}")
    return fitting[0]


def _may_be(labels: bool, told: bool | None, table: Table, skip: bool, has_axis: bool) -> bool:
    """Whether the first row can be labels (or data, if not `labels`), once `skip` columns are set aside."""
    if told is not None:
        return labels == told
    if len(table.values) == 1:
        return not labels
    if table.rows.led_by_labels:
        return labels
    name = _title(table)
    if name is not None and holds_labels(name, table.values[0, int(skip) :]) and table.rows.names:
        return labels
    if table.rows.names and _stands_out(table.rows.names) and monotonic(table.values[0, int(skip) :]):
        return labels
    corner = table.rows.first[0] if table.rows.first else "0"
    # Between names on both sides, an empty first cell is a missing value and no corner.
    if table.columns.names and (table.rows.names or not np.isnan(table.values[0, 0])):
        return not labels
    if np.isnan(table.values[0, 0]) and corner.lower() not in ("", "0", "nan", "na", "n/a", "#n/a", "null"):
        return labels
    line, rest = table.values[0, int(skip) :], table.values[1:, int(skip) :]
    if np.isnan(line[0]) and len(line) > 1:
        line, rest = line[1:], rest[:, 1:]
        named = table.rows.names or table.columns.names
        if not named and (counts(line) or (len(line) > 2 and monotonic(line))):
            return False  # An empty corner goes with labels on both sides.
    long = len(line) >= LONG_RUN
    if counts(line):
        return labels or (not long and not (skip and np.isnan(table.values[0, 0])))
    if not monotonic(line) or len(line) < 2:
        return not labels
    steps = np.diff(line.astype(float))
    if long and np.ptp(steps) <= 0.02 * abs(steps[0]):
        return labels or (monotonic(rest[0]) and monotonic(rest[-1]))
    low, high = np.fmin.reduce(rest, axis=None), np.fmax.reduce(rest, axis=None)
    apart = line.min() < low - (high - low) / 2 or line.max() > high + (high - low) / 2
    # Such as the filters' centres, in order or in whole numbers above readings that are not.
    unlike = (long and not any(map(monotonic, rest[[0, -1]]))) or (
        len(line) > 3 and whole(line) and not whole(rest[np.isfinite(rest)])
    )
    cornered = skip and np.isnan(table.values[0, 0])
    return not labels or has_axis or unlike or bool(apart and (long or cornered))


def _stands_out(names: list[str]) -> bool:
    """Whether only the first of `names` is blank, or only the first has a spectral unit."""
    return (not names[0] and any(names[1:])) or (bool(unit_in(names[0])) and not unit_in(names[1]))


def _title(table: Table) -> str | None:
    """The text that heads the first row."""
    if table.rows.names:
        return table.rows.names[0]
    return table.rows.first[0] if table.rows.first and np.isnan(table.values[0, 0]) else None


def _labels(table: Table, top: bool, left: bool) -> Labels:
    """The labels of the columns that hold data."""
    if top:
        values = table.values[0, int(left) :]
        typed = np.array((table.rows.first or [])[int(left) :], dtype=str)
        if any(re.match(r"0\d+$", cell) for cell in typed):
            values = typed  # Names such as 007 are text.
        return Labels(values, _title(table) or "", table.columns)
    names = table.columns.names
    return Labels(np.array(names[int(left) :], dtype=str) if names else None, table.corner, table.columns)
