"""Finding the table among a file's cells: its numbers, and the text that names its rows and columns."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.types import Floats
from prismless.errors import InputError, unknown_name
from prismless.files.cells import Cells
from prismless.files.names import is_unit, may_name_data, names_axis, names_labels, other_unit_in, unit_in
from prismless.files.options import Options
from prismless.files.summaries import without_summaries

_HEADER_ROWS = 3


@dataclass(frozen=True, eq=False)
class Side:
    """What is known of a table's rows, or of its columns.

    places: the number of each in the file, from 1.
    names: the text that heads each, if any.
    first: the cells of the first one as they were typed, in case it turns out to hold labels.
    groups: the entries under the name `group`.
    led_by_labels: the first one is known to hold labels.
    """

    word: str
    places: NDArray[np.intp]
    names: list[str] | None = None
    first: list[str] | None = None
    groups: list[str] | None = None
    led_by_labels: bool = False


@dataclass(frozen=True, eq=False)
class Table:
    """Numbers whose first row and first column may still be labels. `corner` heads the rows' names."""

    values: Floats
    rows: Side
    columns: Side
    corner: str = ""

    @classmethod
    def of_array(cls, values: Floats, options: Options) -> Table:
        values = values.reshape(len(values), -1).astype(float, copy=False)
        rows, columns = (np.arange(1, size + 1) for size in values.shape)
        if options.column is not None:
            columns = _chosen(options.column, {str(number): number - 1 for number in columns}) + 1
            values = values[:, columns - 1]
        return cls(values, Side("row", rows), Side("column", columns))

    @property
    def flipped(self) -> Table:
        return replace(self, values=self.values.T, rows=self.columns, columns=self.rows)


def monotonic(values: Floats) -> bool:
    with np.errstate(invalid="ignore"):
        steps = np.diff(values.astype(float))
    return bool(np.all(steps > 0) or np.all(steps < 0))


def whole(values: Floats) -> bool:
    return bool(np.all(values == np.round(values)))


def holds_labels(name: str, values: Floats) -> bool:
    """Whether the numbers under `name` are labels. A measured `sample` is neither whole nor in order."""
    values = values[~np.isnan(values)]
    return names_labels(name) and (not may_name_data(name) or whole(values) or monotonic(values))


def find_table(cells: Cells, options: Options) -> Table:
    first, last = _extent(cells)
    body = np.arange(first, last + 1)
    body = body[cells.numeric[body].any(axis=1) | ~np.strings.startswith(cells.text[body, 0], "#")]
    heads = cells.text[body, np.argmax(cells.text[body[-1]] != "")].tolist()
    body = body[: without_summaries(heads, cells.numbers[body])]
    counts = cells.numeric[body].sum(axis=0), (~cells.numeric[body] & (cells.text[body] != "")).sum(axis=0)
    numeric, worded = np.flatnonzero(counts[0] > counts[1]), np.flatnonzero(counts[1] >= counts[0].clip(1))
    if not len(numeric):
        raise InputError(f"no column holds mostly numbers; {_describe(cells, body, 0, options)}")
    names = _column_names(cells, first, numeric)
    name = names or [""] * cells.text.shape[1]
    # Samples may be called 1, 2 and dark, and groups may be numbered.
    grouping = [column for column in (*numeric, *worded) if name[column].lower() == "group"]
    mixed = [c for c in numeric if counts[1][c] and names_labels(name[c]) and not names_axis(name[c])]
    labels = [column for column in sorted({*worded, *mixed}) if column not in grouping]
    labels = sorted(labels, key=lambda column: not names_labels(name[column]))
    numeric = np.setdiff1d(numeric, [*mixed, *grouping]).astype(int)
    if not len(numeric):
        raise InputError("there are labels but no data")
    leading: list[int] = []
    if options.column is not None:
        leading, chosen = _selection(cells.numbers[body], numeric, names, options.column)
        numeric = np.array([*leading, *chosen])
    _check_body(cells, body, numeric, labels, options)
    values = cells.numbers[np.ix_(body, numeric)]
    if names is not None:
        order = _labels_first(values, [names[column] for column in numeric], options)
        if options.column is None:
            lead = int(not name[numeric[order[0]]] or names_labels(name[numeric[order[0]]]))
            data = order[lead:]
            order = order[: lead + without_summaries([name[c] for c in numeric[data]], values[:, data].T)]
        numeric, values = numeric[order], values[:, order]

    def down(columns: Any) -> list[str] | None:
        return cells.text[body, columns[0]].tolist() if len(columns) else None

    rows = Side("line", cells.line[body], down(labels), cells.text[first, numeric].tolist(), down(grouping))
    names = names and [names[column] for column in numeric]
    columns = Side("column", numeric + 1, names, down(numeric), led_by_labels=bool(leading))
    return Table(values, rows, columns, name[labels[0]] if labels else "")


def _extent(cells: Cells) -> tuple[int, int]:
    """The first and last row of the table. Header blocks and footers have fewer numbers, or other ones."""
    if not cells.numeric.any():
        raise InputError("there are no numbers in it")
    packed = np.packbits(cells.numeric, axis=1)
    _, examples, repeats = np.unique(packed.view(f"V{packed.shape[1]}"), True, return_counts=True)
    typical = cells.numeric[examples[np.argmax(repeats * cells.numeric[examples].sum(axis=1))]]
    numbers = cells.numeric[:, typical]
    found = numbers.sum(axis=1)
    full = np.flatnonzero(found == typical.sum())
    # A damaged row at either end belongs to the table, so that it is reported rather than lost.
    damaged = numbers[:, 0] | (found >= max(typical.sum() / 2, 2))
    damaged |= (found > 0) & ((cells.text[:, typical] == "") | numbers).all(axis=1)
    first, last = full[0], full[-1]
    while first > 0 and damaged[first - 1] and not _names_itself(cells, first - 1, typical):
        first -= 1
    while last + 1 < len(found) and (damaged[last + 1] or _is_cut(cells, last + 1, last)):
        last += 1
    # So does one whose first cell is damaged, when it lies between the header and the rest.
    if first > 1 and numbers[first - 1, 1:].any() and names_axis(cells.text[first - 2, typical][0]):
        first -= 1
    return int(first), int(last)


def _names_itself(cells: Cells, row: int, typical: NDArray[np.bool_]) -> bool:
    """Whether a row is a header in which only some names are numbers, such as `wavelength,1,2,dark`."""
    return bool(names_labels(cells.text[row, typical][0]) and not cells.numeric[row, typical][1:].all())


def _is_cut(cells: Cells, row: int, above: int) -> bool:
    """Whether a last row has a name and some numbers, like the row above, but stops early."""
    return bool(cells.numeric[row].any() and cells.length[row] < cells.length[above] and row == above + 1)


def _column_names(cells: Cells, first: int, numeric: NDArray[np.intp]) -> list[str] | None:
    """The nearest row above the table that names its columns, with any unit from the rows beside it."""
    above = cells.text[max(first - _HEADER_ROWS, 0) : first][::-1]
    complete = [row for row in above if (row[numeric[len(numeric) > 1 :]] != "").all()]
    distinct = [row for row in complete if not any(map(is_unit, row[numeric]))]
    if not complete:
        return None
    best = max(distinct or complete, key=lambda row: any(map(names_labels, row[row != ""][:1])))
    names = best.tolist()
    for row in above:
        for column in numeric:
            if is_unit(row[column]) and not unit_in(names[column]):
                names[column] += f" {row[column]}"
    return names


def _selection(
    numbers: Floats, numeric: NDArray[np.intp], names: list[str] | None, wanted: str
) -> tuple[list[int], NDArray[np.intp]]:
    """The column that holds the axis or labels of the chosen columns, if it is another; and those."""
    known = {str(column + 1): column for column in numeric}
    known |= {names[column]: column for column in numeric[::-1]} if names else {}
    chosen = _chosen(wanted, known)
    labelling = [column for column in numeric if names and holds_labels(names[column], numbers[:, column])]
    # After the first, a name such as `sample` heads data.
    labelling = [c for c in labelling if c == labelling[0] or not (names and may_name_data(names[c]))]
    if not labelling and len(numbers) > 2 and monotonic(numbers[:, numeric[0]]):
        labelling = [numeric[0]]
    if set(labelling) & set(chosen):
        return [], chosen
    return [column for column in labelling if column < chosen[0]][-1:] or labelling[:1], chosen


def _chosen(text: str, known: dict[str, Any]) -> NDArray[np.intp]:
    wanted: list[str] = []
    for part in [text] if text in known else map(str.strip, text.split(",")):
        span = None if part in known else re.fullmatch(r"(\d{1,6})-(\d{1,6})", part)
        numbers = range(int(span[1]), int(span[2]) + 1) if span else ()
        wanted += [str(number) for number in numbers] or [part]
    for part in wanted:
        if part not in known:
            raise unknown_name("column of numbers", part, list(known)[:20] + list(known)[-20:])
    return np.array([known[part] for part in wanted])


def _check_body(
    cells: Cells, body: NDArray[np.intp], numeric: NDArray[np.intp], labels: list[Any], options: Options
) -> None:
    text = cells.text[np.ix_(body, numeric)]
    wrong = ~cells.numeric[np.ix_(body, numeric)] & (text != "")
    # In `channel,500,510` the first cell is a heading, unless the table has had its header already.
    headed = body[0] > 0 and (cells.text[body[0] - 1, numeric] != "").all()
    named_rows = any(column < numeric[0] for column in labels)
    wrong[0, 0] &= named_rows or (headed and not names_labels(text[0, 0]))
    for row, column in np.argwhere(wrong)[:1]:
        raise InputError(_describe(cells, body[row:], numeric[column], options))
    for row in body[cells.length[body] <= numeric.max()][:1]:
        raise InputError(
            f"line {cells.line[row]} has {cells.length[row]} of {numeric.max() + 1} fields: the file may be "
            f"truncated. If the table starts lower down, give {options.flag('skip', 'LINES')}"
        )


def _describe(cells: Cells, rows: NDArray[np.intp], column: int, options: Options) -> str:
    row = rows[np.argmin(cells.numeric[rows, column])]
    cell = cells.text[row, column]
    if re.fullmatch(r"[-+\d.,]*,[\d.,]*", cell):
        hint = f"give {options.flag('decimal', 'point', 'comma')} for the mark before the decimals"
    else:
        hint = f"correct it, or give {options.flag('skip', 'LINES')} if the table starts lower down"
    return f"line {cells.line[row]}, column {column + 1}: {cell[:40]!r} is not a number; {hint}"


def _labels_first(values: Floats, names: list[str], options: Options) -> list[int]:
    """The order of columns with the axis or the labels in front, and further labels left out."""
    axes = [index for index, name in enumerate(names) if names_axis(name)]
    if any(not np.array_equal(values[:, axes[0]], values[:, other], equal_nan=True) for other in axes):
        raise InputError(f"it has {len(axes)} different axes: give {options.flag('column', 'AXIS,DATA')}")
    labels = [index for index, name in enumerate(names) if holds_labels(name, values[:, index])]
    first = (axes or labels or [0] * (not names[0]))[:1]
    spare = [index for index in labels if not may_name_data(names[index]) or _in_steps(values[:, index])]
    spare += [index for index, name in enumerate(names) if (index, name) == (0, "")]
    spare += [index for index, name in enumerate(names) if axes and _is_energy(name)]
    data = [index for index in range(len(names)) if index not in (*first, *spare)]
    return list(range(len(names))) if options.labels is False or not data else [*first, *data]


def _in_steps(values: Floats) -> bool:
    """Whether `values` count, perhaps with repeats."""
    return whole(values) and bool(np.isin(np.diff(values), (0, 1)).all())


def _is_energy(name: str) -> bool:
    """Whether a column is the axis once more, as photon energy or frequency."""
    return bool(re.match(r"(photon )?energy|frequency", name.lower())) and bool(other_unit_in(name))
