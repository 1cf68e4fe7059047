"""A grid of cells, each read as a number where it is one."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.types import Flags, Floats
from prismless.errors import InputError
from prismless.files.file_checks import MAX_TABLE_CELLS, check_size
from prismless.files.options import Options

# Instruments and libraries mark a missing value by one as large as -1.23e34 or 9.9e37.
LARGEST = 1e30
_MISSING = re.compile(
    r"n/?a|null|none|unavailable|unknown|over(flow|load| ?range)?|ovf|sat(urated)?"
    r"|(?-i:ERR(OR)?|OL|FAIL)|> ?\d[\d.]*"
    r"|-+|\?+|\*+|##+|#[a-z/0]+[!?]|#n/?[av]|-?1\.#[a-z]+\d*",
    re.I,
)
_MARKER = re.compile(r"-(9{3,}(\.\d+)?|3276[78]|10{5,}|1e\+\d+)")
_THOUSANDS = {"point": ", '’\xa0\u202f", "comma": ". '’\xa0\u202f"}
_WRITTEN = {
    decimal: re.compile(
        rf"[-+]?(\d+|[1-9]\d{{0,2}}([{_THOUSANDS[decimal]}]\d{{3}})+(?![eE])|(?={mark}\d))"
        rf"({mark}\d*)?([eE][-+]?\d+)?"
    )
    for decimal, mark in (("point", r"\."), ("comma", ","))
}


class Row(NamedTuple):
    """A row's line in the file, any time or tag that stood before it, and its cells as typed."""

    line: int
    stamp: str
    cells: list[str]


@dataclass(frozen=True, eq=False)
class Cells:
    """The rows that are not blank, with each one's line in the file, count of fields and time prefix."""

    text: NDArray[Any]
    numbers: Floats
    numeric: Flags
    line: NDArray[np.intp]
    length: NDArray[np.intp]
    stamps: NDArray[Any] | None
    decimal: str


def number(cell: str, decimal: str = "point") -> float | None:
    """The cell's value, NaN if it marks a missing one, or None for other text."""
    if "_" not in cell and (decimal == "point" or "." not in cell):
        try:
            return float(cell if decimal == "point" else cell.replace(",", "."))
        except ValueError:
            pass
    plain = unicodedata.normalize("NFKC", cell).replace("−", "-").removesuffix("%").rstrip()
    for mark in (decimal, "point"):
        if _WRITTEN[mark].fullmatch(plain):
            return float(re.sub(f"[{_THOUSANDS[mark]}]", "", plain).replace(",", ".")) / (
                100 if cell.endswith("%") else 1
            )
    return np.nan if _MISSING.fullmatch(cell) else None


def is_number(cell: str) -> bool:
    """Whether the cell is a number with either decimal mark. `100 200` is more likely two."""
    if " " in cell and re.fullmatch(r"\d+( \d+)+", cell):
        return False
    return number(cell) is not None or number(cell, "comma") is not None


def cells_of(rows: Callable[[], Iterable[Row]], options: Options) -> Cells:
    """`rows` is called twice, so that a large file's cells are never all held as Python strings."""

    def filled() -> Iterator[Row]:
        return (row for row in rows() if any(map(str.strip, row.cells)))

    line, length = np.array([(row.line, len(row.cells)) for row in filled()], dtype=np.intp).reshape(-1, 2).T
    shape = (len(length), int(length.max(initial=0)))
    check_size(shape[0] * shape[1], MAX_TABLE_CELLS, "cells")
    text, stamps = np.zeros(shape, dtype=np.dtypes.StringDType()), []
    for at, row in enumerate(filled()):
        text[at, : len(row.cells)] = row.cells
        stamps.append(row.stamp)
    text = np.strings.strip(text)
    # A header line such as `Range: 400,700` lists numbers with commas between them.
    lists = (np.strings.endswith(text[:, :4], ":") | np.strings.endswith(text[:, :4], "=")).any(axis=1)
    decimal = options.decimal or decimal_mark(
        text[~lists] if 0 < 2 * lists.sum() < len(text) else text, options
    )
    numbers, numeric = np.full(shape, np.nan), np.zeros(shape, dtype=bool)
    for at in range(shape[1]):
        _parse(text[:, at], decimal, numbers[:, at], numeric[:, at])
    return Cells(text, numbers, numeric, line, length, np.array(stamps) if any(stamps) else None, decimal)


def without_markers(values: Floats, stated: str = "") -> Floats:
    """With NaN for the `stated` marker, for huge values, and for a lone low number such as -9999."""
    if not stated and values.size and values.min() >= 0 and values.max() < LARGEST:
        return values
    low = np.unique(values[(values < -100) & (values > -LARGEST)])
    stray = low[0] if len(low) == 1 and _MARKER.fullmatch(f"{low[0]:.10g}") else np.nan
    huge = np.isfinite(values) & (np.abs(values) >= LARGEST)
    values[(values == stray) | huge | (values == number(stated))] = np.nan
    return values


def _parse(cells: NDArray[Any], decimal: str, numbers: Floats, numeric: Flags) -> None:
    """Fills `numbers` and `numeric`: a stretch of plain numbers at once, and the rest one by one."""
    typed = cells.tolist()
    with suppress(ValueError):
        if "_" not in (joined := "".join(typed)) and (decimal == "point" or "." not in joined):
            numbers[:], numeric[:] = (
                (cells if decimal == "point" else np.strings.replace(cells, ",", ".")).astype(float),
                True,
            )
            return
    if len(cells) > 64:
        for part in (slice(16), slice(16, len(cells) // 2), slice(len(cells) // 2, None)):
            _parse(cells[part], decimal, numbers[part], numeric[part])
    else:
        parsed = [number(cell, decimal) if cell else None for cell in typed]
        numbers[:], numeric[:] = parsed, [value is not None for value in parsed]


def decimal_mark(text: NDArray[Any], options: Options) -> str:
    """The mark that the numbers with a comma need. `1,234` leaves it open, as does `1.234` beside `5,5`."""

    def marks(cells: NDArray[Any]) -> dict[tuple[str, ...], str]:
        typed = [cell.replace("−", "-").rstrip("% ,") for cell in cells[:: len(cells) // 5000 + 1].tolist()]
        return {tuple(mark for mark in _WRITTEN if _WRITTEN[mark].fullmatch(cell)): cell for cell in typed}

    commas, points = (np.strings.find(text, mark) >= 0 for mark in ",.")
    found, both = marks(text[commas]), tuple(_WRITTEN)
    if ("comma",) in found:
        doubtful = None if ("comma",) in marks(text[commas & points]) else marks(text[points]).get(both)
    elif found.keys() - {()}:
        doubtful = None if ("point",) in found else found.get(both)
    else:
        # Counts such as 875 and 1.940 in one column, with no other use of the point.
        mixed = np.strings.isdigit(text[len(text) // 2 :, points.sum(axis=0) > 2]).any()
        doubtful = found.get(both) if mixed and ("point",) not in (found := marks(text[points])) else None
    if doubtful:
        flag = options.flag("decimal", "comma", "point")
        raise InputError(f"the mark in {doubtful!r} may stand before decimals or thousands: give {flag}")
    return "comma" if ("comma",) in found else "point"
