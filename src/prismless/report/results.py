"""A run's tables as the report uses them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from prismless.benchmark.columns import CELL, CONTROLS, read_results
from prismless.benchmark.job import Job
from prismless.benchmark.ranking import CASE

ERROR_NAMES = {"rmse": "RMSE", "relative_l2": "relative error"}


def read_seeds(job: Job, name: str, with_reference: bool = False) -> pd.DataFrame:
    """One row for each cell and seed. `with_reference` adds the other methods of the run's reference."""
    table = read_results(job.inputs[name])
    if with_reference and (path := job.inputs.get(f"reference_{name}")):
        theirs, replaced = read_results(path), set(table["method"]) - set(CONTROLS)
        keys = [key for key in CELL if key in table]
        parts = [theirs[~theirs["method"].isin(replaced)], table]
        table = pd.concat(
            [part for part in parts if len(part)] or [table], ignore_index=True
        ).drop_duplicates(keys)
    return table


def read_table(job: Job, name: str, with_reference: bool = False) -> pd.DataFrame:
    """One row a cell. Over several seeds, means are averaged and an interval spans all of theirs.

    Scores gain `rmse_sd` and `relative_l2_sd` over the seeds, and `error`: the one that the run ranks by.
    """
    table = read_seeds(job, name, with_reference)
    keys = [key for key in (*CELL, "versus") if key in table and key != "seed"]

    def over_seeds(column: str) -> str:
        if not is_numeric_dtype(table[column]):
            return "first"
        return {"low": "min", "high": "max"}.get(column.rpartition("_")[2], "mean")

    columns = {column: (column, over_seeds(column)) for column in table if column not in (*keys, "seed")}
    spreads = {f"{column}_sd": (column, "std") for column in ERROR_NAMES if name == "scores"}
    table = table.groupby(keys, sort=False, as_index=False).agg(**columns, **spreads)
    return table.assign(error=table[job.params["error"]]) if spreads else table


def scored(scores: pd.DataFrame, nominal: bool | None = None) -> pd.DataFrame:
    """The cells that were not skipped: all, the nominal ones, or the others."""
    rows = scores[scores["rmse"].notna()]
    return rows if nominal is None else rows[(rows["scenario"] == "nominal") == nominal]


def without_controls(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[~rows["method"].isin(CONTROLS)]


def by_case(table: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame]]:
    for (instrument, dataset), rows in table.groupby(CASE, sort=False):
        yield instrument, dataset, rows


def ranked(rows: pd.DataFrame) -> list[str]:
    """Methods from best to worst, by the mean rank of their error in the cells of `rows`."""
    ranks = rows.groupby([*CASE, "scenario", "snr_db"])["error"].rank(pct=True)
    return list(ranks.groupby(rows["method"], sort=False).mean().sort_values(kind="stable").index)


def level_name(snr_db: float) -> str:
    return "no added noise" if np.isinf(snr_db) else f"{snr_db:g} dB"
