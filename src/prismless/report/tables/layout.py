"""A table, and the ways its cells are laid out as text."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from prismless.benchmark.results import CASE, TASK
from prismless.report.run import by_case, level_name, ranked

MARKS = (
    "Brackets hold 95% intervals, where the test spectra come in enough groups. ± is the standard deviation "
    "over seeds, if there are several. † counts spectra that failed or did not converge; they are in the "
    "mean."
)
_ROUNDING = 1e-9
_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # At the start of a row, these would be taken for options of the line break before it.
    "*": "{*}",
    "±": r"$\pm$",
    "†": r"\dag{}",
    "–": "--",
    "°": r"$^\circ$",
}
# A table is shrunk to the width of the text if it is wider, and never enlarged.
_FIT_WIDTH = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


@dataclass(frozen=True)
class Table:
    """`data` has one row a cell. `views` shows it under one heading or several.

    compact: whether **bold** cells are meant as such, and LaTeX is to turn the column headings and
        break them at each slash.
    """

    title: str
    note: str
    data: pd.DataFrame
    views: dict[str, pd.DataFrame]
    compact: bool = False

    def markdown(self) -> str:
        parts = [f"# {self.title}", self.note]
        for heading, view in self.views.items():
            parts += [f"## {heading}"] if heading else []
            escaped = view.replace("([|<*])", r"\\\1", regex=True)
            if self.compact:
                escaped = escaped.replace(r"^\\\*\\\*(.*)\\\*\\\*$", r"**\1**", regex=True)
            parts.append(escaped.to_markdown(index=False, disable_numparse=True))
        return "\n\n".join(parts) + "\n"

    def latex(self) -> str:
        """A table environment for each view."""
        lines = [r"% Needs \usepackage{booktabs,graphicx}"]
        for heading, view in self.views.items():
            caption = latex_text(f"{self.title}{heading and ': '}{heading}. {self.note}")
            names = list(map(latex_text, view.columns))
            if self.compact:
                stacks = (name.replace("/", r"\\") for name in names[1:])
                names[1:] = [rf"\rotatebox{{90}}{{\shortstack[l]{{{stack}}}}}" for stack in stacks]
            rows = [" & ".join(map(self._latex_cell, row)) + r" \\" for row in view.values]
            alignment = "l" + ("r" if self.compact else "l") * (len(names) - 1)
            lines += [
                r"\begin{table}[!htbp]",
                r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
                rf"\caption{{{caption}}}\smallskip",
                _FIT_WIDTH,
            ]
            lines += [
                rf"\begin{{tabular}}{{{alignment}}}",
                r"\toprule",
                " & ".join(names) + r" \\",
                r"\midrule",
            ]
            lines += [*rows, r"\bottomrule", r"\end{tabular}}", r"\end{table}", ""]
        return "\n".join(lines)

    def _latex_cell(self, text: str) -> str:
        return rf"\textbf{{{latex_text(text[2:-2])}}}" if self.is_bold(text) else latex_text(text)

    def is_bold(self, text: str) -> bool:
        return self.compact and text.startswith("**") and text.endswith("**")


def latex_text(text: str) -> str:
    """Text that pdflatex takes literally. Letters lose their accents, and other scripts become U+XXXX."""
    plain = (each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each))
    return "".join(_LATEX.get(each, each if " " <= each <= "~" else f"U+{ord(each):04X}") for each in plain)


def number_text(value: float, digits: int = 3) -> str:
    return "" if pd.isna(value) else np.format_float_positional(value, digits, fractional=False, trim="-")


def interval_text(row: Any, name: str = "rmse") -> str:
    mean, low, high = (number_text(row[name + end]) for end in ("", "_low", "_high"))
    return mean + spread_mark(row, name) + (f" [{low}, {high}]" if low else "") + failed_mark(row)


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
