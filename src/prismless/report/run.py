"""A run as the report sees it: its results, those of its reference, and what it was asked to do."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from prismless.benchmark.config_files import reference_folder
from prismless.benchmark.overview import Overview
from prismless.benchmark.ranking import boards
from prismless.benchmark.results import CASE, CONTROLS, ERROR_NAMES, Results, key_columns

_FAMILIES = ("l1", "nmf")


@dataclass(frozen=True)
class Run:
    """own: what this run computed. merged: its reference's results with those, or else the same again."""

    overview: Overview
    own: Results
    merged: Results

    @classmethod
    def read(cls, folder: Path, overview: Overview) -> Self:
        own = Results.read(folder)
        if overview.against is None:
            return cls(overview, own, own)
        return cls(overview, own, Results.read(reference_folder(overview.against)).updated(own))

    @cached_property
    def boards(self) -> dict[str, pd.DataFrame]:
        return boards(self.merged.on_cases(self.own.datasets), self.overview.error, self.overview.new)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """One row for each of this run's cells. `error` is the one that it ranks by."""
        return self._cells(self.own.scores)

    @cached_property
    def all_scores(self) -> pd.DataFrame:
        """Likewise, with the reference's methods on the same tasks."""
        if self.overview.against is None:
            return self.scores
        return self._cells(self.merged.on_cases(self.own.datasets).scores)

    def family(self, method: str) -> str:
        """The variants of L1 and of NMF count as one method where room is short. A new one stands alone."""
        prefix = method.partition("_")[0]
        return prefix if prefix in _FAMILIES and method not in self.overview.new else method

    def best_of_families(self, rows: pd.DataFrame, keys: list[str], value: str = "error") -> pd.DataFrame:
        """Each family's best row for each value of `keys`, with the method `l1_*` for any variant of L1."""
        names = {name: f"{self.family(name)}_*" for name in rows["method"] if self.family(name) != name}
        rows = rows.assign(method=rows["method"].map(lambda name: names.get(name, name)))
        return rows.sort_values(value, kind="stable").drop_duplicates([*keys, "method"]).sort_index()

    def _cells(self, scores: pd.DataFrame) -> pd.DataFrame:
        cells = over_seeds(scores)
        for name in ERROR_NAMES:
            cells[f"{name}_sd"] = scores.groupby(key_columns(cells), sort=False)[name].std().to_numpy()
            for end in ("low", "high"):
                cells[f"{name}_{end}"] = cells.pop(f"pooled_{name}_{end}")
        return cells.assign(error=cells[self.overview.error])


def over_seeds(table: pd.DataFrame) -> pd.DataFrame:
    """One row a cell, with the mean of each number over the seeds."""
    keys = [key for key in key_columns(table) if key != "seed"]
    others = [column for column in table if column not in (*keys, "seed")]
    how = {column: "mean" if is_numeric_dtype(table[column]) else "first" for column in others}
    return table.groupby(keys, sort=False, as_index=False).agg(how)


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
    """Methods from best to worst, by the geometric mean of their error over each cell's lowest.

    Means over other cells cannot be compared, so methods that lack some cells come after those that have all.
    """
    logs = np.log(rows["error"].clip(lower=np.finfo(float).tiny, upper=np.finfo(float).max))
    ratios = logs - logs.groupby([rows[key] for key in (*CASE, "scenario", "snr_db")]).transform("min")
    found = ratios.groupby(rows["method"], sort=False).agg(["count", "mean"])
    return list(found.sort_values(["count", "mean"], ascending=[False, True], kind="stable").index)


def level_name(snr_db: float) -> str:
    return "no added noise" if np.isinf(snr_db) else f"{snr_db:g} dB"
