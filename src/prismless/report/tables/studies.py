"""Tables of intervals, resolution, dictionaries and skipped cells."""

from typing import Any

import numpy as np
import pandas as pd

from prismless.report.run import by_case
from prismless.report.tables.layout import Table, case_grids, level_of, method_grid, number_text, text_view


def intervals_table(rows: pd.DataFrame) -> Table:
    figures = ["coverage", "width", "interval_score", "constant_interval_score"]
    data = rows.dropna(subset="coverage")[["instrument", "dataset", "scenario", "method", "snr_db", *figures]]

    def cell(row: Any) -> str:
        ratio = row["interval_score"] / max(row["constant_interval_score"], np.finfo(float).tiny)
        return f"{row['coverage']:.1%} ({ratio:.2f})"

    views = case_grids(rows[rows["coverage"].notna() & (rows["scenario"] == "nominal")], cell)
    note = (
        "Coverage, and in brackets the interval score over that of the best constant width: "
        "below 1 is better."
    )
    return Table("95% intervals", note, data, views)


def resolution_table(data: pd.DataFrame) -> Table:
    def cell(row: Any) -> str:
        return " / ".join(
            number_text(row[name]) or "–"
            for name in ("resolved_spacing", "position_error", "width_error", "false_peaks")
        )

    views = {}
    for instrument, dataset, case in by_case(data):
        view = method_grid(case, cell, level_of, list(case["method"].unique()))
        view.loc[len(view)] = [
            "Cramér-Rao bound",
            *case.groupby("snr_db", sort=False)["cramer_rao_spacing"].first().map(number_text),
        ]
        first = case.iloc[0]
        width = f"{first['line_width']:.3g} {first['units']}"
        views[f"{instrument}, fitted to {dataset}; lines {width} wide"] = view
    note = (
        "Smallest resolved spacing of two lines / position error / width error of one line, in the axis' "
        "units / false peaks a spectrum. A dash: not resolved at any spacing tried, or not found."
    )
    return Table("Resolution", note, data, views)


def lasers_table(data: pd.DataFrame) -> Table:
    data = data[["instrument", "dataset", "method", "resolved_spacing", "position_error"]]
    data = data.sort_values(["resolved_spacing", "position_error"], kind="stable")
    columns: dict[str, Any] = {
        "method": "method",
        "least spacing resolved (nm)": lambda row: number_text(row["resolved_spacing"]) or "–",
        "position error (nm)": "position_error",
    }
    views = {f"{d} on {i}": text_view(case, columns) for i, d, case in by_case(data)}
    note = "Real readings of pairs of lasers at known wavelengths. A dash: not resolved at any spacing."
    return Table("Lasers", note, data, views)


def dictionary_fit_table(data: pd.DataFrame) -> Table:
    def case(row: Any) -> str:
        return f"{row['dataset']} on {row['instrument']}"

    view = method_grid(data, lambda row: number_text(row["relative_l2"]), case, list(data["method"].unique()))
    note = (
        "Mean relative L2 error of test spectra fitted directly with each method's dictionary "
        "and constraint (WH = X)."
    )
    return Table("How well each dictionary fits the true spectra", note, data, {"": view})


def skipped_table(scores: pd.DataFrame) -> Table:
    rows = scores[scores["rmse"].isna()]

    def listed(names: pd.Series) -> str:
        return ", ".join(names.unique())

    keys = ["instrument", "dataset", "skipped"]
    data = rows.groupby(keys, sort=False, as_index=False).agg({"scenario": listed, "method": listed})
    data = data[["instrument", "dataset", "scenario", "method", "skipped"]].rename(
        columns={"skipped": "reason"}
    )
    return Table(
        "Skipped cells", "Pairings that have no meaning, and optional data that is missing.", data, {"": data}
    )
