"""From text files and workbooks to a grid of cells, each read as a number where it is one."""

from __future__ import annotations

import csv
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.types import Flags, Floats
from prismless.errors import InputError, unknown_name
from prismless.files.file_checks import MAX_TABLE_CELLS, MAX_TEXT_BYTES, check_size, parsing
from prismless.files.names import names_labels
from prismless.files.options import Options

_SEPARATORS = ("\t", ";", ",", " ")
_MISSING = frozenset({"na", "n/a", "#n/a", "null"})
_WITH_COMMA = re.compile(r"[-+−]?\d*,\d+([eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")
_UNSPLIT = re.compile(r".*[;\t] ?[-+−.\d].*|[-+−\d.eE]+[, ][-+−\d.,eE ]+")
_GROUPED = {
    "point": re.compile(r"[-+−]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    "comma": re.compile(r"[-+−]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}


@dataclass(frozen=True, eq=False)
class Cells:
    """The rows that are not blank. `line` numbers them as in the file, and `length` counts their fields."""

    text: NDArray[Any]
    numbers: Floats
    numeric: Flags
    line: NDArray[np.intp]
    length: NDArray[np.intp]


def text_cells(path: Path, options: Options) -> Cells:
    check_size(path.stat().st_size, MAX_TEXT_BYTES, "bytes of text")
    try:
        text = path.read_text(options.encoding, errors="replace")
    except LookupError:
        raise InputError(f"unknown encoding {options.encoding!r}") from None
    if "\0" in text:
        raise InputError(
            "not a table in UTF-8 text, and its extension names no other format; "
            f"for UTF-16 give {options.flag('encoding', 'utf-16')}"
        )
    lines = text.split("\n")[options.skip :]
    for index, line in enumerate(takewhile(lambda line: line.startswith("# "), lines)):
        lines[index] = re.sub(r"^#\s+(?=[^\W\d])", "", line)  # The header, as numpy.savetxt writes it.
    filled = [line for line in lines if line.strip()]
    sample = [line[:2000] for line in filled[:: len(filled) // 50 + 1]]
    separators = [mark for mark in _SEPARATORS if (mark, options.decimal) != (",", "comma") or '"' in text]
    with parsing("text"):
        separator = max(separators, key=lambda mark: _score(sample, mark))
        if separator == "," and options.decimal is None:
            _refuse_split_decimals(filled, options)
        return _cells(lambda: (_split(line, separator) for line in lines), options)


def sheet_cells(path: Path, options: Options) -> Cells:
    import openpyxl

    with parsing("xlsx"), warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        unpacked = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
        check_size(unpacked, MAX_TEXT_BYTES, "unpacked bytes")
        sheets = {page.title: page for page in openpyxl.load_workbook(file, True, data_only=True).worksheets}
        for page in sheets.values():
            page.reset_dimensions()  # Some programs record a wrong size, which would cut the table.
        rows = [
            ["" if value is None else str(value) for value in row]
            for row in sheets[_sheet_name(sheets, options)].iter_rows(options.skip + 1, values_only=True)
        ]
    cells = _cells(lambda: rows, options)
    # A workbook does not store a row's last empty cells, so a short row is not a cut one.
    cells.length[:] = cells.text.shape[1]
    return cells


def _sheet_name(sheets: dict[str, Any], options: Options) -> str:
    if options.sheet is not None:
        known = {str(number): name for number, name in enumerate(sheets, 1)} | {name: name for name in sheets}
        if options.sheet not in known:
            raise unknown_name("sheet", options.sheet, sheets)
        return known[options.sheet]
    if len(named := list(filter(options.is_role, sheets))) == 1:
        return named[0]
    with_numbers = [
        name
        for name, page in sheets.items()
        if any(_is_number(str(value)) for row in page.iter_rows(values_only=True) for value in row)
    ]
    if len(with_numbers) > 1:
        raise InputError(
            f"the sheets {', '.join(with_numbers)} all hold numbers: give {options.flag('sheet', 'NAME')}"
        )
    return (with_numbers or list(sheets))[0]


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = re.sub(r"(\S+ [(\[]\S*[)\]])", r'"\1"', " ".join(line.split()))  # wavelength (nm)
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _score(lines: list[str], separator: str) -> float:
    """The right separator leaves many numbers, and few cells in which another separator still joins some."""
    total = 0
    for line in lines:
        cells = [cell.strip() for cell in _split(line, separator) if cell.strip()]
        numbers = sum(map(_is_number, cells))
        scraps = sum(not _is_number(cell) and bool(_UNSPLIT.fullmatch(cell)) for cell in cells)
        total += numbers - 2 * scraps
    # Names such as `run 3` fall apart into numbers too, so spaces must win clearly.
    return total / 3 if separator == " " else total


def _is_number(cell: str) -> bool:
    grouped = any(pattern.fullmatch(cell) for pattern in _GROUPED.values())
    return grouped or _number(cell.replace(",", ".")) is not None


def _number(cell: str) -> float | None:
    try:
        return None if "_" in cell else float(cell)
    except ValueError:
        if "−" in cell:
            return _number(cell.replace("−", "-"))
        return np.nan if cell.lower() in _MISSING else None


def _refuse_split_decimals(lines: list[str], options: Options) -> None:
    """`1,5` on each line is one column or two: two under two names, or if the first is an axis or index."""
    if lines and lines[len(lines) // 2].count(",") > 1:
        return
    data = [line.strip() for line in lines if not re.search(r"[^-+−\d.,\seE]", line)]
    pairs = [line for line in data if "," in line]
    headed = any("," in line and names_labels(line.split(",")[0]) for line in lines[:100])
    headed |= bool(re.fullmatch(r"[^\W\d]\w*,[^\W\d]\w*", lines[0].strip())) if lines else False
    if pairs and not headed and all(map(_WITH_COMMA.fullmatch, pairs)):
        steps = np.diff([_number(line.split(",")[0]) or 0 for line in data])
        if len(steps) < 2 or np.ptp(steps) or not steps[0]:
            raise InputError(
                f"{pairs[0]!r} may be one number or two: give {options.flag('decimal', 'comma', 'point')}"
            )


def _cells(rows: Callable[[], Iterable[list[str]]], options: Options) -> Cells:
    def filled() -> Iterator[tuple[int, list[str]]]:
        return ((line, row) for line, row in enumerate(rows(), options.skip + 1) if any(map(str.strip, row)))

    sizes = np.array([(line, len(row)) for line, row in filled()], dtype=np.intp).reshape(-1, 2)
    shape = (len(sizes), int(sizes[:, 1].max(initial=0)))
    check_size(shape[0] * shape[1], MAX_TABLE_CELLS, "cells")
    text = np.zeros(shape, dtype=np.dtypes.StringDType())
    for index, (_, row) in enumerate(filled()):
        text[index, : len(row)] = row
    text = np.strings.strip(text)
    numbers, numeric = np.full(shape, np.nan), np.zeros(shape, dtype=bool)
    for index, row in enumerate(_with_decimal_points(text, sizes[:, 0], options)):
        parsed = list(map(_number, row.tolist()))
        numbers[index] = parsed
        numeric[index] = [value is not None for value in parsed] if None in parsed else True
    return Cells(text, numbers, numeric, sizes[:, 0], sizes[:, 1])


def _with_decimal_points(text: NDArray[Any], lines: NDArray[np.intp], options: Options) -> NDArray[Any]:
    commas = np.strings.find(text, ",") >= 0
    decimal = options.decimal or _decimal_mark(text, commas, lines, options)
    if decimal is None:
        return text
    text, thousands = text.copy(), "," if decimal == "point" else "."
    for row, column in np.argwhere(np.strings.find(text, thousands) >= 0) if options.decimal else ():
        if _GROUPED[decimal].fullmatch(text[row, column]):
            text[row, column] = text[row, column].replace(thousands, "")
    return np.strings.replace(text, ",", ".") if decimal == "comma" else text


def _decimal_mark(text: NDArray[Any], commas: Flags, lines: NDArray[np.intp], options: Options) -> str | None:
    """ "comma" if some number can have no other reading, None if no number has a comma."""
    doubtful = None
    for row, column in zip(*np.nonzero(commas), strict=True):
        if _MAYBE_THOUSANDS.fullmatch(text[row, column]):
            doubtful = doubtful or f"line {lines[row]}: the comma in {text[row, column]!r}"
        elif _WITH_COMMA.fullmatch(text[row, column]):
            for other in text[(np.strings.find(text, ".") >= 0) & ~commas]:
                if _GROUPED["comma"].fullmatch(other):
                    doubtful = f"beside decimal commas, the point in {other!r}"
                    break
            else:
                return "comma"
            break
    if doubtful:
        raise InputError(
            f"{doubtful} may mark decimals or thousands: give {options.flag('decimal', 'comma', 'point')}"
        )
    return None
