"""A table of numbers, with what labels its rows and columns and what has been left out of it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.types import Flags, Floats
from prismless.errors import brief
from prismless.files.tables.cells import is_number
from prismless.files.tables.names import band_in


@dataclass(frozen=True, eq=False)
class Side:
    """What is known of a table's rows, or of its columns.

    places: the number of each in the file, from 1.
    names, numbers: the text, and the numbers, that label each; `title` heads those.
    groups: the entries under the name `group`.
    settings: the exposure times and gains that hold for each.
    """

    word: str
    places: NDArray[np.intp]
    names: NDArray[Any] | None = None
    numbers: Floats | None = None
    groups: NDArray[Any] | None = None
    title: str = ""
    settings: dict[str, Floats] = field(default_factory=dict)

    def __getitem__(self, kept: Any) -> Side:
        arrays = {name: getattr(self, name) for name in ("places", "names", "numbers", "groups")}
        arrays = {name: each[kept] for name, each in arrays.items() if each is not None}
        return replace(self, **arrays, settings={name: each[kept] for name, each in self.settings.items()})

    @property
    def headings(self) -> list[str]:
        return [""] * len(self.places) if self.names is None else self.names.tolist()

    @cached_property
    def positions(self) -> Floats | None:
        """The labels as numbers, if they are numbers or mostly names such as `500 nm`. The others are NaN."""
        if self.numbers is not None:
            return self.numbers
        found = np.array([band_in(name) for name in self.headings], dtype=float)
        return found if 2 * np.isfinite(found).sum() > len(found) else None

    @property
    def labels(self) -> NDArray[Any] | None:
        """The numbers, unless the names say more. Names such as 007 are text."""
        if self.numbers is None or self.names is None:
            return self.numbers if self.names is None else self.names
        plain = all(is_number(name) and not re.fullmatch(r"0\d+", name) for name in self.headings)
        return self.numbers if plain and np.isfinite(self.numbers).all() else self.names

    def describe(self, which: Flags) -> str:
        names = self[which].headings
        listed = names if self.word != "line" and all(names) else self.places[which]
        return f"{self.word}{'s' * (len(names) > 1)} {brief(listed)}"


@dataclass(frozen=True, eq=False)
class Table:
    """A matrix of numbers from a file.

    text: the cells as typed.
    stated: what the file's header says, such as the unit of `x` and of `y`.
    remarks: what the user is to be told.
    is_log: whether the values came in named pairs, so that each row is known to be a reading.
    """

    values: Floats
    text: NDArray[Any]
    rows: Side
    columns: Side
    stated: dict[str, str] = field(default_factory=dict)
    remarks: tuple[str, ...] = ()
    is_log: bool = False

    @classmethod
    def of_array(cls, values: Floats) -> Table:
        values = values.reshape(len(values), -1).astype(float, copy=False)
        rows, columns = (np.arange(1, size + 1) for size in values.shape)
        return cls(values, np.broadcast_to("", values.shape), Side("row", rows), Side("column", columns))

    @property
    def flipped(self) -> Table:
        return replace(self, values=self.values.T, text=self.text.T, rows=self.columns, columns=self.rows)

    def take(self, columns: Any) -> Table:
        values, text = self.values[:, columns], self.text[:, columns]
        return replace(self, values=values, text=text, columns=self.columns[columns])

    def without(self, columns: Flags, reason: str) -> Table:
        """The only way in which numbers are dropped, so that all are accounted for."""
        if not columns.any():
            return self
        return self.take(~columns).remarking(f"left out {self.columns.describe(columns)} ({reason})")

    def passing_over(self, word: str, places: Any) -> Table:
        """With a remark on the lines or columns whose numbers never became part of it."""
        listed = f"{word}{'s' * (len(places) > 1)} {brief(places)}"
        return self.remarking(f"left out {listed} (cut, or outside the table)") if len(places) else self

    def remarking(self, remark: str) -> Table:
        return replace(self, remarks=(*self.remarks, remark))

    def labelled(self) -> Table:
        """The table with its first column as the labels of its rows."""
        rows, typed = replace(self.rows, numbers=self.values[:, 0]), self.text[:, 0].tolist()
        if any(typed) and (rows.names is None or np.isnan(self.values[:, 0]).any()):
            rows = replace(rows, names=np.array(typed))
        return replace(self.take(slice(1, None)), rows=replace(rows, title=self.columns.headings[0]))

    def first_gap(self) -> str | None:
        """The first cell that holds no finite number, in words."""
        for row, column in np.argwhere(~np.isfinite(self.values))[:1]:
            sides = ((self.rows, row), (self.columns, column))
            place = ", ".join(sorted((f"{side.word} {side.places[at]}" for side, at in sides), reverse=True))
            if np.isinf(self.values[row, column]):
                return f"{place} is infinite"
            if (typed := str(self.text[row, column])[:40]).lower() in ("", "nan"):
                return f"{place} is empty or NaN"
            return f"{place}: {typed!r} is no value"
        return None


def monotonic(values: Floats) -> bool:
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.diff(values.astype(float))
    return bool(np.all(steps > 0) or np.all(steps < 0))


def whole(values: Floats) -> bool:
    return bool(np.all(values == np.round(values)))
