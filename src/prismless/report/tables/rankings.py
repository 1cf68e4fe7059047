"""Tables of the methods' errors on each task, and the method to use there."""

from typing import Any

import numpy as np
import pandas as pd

from prismless.benchmark.results import CONTROLS, ERROR_NAMES, TASK
from prismless.datasets.synthetic import GENERATORS
from prismless.report import published
from prismless.report.run import by_case, level_name, ranked, scored
from prismless.report.tables.layout import (
    MARKS,
    Table,
    case_grids,
    cell_columns,
    failed_mark,
    has_levels,
    interval_text,
    method_grid,
    number_text,
    spread_mark,
    text_view,
)
from prismless.report.wording import listed

_SCORE = ["method", "snr_db", "rmse", "rmse_low", "rmse_high", "rmse_sd", "n", "failed"]
_RELATIVE = ["relative_l2", "relative_l2_low", "relative_l2_high", "relative_l2_sd"]


def task_errors_table(rows: pd.DataFrame, error: str) -> Table:
    reference = "".join(rows["snr_reference"].unique())
    note = f"Mean {ERROR_NAMES[error]}, with any SNR on the {reference}. "
    note += f"The best method comes first, and those that lack some tasks last. {MARKS}"
    if shared := [name for name in GENERATORS if name in set(rows["dataset"])]:
        note += f" {shared_form(shared)}"
    data = rows[["instrument", "dataset", *_SCORE, *_RELATIVE]]
    return Table("Errors on each task", note, data, case_grids(rows, lambda row: interval_text(row, error)))


def shared_form(generated: list[str]) -> str:
    return (
        f"The generators of {', '.join(generated)} draw lines of the shapes that peaks, auto and the "
        "Gaussian dictionaries assume, which favours those methods."
    )


def recommendations_table(scores: pd.DataFrame, differences: pd.DataFrame, error: str) -> Table:
    nominal = differences[differences["scenario"] == "nominal"].dropna(subset="difference_low")
    lower_limits = nominal.set_index([*TASK, "method", "versus"])["difference_low"].to_dict()
    records = []
    for task, rows in scored(scores, nominal=True).groupby(TASK, sort=False):
        best, *others = rows.sort_values("error", kind="stable").to_dict("records")
        limits = {row["method"]: lower_limits.get((*task, row["method"], best["method"])) for row in others}
        close = [name for name, limit in limits.items() if limit is not None and limit <= 0]
        # Only the better control counts. The other can be so erratic that no lead over it is certain.
        controls = [row["method"] for row in (best, *others) if row["method"] in CONTROLS][:1]
        controls = [name for name in controls if name in (best["method"], *close)]
        record = {key: best[key] for key in (*TASK, *(error + end for end in ("", "_low", "_high", "_sd")))}
        record |= {"method": None if controls else best["method"], "tied": " ".join(controls or close)}
        record["has_verdict"] = None not in limits.values()
        if others and not controls:
            record |= {"versus": others[0]["method"], "ratio": best["error"] / (others[0]["error"] or 1)}
        records.append(record)
    data = pd.DataFrame(records)

    def lead(row: Any) -> str:
        if pd.isna(row["method"]):
            return f"no method is clearly ahead of the control {row['tied'].split()[0]}"
        return "" if pd.isna(row.get("ratio")) else f"{1 - row['ratio']:.0%} over {row['versus']}"

    columns: dict[str, Any] = {
        "use": lambda row: "none" if pd.isna(row["method"]) else row["method"],
        ERROR_NAMES[error]: lambda row: interval_text(row, error),
        "lead": lead,
        "not shown to be worse": lambda row: (
            listed(row["tied"].split()) if row["has_verdict"] else "no verdict"
        ),
    }
    note = (
        f"The lowest mean {ERROR_NAMES[error]} on test spectra. Another method is shown to be worse if the "
        "95% interval of their paired difference excludes zero. There is no verdict where the groups of "
        "spectra are too few, or where the methods come from separate runs. Nothing is recommended unless "
        "it is shown to be ahead of the better of two controls: zeros, and the mean training spectrum."
    )
    where = "at each noise level" if has_levels(scores) else "on each task"
    if generated := [name for name in GENERATORS if name in set(scores["dataset"])]:
        note += f" {shared_form(generated)}"
    view = text_view(data, cell_columns(scores) | columns)
    return Table(f"The method to use {where}", note, data, {"": view})


def pairs_table(differences: pd.DataFrame, pairs: list[tuple[str, str]], error: str) -> Table:
    named = [pair in pairs for pair in zip(differences["method"], differences["versus"], strict=True)]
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
        "Paired differences",
        "Both methods on the same readings, with 95% intervals where the groups are enough.",
        data,
        views,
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
