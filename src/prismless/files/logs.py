"""Text as a table, from a whole file or from a stream of lines.

A stream holds its first lines back until they can be read as a file. That reading says which cells are the
channels, the name and the settings, and every line is then answered as it arrives.
"""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from prismless.arrays.labels import numbered, order_of
from prismless.arrays.types import Floats
from prismless.errors import InputError, listening, warn
from prismless.files.file_checks import parsing
from prismless.files.options import DEFAULTS, Options
from prismless.files.tables.cells import Row, cells_of, decimal_mark, is_number, number, without_markers
from prismless.files.tables.channels import channel_table, setting_columns
from prismless.files.tables.extent import find_table
from prismless.files.tables.layout import LONG_RUN
from prismless.files.tables.lines import TIME, Dialect, Line, unwrapped
from prismless.files.tables.pairs import Form, Run, Runs, find_form, pair_table
from prismless.files.tables.settings import Settings, gathered, overridden
from prismless.files.tables.table import Table
from prismless.instruments.exposure import SETTING
from prismless.instruments.readings import channel_order

LONGEST_LINE = 100_000  # The csv module takes no field much longer.
# A stream is refused if it cannot be read after so many readings' worth of numbers, or so many lines.
_MOST_HELD_READINGS, _MOST_HELD_LINES = 2 * LONG_RUN, 2000


def text_table(
    lines: list[Line], options: Options, readings: bool = False, channels: int | None = None
) -> tuple[Table, Form | Dialect]:
    """The table in the lines, and how they are written."""
    settings = Settings(options.exposure_names)
    # Two columns are a name and a value, unless they are two channels or a scan's wavelength and signal.
    rows_may_pair = readings and channels not in (1, 2) and options.role != "scan" and not options.column
    with parsing("text", csv.Error):
        if form := find_form(lines, settings, rows_may_pair):
            return pair_table(lines, form, options), form
        dialect = Dialect.of(lines, options)
        messages = {
            line.number: line.text for line in lines if readings and _is_message(line, dialect, settings)
        }
        others = [line for line in lines if line.number not in messages]
        cells = cells_of(lambda: dialect.rows(others), options)
    return find_table(cells, options, readings, messages), dialect


def _is_message(line: Line, dialect: Dialect, settings: Settings) -> bool:
    return settings.are_stated_in(line.text) and settings.is_message(line.text, dialect.row(line).cells)


@dataclass(frozen=True)
class Entry:
    """One reading in the instrument's order of channels, or else the `fault` of its line."""

    name: str | None = None
    values: Floats = field(default_factory=lambda: np.empty(0))
    settings: dict[str, float] = field(default_factory=dict)
    fault: str | None = None


def as_readings(entries: Sequence[Entry]) -> xr.DataArray:
    """The entries as (sample, channel), with their settings as a file's readings have them."""
    settings = gathered(entry.settings for entry in entries)
    coords = {SETTING + name: ("sample", values) for name, values in settings.items()}
    return xr.DataArray(np.array([entry.values for entry in entries]), coords, ("sample", "channel"))


class LogReader:
    """Reads a stream a line at a time, in constant memory.

    Parameters
    ----------
    channels, labels
        The count of the instrument's channels, and any names that they have.
    options
        As for a file of readings.
    """

    def __init__(
        self, channels: int, labels: NDArray[Any] | None = None, options: Options = DEFAULTS
    ) -> None:
        self._channels, self._options = channels, options
        self._labels = None if options.ignore_labels else labels
        self._held: list[Line] = []
        self._layout: _Layout | None = None
        self._number = self._answered = self._next_attempt = 0

    def read(self, text: str) -> list[Entry]:
        """The readings and bad lines that this line completes. InputError refuses the whole stream."""
        self._number += 1
        if self._number <= self._options.skip:
            return []
        # An endless line is read as a single number, which fits no layout.
        line = unwrapped(self._number, " ".join(text.splitlines()) if len(text) <= LONGEST_LINE else "NaN")
        if self._layout is not None and not self._held:
            return self._layout.read(line)
        if not self._held or re.search(r"\d", line.text) or line.text != self._held[-1].text:
            self._held.append(line)
        if self._layout is None:
            return self._attempt() if re.search(r"\d", line.text) or self._is_full() else []
        # A first line that was cut can look whole, so a longer second one reopens the question.
        if self._layout.is_too_long(line):
            self._layout = None
            return self._attempt()
        entries = self._layout.read(line)
        self._answered = line.number
        self._held = [] if self._is_full() or any(not each.fault for each in entries) else self._held
        return entries

    def close(self) -> list[Entry]:
        """What is left at the end. Lines that are still held back are read as a whole file."""
        if self._layout is not None:
            return self._layout.end()
        try:
            readings, order = self._readings(self._parse()[0])
        except InputError as error:
            start = "" if self._answered else "no line of the input was a reading: "
            raise InputError(f"{start}{error}") from None
        _tell(*readings.remarks)
        return [
            Entry(
                name or None, values[order], {key: each[at] for key, each in readings.rows.settings.items()}
            )
            for at, (name, values) in enumerate(zip(readings.rows.headings, readings.values, strict=True))
            if readings.rows.word != "line" or readings.rows.places[at] > self._answered
        ]

    def _is_full(self) -> bool:
        return len(self._held) >= _MOST_HELD_LINES

    def _parse(self) -> tuple[Table, Form | Dialect]:
        return text_table(self._held, self._options, True, self._channels)

    def _readings(self, table: Table) -> tuple[Table, NDArray[np.intp]]:
        readings = channel_table(table, self._channels, self._options, self._labels)
        if readings.columns.labels is None or self._labels is None:
            return readings, np.arange(self._channels)
        return readings, channel_order(readings.columns.labels, self._labels, "these readings")

    def _attempt(self) -> list[Entry]:
        """Reads the held lines as a file, and answers them if further lines cannot change their meaning."""
        if len(self._held) < self._next_attempt:
            return []
        # Each attempt reads all the held lines, so attempts thin out during a long preamble.
        self._next_attempt = min(len(self._held) * 33 // 32 + 1, _MOST_HELD_LINES)
        count = 0
        heard: list[str] = []
        try:
            with listening(heard.append):
                table, syntax = self._parse()
                count = np.isfinite(table.values).sum()
                readings, order = self._readings(table)
            if readings.rows.word != "line" or (isinstance(syntax, Form) and syntax.order):
                raise InputError("its readings do not follow one another line by line: give it as a file")
        except InputError:
            if count >= _MOST_HELD_READINGS * self._channels or self._is_full():
                raise
            return []
        layout = _Layout(self._held, table, readings, order, syntax, self._options, self._labels)
        if not self._is_certain(layout, readings, syntax) and not self._is_full():
            return []
        # A log of pairs is cut at its end only because the stream has not gone on yet.
        _tell(*readings.remarks[len(table.remarks) * table.is_log :], *heard)
        self._layout = layout
        answers = [(line.number, layout.read(line)) for line in self._held]
        entries = [entry for number, entries in answers if number > self._answered for entry in entries]
        self._answered = self._number
        if len(readings.values) > 1 or readings.columns.names is not None:
            self._held = []
        return entries

    def _is_certain(self, layout: "_Layout", readings: Table, syntax: Form | Dialect) -> bool:
        if isinstance(syntax, Dialect):
            # A few lines that were cut alike may outnumber the whole ones for a while.
            longer = sum(map(layout.is_too_long, self._held))
            if readings.columns.names is None and np.isfinite(readings.values).any(axis=1).sum() < 4 * longer:
                return False
            # Without a header, only further lines tell a counter from a channel, or a reading's name from
            # a field such as `Offsets: 1,2,3`.
            name = readings.rows.headings[0]
            labelled = readings.rows.numbers is not None or not re.fullmatch(rf"|{TIME}|[\d.]+", name)
            guessed = labelled and readings.columns.names is None and not self._options.labels
            return not guessed or len(readings.values) >= LONG_RUN
        names = np.array(readings.columns.headings)
        known = numbered(names) or (self._labels is not None and order_of(names, self._labels) is not None)
        return syntax.repeated or (syntax.lines == 1 and known)


def _tell(*remarks: str) -> None:
    for remark in remarks:
        warn(remark)


class _Layout:
    """Which cells of a stream's lines hold what, as the `table` of its `opening` lines has shown."""

    def __init__(
        self,
        opening: list[Line],
        table: Table,
        readings: Table,
        order: NDArray[np.intp],
        syntax: Form | Dialect,
        options: Options,
        labels: NDArray[Any] | None,
    ) -> None:
        self._syntax, self._options, self._marker = syntax, options, table.stated.get("missing", "")
        self._channels = (readings.columns.places - 1)[order]
        self._first = readings.rows.places[0]
        self._decimal: str | None = options.decimal
        self._name: int | None
        self._messages: set[str] = set()
        self._settings = Settings(options.exposure_names)
        self._other_header: str | None = None
        if isinstance(syntax, Form):
            self._runs = Runs(syntax, self._settings)
            self._name = syntax.names.index(title) if (title := readings.rows.title) in syntax.names else None
            return
        rows = {row.line: [cell.strip() for cell in row.cells] for row in syntax.rows(opening)}
        sound = np.isfinite(readings.values).any(axis=1).argmax()
        cells, name = rows[readings.rows.places[sound]], readings.rows.headings[sound]
        self._name = cells.index(name) if name and name in cells else None
        self._least, self._most = table.columns.places[-1], max(len(cells), table.columns.places[-1])
        self._places = table.columns.places - 1
        above = [row for line, row in rows.items() if line < self._first and len(row) >= self._least]
        self._headers = [[row[at] for at in self._places] for row in above]
        self._labels, self._awaits_header = labels, table.columns.names is None
        self._own_settings = Settings()
        self._setting_places = {
            name: table.columns.places[at] - 1 for at, name in setting_columns(table, options).items()
        }
        self._settings.current = {name: float(values[0]) for name, values in table.rows.settings.items()}

    def read(self, line: Line) -> list[Entry]:
        if not line.text.strip():
            return []
        if isinstance(self._syntax, Form):
            if (runs := self._runs.add(line)) is not None:
                return list(map(self._of_run, runs))
            # A reading of several lines shows by itself what it has lost.
            return self._passed_over(line) if self._syntax.lines == 1 else []
        if line.number < self._first:
            return self._passed_over(line)
        if _is_message(line, self._syntax, self._settings):
            self._settings.hear(line.text)
            return []
        row = self._row(line)
        numeric = [is_number(cell) for cell in row.cells]
        if not all(numeric) and self._is_wide(row) and self._is_header(row):
            return []
        if line.text.startswith("#") or not (numeric[0] or 2 * sum(numeric) >= len(self._places)):
            self._settings.hear(" ".join(row.cells))
            return self._passed_over(line._replace(text=" ".join(row.cells)))
        if not self._is_wide(row) or any(numeric[self._most : self._most + 1]):
            return [Entry(fault=f"its {len(row.cells)} fields are not the {self._most} of the other lines")]
        for name, at in self._setting_places.items():
            self._own_settings.state(name, row.cells[at])
        return [self._entry(row, overridden(self._settings.current, self._own_settings.current))]

    def end(self) -> list[Entry]:
        return list(map(self._of_run, self._runs.end())) if isinstance(self._syntax, Form) else []

    def is_too_long(self, line: Line) -> bool:
        return any(map(is_number, self._row(line).cells[self._most : self._most + 1]))

    def _row(self, line: Line) -> Row:
        assert isinstance(self._syntax, Dialect)
        row = self._syntax.row(line)
        return row._replace(cells=[cell.strip() for cell in row.cells] or [""])

    def _is_wide(self, row: Row) -> bool:
        return len(row.cells) >= self._least

    def _is_header(self, row: Row) -> bool:
        """A device that restarts prints its header again. After any other, the columns are not known."""
        cells = [row.cells[at] for at in self._places]
        if cells not in self._headers and (
            not all(cells) or any(map(is_number, cells)) or len(set(cells)) == 1
        ):
            return False
        if self._awaits_header:
            # A stream that was joined late sees its first header now, which must agree with the order so far.
            names = np.array([row.cells[at] for at in self._channels])
            order = None if self._labels is None else order_of(names, self._labels)
            self._headers += [cells] * (order is None or bool((np.diff(order) > 0).all()))
            self._awaits_header = False
        self._other_header = None if cells in self._headers else f"line {row.line} heads another table"
        return True

    def _passed_over(self, line: Line) -> list[Entry]:
        """A device repeats its first messages when it restarts. Other text stands for a lost reading."""
        text = re.sub(r"[\W\d]", "", line.text)
        if line.number < self._first and not text:
            return [Entry(fault="it was cut")] if re.search(r"\d", line.text) else []
        if line.number < self._first:
            self._messages.add(text)
        elif not (
            line.text.startswith("#") or text in self._messages or self._settings.are_stated_in(line.text)
        ):
            return [Entry(fault="it is not a reading")]
        return []

    def _of_run(self, run: Run) -> Entry:
        if any(not run.cells[at] for at in self._channels):
            return Entry(fault="it was cut or garbled")
        return self._entry(run.row, run.settings)

    def _entry(self, row: Row, settings: dict[str, float]) -> Entry:
        cells = [row.cells[at] for at in self._channels]
        try:
            if self._decimal is None and any("," in cell for cell in cells):
                self._decimal = decimal_mark(np.array([cells], np.dtypes.StringDType()), self._options)
        except InputError as error:
            return Entry(fault=str(error))
        values = np.array([number(cell, self._decimal or "point") for cell in cells], dtype=float)
        name = row.stamp if self._name is None else "".join(row.cells[self._name : self._name + 1])
        return Entry(name or None, without_markers(values, self._marker), dict(settings), self._other_header)
