"""Each table as CSV, one row a cell, and as Markdown and LaTeX, laid out for reading."""

from typing import Any

import numpy as np
import pandas as pd

from prismless.arrays.atomic import replacing
from prismless.benchmark.job import Job, write_table, write_text
from prismless.benchmark.ranking import CASE
from prismless.benchmark.reference import check_same_tasks
from prismless.report import published
from prismless.report.results import read_seeds, read_table, scored
from prismless.report.tables.layout import Table
from prismless.report.tables.leaderboard import boards, leaderboard_table
from prismless.report.tables.paper import beside_published, noise_free_table, table1, table3
from prismless.report.tables.rankings import (
    pairs_table,
    real_pairs_table,
    scenarios_table,
    task_errors_table,
)
from prismless.report.tables.recommendations import recommendations_table
from prismless.report.tables.studies import (
    dictionary_fit_table,
    intervals_table,
    lasers_table,
    resolution_table,
    skipped_table,
)
from prismless.report.tables.summary import summary


def run(job: Job, **settings: Any) -> None:
    found = boards(job)
    tables = all_tables(job, found)
    with replacing(job.outputs["tables"]) as folder:
        folder.mkdir()
        for name, table in tables.items():
            write_table(folder / f"{name}.csv", table.data)
            write_text(folder / f"{name}.md", table.markdown())
            write_text(folder / f"{name}.tex", table.latex())
        for name in ("scores", "timings", "resolution") if settings["against"] else ():
            write_table(folder / "reference" / f"{name}.csv", read_seeds(job, name, with_reference=True))
    job.write_text("summary", summary(job, tables, found))


def all_tables(job: Job, found: dict[str, pd.DataFrame]) -> dict[str, Table]:
    """The tables that this run has rows for. `found` holds its leaderboards."""
    scores, datasets, error = read_table(job, "scores"), read_table(job, "datasets"), job.params["error"]
    everyone = scored(read_table(job, "scores", with_reference=True), nominal=True)
    lines = read_table(job, "resolution", with_reference=True)
    tables = {
        "leaderboard": leaderboard_table(found, error),
        "leaderboards": task_errors_table(everyone.merge(datasets[CASE]), error),
        "pairs": pairs_table(read_table(job, "differences"), job.params["pairs"], error),
        "real_pairs": real_pairs_table(scored(scores), datasets),
        "scenarios": scenarios_table(scored(scores, nominal=False)),
        "intervals": intervals_table(scored(scores)),
        "resolution": resolution_table(read_table(job, "resolution").dropna(subset="line_width")),
        "lasers": lasers_table(lines[lines["line_width"].isna()]),
        "dictionary_fit": dictionary_fit_table(read_table(job, "dictionary_fit")),
        "skipped": skipped_table(scores),
    }
    if against := job.params["against"]:
        check_same_tasks(read_seeds(job, "datasets"), against)
    else:
        tables["recommendations"] = recommendations_table(scores, read_seeds(job, "differences"), error)
    if not job.params["smoke_test"]:
        tables |= _paper_tables(beside_published(scores), datasets)
    return {name: table for name, table in tables.items() if len(table.data)}


def _paper_tables(paper: pd.DataFrame, datasets: pd.DataFrame) -> dict[str, Table]:
    noisy, synthetic = np.isfinite(paper["snr_db"]), paper["dataset"].isin(published.SYNTHETIC)
    return {
        "table1": table1(datasets),
        "table2": noise_free_table("Table 2: synthetic spectra without noise", paper[~noisy & synthetic]),
        "table3": table3(paper[noisy & synthetic]),
        "table4": noise_free_table("Table 4: measured spectra without noise", paper[~noisy & ~synthetic]),
    }
