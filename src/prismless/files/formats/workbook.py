"""The cells of a workbook's sheet."""

import warnings
import zipfile
from pathlib import Path
from typing import Any

from prismless.errors import InputError, unknown_name
from prismless.files.file_checks import MAX_TEXT_BYTES, check_size, parsing
from prismless.files.options import Options
from prismless.files.tables.cells import Cells, Row, cells_of, is_number


def sheet_cells(path: Path, options: Options) -> Cells:
    import openpyxl

    with parsing("xlsx"), warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        unpacked = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
        check_size(unpacked, MAX_TEXT_BYTES, "unpacked bytes")
        sheets = {page.title: page for page in openpyxl.load_workbook(file, True, data_only=True).worksheets}
        for page in sheets.values():
            page.reset_dimensions()  # Some programs record a wrong size, which would cut the table.
        rows = [
            ["" if value is None else " ".join(str(value).splitlines()) for value in row]
            for row in sheets[_sheet_name(sheets, options)].iter_rows(options.skip + 1, values_only=True)
        ]
    cells = cells_of(lambda: (Row(line, "", row) for line, row in enumerate(rows, options.skip + 1)), options)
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
        if any(is_number(str(cell)) for row in page.iter_rows(values_only=True) for cell in filter(None, row))
    ]
    if len(with_numbers) > 1:
        raise InputError(
            f"the sheets {', '.join(with_numbers)} all hold numbers: give {options.flag('sheet', 'NAME')}"
        )
    return (with_numbers or list(sheets))[0]
