"""Finding the table among a file's cells: its rows, its columns, its header and what the file states."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.axis import parse_unit
from prismless.arrays.labels import counts
from prismless.arrays.types import Flags, Floats
from prismless.errors import InputError, brief
from prismless.files.options import Options
from prismless.files.tables.cells import Cells, without_markers
from prismless.files.tables.names import names_axis, names_labels, other_unit_in, unit_in
from prismless.files.tables.settings import Settings, gathered, is_value
from prismless.files.tables.table import Side, Table, monotonic

Rows = NDArray[np.intp]
# Names, units and comments may each have a row.
_HEADER_ROWS = 3
_STATEMENTS = {
    "x": r"(?:(?:x|wavelength)[ _-]?(?:axis)?[ _-]?(?:units?|mode|label)|axisunit\[1\])\W+(.+)|(nm|cm-1|um)$",
    "y": r"(?:y|level|power)[ _-]?(?:axis)?[ _-]?(?:units?|mode|label)[\s:=]+(.+)",
    "missing": r"(?:no[ _]?data|missing|fill|ignore|bad)(?:[ _]?(?:data|values?|is|are))*[\s:=]+(\S+)$"
    r"|(\S+) ?= ?(?:no[ _]?data|missing)",
}
_LISTED_NAME = re.compile(r"[#%\s]*(?:label|col(?:umn)?)[ _.#]*(\d{1,4}) ?[:=] *(\S.*)", re.I)
# So many rows may hold notes, while more make a table.
_FEW = 8


def find_table(
    cells: Cells, options: Options, readings: bool = False, messages: Mapping[int, str] = {}
) -> Table:
    """The table among the cells. `messages` are the lines of a log of `readings` that state settings."""
    if not np.isfinite(cells.numbers).any():
        raise InputError("there are no numbers in it")
    _read_renamed_numbers(cells)
    # Where readings stand in columns, a row may hold a setting for each of them.
    for row in np.flatnonzero((cells.length > 2) & ~cells.numeric.any(axis=1) & readings):
        typed = np.flatnonzero(cells.text[row, 1:] != "") + 1
        if len(typed) > 1 and all(map(is_value, cells.text[row, typed].tolist())):
            cells.text[row, 0] = _read_setting_cells(cells, cells.text[row, 0], (row, typed), options)
    typical = _typical_columns(cells)
    body, stated = _body(cells, typical)
    body = _without_header_fields(cells, body, typical)
    heads = _header_rows(cells, body[0], typical)
    if not len(heads) and options.header is not False and _has_empty_corner(cells, body, typical):
        heads, body = body[:1], body[1:]
    heads, body = _with_numeric_heading(cells, body, heads, typical)
    body, heads = _without_repeated_headers(cells, body, heads, typical, options)
    listed = _listed_names(cells, body[0], typical)
    heads = heads[:0] if listed is not None else heads
    names = _column_names(cells, heads, typical) if listed is None else listed
    stated |= _shared_heading(cells, heads, typical, names)
    names[:] = [
        _read_setting_cells(cells, name, (body, at), options) for at, name in enumerate(names.tolist())
    ]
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
    notes = _notes(cells, body)
    headless = {line: text for line, text in notes.items() if line not in cells.line[heads[:1]]}
    rows = Side("line", cells.line[body], settings=_settings(cells, body, headless | dict(messages), options))
    if grouping.any():
        rows = replace(rows, groups=np.array(cells.text[body, np.argmax(grouping)].tolist()))
    if (naming := worded & filled & ~grouping).any():
        at = np.argmax(naming * (1 + titled))
        rows = replace(rows, names=np.array(cells.text[body, at].tolist()), title=str(names[at]))
    elif cells.stamps is not None and any(cells.stamps[body]):
        rows = replace(rows, names=cells.stamps[body], title="time")
    corner = next(filter(names_axis, names[~data].tolist()), rows.title)
    columns = Side(
        "column",
        np.flatnonzero(data) + 1,
        np.array(names[data].tolist()) if len(heads) or listed is not None else None,
        title=corner,
    )
    if len(heads) and cells.numeric[heads[0], data][1:].sum() > data[1:].sum() / 2:
        if cells.numeric[heads[0], cells.length[body].max() :].any():
            raise InputError(f"line {cells.line[heads[0]]} has more fields than the lines below it")
        columns = replace(columns, numbers=cells.numbers[heads[0], data])
    stated |= _stated(notes.values())
    values = without_markers(cells.numbers[np.ix_(body, data)], stated.get("missing", ""))
    table = Table(values, cells.text[np.ix_(body, data)], rows, columns, stated)
    _blank_slipped(table, cells, body, (names == "") & ~worded, readings)
    if not readings and (empty := names[(names != "") & (words + numbers == 0)].tolist()):
        table = table.remarking(f"left out {brief(empty)} (no values)")
    return _accounted(table, cells, body, heads, (numbers > 0) & ~data & ~titled & ~grouping)


def _typical_columns(cells: Cells) -> Rows:
    """The table's columns: the numeric ones of the kind of row that holds most of the numbers."""
    packed = np.packbits(cells.numeric, axis=1)
    _, examples, repeats = np.unique(packed.view(f"V{packed.shape[1]}"), True, return_counts=True)
    return np.flatnonzero(cells.numeric[examples[np.argmax(repeats * cells.numeric[examples].sum(axis=1))]])


def _body(cells: Cells, typical: Rows) -> tuple[Rows, dict[str, str]]:
    """The table's rows, damaged ones included, and a statement `cut` if its last row is incomplete."""
    numeric, text, width = cells.numeric[:, typical], cells.text[:, typical], len(typical)
    found, words = numeric.sum(axis=1), ~numeric & (text != "")
    wide, follows = cells.length > typical[-1], np.diff(cells.line, prepend=-9) == 1
    # A row that is damaged or empty belongs to the table, so that it is reported rather than lost.
    damaged = (numeric[:, 0] & (words.sum(axis=1) <= found)) | (wide & (found > 0) & ~words.any(axis=1))
    damaged &= follows | cells.numeric[:, 0] | (2 * found > width)  # Unlike a setting after a gap.
    empty = wide & (text == "").all(axis=1) & ((cells.text != "").sum(axis=1) == 1)
    named = wide & words[:, 0] & numeric[:, 1:].all(axis=1) & (width > 1)
    dashes = np.isin(cells.text[:, 0], ("", "-")) & (text == "-").any(axis=1)
    units = dashes & np.isnan(cells.numbers).all(axis=1)

    def is_data(row: int) -> bool:
        """Whether a row above the complete ones is data, and not the header."""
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


def _without_header_fields(cells: Cells, body: Rows, typical: Rows) -> Rows:
    """A header may have a field with a number for each column, as LabVIEW's `Samples 12 12 12`.

    Such rows stand above the line of names, and begin with a word where the data have none.
    """
    keyed = (cells.text[body, 0] != "") & ~cells.numeric[body, 0]
    start = int(np.argmin(keyed))
    names = body[start] - 1
    if (
        keyed.all()
        or names < 0
        or cells.numeric[names, typical].any()
        or (start and body[start - 1] != names)
    ):
        return body
    # The header may be repeated before each segment of the file.
    keys = np.setdiff1d(cells.text[:names, 0].tolist(), cells.text[names, :1].tolist())
    return (
        body[start:][~(keyed & np.isin(cells.text[body, 0].tolist(), keys))[start:]] if keyed.any() else body
    )


def _with_numeric_heading(cells: Cells, body: Rows, heads: Rows, typical: Rows) -> tuple[Rows, Rows]:
    """Under several rows of headings, a last one may give each column a number and leave the axis empty."""
    if len(heads) and len(body) > 1 and names_axis(cells.text[heads[0], typical[0]]):
        names = cells.text[heads[0], typical].tolist()
        if not cells.text[body[0], typical[0]] and (len(heads) > 1 or len(set(names)) < len(names)):
            return np.append(heads, body[0]), body[1:]
    return heads, body


def _listed_names(cells: Cells, first: int, typical: Rows) -> NDArray[Any] | None:
    """The columns' names, if the header lists them one on each line: `Column 1: wavelength (nm)`."""
    rows = (" ".join(filter(None, row[:4])) for row in cells.text[max(first - 1000, 0) : first].tolist())
    listed = {int(found[1]) - 1: found[2] for row in rows if (found := _LISTED_NAME.match(row))}
    if sorted(listed) != list(range(typical[-1] + 1)):
        return None
    return np.array([listed.get(at, "") for at in range(cells.text.shape[1])], np.dtypes.StringDType())


def _read_renamed_numbers(cells: Cells) -> None:
    """pandas renames a repeated heading such as 560.25 to 560.25.1."""
    for row, at in np.argwhere(cells.numeric[:_FEW, :-1] & ~cells.numeric[:_FEW, 1:]):
        if cells.text[row, at + 1] == f"{cells.text[row, at]}.1":
            cells.numbers[row, at + 1], cells.numeric[row, at + 1] = cells.numbers[row, at], True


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
    return np.array(names, dtype=np.dtypes.StringDType())


def _shared_heading(cells: Cells, heads: Rows, typical: Rows, names: NDArray[Any]) -> dict[str, str]:
    """A heading such as `Abs` that gave way to the samples' names still says what their values are."""
    typed = cells.text[heads[0]] if len(heads) else names
    replaced = {str(typed[at]) for at in typical if not names[at].startswith(typed[at])}
    return {"y": replaced.pop()} if len(replaced) == 1 else {}


def _read_setting_cells(cells: Cells, name: str, place: tuple[Any, Any], options: Options) -> str:
    """Settings are often typed with a unit, as `16x` or `100 ms`. Returns their name with that unit."""
    settings = Settings(options.exposure_names, cells.decimal)
    if not settings.is_setting(name) or cells.numeric[place].all():
        return name
    found = gathered(settings.state(name, text) for text in cells.text[place].tolist())
    for values in found.values():
        cells.numbers[place], cells.numeric[place] = values, True
    return next(iter(found), name)


def _notes(cells: Cells, body: Rows) -> dict[int, str]:
    """The text of the rows that are not data, down to the table's end, by their lines."""
    return {
        int(cells.line[row]): " ".join(filter(None, cells.text[row, :8].tolist()))[:200].strip("#/_ ")
        for row in np.setdiff1d(np.arange(body[-1]), body)
    }


def _stated(notes: Iterable[str]) -> dict[str, str]:
    """The units of the axis (`x`) and of the values (`y`), and the marker for `missing` values."""
    matches = ((key, re.match(pattern, note, re.I)) for note in notes for key, pattern in _STATEMENTS.items())
    return {key: found[found.lastindex or 0] for key, found in matches if found}


def _settings(cells: Cells, body: Rows, notes: dict[int, str], options: Options) -> dict[str, Floats]:
    """For each row, the settings that the notes above it state."""
    settings, lines = Settings(options.exposure_names, cells.decimal), sorted(notes)
    states = gathered([{}, *(settings.hear(notes[line], line > cells.line[body[0]]) for line in lines)])
    return {name: values[np.searchsorted(lines, cells.line[body])] for name, values in states.items()}


def _blank_slipped(table: Table, cells: Cells, body: Rows, unnamed: Flags, readings: bool) -> None:
    """In a line with too few or too many fields, no number can be trusted to be in its column."""
    width = table.columns.places[-1]
    slipped = cells.length[body] < width
    if not readings:
        # Of spectra that stand side by side, the last may end early.
        slipped &= body < body[~slipped].max(initial=0)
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
    return table.passing_over("line", cells.line[outside]).passing_over("column", np.flatnonzero(beside) + 1)
