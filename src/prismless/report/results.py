"""A run's tables as the report uses them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from prismless.benchmark.columns import CELL
from prismless.benchmark.job import Job

_TEXT = ("instrument", "dataset", "scenario", "method", "versus", "skipped", "data_hash", "units")


def read_table(job: Job, name: str) -> pd.DataFrame:
    """One row a cell. Over several seeds, means are averaged and an interval spans all of theirs."""
    table = pd.read_csv(
        job.inputs[name], dtype=dict.fromkeys(_TEXT, str), keep_default_na=False, na_values=""
    )
    keys = [key for key in (*CELL, "versus") if key in table and key != "seed"]

    def over_seeds(column: str) -> str:
        if column in _TEXT:
            return "first"
        return {"low": "min", "high": "max"}.get(column.rpartition("_")[2], "mean")

    columns = {column: over_seeds(column) for column in table if column not in (*keys, "seed")}
    return table.groupby(keys, sort=False, as_index=False).agg(columns)


def scored(scores: pd.DataFrame, nominal: bool | None = None) -> pd.DataFrame:
    """The cells that were not skipped: all, the nominal ones, or the others."""
    rows = scores[scores["rmse"].notna()]
    return rows if nominal is None else rows[(rows["scenario"] == "nominal") == nominal]


def by_case(table: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame]]:
    for (instrument, dataset), rows in table.groupby(["instrument", "dataset"], sort=False):
        yield instrument, dataset, rows


def ranked(rows: pd.DataFrame) -> list[str]:
    """Methods from best to worst, by the mean rank of their RMSE in the cells of `rows`."""
    ranks = rows.groupby(["instrument", "dataset", "scenario", "snr_db"])["rmse"].rank()
    return list(ranks.groupby(rows["method"], sort=False).mean().sort_values(kind="stable").index)


def level_name(snr_db: float) -> str:
    return "no added noise" if np.isinf(snr_db) else f"{snr_db:g} dB"
