"""A serial log, read a line at a time by the rules for a table."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.types import Floats
from prismless.errors import InputError, warn
from prismless.files.options import DEFAULTS, Options
from prismless.files.tables.cells import LARGEST, is_number, number
from prismless.files.tables.channels import channel_table
from prismless.files.tables.lines import pairs_in, separator_of, split, unwrapped
from prismless.files.tables.table import Side, Table
from prismless.instruments.readings import channel_order

# The names of a line's pairs, if any, and its count of fields.
_Form = tuple[tuple[str, ...], int]
_HEADER_LINES = 5
LONGEST_LINE = 100_000  # The csv module takes no field much longer.


@dataclass(frozen=True)
class Entry:
    """One reading in the instrument's order of channels."""

    name: str | None
    values: Floats
    settings: dict[str, float]


@dataclass(frozen=True)
class _Fields:
    """Which fields of a line are the channels, the name and the exposure settings."""

    form: _Form
    names: tuple[str, ...]
    separator: str
    channels: NDArray[np.intp]
    name: int | None
    settings: dict[str, int]


class LogReader:
    """Keeps the header and the layout of the lines that it has read."""

    def __init__(
        self, channels: int, labels: NDArray[Any] | None = None, options: Options = DEFAULTS
    ) -> None:
        self._channels = channels
        self._options = options.model_copy(update={"layout": "rows", "header": False})
        self._labels = None if options.ignore_labels else labels
        self._texts: deque[str] = deque(maxlen=_HEADER_LINES)
        self._fields: _Fields | None = None
        self._last: _Form | None = None
        self._lines = 0

    def read(self, text: str) -> Entry | None:
        """The reading on a line; None for a header, a message or a blank. A bad line raises InputError."""
        self._lines += 1
        if len(text) > LONGEST_LINE:
            raise InputError(f"it is longer than {LONGEST_LINE:,} characters")
        stamp, line = unwrapped(" ".join(text.splitlines()))
        if self._lines <= self._options.skip or not line.strip():
            return None
        names, cells = pairs_in(line)
        separator = self._fields.separator if self._fields else separator_of([line], self._options)
        cells = cells or _cells(line, separator)
        found = sum(map(is_number, cells))
        if line.startswith("#") or not found or (2 * found < self._channels and not is_number(cells[0])):
            self._texts.appendleft(line.lstrip("# "))
            known = self._fields.names if self._fields else None
            if known is not None and self._header(separator, len(known)) not in ((), known):
                self._fields = None
            return None
        commas = any("," in cell and "." not in cell for cell in cells)
        parsed = [number(cell, self._options.decimal or ("comma" if commas else "point")) for cell in cells]
        form, last = (names, len(cells)), self._last
        self._last = form
        # If two lines running agree on another form, it was the first line of the log that was cut.
        if self._fields is None or (form == last != self._fields.form and (names or not self._fields.names)):
            self._fields = self._find_fields(form, separator, parsed)
        if form != self._fields.form:
            raise InputError(f"its {len(cells)} fields are not the {self._fields.form[1]} of the other lines")
        values, name = np.array(parsed, dtype=float), self._fields.name
        values[np.abs(values) >= LARGEST] = np.nan
        settings = {name: values[at] for name, at in self._fields.settings.items()}
        return Entry(stamp or None if name is None else cells[name], values[self._fields.channels], settings)

    def _header(self, separator: str, count: int) -> tuple[str, ...]:
        """The latest line of distinct names. A sentence splits at spaces too, so there the count must fit."""
        for text in self._texts:
            names = tuple(_cells(text, separator))
            fits = len(names) == count or (
                separator != " " and not self._fields and len(names) >= self._channels
            )
            if fits and len(set(names)) == len(names):
                return names
        return ()

    def _find_fields(self, form: _Form, separator: str, parsed: list[float | None]) -> _Fields:
        """Reads a table of one row whose values are the numbers of their own fields."""
        names = form[0] or self._header(separator, len(parsed))
        if names and len(names) != len(parsed):
            raise InputError(f"it has {len(parsed)} of {len(names)} fields")
        places = np.flatnonzero([value is not None for value in parsed])
        columns = Side("column", places + 1, np.array(names)[places] if names else None)
        table = Table(places[None] * 1.0, np.full((1, len(places)), ""), Side("line", np.array([1])), columns)
        table, settings = channel_table(table, self._channels, self._options, self._labels)
        if missing := set(self._options.exposure_names) - settings.keys():
            raise InputError(f"it has no exposure column {missing.pop()!r}")
        for remark in table.remarks:
            warn(remark)
        if table.rows.numbers is not None and not names:
            warn("took the first number on each line as its name")
        channels = table.columns.places - 1
        if table.columns.labels is not None and self._labels is not None:
            channels = channels[channel_order(table.columns.labels, self._labels, "the lines")]
        worded = [at for at, value in enumerate(parsed) if value is None]
        name = worded[0] if worded else None if table.rows.numbers is None else int(table.rows.numbers[0])
        return _Fields(
            form, names, separator, channels, name, {key: int(value[0]) for key, value in settings.items()}
        )


def _cells(line: str, separator: str) -> list[str]:
    """Without the empty cell after a separator that ends the line."""
    return [cell.strip() for cell in split(line.removesuffix(separator), separator)]
