"""Each table as CSV, one row a cell, and as Markdown and LaTeX, laid out for reading; and the summary."""

from pathlib import Path

import numpy as np
import pandas as pd

from prismless.arrays.atomic import replacing
from prismless.benchmark.job import Job, write_text
from prismless.benchmark.overview import Overview
from prismless.benchmark.results import ERROR_NAMES, TASK, write_table
from prismless.report import published
from prismless.report.run import Run, over_seeds, ranked, scored
from prismless.report.tables.layout import Table, failed_mark, has_levels, level_of, method_grid, number_text
from prismless.report.tables.leaderboard import comparison_table, leaderboard_tables, standings, verdict
from prismless.report.tables.paper import beside_published, noise_free_table, table1, table3
from prismless.report.tables.rankings import (
    pairs_table,
    real_pairs_table,
    recommendations_table,
    scenarios_table,
    task_errors_table,
)
from prismless.report.tables.studies import (
    dictionary_fit_table,
    intervals_table,
    lasers_table,
    resolution_table,
    skipped_table,
)

SMOKE_TEST = (
    "This is a smoke test. Its datasets are tiny and its networks barely trained, so it checks that the code "
    "runs and ranks nothing. For a ranking, see the measured config."
)
_MOST_PRINTED_COLUMNS = 8
_MOST_PRINTED_SKIPS = 5


def write_tables(job: Job, overview: Overview) -> None:
    """The workflow's step."""
    run = Run.read(Path(job.inputs["scores"]).parent, overview)
    tables = all_tables(run)
    with replacing(job.outputs["tables"]) as folder:
        folder.mkdir()
        for name, table in tables.items():
            write_table(folder / f"{name}.csv", table.data)
            write_text(folder / f"{name}.md", table.markdown())
            write_text(folder / f"{name}.tex", table.latex())
        if overview.against:
            run.merged.write(folder / "reference")
    write_text(job.outputs["summary"], summary(run, tables))


def all_tables(run: Run) -> dict[str, Table]:
    """The tables that this run has rows for."""
    overview, own, scores = run.overview, run.own, run.scores
    datasets = over_seeds(own.datasets)
    lines = over_seeds(run.merged.on_cases(own.datasets).resolution)
    tables = leaderboard_tables(run) | {
        "comparison": comparison_table(run),
        "leaderboards": task_errors_table(scored(run.all_scores, nominal=True), overview.error),
        "pairs": pairs_table(own.differences, overview.pairs, overview.error),
        "real_pairs": real_pairs_table(scored(scores), datasets),
        "scenarios": scenarios_table(scored(scores, nominal=False)),
        "intervals": intervals_table(scored(scores)),
        "resolution": resolution_table(over_seeds(own.resolution).dropna(subset="line_width")),
        "lasers": lasers_table(lines[lines["line_width"].isna()]),
        "dictionary_fit": dictionary_fit_table(over_seeds(own.dictionary_fit)),
        "skipped": skipped_table(scores),
    }
    if not overview.against:
        tables["recommendations"] = recommendations_table(scores, own.differences, overview.error)
    if not overview.smoke_test:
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


def summary(run: Run, tables: dict[str, Table]) -> str:
    """What is printed after a run."""
    overview, rows, parts = run.overview, scored(run.scores, nominal=True), []
    if run.boards and (overview.against or not overview.smoke_test):
        parts.append(_printed(*next(iter(tables["leaderboard"].views.items()))))
        parts.append("\n".join(verdict(*board) for board in run.boards.items()))
        parts += [_printed("This run's places", standings(run))] if overview.new else []
    elif 0 < rows.groupby(TASK).ngroups <= _MOST_PRINTED_COLUMNS:
        grid = method_grid(
            rows,
            lambda row: number_text(row["error"]) + failed_mark(row),
            lambda row: f"{row['instrument']}\n{row['dataset']}" + f"\n{level_of(row)}" * has_levels(rows),
            ranked(rows),
        )
        title = f"Mean {ERROR_NAMES[overview.error]} († spectra that failed or did not converge)"
        parts.append(_printed(title, grid))
    if overview.smoke_test:
        parts.append(SMOKE_TEST)
    elif advice := tables.get("recommendations"):
        parts.append(_printed(advice.title, advice.views[""]))
    skipped = tables["skipped"].data if "skipped" in tables else pd.DataFrame()
    if len(skipped) > _MOST_PRINTED_SKIPS:
        parts.append(f"{len(skipped)} groups of cells were skipped; tables/skipped.md gives the reasons.")
    else:
        parts += [
            f"Skipped {row.method}, {row.dataset} on {row.instrument}: {row.reason}"
            for row in skipped.itertuples()
        ]
    return "".join(f"\n{part}\n" for part in parts)


def _printed(title: str, view: pd.DataFrame) -> str:
    return f"{title}\n\n{view.to_markdown(index=False, tablefmt='simple', disable_numparse=True)}"
