"""The leaderboard across tasks."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from prismless.benchmark.columns import CONTROLS
from prismless.benchmark.job import Job
from prismless.benchmark.ranking import CASE, TASK, leaderboard, ranked_tasks
from prismless.report.results import ERROR_NAMES, read_seeds
from prismless.report.tables.layout import Table, interval_text, number_text, text_view
from prismless.report.wording import listed

_GIVEN = {"matrix": "the matrix alone", "examples": "example spectra", "pairs": "reference pairs"}


def boards(job: Job) -> dict[str, pd.DataFrame]:
    """A leaderboard for all tasks, and for each kind of task. One case alone has none."""
    error, datasets = job.params["error"], read_seeds(job, "datasets")
    scores = ranked_tasks(read_seeds(job, "scores", with_reference=True)).dropna(subset=error)
    timings = read_seeds(job, "timings", with_reference=True)
    found: dict[frozenset[Any], tuple[str, pd.DataFrame]] = {}
    for title, cases in _kinds(datasets):
        rows = scores if cases is None else scores.merge(cases[CASE].drop_duplicates())
        members = frozenset(rows[CASE].itertuples(index=False))
        if len(members) > 1 and members not in found:
            found[members] = f"{title} ({rows.groupby(TASK).ngroups})", leaderboard(rows, timings, error)
    return dict(found.values())


def _kinds(datasets: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame | None]]:
    yield "All tasks", None
    for readings in ("real", "simulated"):
        cases = datasets[datasets["readings"] == readings]
        if readings == "real":
            yield "Tasks with real readings", cases
        for given, words in _GIVEN.items():
            yield f"Tasks with {readings} readings and {words}", cases[cases["given"] == given]


def leaderboard_table(found: dict[str, pd.DataFrame], error: str) -> Table:
    note = (
        f"Error / best is the geometric mean, over tasks, of a method's {ERROR_NAMES[error]} divided by the "
        "task's lowest; ± is its standard deviation over seeds. Brackets hold 95% intervals from resampling "
        "devices, or datasets if there are under three devices. = marks a tie: the gap to the best "
        "method in that place lies within its paired interval. A method that does not apply to every task "
        "is measured on those that it has, and gets no place. † counts spectra that failed; they are in the "
        "means. Times are medians over tasks, on one core."
    )
    data = pd.concat(found, names=["board"]).reset_index("board") if found else pd.DataFrame()
    return Table("Leaderboard across tasks", note, data, {title: _view(b) for title, b in found.items()})


def _view(board: pd.DataFrame) -> pd.DataFrame:
    def place(row: Any) -> str:
        return "–" if pd.isna(row["place"]) else f"{row['place']:g}" + "=" * (shared[row["place"]] > 1)

    def control(row: Any) -> bool:
        return row["method"] in CONTROLS

    shared = board["place"].value_counts().astype(object)
    columns: dict[str, Any] = {
        "place": place,
        "method": lambda row: row["method"] + " (control)" * control(row),
        "tasks": "tasks",
        "error / best": lambda row: interval_text(row, "ratio"),
        "mean rank": lambda row: "{rank:.1f} [{rank_low:.1f}, {rank_high:.1f}]".format(**row),
        "tasks lost to a control": lambda row: "" if control(row) else str(row["behind_control"]),
        "fit (s)": lambda row: number_text(row["fit_seconds"], 2),
        "ms a spectrum": lambda row: number_text(row["ms_per_spectrum"], 2),
    }
    return text_view(board, columns)


def verdict(title: str, board: pd.DataFrame) -> str:
    first = board[board["place"] == 1]
    best, *tied = first["method"] if len(first) else ["no method"]
    text = f"{title}: {best} is first" + (f", tied with {listed(tied)}." if tied else ".")
    if first["recommended"].all():
        return text
    ahead = listed(list(first.loc[first["recommended"], "method"]))
    return f"{text} Clearly ahead of the controls: {ahead}."


def standings(found: dict[str, pd.DataFrame], methods: list[str]) -> pd.DataFrame:
    """The rows of `methods` on every board."""
    views = [
        _view(board).assign(board=title, of=str(board["place"].count())) for title, board in found.items()
    ]
    rows = pd.concat(views)
    return rows.loc[rows["method"].isin(methods), ["method", "board", "place", "of", "error / best"]]
