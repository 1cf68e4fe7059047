"""A table, and the ways its cells are laid out as text."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from tabulate import LATEX_ESCAPE_RULES, tabulate

from prismless.benchmark.ranking import CASE, TASK
from prismless.report.results import by_case, level_name, ranked

MARKS = (
    "Brackets hold 95% bootstrap intervals, and ± is the standard deviation over seeds, if there are "
    "several. † counts spectra that failed or did not converge; they are in the mean."
)
_ROUNDING = 1e-9
_LATEX = str.maketrans(LATEX_ESCAPE_RULES)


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

    def latex(self) -> str:
        """A table environment for each view. It needs the booktabs package."""
        parts = []
        for heading, view in self.views.items():
            caption = f"{self.title}{heading and ': '}{heading}. {self.note}".translate(_LATEX)
            body = tabulate(view.values, list(view), "latex_booktabs", disable_numparse=True)
            lines = [r"\begin{table}", r"\centering\footnotesize", rf"\caption{{{caption}}}", body]
            parts.append("\n".join([*lines, r"\end{table}", ""]))
        return "\n".join(parts)


def number_text(value: float, digits: int = 3) -> str:
    return "" if pd.isna(value) else np.format_float_positional(value, digits, fractional=False, trim="-")


def interval_text(row: Any, name: str = "rmse") -> str:
    mean, low, high = (number_text(row[name + end]) for end in ("", "_low", "_high"))
    return f"{mean}{spread_mark(row, name)} [{low}, {high}]{failed_mark(row)}"


def spread_mark(row: Any, name: str) -> str:
    spread = row.get(f"{name}_sd")
    return "" if pd.isna(spread) else f" ± {number_text(spread * (spread > _ROUNDING * row[name]), 2)}"


def failed_mark(row: Any) -> str:
    return f" †{np.ceil(row['failed']):.0f}" if row.get("failed", 0) > 0 else ""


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
    """Methods down, the best first. Across go a case's noise levels or, if none has two, a device's cases."""
    if rows.groupby(CASE).ngroups == rows.groupby(TASK).ngroups:
        return {
            str(name): method_grid(part, cell, _dataset_of, ranked(part))
            for name, part in rows.groupby("instrument", sort=False)
        }
    return {f"{d} on {i}": method_grid(case, cell, level_of, ranked(case)) for i, d, case in by_case(rows)}


def _dataset_of(row: Any) -> str:
    return row["dataset"] + (f", {level_of(row)}" if np.isfinite(row["snr_db"]) else "")


def level_of(row: Any) -> str:
    return level_name(row["snr_db"])


def has_levels(rows: pd.DataFrame) -> bool:
    """Real readings have no stated noise level, nor have those that a scenario simulates."""
    return bool(np.isfinite(rows["snr_db"]).any())


def cell_columns(rows: pd.DataFrame) -> dict[str, Any]:
    return {"instrument": "instrument", "dataset": "dataset"} | (
        {"SNR": level_of} if has_levels(rows) else {}
    )
