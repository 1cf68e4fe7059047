"""What is printed after a run."""

import pandas as pd

from prismless.benchmark.job import Job
from prismless.benchmark.ranking import TASK
from prismless.report.opening import SMOKE_TEST
from prismless.report.results import ERROR_NAMES, ranked, read_table, scored, without_controls
from prismless.report.tables.layout import Table, failed_mark, has_levels, level_of, method_grid, number_text
from prismless.report.tables.leaderboard import standings, verdict

_MOST_PRINTED_COLUMNS = 8
_MOST_PRINTED_SKIPS = 5


def summary(job: Job, tables: dict[str, Table], found: dict[str, pd.DataFrame]) -> str:
    rows, parts = scored(read_table(job, "scores"), nominal=True), []
    if found and (job.params["against"] or not job.params["smoke_test"]):
        title, view = next(iter(tables["leaderboard"].views.items()))
        ours = list(without_controls(rows)["method"].unique()) if job.params["against"] else []
        parts.append(_printed(title, view.replace({"method": {name: f"> {name}" for name in ours}})))
        parts.append("\n".join(verdict(*board) for board in found.items()))
        parts += [_printed("This run's places", standings(found, ours))] if ours else []
    elif 0 < rows.groupby(TASK).ngroups <= _MOST_PRINTED_COLUMNS:
        grid = method_grid(
            rows,
            lambda row: number_text(row["error"]) + failed_mark(row),
            lambda row: f"{row['instrument']}\n{row['dataset']}" + f"\n{level_of(row)}" * has_levels(rows),
            ranked(rows),
        )
        title = f"Mean {ERROR_NAMES[job.params['error']]} († spectra that failed or did not converge)"
        parts.append(_printed(title, grid))
    if job.params["smoke_test"]:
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
