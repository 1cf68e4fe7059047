"""Which way round a table is, and whether its first row and column are labels or data.

Every layout that the table's contents allow is listed, and the caller keeps those that it can use. If more
than one is left, the user is asked.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from prismless.arrays.labels import counts
from prismless.arrays.types import Floats
from prismless.errors import InputError
from prismless.files.options import Options
from prismless.files.tables.columns import label_columns, with_labels_first
from prismless.files.tables.table import Table, monotonic, whole

# Measured values do not run in order for this long by chance.
LONG_RUN = 8
Expected = Callable[[Floats], bool]


@dataclass(frozen=True, eq=False)
class Layout:
    """One way to read a table, turned to have a row for each spectrum, reading or channel's response."""

    table: Table
    layout: str
    header: bool
    labels: bool

    @property
    def width(self) -> int:
        return self.table.values.shape[1]

    @property
    def is_wide(self) -> bool:
        return self.width > len(self.table.values)

    @property
    def size(self) -> str:
        """As it stands in the file."""
        return " x ".join(map(str, self.table.values.shape[:: 1 if self.layout == "rows" else -1]))


def layouts(table: Table, options: Options, expected: Expected = lambda line: False) -> Iterator[Layout]:
    """`expected` says whether a line of numbers could be the bands or the channels."""
    table = table if options.labels is False else with_labels_first(table)
    table = table if options.header is False else with_labels_first(table.flipped).flipped
    ways = [options.layout] if options.layout else ["rows", "columns"]
    for way, top, left in product(ways, (False, True), (False, True)):
        header = _may_be_labels(table.flipped, options.header, left, expected if way == "rows" else None)
        labels = _may_be_labels(table, options.labels, top, expected if way == "columns" else None)
        if top in header and left in labels:
            found = table.flipped.labelled().flipped if top else table
            found = found.labelled() if left else found
            yield Layout(found if way == "rows" else found.flipped, way, top, left)


def only_layout(fitting: list[Layout], each: str, options: Options) -> Layout:
    """The one layout that is left. If there are several, the error names the option that tells them apart."""
    first = fitting[0]
    for name, question, answers in (
        ("layout", f"each {each} may be a row or a column of its {first.size} table", ("rows", "columns")),
        ("header", "its first row of numbers may be data, or column numbers or positions", ("yes", "no")),
        ("labels", "its first column of numbers may be data, or row numbers or positions", ("yes", "no")),
    ):
        if len({getattr(layout, name) for layout in fitting}) > 1 and first.table.values.size > 1:
            raise InputError(f"{question}: give {options.flag(name, *answers)}")
    return first


def preferring(fitting: list[Layout], *tests: Callable[[Layout], object]) -> list[Layout]:
    """The layouts that pass each test in turn. A test that none passes says nothing."""
    for test in tests:
        fitting = list(filter(test, fitting)) or fitting
    return fitting


def _may_be_labels(table: Table, told: bool | None, skip: bool, expected: Expected | None) -> set[bool]:
    """What the first column can be, below `skip` rows: labels (True), data (False) or either."""
    line, rest = table.values[int(skip) :, 0], table.values[int(skip) :, 1:]
    if not rest.size or table.rows.numbers is not None:
        return {False}
    if told is not None or label_columns(table)[0]:
        return {told is not False}
    long, named = np.isfinite(line).sum() >= LONG_RUN, table.rows.names is not None
    if counts(line) and (len(line) > 1 or not skip):
        return {long, not named}
    if expected is not None and expected(line):
        return {False, True}
    # A damaged line has lost all its numbers, and says nothing.
    line, rest = line[whole_rows := ~np.isnan(rest).all(axis=1)], rest[whole_rows]
    if len(line) < 2 or not monotonic(line):
        return {False}
    alike = [monotonic(rest[:, 0]), monotonic(rest[:, -1])]
    if long and np.ptp(np.diff(line)) <= 0.02 * abs(line[1] - line[0]):
        return {True, not named and not all(alike)}
    # Times and filters' centres stand out from data: they alone are in order, far larger, or whole numbers.
    unlike = long and (not any(alike) or line.min() > 2 * np.fmax.reduce(np.abs(rest), axis=None))
    return {
        False,
        bool(unlike or (len(line) > 3 and whole(line) and not whole(rest[np.isfinite(rest[:, 0]), 0]))),
    }
