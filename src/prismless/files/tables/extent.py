"""Finding the table among a file's cells: its rows, its columns, its header and what the file states."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.axis import parse_unit
from prismless.arrays.labels import counts
from prismless.arrays.types import Flags, Floats
from prismless.errors import InputError, brief
from prismless.files.options import Options
from prismless.files.tables.cells import LARGEST, Cells, number
from prismless.files.tables.names import meaning, names_axis, names_labels, other_unit_in, unit_in
from prismless.files.tables.table import Side, Table, monotonic

Rows = NDArray[np.intp]
_HEADER_ROWS = 3
_STATEMENTS = {
    "x": r"(?:(?:x|wavelength)[ _-]?(?:axis)?[ _-]?(?:units?|mode|label)|axisunit\[1\])\W+(.+)|(nm|cm-1|um)$",
    "y": r"(?:y|level|power)[ _-]?(?:axis)?[ _-]?(?:units?|mode|label)[\s:=]+(.+)",
    "missing": r"(?:no[ _]?data|missing|fill|ignore|bad)(?:[ _]?(?:data|values?|is|are))*[\s:=]+(\S+)$"
    r"|(\S+) ?= ?(?:no[ _]?data|missing)",
}
_SETTING = re.compile(
    r"([^\d:=,;]{1,40}?)[\s:=]+(\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)(?![.,]?\d) ?([mµu]?s\b)?", re.I
)
_MARKER = re.compile(r"-(9{3,}(\.\d+)?|3276[78]|10{5,}|1e\+\d+)")
_FEW = 8


def find_table(cells: Cells, options: Options) -> Table:
    if not np.isfinite(cells.numbers).any():
        raise InputError("there are no numbers in it")
    typical = _typical_columns(cells)
    body, stated = _body(cells, typical)
    heads = _header_rows(cells, body[0], typical)
    if not len(heads) and options.header is not False and _has_empty_corner(cells, body, typical):
        heads, body = body[:1], body[1:]
    body, heads = _without_repeated_headers(cells, body, heads, typical, options)
    names = _column_names(cells, heads, typical)
    stated |= _shared_heading(cells, heads, typical, names)
    _read_settings(cells, body, names)
    numbers = (~np.isnan(cells.numbers[body])).sum(axis=0)
    words = (~cells.numeric[body] & (cells.text[body] != "")).sum(axis=0)
    # Samples may be called 1, 2 and dark. Notes beside the table fill too few cells to name its rows.
    titled = np.array([names_labels(name) and not names_axis(name) for name in names.tolist()])
    grouping, filled = np.strings.lower(names) == "group", 2 * (words + numbers) > len(body)
    worded = (words > numbers) | (titled & (words > 0)) | grouping
    data = cells.numeric[body].any(axis=0) & ~worded
    block = np.cumsum((words + numbers == 0) & (names == ""))
    joined = np.isin(block, block[typical]) | (numbers >= _FEW)
    data &= ((names != "") & joined) | filled | np.isin(np.arange(len(names)), typical)
    if not data.any():
        raise InputError("there are labels but no data")
    rows = Side("line", cells.line[body])
    if grouping.any():
        rows = replace(rows, groups=np.array(cells.text[body, np.argmax(grouping)].tolist()))
    if (naming := worded & filled & ~grouping).any():
        at = np.argmax(naming * (1 + titled))
        rows = replace(rows, names=np.array(cells.text[body, at].tolist()), title=str(names[at]))
    elif cells.stamps is not None and any(cells.stamps[body]):
        rows = replace(rows, names=cells.stamps[body], title="time")
    corner = next(filter(names_axis, names[~data].tolist()), rows.title)
    columns = Side("column", np.flatnonzero(data) + 1, names[data] if len(heads) else None, title=corner)
    if len(heads) and cells.numeric[heads[0], data][1:].sum() > data[1:].sum() / 2:
        if cells.numeric[heads[0], cells.length[body].max() :].any():
            raise InputError(f"line {cells.line[heads[0]]} has more fields than the lines below it")
        columns = replace(columns, numbers=cells.numbers[heads[0], data])
    stated |= _stated(cells, body)
    values = _without_markers(cells.numbers[np.ix_(body, data)], stated.pop("missing", ""))
    table = Table(values, cells.text[np.ix_(body, data)], rows, columns, stated)
    _blank_slipped(table, cells, body, unnamed=(names == "") & ~worded)
    return _accounted(table, cells, body, heads, (numbers > 0) & ~data & ~titled & ~grouping)


def _typical_columns(cells: Cells) -> Rows:
    """The columns in which the rows that hold most of the file's numbers have theirs."""
    packed = np.packbits(cells.numeric, axis=1)
    _, examples, repeats = np.unique(packed.view(f"V{packed.shape[1]}"), True, return_counts=True)
    return np.flatnonzero(cells.numeric[examples[np.argmax(repeats * cells.numeric[examples].sum(axis=1))]])


def _body(cells: Cells, typical: Rows) -> tuple[Rows, dict[str, str]]:
    """The full rows, those between and beside them that fit, and any last one that was cut."""
    numeric, text, width = cells.numeric[:, typical], cells.text[:, typical], len(typical)
    found, words = numeric.sum(axis=1), ~numeric & (text != "")
    wide, follows = cells.length > typical[-1], np.diff(cells.line, prepend=-9) == 1
    # A row that is damaged or empty belongs to the table, so that it is reported rather than lost.
    damaged = (numeric[:, 0] & (words.sum(axis=1) <= found)) | (wide & (found > 0) & ~words.any(axis=1))
    damaged &= follows | cells.numeric[:, 0] | (2 * found > width)  # Not so a setting after a gap.
    empty = wide & (text == "").all(axis=1) & ((cells.text != "").sum(axis=1) == 1)
    named = wide & words[:, 0] & numeric[:, 1:].all(axis=1) & (width > 1)
    dashes = np.isin(cells.text[:, 0], ("", "-")) & (text == "-").any(axis=1)
    units = dashes & np.isnan(cells.numbers).all(axis=1)

    def is_data(row: int) -> bool:
        """Of a row above the full ones, which may be the header instead."""
        under_header = row > 0 and follows[row] and words[row - 1].all()
        if named[row] and not names_labels(text[row, 0]):
            mistyped = bool(re.match(r"\W?\d", text[row, 0]))
            return under_header or mistyped or not monotonic(cells.numbers[row, typical[1:]])
        return damaged[row] or (empty[row] and row > 0 and (under_header or empty[row - 1]))

    full = np.flatnonzero(found == width)
    # A few rows of settings or peaks may stand above the line that names the axis.
    for row in np.flatnonzero(words.all(axis=1)[: full[min(_FEW, len(full) // 5)]]):
        full = full[full > row] if any(map(names_axis, text[row].tolist())) else full
    first, last = full[np.argmin(units[full])], full[-1]
    while first > 0 and wide[first - 1] and not units[first - 1] and is_data(first - 1):
        first -= 1
    while last + 1 < len(found) and (damaged[row := last + 1] or named[row] or (empty[row] and follows[row])):
        last = row
    cut = {"cut": f"line {cells.line[last]} has {cells.length[last]} of {typical[-1] + 1} fields"}
    is_cut = not wide[last] and wide[last - 1]
    comment = np.strings.startswith(cells.text[:, 0], "#") & (words[:, 0] | (found == 0))
    message = ~wide | ((words.sum(axis=1) == 1) & (found == 0) & (width > 1))
    rows = np.arange(first, last + 1 - is_cut)
    rows = rows[~(comment | (message & (2 * found < width) & ~numeric[:, 0]))[rows]]
    return rows, cut if is_cut else {}


def _header_rows(cells: Cells, first: int, typical: Rows) -> Rows:
    """The rows just above the table that are as wide as it, with the one that names its columns first."""

    def heads(row: int) -> bool:
        text = cells.text[row, typical]
        setting = len(typical) == 2 and (cells.numeric[row, typical[1]] or row < first - 1)
        setting |= row < first - 1 and (cells.text[row, typical[-1] + 1 :] != "").any()
        if names_axis(text[0]):
            return bool(cells.length[row] > typical[-1] and (text[1:] != "").any()) or len(typical) == 1
        filled = bool((text[len(text) > 1 :] != "").all())
        return filled and not setting and not cells.numeric[row, typical].all()

    def rank(row: int) -> tuple[bool, bool]:
        text = cells.text[row][cells.text[row] != ""].tolist()
        return any(parse_unit(cell.strip("()[]")) for cell in text), not names_labels(text[0])

    above = np.arange(first - 1, max(first - _HEADER_ROWS, 0) - 1, -1)
    named = sorted(filter(heads, above.tolist()), key=rank)[:1]
    return np.array([*named, *(row for row in above if named and row != named[0])], dtype=np.intp)


def _has_empty_corner(cells: Cells, body: Rows, typical: Rows) -> bool:
    """Whether the first row is nothing above the rows' labels, and then numbers in order."""
    start = int(np.argmax(~np.isnan(cells.numbers[body[0], typical])))
    line, unnamed = cells.numbers[body[0], typical[start:]], (cells.text[body[0], : typical[0]] == "").all()
    return len(body) > 1 and start > 0 and unnamed and (counts(line) or (len(line) > 2 and monotonic(line)))


def _without_repeated_headers(
    cells: Cells, body: Rows, heads: Rows, typical: Rows, options: Options
) -> tuple[Rows, Rows]:
    """A device that restarts prints its header again. Any other header begins another table."""
    text = cells.text[np.ix_(body, typical)]
    words = ~cells.numeric[np.ix_(body, typical)] & (text != "")
    worded = words.all(axis=1) & (text != text[:, :1]).any(axis=1)
    heads = heads if len(heads) else body[worded][:1]
    for row in body[worded]:
        again = (cells.text[np.ix_(heads, typical)] == cells.text[row, typical]).all(axis=1).any()
        if not again or (row == heads[0] and names_axis(cells.text[row, typical[0]])):
            skip = options.flag("skip", str(cells.line[row] - 1))
            raise InputError(f"line {cells.line[row]} heads another table: split the file, or give {skip}")
    return body[~worded], heads


def _column_names(cells: Cells, heads: Rows, typical: Rows) -> NDArray[Any]:
    """With any unit from the rows beside the header, and with the samples' names where headings repeat."""
    names = cells.text[heads[0]].tolist() if len(heads) else [""] * cells.text.shape[1]
    data = [at for at in typical if not names_axis(names[at])]
    for row in cells.text[heads[1:]].tolist():
        samples = [row[at] or (row[at - 1] if names_axis(names[at - 1]) else "") for at in data]
        if len({names[at] for at in data} - {""}) < len(data) == len(set(samples) - {""}):
            for at, sample in zip(data, samples, strict=True):
                names[at] = f"{sample} ({names[at]})" if "dB" in names[at] else sample
        for at in typical:
            unit = parse_unit(row[at].strip("()[]")) or (names_axis(names[at]) and other_unit_in(row[at]))
            if re.match(r"[(\[]?(%|dB)", row[at]) or (unit and not unit_in(names[at])):
                names[at] += f" {row[at]}"
    return np.array(names)


def _shared_heading(cells: Cells, heads: Rows, typical: Rows, names: NDArray[Any]) -> dict[str, str]:
    """A heading such as `Abs` that gave way to the samples' names still says what their values are."""
    typed = cells.text[heads[0]] if len(heads) else names
    replaced = {str(typed[at]) for at in typical if not names[at].startswith(typed[at])}
    return {"y": replaced.pop()} if len(replaced) == 1 else {}


def _read_settings(cells: Cells, body: Rows, names: NDArray[Any]) -> None:
    """Exposure settings are often typed with their unit, as `16x` or `100 ms`."""
    for at in np.flatnonzero([meaning(name) == "exposure" for name in names.tolist()]):
        typed = [re.fullmatch(r"(\D*)(\d+\.?\d*)(\D*)", cell[:40]) for cell in cells.text[body, at].tolist()]
        if not cells.numeric[body, at].any() and any(typed):
            if len({found and (found[1], found[3]) for found in typed} - {None}) != 1:
                raise InputError(f"{names[at]} has several units: write it as numbers in one")
            cells.numbers[body, at] = [float(found[2]) if found else np.nan for found in typed]
            cells.numeric[body, at] = True


def _stated(cells: Cells, body: Rows) -> dict[str, str]:
    """The units, the marker for missing values and the exposure settings, in lines that are not data."""
    stated: dict[str, str] = {}
    for row in np.setdiff1d(np.arange(body[-1]), body):
        line = " ".join(cells.text[row, :8].tolist())[:200].strip("#/_ ")
        for key, pattern in _STATEMENTS.items():
            if found := re.match(pattern, line, re.I):
                stated[key] = found[found.lastindex or 0]
        for found in _SETTING.finditer(line):
            name = found[1].strip() + (f" ({found[3]})" if found[3] else "")
            if meaning(name) == "exposure" and row < body[0]:
                stated[name] = found[2]
            elif meaning(name) == "exposure" and stated.get(name) != found[2]:
                stated.setdefault("changed", f"line {cells.line[row]} sets {name} to {found[2]}")
    return stated


def _without_markers(values: Floats, marker: str) -> Floats:
    """A number such as -9999 is a marker only where it stands far below all others."""
    low = np.unique(values[(values < -100) & (values > -LARGEST)])
    stray = low[0] if len(low) == 1 and _MARKER.fullmatch(f"{low[0]:.10g}") else np.nan
    huge = np.isfinite(values) & (np.abs(values) >= LARGEST)
    values[(values == stray) | huge | (values == number(marker))] = np.nan
    return values


def _blank_slipped(table: Table, cells: Cells, body: Rows, unnamed: Flags) -> None:
    """In a line with too few or too many fields, no number can be trusted to be in its column."""
    width = table.columns.places[-1]
    slipped = (cells.length[body] < width) & (body < body[cells.length[body] >= width].max(initial=0))
    if width < len(unnamed):
        slipped |= unnamed[width] & cells.numeric[body, width]
    table.values[slipped], table.text[slipped] = np.nan, f"a line without {width} fields"


def _accounted(table: Table, cells: Cells, body: Rows, heads: Rows, beside: Flags) -> Table:
    """With a remark on the numbers that are not in the table."""
    found = (~np.isnan(cells.numbers)).sum(axis=1)
    # Away from the table, a line with one number is a setting.
    near = np.isin(np.arange(len(found)), np.arange(body[0] - 1, body[-1] + 2))
    outside = (found > 1) | (cells.numeric.any(axis=1) & near)
    outside[body], outside[heads[:1]] = False, False
    for side, places in (("line", cells.line[outside]), ("column", np.flatnonzero(beside) + 1)):
        if len(places):
            listed = f"{side}{'s' * (len(places) > 1)} {brief(places)}"
            table = table.remarking(f"left out {listed} (cut, or outside the table)")
    return table
