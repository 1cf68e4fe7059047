"""The paper's Tables 1 to 4, with its published figures beside ours."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from prismless.report import published
from prismless.report.run import scored, without_controls
from prismless.report.tables.layout import (
    MARKS,
    Table,
    failed_mark,
    interval_text,
    level_of,
    method_grid,
    number_text,
    text_view,
)

_OTHER_MATRIX = (
    "Published figures are those of Kim, Park and Lee (2020). They come from another matrix, "
    "so only ratios on one matrix rank methods."
)


def _cases_of_paper(rows: pd.DataFrame) -> pd.DataFrame:
    datasets = published.SYNTHETIC + published.MEASURED
    return rows[(rows["instrument"] == "thin_film") & rows["dataset"].isin(datasets)]


def table1(datasets: pd.DataFrame) -> Table:
    parts = ["train", "validation", "test", "nonzero"]
    rows = _cases_of_paper(datasets)
    theirs = [
        published.DATASETS.get(published.STAND_INS.get(name, name), [np.nan] * 4) for name in rows["dataset"]
    ]
    data = rows[["dataset", *parts, "bands"]].join(
        pd.DataFrame(theirs, rows.index, [f"published_{part}" for part in parts])
    )

    def sizes(prefix: str) -> Callable[[Any], str]:
        return lambda row: "/".join(
            f"{row[prefix + part]:g}" for part in parts[:3] if pd.notna(row[prefix + part])
        )

    def nonzero(name: str) -> Callable[[Any], str]:
        return lambda row: "" if pd.isna(row[name]) else f"{row[name]:.1f}/{row['bands']:g}"

    columns: dict[str, Any] = {
        "dataset": "dataset",
        "training/validation/test": sizes(""),
        "published sizes": sizes("published_"),
        "non-zero bands": nonzero("nonzero"),
        "published non-zero": nonzero("published_nonzero"),
    }
    note = "Duplicates are removed here. Published figures are those of Kim, Park and Lee (2020)."
    return Table("Table 1: the datasets", note, data, {"": text_view(data, columns)})


def beside_published(scores: pd.DataFrame) -> pd.DataFrame:
    """The cells that answer the paper's: its kind of instrument, its datasets and its definition of SNR."""
    rows = _cases_of_paper(without_controls(scored(scores, nominal=True)))
    rows = rows[np.isinf(rows["snr_db"].astype(float)) | (rows["snr_reference"] == "spectrum")]
    keys = zip(rows["dataset"].replace(published.STAND_INS), rows["method"], rows["snr_db"], strict=True)
    theirs = [published.SCORES.get(key, (np.nan, np.nan)) for key in keys]
    data = rows[
        ["dataset", "method", "snr_db", "rmse", "rmse_low", "rmse_high", "rmse_sd", "psnr_db", "n", "failed"]
    ].join(pd.DataFrame(theirs, rows.index, ["published_rmse", "published_psnr_db"], float))
    return data.assign(ratio_to_published=data["rmse"] / data["published_rmse"]).astype({"snr_db": float})


def noise_free_table(title: str, data: pd.DataFrame) -> Table:
    columns: dict[str, Any] = {
        "method": "method",
        "RMSE": interval_text,
        "published RMSE": "published_rmse",
        "ours / published": "ratio_to_published",
        "PSNR (dB)": "psnr_db",
        "published PSNR (dB)": "published_psnr_db",
    }
    views = {
        f"{name}, standing in for {published.STAND_INS[name]}"
        if name in published.STAND_INS
        else name: text_view(rows, columns)
        for name, rows in data.groupby("dataset", sort=False)
    }
    return Table(title, f"{_OTHER_MATRIX} {MARKS}", data, views)


def table3(data: pd.DataFrame) -> Table:
    def cell(row: Any) -> str:
        return f"{number_text(row['rmse'])} ({row['psnr_db']:.1f} dB){failed_mark(row)}"

    views = {}
    for name, ours in data.groupby("dataset", sort=False):
        theirs = ours.dropna(subset="published_rmse")
        theirs = theirs.assign(
            method=theirs["method"] + ", published",
            rmse=theirs["published_rmse"],
            psnr_db=theirs["published_psnr_db"],
            failed=0,
        )
        rows = pd.concat([ours, theirs]).sort_values("snr_db", kind="stable")
        labels = (label for method in ours["method"].unique() for label in (method, f"{method}, published"))
        views[name] = method_grid(
            rows, cell, level_of, [label for label in labels if label in set(rows["method"])]
        )
    note = f"Mean RMSE (PSNR), with the SNR on the spectrum. The CSV file has the intervals. {_OTHER_MATRIX}"
    return Table("Table 3: synthetic spectra with noise", note, data, views)
