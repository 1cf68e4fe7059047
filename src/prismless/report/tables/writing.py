"""Each table as CSV, one row a cell, and as Markdown, laid out for reading."""

import numpy as np
import pandas as pd

from prismless.arrays.netcdf import replacing
from prismless.benchmark.job import Job, write_table, write_text
from prismless.report import published
from prismless.report.results import ranked, read_table, scored
from prismless.report.tables.layout import Table, failed_mark, level_of, method_grid, number_text
from prismless.report.tables.paper import beside_published, noise_free_table, table1, table3
from prismless.report.tables.rankings import (
    leaderboards_table,
    pairs_table,
    real_pairs_table,
    recommendations_table,
    scenarios_table,
)
from prismless.report.tables.studies import (
    dictionary_fit_table,
    intervals_table,
    resolution_table,
    skipped_table,
)

_MOST_PRINTED_COLUMNS = 8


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
    paper = beside_published(scores)
    noisy, synthetic = np.isfinite(paper["snr_db"]), paper["dataset"].isin(published.SYNTHETIC)
    tables = {
        "recommendations": recommendations_table(scores, differences),
        "leaderboards": leaderboards_table(scored(scores, nominal=True)),
        "table1": table1(datasets),
        "table2": noise_free_table("Table 2: synthetic spectra without noise", paper[~noisy & synthetic]),
        "table3": table3(paper[noisy & synthetic]),
        "table4": noise_free_table("Table 4: measured spectra without noise", paper[~noisy & ~synthetic]),
        "pairs": pairs_table(differences, pairs),
        "real_pairs": real_pairs_table(scored(scores), datasets),
        "scenarios": scenarios_table(scored(scores, nominal=False)),
        "intervals": intervals_table(scored(scores)),
        "resolution": resolution_table(read_table(job, "resolution")),
        "dictionary_fit": dictionary_fit_table(read_table(job, "dictionary_fit")),
        "skipped": skipped_table(scores),
    }
    return {name: table for name, table in tables.items() if len(table.data)}


def _summary(scores: pd.DataFrame, tables: dict[str, Table]) -> str:
    """What is printed after a run."""
    rows, parts = scored(scores, nominal=True), []
    if 0 < rows.groupby(["instrument", "dataset", "snr_db"]).ngroups <= _MOST_PRINTED_COLUMNS:
        grid = method_grid(
            rows,
            lambda row: number_text(row["rmse"]) + failed_mark(row),
            lambda row: f"{row['instrument']}\n{row['dataset']}\n{level_of(row)}",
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
