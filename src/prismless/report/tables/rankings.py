"""Tables that rank methods."""

from typing import Any

import numpy as np
import pandas as pd

from prismless.report import published
from prismless.report.results import by_case, level_name, ranked, scored
from prismless.report.tables.layout import (
    MARKS,
    Table,
    case_grids,
    failed_mark,
    interval_text,
    level_of,
    method_grid,
    number_text,
    text_view,
)

_CELL: dict[str, Any] = {"instrument": "instrument", "dataset": "dataset", "SNR": level_of}
_SCORE = ["method", "snr_db", "rmse", "rmse_low", "rmse_high", "n", "failed"]


def recommendations_table(scores: pd.DataFrame, differences: pd.DataFrame) -> Table:
    keys = ["instrument", "dataset", "snr_db"]
    ordered = scored(scores, nominal=True).sort_values("rmse", kind="stable")
    place = ordered.groupby(keys).cumcount()
    second = ordered[place == 1][[*keys, "method"]].rename(columns={"method": "versus"})
    best = ordered[place == 0].sort_values(keys, ascending=[True, True, False])
    best = best[[*keys, "scenario", "method", "rmse", "rmse_low", "rmse_high"]]
    data = (
        best.merge(second, how="left")
        .merge(differences, how="left")
        .drop(columns=["scenario", "snr_reference"])
    )

    def lead(row: Any) -> str:
        if pd.isna(row["ratio"]):
            return ""
        return f"{1 - row['ratio']:.0%}" + ("" if row["difference_high"] < 0 else ", not significant")

    columns: dict[str, Any] = {"use": "method", "RMSE": interval_text, "runner-up": "versus", "lead": lead}
    view = text_view(data, _CELL | columns)
    note = (
        "The lowest mean RMSE on test spectra. A lead is significant if its paired 95% interval "
        "excludes zero."
    )
    return Table("The method to use at each noise level", note, data, {"": view})


def leaderboards_table(rows: pd.DataFrame) -> Table:
    data = rows[["instrument", "dataset", *_SCORE]]
    reference = "".join(rows["snr_reference"].unique())
    note = f"Mean RMSE, best method first, with the SNR on the {reference}. {MARKS}"
    return Table("Leaderboards", note, data, case_grids(rows, interval_text))


def pairs_table(differences: pd.DataFrame, pairs: list[list[str]]) -> Table:
    named = [list(pair) in pairs for pair in zip(differences["method"], differences["versus"], strict=True)]
    data = differences[np.array(named, dtype=bool) & (differences["scenario"] == "nominal")]
    columns: dict[str, Any] = _CELL | {
        "difference in RMSE": lambda row: interval_text(row, "difference"),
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
    real = datasets.dropna(subset="calibration_error")[["instrument", "dataset", "calibration_error"]]
    data = rows.merge(real)[[*real, "scenario", *_SCORE, "relative_l2"]]
    views = {}
    for instrument, dataset, case in by_case(data):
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
            lambda row: number_text(row["rmse"]) + failed_mark(row),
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
