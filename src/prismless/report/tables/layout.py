"""A table, and the ways its cells are laid out as text."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from prismless.report.results import by_case, level_name, ranked

MARKS = (
    "Brackets hold 95% bootstrap intervals. † counts spectra that failed or did not converge; "
    "they are in the mean."
)


@dataclass(frozen=True)
class Table:
    """`data` has one row a cell. `views` shows it under one heading or several."""

    title: str
    note: str
    data: pd.DataFrame
    views: dict[str, pd.DataFrame]

    def markdown(self) -> str:
        parts = [f"# {self.title}", self.note]
        for heading, view in self.views.items():
            parts += [f"## {heading}"] if heading else []
            parts.append(
                view.replace("([|<*])", r"\\\1", regex=True).to_markdown(index=False, disable_numparse=True)
            )
        return "\n\n".join(parts) + "\n"


def number_text(value: float) -> str:
    return "" if pd.isna(value) else np.format_float_positional(value, 3, fractional=False, trim="-")


def interval_text(row: Any, name: str = "rmse") -> str:
    mean, low, high = (number_text(row[name + end]) for end in ("", "_low", "_high"))
    return f"{mean} [{low}, {high}]{failed_mark(row)}"


def failed_mark(row: Any) -> str:
    return f" †{row['failed']:g}" if row.get("failed") else ""


def text_view(rows: pd.DataFrame, columns: dict[str, str | Callable[[Any], str]]) -> pd.DataFrame:
    """A text column for each entry: a function of the row, or one of its fields."""

    def text(row: Any, column: str | Callable[[Any], str]) -> str:
        if callable(column):
            return column(row)
        return row[column] if isinstance(row[column], str) else number_text(row[column])

    records = [[text(row, column) for column in columns.values()] for row in rows.to_dict("records")]
    return pd.DataFrame(records, columns=list(columns))


def method_grid(
    rows: pd.DataFrame, cell: Callable[[Any], str], column: Callable[[Any], str], order: list[str]
) -> pd.DataFrame:
    """Methods down, in `order`, and `column` across."""
    flat = text_view(rows, {"method": "method", "column": column, "cell": cell})
    grid = flat.pivot(index="method", columns="column", values="cell")
    return (
        grid.reindex(index=order, columns=flat["column"].unique())
        .fillna("")
        .rename_axis(columns=None)
        .reset_index()
    )


def case_grids(rows: pd.DataFrame, cell: Callable[[Any], str]) -> dict[str, pd.DataFrame]:
    """For each case, methods down, the best first, and noise levels across."""
    return {f"{d} on {i}": method_grid(case, cell, level_of, ranked(case)) for i, d, case in by_case(rows)}


def level_of(row: Any) -> str:
    return level_name(row["snr_db"])
