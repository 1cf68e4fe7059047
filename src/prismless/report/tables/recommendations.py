"""The method to use on each task."""

from typing import Any

import pandas as pd

from prismless.benchmark.columns import CONTROLS
from prismless.benchmark.ranking import TASK
from prismless.report.results import ERROR_NAMES, scored
from prismless.report.tables.layout import Table, cell_columns, has_levels, interval_text, text_view
from prismless.report.wording import listed


def recommendations_table(scores: pd.DataFrame, differences: pd.DataFrame, error: str) -> Table:
    """`differences` has a row for each seed."""
    nominal = differences[differences["scenario"] == "nominal"]
    lost = (nominal["difference_low"] > 0).groupby([nominal[key] for key in (*TASK, "method", "seed")]).any()
    behind = lost.groupby([*TASK, "method"]).mean() > 0.5
    records = []
    for task, rows in scored(scores, nominal=True).groupby(TASK, sort=False):
        best, *others = rows.sort_values("error", kind="stable").to_dict("records")
        tied = [row["method"] for row in others if not behind.get((*task, row["method"]), True)]
        controls = [name for name in (best["method"], *tied) if name in CONTROLS]
        record = {key: best[key] for key in (*TASK, *(error + end for end in ("", "_low", "_high", "_sd")))}
        record |= {"method": None if controls else best["method"], "tied": " ".join(controls or tied)}
        if others and not controls:
            record |= {"versus": others[0]["method"], "ratio": best["error"] / (others[0]["error"] or 1)}
        records.append(record)
    data = pd.DataFrame(records)

    def lead(row: Any) -> str:
        if pd.isna(row["method"]):
            return f"no method is ahead of the control {row['tied'].split()[0]}"
        if row["tied"]:
            return f"tied with {listed(row['tied'].split())}"
        return "" if pd.isna(row.get("ratio")) else f"{1 - row['ratio']:.0%} over {row['versus']}"

    columns: dict[str, Any] = {
        "use": lambda row: "none" if pd.isna(row["method"]) else row["method"],
        ERROR_NAMES[error]: lambda row: interval_text(row, error),
        "lead": lead,
    }
    note = (
        f"The lowest mean {ERROR_NAMES[error]} on test spectra. Another method is tied unless the 95% "
        "interval of their paired difference excludes zero in most seeds. Nothing is recommended where a "
        "control (zeros, or the mean training spectrum) is first or tied."
    )
    where = "at each noise level" if has_levels(scores) else "on each task"
    return Table(
        f"The method to use {where}", note, data, {"": text_view(data, cell_columns(scores) | columns)}
    )
