"""Tables of the methods' errors on each task."""

from typing import Any

import numpy as np
import pandas as pd

from prismless.datasets.synthetic import GENERATORS
from prismless.report import published
from prismless.report.results import ERROR_NAMES, by_case, level_name, ranked
from prismless.report.tables.layout import (
    MARKS,
    Table,
    case_grids,
    cell_columns,
    failed_mark,
    interval_text,
    method_grid,
    number_text,
    spread_mark,
    text_view,
)

_SCORE = ["method", "snr_db", "rmse", "rmse_low", "rmse_high", "rmse_sd", "n", "failed"]
_RELATIVE = ["relative_l2", "relative_l2_low", "relative_l2_high", "relative_l2_sd"]


def task_errors_table(rows: pd.DataFrame, error: str) -> Table:
    reference = "".join(rows["snr_reference"].unique())
    note = f"Mean {ERROR_NAMES[error]}, best method first, with any SNR on the {reference}. {MARKS}"
    if shared := [name for name in GENERATORS if name in set(rows["dataset"])]:
        note += (
            f" The generators of {', '.join(shared)} draw lines of the shapes that peaks, auto and the "
            "Gaussian dictionaries assume, which favours those methods."
        )
    data = rows[["instrument", "dataset", *_SCORE, *_RELATIVE]]
    return Table("Errors on each task", note, data, case_grids(rows, lambda row: interval_text(row, error)))


def pairs_table(differences: pd.DataFrame, pairs: list[list[str]], error: str) -> Table:
    named = [list(pair) in pairs for pair in zip(differences["method"], differences["versus"], strict=True)]
    data = differences[np.array(named, dtype=bool) & (differences["scenario"] == "nominal")]
    columns: dict[str, Any] = cell_columns(data) | {
        f"difference in {ERROR_NAMES[error]}": lambda row: interval_text(row, "difference"),
        "ratio": "ratio",
    }
    views = {
        f"{a} less {b}": text_view(rows, columns)
        for (a, b), rows in data.groupby(["method", "versus"], sort=False)
    }
    return Table(
        "Paired differences", "Both methods on the same readings, with 95% bootstrap intervals.", data, views
    )


def real_pairs_table(rows: pd.DataFrame, datasets: pd.DataFrame) -> Table:
    real = datasets[datasets["given"] == "pairs"][["instrument", "dataset", "calibration_error"]].dropna()
    rows = rows.merge(real)
    data = rows[[*real, "scenario", *_SCORE, "relative_l2"]]
    views = {}
    for instrument, dataset, case in by_case(rows):
        view = method_grid(case, interval_text, lambda row: f"RMSE, {row['scenario']}", ranked(case))
        nominal = case[case["scenario"] == "nominal"].set_index("method")
        view["relative L2"] = view["method"].map(nominal["relative_l2"]).map(number_text)
        views[
            f"{dataset} on {instrument}; unseen readings are predicted to "
            f"{case['calibration_error'].iloc[0]:.1%} (median)"
        ] = view
    note = f"Real readings, with the instrument calibrated anew in each fold. {MARKS}"
    if "sfpi_measured" in set(data["dataset"]):
        direct, dictionary = published.REAL_PAIRS_RMSE
        note += (
            f" M. N. Larsen's published RMSE on sfpi_measured: {direct} direct, {dictionary} with "
            "a dictionary."
        )
    return Table("Real measurements", note, data, views)


def scenarios_table(rows: pd.DataFrame) -> Table:
    rows = rows[~rows["scenario"].str.startswith("without_")]
    views = {
        f"{dataset} on {instrument}, {level_name(level)}": method_grid(
            part,
            lambda row: number_text(row["rmse"]) + spread_mark(row, "rmse") + failed_mark(row),
            lambda row: row["scenario"],
            ranked(part),
        )
        for instrument, dataset, case in by_case(rows)
        for level, part in case.groupby("snr_db", sort=False)
    }
    data = rows[["instrument", "dataset", "scenario", *_SCORE]]
    note = (
        "Mean RMSE when the device or the spectra differ from those that the method was given. "
        "The CSV file has the intervals."
    )
    return Table("Scenarios", note, data, views)
