"""A run's tables: their columns, their files, and the reference runs that ship with the package."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from os import PathLike
from pathlib import Path
from typing import Self

import pandas as pd

from prismless.benchmark.job import write_text
from prismless.errors import InputError

CASE = ["instrument", "dataset"]
TASK = [*CASE, "snr_db"]
CELL = [*CASE, "scenario", "method", "snr_db", "snr_reference", "seed"]
CONTROLS = ("zeros", "mean_spectrum")
ERROR_NAMES = {"rmse": "RMSE", "relative_l2": "relative error"}


def _with_intervals(*names: str) -> list[str]:
    return [name + end for name in names for end in ("", "_low", "_high")]


COLUMNS = {
    "scores": [
        *CELL,
        *_with_intervals("rmse", "psnr_db", "relative_l2", "angle_deg"),
        *(f"pooled_{name}_{end}" for name in ERROR_NAMES for end in ("low", "high")),
        "ssim",
        *("coverage", "width", "interval_score", "constant_interval_score"),
        *("n", "groups", "failed", "misfit", "data_hash", "skipped"),
    ],
    "differences": [*CELL[:-1], "versus", *_with_intervals("difference"), "ratio"],
    "timings": [*CELL, "fit_seconds", "tune_seconds", "ms_per_spectrum"],
    "resolution": [
        *(name for name in CELL if name != "scenario"),
        *("resolved_spacing", "cramer_rao_spacing", "line_width", "position_error", "width_error", "units"),
        *("single_lines_found", "false_peaks"),
    ],
    "datasets": [
        *("instrument", "dataset", "seed", "train", "validation", "test", "folds"),
        *("nonzero", "bands", "calibration_error", "data_hash"),
        *("version", "readings", "given", "scale", "summary"),
    ],
    "dictionary_fit": [*CASE, "method", "seed", "atoms", "relative_l2", "n"],
}
_TEXT = ("instrument", "dataset", "scenario", "method", "versus", "skipped", "data_hash", "units", "summary")


def read_table(path: str | PathLike[str]) -> pd.DataFrame:
    """One of the tables. Names stay text, even `007` or `NA`."""
    types = dict.fromkeys(_TEXT, str) | {"snr_db": float}
    return pd.read_csv(path, dtype=types, keep_default_na=False, na_values="")


def write_table(path: str | Path, table: pd.DataFrame) -> None:
    write_text(path, table.to_csv(index=False, float_format="%.6g", lineterminator="\n"))


def stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """The tables one under the other. Empty ones have no say in the columns' types."""
    return pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)


def key_columns(table: pd.DataFrame) -> list[str]:
    """The columns that tell one row from another."""
    return [name for name in (*CELL, "versus") if name in table]


@dataclass(frozen=True)
class Results:
    """The tables of a run, with the COLUMNS of their names."""

    scores: pd.DataFrame
    differences: pd.DataFrame
    timings: pd.DataFrame
    resolution: pd.DataFrame
    datasets: pd.DataFrame
    dictionary_fit: pd.DataFrame

    @classmethod
    def of(cls, tables: Mapping[str, pd.DataFrame]) -> Self:
        """Tables and columns that are missing, as in the results of an older release, are empty."""
        return cls(
            **{name: tables.get(name, pd.DataFrame()).reindex(columns=COLUMNS[name]) for name in COLUMNS}
        )

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not (folder / "scores.csv").is_file():
            raise InputError(f"{folder} holds no scores.csv")
        paths = {name: folder / f"{name}.csv" for name in COLUMNS}
        return cls.of({name: read_table(path) for name, path in paths.items() if path.is_file()})

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(**{name: stacked([part.tables[name] for part in parts]) for name in COLUMNS})

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def write(self, folder: Path) -> None:
        """Each table that has rows."""
        for name, table in self.tables.items():
            if len(table):
                write_table(folder / f"{name}.csv", table)

    def on_cases(self, cases: pd.DataFrame) -> Self:
        """Only the rows of the instruments and datasets that are paired in `cases`."""
        wanted = cases[CASE].drop_duplicates()
        return replace(self, **{name: t.merge(wanted) for name, t in self.tables.items() if len(t)})

    def updated(self, newer: Results) -> Self:
        """These results with the rows of `newer` in place of their own, and its further rows at the end."""
        check_same_tasks(newer.datasets, self.datasets)
        tables = {}
        for name, table in self._without_differences_of(newer.scores).tables.items():
            both = stacked([table, newer.tables[name]])
            both.index = pd.Index(both.groupby(key_columns(both), sort=False, dropna=False).ngroup())
            tables[name] = both[~both.index.duplicated("last")].sort_index().reset_index(drop=True)
        return replace(self, **tables)

    def _without_differences_of(self, scores: pd.DataFrame) -> Self:
        """A paired difference is out of date once either of its methods has run again."""
        rerun = pd.MultiIndex.from_frame(scores.loc[~scores["method"].isin(CONTROLS), [*CASE, "method"]])
        first, second = (
            pd.MultiIndex.from_frame(self.differences[[*CASE, side]]).isin(rerun)
            for side in ("method", "versus")
        )
        return replace(self, differences=self.differences[~(first | second)])


def check_same_tasks(ours: pd.DataFrame, reference: pd.DataFrame) -> None:
    """Refuse tasks of another version than the reference's, or with other seeds or data.

    Both are tables of datasets. `ours` may hold fewer tasks.
    """
    for version in set(ours["version"]) - set(reference["version"]):
        theirs = reference["version"].iloc[0]
        raise InputError(f"the tasks are version {version}, but the reference has version {theirs}")
    if (seeds := sorted(set(reference["seed"]))) != sorted(set(ours["seed"])):
        raise InputError(f"the reference has the seeds {seeds}, so this run needs the same")
    both = ours.merge(reference, on=[*CASE, "seed"], how="left", suffixes=("", "_reference"))
    for row in both[both["data_hash"] != both["data_hash_reference"]].itertuples():
        task = f"{row.dataset} on {row.instrument}"
        if pd.isna(row.data_hash_reference):
            raise InputError(f"the reference has no scores for {task}")
        raise InputError(
            f"{task}, seed {row.seed}: the data have the hash {row.data_hash}, but the reference was scored "
            f"on {row.data_hash_reference}, so they cannot be ranked"
        )
