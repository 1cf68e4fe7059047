"""The report's tables. Each is written as CSV, one row a cell, and as Markdown, laid out for reading."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from prismless.arrays.netcdf import replacing
from prismless.benchmark.job import Job, write_table, write_text
from prismless.report import published
from prismless.report.results import by_case, level_name, ranked, read_table, scored

_OTHER_MATRIX = (
    "Published figures are those of Kim, Park and Lee (2020). They come from another matrix, "
    "so only ratios on one matrix rank methods."
)
_MARKS = (
    "Brackets hold 95% bootstrap intervals. † counts spectra that failed or did not converge; "
    "they are in the mean."
)
_MOST_PRINTED_COLUMNS = 8


@dataclass(frozen=True)
class Table:
    """`data` has one row a cell. `views` shows it under one heading or several."""

    title: str
    note: str
    data: pd.DataFrame
    views: dict[str, pd.DataFrame]

    def markdown(self) -> str:
        parts = [f"# {self.title}", self.note]
        for heading, view in self.views.items():
            parts += [f"## {heading}"] if heading else []
            parts.append(
                view.replace("([|<*])", r"\\\1", regex=True).to_markdown(index=False, disable_numparse=True)
            )
        return "\n\n".join(parts) + "\n"


def run(job: Job, pairs: list[list[str]]) -> None:
    tables = all_tables(job, pairs)
    with replacing(job.outputs["tables"]) as folder:
        folder.mkdir()
        for name, table in tables.items():
            write_table(folder / f"{name}.csv", table.data)
            write_text(folder / f"{name}.md", table.markdown())
    job.write_text("summary", _summary(read_table(job, "scores"), tables))


def all_tables(job: Job, pairs: list[list[str]]) -> dict[str, Table]:
    """The tables that this run has rows for."""
    scores, differences = read_table(job, "scores"), read_table(job, "differences")
    datasets = read_table(job, "datasets")
    paper = _beside_published(scores)
    noisy, synthetic = np.isfinite(paper["snr_db"]), paper["dataset"].isin(published.SYNTHETIC)
    tables = {
        "recommendations": _recommendations(scores, differences),
        "leaderboards": _leaderboards(scored(scores, nominal=True)),
        "table1": _table1(datasets),
        "table2": _noise_free("Table 2: synthetic spectra without noise", paper[~noisy & synthetic]),
        "table3": _table3(paper[noisy & synthetic]),
        "table4": _noise_free("Table 4: measured spectra without noise", paper[~noisy & ~synthetic]),
        "pairs": _pairs(differences, pairs),
        "real_pairs": _real_pairs(scored(scores), datasets),
        "scenarios": _scenarios(scored(scores, nominal=False)),
        "intervals": _intervals(scored(scores)),
        "resolution": _resolution(read_table(job, "resolution")),
        "dictionary_fit": _dictionary_fit(read_table(job, "dictionary_fit")),
        "skipped": _skipped(scores),
    }
    return {name: table for name, table in tables.items() if len(table.data)}


def _number(value: float) -> str:
    return "" if pd.isna(value) else np.format_float_positional(value, 3, fractional=False, trim="-")


def _interval(row: Any, name: str = "rmse") -> str:
    mean, low, high = (_number(row[name + end]) for end in ("", "_low", "_high"))
    return f"{mean} [{low}, {high}]{_failed(row)}"


def _failed(row: Any) -> str:
    return f" †{row['failed']:g}" if row.get("failed") else ""


def _view(rows: pd.DataFrame, columns: dict[str, str | Callable[[Any], str]]) -> pd.DataFrame:
    """A text column for each entry: a function of the row, or one of its fields."""

    def text(row: Any, column: str | Callable[[Any], str]) -> str:
        if callable(column):
            return column(row)
        return row[column] if isinstance(row[column], str) else _number(row[column])

    records = [[text(row, column) for column in columns.values()] for row in rows.to_dict("records")]
    return pd.DataFrame(records, columns=list(columns))


def _grid(
    rows: pd.DataFrame, cell: Callable[[Any], str], column: Callable[[Any], str], order: list[str]
) -> pd.DataFrame:
    """Methods down, in `order`, and `column` across."""
    flat = _view(rows, {"method": "method", "column": column, "cell": cell})
    grid = flat.pivot(index="method", columns="column", values="cell")
    return (
        grid.reindex(index=order, columns=flat["column"].unique())
        .fillna("")
        .rename_axis(columns=None)
        .reset_index()
    )


def _level(row: Any) -> str:
    return level_name(row["snr_db"])


def _recommendations(scores: pd.DataFrame, differences: pd.DataFrame) -> Table:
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

    columns: dict[str, Any] = {
        "instrument": "instrument",
        "dataset": "dataset",
        "SNR": _level,
        "use": "method",
    }
    view = _view(data, columns | {"RMSE": _interval, "runner-up": "versus", "lead": lead})
    note = (
        "The lowest mean RMSE on test spectra. A lead is significant if its paired 95% interval "
        "excludes zero."
    )
    return Table("The method to use at each noise level", note, data, {"": view})


def _leaderboards(rows: pd.DataFrame) -> Table:
    views = {f"{d} on {i}": _grid(case, _interval, _level, ranked(case)) for i, d, case in by_case(rows)}
    data = rows[["instrument", "dataset", "method", "snr_db", "rmse", "rmse_low", "rmse_high", "n", "failed"]]
    reference = "".join(rows["snr_reference"].unique())
    return Table(
        "Leaderboards",
        f"Mean RMSE, best method first, with the SNR on the {reference}. {_MARKS}",
        data,
        views,
    )


def _table1(datasets: pd.DataFrame) -> Table:
    parts = ["train", "validation", "test", "nonzero"]
    rows = datasets[
        (datasets["instrument"] == "thin_film")
        & datasets["dataset"].isin(published.SYNTHETIC + published.MEASURED)
    ]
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
    return Table("Table 1: the datasets", note, data, {"": _view(data, columns)})


def _beside_published(scores: pd.DataFrame) -> pd.DataFrame:
    """The cells that answer the paper's: its kind of instrument, its datasets and its definition of SNR."""
    rows = scored(scores, nominal=True)
    rows = rows[
        (rows["instrument"] == "thin_film")
        & rows["dataset"].isin(published.SYNTHETIC + published.MEASURED)
        & (np.isinf(rows["snr_db"].astype(float)) | (rows["snr_reference"] == "spectrum"))
    ]
    keys = zip(rows["dataset"].replace(published.STAND_INS), rows["method"], rows["snr_db"], strict=True)
    theirs = [published.SCORES.get(key, (np.nan, np.nan)) for key in keys]
    data = rows[
        ["dataset", "method", "snr_db", "rmse", "rmse_low", "rmse_high", "psnr_db", "n", "failed"]
    ].join(pd.DataFrame(theirs, rows.index, ["published_rmse", "published_psnr_db"], float))
    return data.assign(ratio_to_published=data["rmse"] / data["published_rmse"]).astype({"snr_db": float})


def _noise_free(title: str, data: pd.DataFrame) -> Table:
    columns: dict[str, Any] = {
        "method": "method",
        "RMSE": _interval,
        "published RMSE": "published_rmse",
        "ours / published": "ratio_to_published",
        "PSNR (dB)": "psnr_db",
        "published PSNR (dB)": "published_psnr_db",
    }
    views = {
        f"{name}, standing in for {published.STAND_INS[name]}"
        if name in published.STAND_INS
        else name: _view(rows, columns)
        for name, rows in data.groupby("dataset", sort=False)
    }
    return Table(title, f"{_OTHER_MATRIX} {_MARKS}", data, views)


def _table3(data: pd.DataFrame) -> Table:
    def cell(row: Any) -> str:
        return f"{_number(row['rmse'])} ({row['psnr_db']:.1f} dB){_failed(row)}"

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
        views[name] = _grid(rows, cell, _level, [label for label in labels if label in set(rows["method"])])
    note = f"Mean RMSE (PSNR), with the SNR on the spectrum. The CSV file has the intervals. {_OTHER_MATRIX}"
    return Table("Table 3: synthetic spectra with noise", note, data, views)


def _pairs(differences: pd.DataFrame, pairs: list[list[str]]) -> Table:
    named = [list(pair) in pairs for pair in zip(differences["method"], differences["versus"], strict=True)]
    data = differences[np.array(named, dtype=bool) & (differences["scenario"] == "nominal")]
    columns: dict[str, Any] = {"instrument": "instrument", "dataset": "dataset", "SNR": _level}
    columns |= {"difference in RMSE": lambda row: _interval(row, "difference"), "ratio": "ratio"}
    views = {
        f"{a} less {b}": _view(rows, columns)
        for (a, b), rows in data.groupby(["method", "versus"], sort=False)
    }
    return Table(
        "Paired differences", "Both methods on the same readings, with 95% bootstrap intervals.", data, views
    )


def _real_pairs(rows: pd.DataFrame, datasets: pd.DataFrame) -> Table:
    real = datasets.dropna(subset="calibration_error")[["instrument", "dataset", "calibration_error"]]
    data = rows.merge(real)[
        [*real, "scenario", "method", "snr_db", "rmse", "rmse_low", "rmse_high", "relative_l2", "n", "failed"]
    ]
    views = {}
    for instrument, dataset, case in by_case(data):
        view = _grid(case, _interval, lambda row: f"RMSE, {row['scenario']}", ranked(case))
        nominal = case[case["scenario"] == "nominal"].set_index("method")
        view["relative L2"] = view["method"].map(nominal["relative_l2"]).map(_number)
        views[
            f"{dataset} on {instrument}; unseen readings are predicted to "
            f"{case['calibration_error'].iloc[0]:.1%} (median)"
        ] = view
    note = f"Real readings, with the instrument calibrated anew in each fold. {_MARKS}"
    if "sfpi_measured" in set(data["dataset"]):
        direct, dictionary = published.REAL_PAIRS_RMSE
        note += (
            f" M. N. Larsen's published RMSE on sfpi_measured: {direct} direct, {dictionary} with "
            "a dictionary."
        )
    return Table("Real measurements", note, data, views)


def _scenarios(rows: pd.DataFrame) -> Table:
    rows = rows[~rows["scenario"].str.startswith("without_")]
    views = {
        f"{dataset} on {instrument}, {level_name(level)}": _grid(
            part, lambda row: _number(row["rmse"]) + _failed(row), lambda row: row["scenario"], ranked(part)
        )
        for instrument, dataset, case in by_case(rows)
        for level, part in case.groupby("snr_db", sort=False)
    }
    data = rows[
        [
            "instrument",
            "dataset",
            "scenario",
            "method",
            "snr_db",
            "rmse",
            "rmse_low",
            "rmse_high",
            "n",
            "failed",
        ]
    ]
    note = (
        "Mean RMSE when the device or the spectra differ from those that the method was given. "
        "The CSV file has the intervals."
    )
    return Table("Scenarios", note, data, views)


def _intervals(rows: pd.DataFrame) -> Table:
    figures = ["coverage", "width", "interval_score", "constant_interval_score"]
    data = rows.dropna(subset="coverage")[["instrument", "dataset", "scenario", "method", "snr_db", *figures]]

    def cell(row: Any) -> str:
        ratio = row["interval_score"] / max(row["constant_interval_score"], np.finfo(float).tiny)
        return f"{row['coverage']:.1%} ({ratio:.2f})"

    nominal = data[data["scenario"] == "nominal"]
    views = {
        f"{d} on {i}": _grid(case, cell, _level, list(case["method"].unique()))
        for i, d, case in by_case(nominal)
    }
    note = (
        "Coverage, and in brackets the interval score over that of the best constant width: "
        "below 1 is better."
    )
    return Table("95% intervals", note, data, views)


def _resolution(data: pd.DataFrame) -> Table:
    def cell(row: Any) -> str:
        return " / ".join(
            _number(row[name]) or "–"
            for name in ("resolved_spacing", "position_error", "width_error", "false_peaks")
        )

    views = {}
    for instrument, dataset, case in by_case(data):
        view = _grid(case, cell, _level, list(case["method"].unique()))
        view.loc[len(view)] = [
            "Cramér-Rao bound",
            *case.groupby("snr_db", sort=False)["cramer_rao_spacing"].first().map(_number),
        ]
        first = case.iloc[0]
        views[f"{instrument}, fitted to {dataset}; lines {first['line_width']:.3g} {first['units']} wide"] = (
            view
        )
    note = (
        "Smallest resolved spacing of two lines / position error / width error of one line, "
        "in the axis' units "
        "/ false peaks a spectrum. A dash: not resolved at any spacing tried, or not found."
    )
    return Table("Resolution", note, data, views)


def _dictionary_fit(data: pd.DataFrame) -> Table:
    def case(row: Any) -> str:
        return f"{row['dataset']} on {row['instrument']}"

    view = _grid(data, lambda row: _number(row["relative_l2"]), case, list(data["method"].unique()))
    note = (
        "Mean relative L2 error of test spectra fitted directly with each method's dictionary "
        "and constraint (WH = X)."
    )
    return Table("How well each dictionary fits the true spectra", note, data, {"": view})


def _skipped(scores: pd.DataFrame) -> Table:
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


def _summary(scores: pd.DataFrame, tables: dict[str, Table]) -> str:
    """What is printed after a run."""
    rows, parts = scored(scores, nominal=True), []
    if 0 < rows.groupby(["instrument", "dataset", "snr_db"]).ngroups <= _MOST_PRINTED_COLUMNS:
        grid = _grid(
            rows,
            lambda row: _number(row["rmse"]) + _failed(row),
            lambda row: f"{row['instrument']}\n{row['dataset']}\n{_level(row)}",
            ranked(rows),
        )
        parts.append(("Mean RMSE († spectra that failed or did not converge)", grid))
    if advice := tables.get("recommendations"):
        parts.append((advice.title, advice.views[""]))
    shown = [
        f"{title}\n\n{view.to_markdown(index=False, tablefmt='simple', disable_numparse=True)}"
        for title, view in parts
    ]
    skipped = tables["skipped"].data.itertuples() if "skipped" in tables else ()
    shown += [f"Skipped, {row.dataset} on {row.instrument}: {row.reason}" for row in skipped]
    return "".join(f"\n{part}\n" for part in shown)
