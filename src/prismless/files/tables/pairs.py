"""Logs that name each value, such as `F1:123` or `V[1.00]`, on one line or on many.

A reading is a run of name-value pairs that ends when a name repeats.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from statistics import median_high
from typing import NamedTuple

import numpy as np

from prismless.errors import InputError, brief
from prismless.files.options import Options
from prismless.files.tables.cells import Row, cells_of, decimal_mark, is_number, without_markers
from prismless.files.tables.lines import TIME, Line, sample_of, split
from prismless.files.tables.settings import TIME_UNIT, Settings, gathered
from prismless.files.tables.table import Side, Table

Pairs = list[tuple[str, str]]
_NAME_START = r"(?:[^\W\d]|\d+ ?nm)"
_PAIR = re.compile(
    r"[\s,;|>]*(?:"
    # SparkFun's V[1.00], and F1 [ 167] ===== with a bar graph
    rf"({_NAME_START}[^:=,;|\t\[]{{0,40}})\[ *([^\s\]]+) *\](?! *[:=] *[-+.\w])[ =#*]*"
    # ESPHome's 'F1': Sending state 167.00 # with 0 decimals of accuracy
    r"|'([^']{1,60})'(?:: (?:Sending state|Got value)| >>) (\S+).*"
    # F1: 167, F1=167 and "F1": 167, where a unit may follow
    rf"""|["']?({_NAME_START}[^:=,;|\t"']{{0,40}})["']?\s*[:=]\s*(?![^\W\d]\w*[:=\[])"""
    rf"""("[^"]*"|[^\s,;|]+(?:(?<=\d),\d+(?=[\s;|]|$))?(?: {TIME_UNIT}(?! *[:=]))?)"""
    r"(?: [%°µa-zA-Z][\w/^]{0,11}(?=[,;|]|\s*$))?)"
)
_CLOCK = re.compile(r"(\d[\d.]*)[\s,;|]+(?!nm)")
_TAG = re.compile(r"[^:=,;\t]{1,40}:\s+(?=[^\W\d])")
_TIME = re.compile(TIME)
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[ T]")
_CHANNEL_NUMBER = re.compile(r"(?<![a-z])(?:f|ch|channel)[ _]?(\d{1,3})(?!\d)", re.I)
# The lines that tell which pairs make a reading.
_OPENING = 5000


class _Paired(NamedTuple):
    line: Line
    pairs: Pairs
    after_blank: bool

    @property
    def names(self) -> list[str]:
        return [name for name, _ in self.pairs]


@dataclass(frozen=True)
class Form:
    """Which pairs make a reading, and how they are written.

    Attributes
    ----------
    names
        Those of a reading, from its first. A name may occur twice.
    lines
        The number of lines that a reading takes.
    in_rows
        Whether names and values are the cells of a table, such as `F1,167`, with or without a time.
    order
        For a table that lists all the values of one name before the next, the lines in the order of time.
    repeated
        Whether a second reading has begun, which proves that the names are all there.
    """

    names: tuple[str, ...]
    lines: int
    in_rows: bool
    repeated: bool
    order: list[Line] | None = None


def find_form(lines: list[Line], settings: Settings, rows_may_pair: bool) -> Form | None:
    """The form of a log of pairs, or None for a table."""
    lines_with_pairs = _paired(lines[:_OPENING], settings, in_rows=False)
    form = _form(lines_with_pairs, in_rows=False)
    if form is not None:
        # The header of a table holds pairs too.
        others = [line for line in lines[:_OPENING] if _is_row(line.text) and not _pairs_in(line.text)]
        paired = sum(name in form.names for each in lines_with_pairs for name in each.names)
        numbers = sum(len(re.findall(r"[\d.]+", line.text)) for line in others)
        if (form.repeated and paired > numbers) or len(others) < 1 + (form.lines == 1 and paired > numbers):
            return form
    sample = sample_of(lines)
    if not rows_may_pair or 2 * sum(bool(_row_pairs(line)[1]) for line in sample) <= len(sample):
        return None
    rows, order = _paired(lines, settings, in_rows=True), None
    if 2 * sum(a.names == b.names for a, b in pairwise(rows)) >= max(len(rows) - 1, 1) and rows[0].line.stamp:
        rows = _in_time_order(rows)
        order = [each.line for each in rows]
    form = _form(rows[:_OPENING], in_rows=True)
    if form is None or not form.repeated or len(form.names) < 3:
        return None
    # A column of counts repeats itself by chance, but not in a cycle.
    cyclic = np.mean([a.names == b.names for a, b in zip(rows, rows[form.lines :], strict=False)] or 0) > 0.5
    return replace(form, order=order) if cyclic or not is_number(form.names[0]) else None


def _pairs_in(text: str, start: int = 0) -> Pairs:
    """The names and values of a line that is all pairs, after any clock or a tag such as `Reading:`."""
    if not re.search(r"[:=\[']", text):
        return []
    text = re.sub(r'"[^"]*"\s*:\s*\{|[{}]', "", text) if "{" in text else text  # JSON may nest them.
    clock = _CLOCK.match(text, start)
    pairs, end = ([("time", clock[1])], clock.end()) if clock else ([], start)
    while pair := _PAIR.match(text, end):
        name, value = (part for part in pair.groups() if part is not None)
        pairs.append((name.strip(), value.strip("\"'")))
        end = pair.end()
    numbers = sum(is_number(value.split(" ")[0]) for _, value in pairs[bool(clock) :])
    if not text[end:].strip(" \t,;|") and (numbers or len(pairs) > 2):
        return pairs
    return _pairs_in(text, tag.end()) if not start and (tag := _TAG.match(text)) else []


def _row_pairs(text: str) -> tuple[str, Pairs]:
    """Any time or sample, and the pairs, of a row such as `F1,167`, `10:00:01,F1,167` or `F1 167 F2 102`."""
    separator = next((mark for mark in "\t;," if mark in text), " ")
    cells = [cell.strip() for cell in split(text[:1000].rstrip(separator), separator)]
    if separator == " " and len(cells) > 2 and not any(map(is_number, cells[:-1])):
        cells = [" ".join(cells[:-1]), cells[-1]]
    stamp = ""
    times, numbers = ([cell for cell in cells if test(cell)] for test in (_TIME.fullmatch, is_number))
    words = [cell for cell in cells if cell not in ("", *times)]
    if len(times) == len(numbers) == 1 and len(words) > 1:
        # A database lists a time, a name and a value in any order, perhaps among remarks.
        stamp, cells = times[0], [words[abs(words.index(numbers[0]) - 1)], numbers[0]]
    elif len(cells) % 2 and len(cells) > 1 and (cells[0] in times or not is_number(cells[1])):
        stamp = cells.pop(0)
    names, values = cells[::2], cells[1::2]
    # A wavelength may be the name of a row's only value.
    named = len(names) == 1 or not any(map(is_number, names))
    paired = named and len(names) == len(values) and all(names) and all(map(is_number, values))
    return (stamp, list(zip(names, values, strict=True))) if paired else ("", [])


def _parsed(line: Line, in_rows: bool) -> tuple[Line, Pairs]:
    stamp, pairs = _row_pairs(line.text) if in_rows else ("", _pairs_in(line.text))
    return line._replace(stamp=stamp or line.stamp), pairs


def _paired(lines: list[Line], settings: Settings, in_rows: bool) -> list[_Paired]:
    """The lines that hold pairs. One that holds only settings is a message."""
    found, after_blank = [], False
    for line in lines:
        line, pairs = _parsed(line, in_rows)
        if not all(settings.is_setting(name) for name, _ in pairs):
            found.append(_Paired(line, pairs, after_blank))
        after_blank = not line.text.strip()
    return found


def _is_row(text: str, least: int = 1) -> bool:
    """Whether a line could be the row of a table, with at `least` so many numbers."""
    cells = re.split(r"[\s,;|]+", text[-200:].strip(" \t,;|"))
    numeric = [is_number(cell.strip('"')) and bool(re.search(r"\d", cell)) for cell in cells]
    return sum(numeric) >= least and (numeric[-1] or 2 * sum(numeric) > len(cells))


def _in_time_order(rows: list[_Paired]) -> list[_Paired]:
    """Values of one time take the order that they have in the last reading."""
    first_seen = {stamp: at for at, stamp in enumerate(dict.fromkeys(each.line.stamp for each in rows))}
    is_time = _ISO_TIME.match(rows[0].line.stamp)
    rows = sorted(rows, key=lambda each: each.line.stamp if is_time else first_seen[each.line.stamp])
    rank = {each.names[0]: at for at, each in enumerate(rows)}
    return sorted(rows, key=lambda each: (each.line.stamp, rank[each.names[0]])) if is_time else rows


def _form(lines: list[_Paired], in_rows: bool) -> Form | None:
    """The commonest cycle of names, from one line that holds a recurring name to the next."""
    if not lines:
        return None
    counts = Counter(name for each in lines for name in set(each.names))
    # Messages at the start are rarer than a reading's names, and a name that it holds twice is more frequent.
    usual = max(median_high(counts[each.names[0]] for each in lines), 2)
    leaders = (each.names[0] for each in lines if counts[each.names[0]] > 1)
    leader = next((name for name in leaders if abs(counts[name] - usual) <= max(usual // 4, 1)), None)
    starts = [at for at, each in enumerate(lines) if leader in each.names] or [0]
    cycles: dict[tuple[str, ...], list[slice]] = {}
    for start, stop in pairwise([*starts, len(lines)]):
        names = tuple(name for each in lines[start:stop] for name in each.names)
        cycles.setdefault(names, []).append(slice(start, stop))
    span = cycles[max(cycles, key=lambda names: (len(cycles[names]), len(names)))][0]
    cycle = lines[span]
    first = _first_of(cycle, lines[span.stop]) if span.stop < len(lines) else 0
    names = tuple(name for each in cycle[first:] + cycle[:first] for name in each.names)
    return Form(names, len(cycle), in_rows, leader is not None) if len(names) > 1 else None


def _first_of(cycle: list[_Paired], following: _Paired) -> int:
    """Which line of a cycle begins a reading. The log itself may begin in the middle of one."""
    after_blank = [each.after_blank for each in (following, *cycle[1:])]
    if sum(after_blank) == 1:
        return after_blank.index(True)
    numbered = (_CHANNEL_NUMBER.findall(each.names[0]) for each in cycle)
    numbers = [(at, int(found[-1])) for at, found in enumerate(numbered) if found]
    falls = [at for (_, before), (at, after) in pairwise(numbers) if after < before]
    if len(falls) == 1 and len(numbers) > 2:
        return falls[0]
    times = [re.search(r"(\d+):(\d\d):(\d\d(?:\.\d+)?)", each.line.stamp) for each in (*cycle, following)]
    if not all(times) or len(cycle) < 3 or (numbers and numbers[0][0] == 0):
        return 0
    pauses = np.roll(np.diff([np.array(time.groups(), float) @ (3600, 60, 1) for time in times if time]), 1)
    return int(pauses.argmax()) if pauses.max() > 3 * np.sort(pauses)[-2] else 0


@dataclass
class Run:
    """One reading: its first line, its cells in the order of the form's names, and its settings."""

    line: Line
    cells: list[str | None]
    settings: dict[str, float] = field(default_factory=dict)

    @property
    def is_whole(self) -> bool:
        return None not in self.cells and "" not in self.cells

    @property
    def row(self) -> Row:
        return Row(self.line.number, self.line.stamp, [cell or "NaN" for cell in self.cells])


class Runs:
    """Gathers pairs into readings, a line at a time."""

    def __init__(self, form: Form, settings: Settings) -> None:
        self._form, self._settings = form, settings
        self._places = {name: np.flatnonzero(np.array(form.names) == name).tolist() for name in form.names}
        self._named = re.compile(rf"""(?<!\w)({"|".join(map(re.escape, self._places))})["']?\s*[:=\[]""")
        self._run: Run | None = None
        self._has_begun = False

    def add(self, line: Line) -> list[Run] | None:
        """The readings that this line ends, or None if it is no part of one."""
        line, pairs = _parsed(line, self._form.in_rows)
        # Of a line that was cut or garbled, only the names can be trusted.
        pairs = pairs or [(name, "") for name in self._named.findall(line.text)]
        ours = [(name, value) for name, value in pairs if name in self._places]
        if all(self._settings.is_setting(name) for name, _ in ours):
            is_plain = self._settings.are_stated_in(line.text)
            self._settings.hear(line.text if is_plain else ", ".join(map(": ".join, pairs)), self._has_begun)
            return None
        self._has_begun = True
        counts = Counter(name for name, _ in ours)
        # Where lines were lost, a name that comes too early must not fill a gap in the reading before.
        filled = [at for at, cell in enumerate(self._run.cells) if cell is not None] if self._run else []
        repeats = any(max(self._free(name), default=-1) < max(filled, default=0) for name in counts)
        ended = self.end() if repeats or self._form.lines == 1 else []
        current = self._settings.current
        run = self._run = self._run or Run(line, [None] * len(self._form.names), dict(current))
        # Neither two lines that ran together nor a reading with two gains can be used.
        mixed = any(len(self._places[name]) < count for name, count in counts.items())
        # A reading of one line that lacks a pair may have been cut within a number.
        mixed |= self._form.lines == 1 and len(ours) < len(self._form.names)
        mixed |= any(abs(current[name] - value) > 0 for name, value in run.settings.items())
        for name, value in pairs:
            if self._settings.is_setting(name):
                self._settings.state(name, value)
        run.settings = dict(current)
        for name, value in ours:
            for at in self._free(name)[:1]:
                run.cells[at] = "" if mixed else value
        return ended if None in run.cells and self._form.lines > 1 else [*ended, *self.end()]

    def end(self) -> list[Run]:
        """Any reading that has begun."""
        run, self._run = self._run, None
        return [] if run is None else [run]

    def _free(self, name: str) -> list[int]:
        return [at for at in self._places[name] if self._run is None or self._run.cells[at] is None]


def pair_table(lines: list[Line], form: Form, options: Options) -> Table:
    """A row for each reading. One that is cut at either end of the log is left out."""
    settings, passed = Settings(options.exposure_names), []

    def all_runs() -> Iterator[Run]:
        runs = Runs(form, settings)
        for line in form.order or lines:
            if (ended := runs.add(line)) is None and _is_row(line.text, least=2):
                passed.append(line.number)
            yield from ended or ()
        yield from runs.end()

    runs = list(all_runs())
    passed += [runs.pop(end).line.number for end in (0, -1) if runs and not runs[end].is_whole]
    if not runs:
        raise InputError(f"no reading in it has all of {brief(form.names)}")
    if form.in_rows and options.decimal is None:
        # The values stood in one column, which tells more about their decimal mark than each channel does.
        column = np.array([[cell] for run in runs for cell in run.row.cells], np.dtypes.StringDType())
        options = options.model_copy(update={"decimal": decimal_mark(column, options)})
    cells, names = cells_of(lambda: (run.row for run in runs), options), np.array(form.names)
    others = np.array([not settings.is_setting(name) for name in form.names])
    data = others & (2 * cells.numeric.sum(axis=0) > len(runs))
    if not data.any():
        raise InputError("there are labels but no data")
    rows = Side("line", cells.line, cells.stamps, title="time" * (cells.stamps is not None))
    for at in np.flatnonzero(others & ~data)[:1]:
        rows = replace(rows, names=np.array(cells.text[:, at].tolist()), title=form.names[at])
    rows = replace(rows, settings=gathered(run.settings for run in runs))
    columns = Side("column", np.flatnonzero(data) + 1, names[data])
    if all(map(is_number, columns.headings)):
        columns = replace(
            columns, numbers=cells_of(lambda: [Row(0, "", columns.headings)], options).numbers[0]
        )
    table = Table(without_markers(cells.numbers[:, data]), cells.text[:, data], rows, columns, is_log=True)
    return table.passing_over("line", sorted(passed))
