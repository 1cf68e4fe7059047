"""Methods ranked across tasks. A task is an instrument, a dataset and a noise level, without faults."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from prismless.benchmark.intervals import Groups
from prismless.benchmark.results import CASE, CONTROLS, TASK, Results

_FLOOR = 1e-12  # keeps the ratio to an exact answer finite
_GIVEN = {"matrix": "the matrix alone", "examples": "example spectra", "pairs": "reference pairs"}
_GIVEN |= {"cubes": "images as cubes", "mosaics": "images as mosaics"}


def ranked_tasks(scores: pd.DataFrame) -> pd.DataFrame:
    """The nominal rows that have errors, without side studies that ran under half of the methods."""
    rows = scores[scores["scenario"] == "nominal"]
    entered = rows["method"].where(~rows["method"].isin(CONTROLS))
    enough = 2 * entered.groupby([rows[key] for key in TASK]).transform("nunique") >= entered.nunique()
    return rows[enough].dropna(subset="rmse")


def cases_in(table: pd.DataFrame) -> set[tuple[str, str]]:
    return set(map(tuple, table[CASE].values))


def side_studies(scores: pd.DataFrame) -> set[tuple[str, str]]:
    """The instrument and dataset of each case that has errors, but that `ranked_tasks` leaves out."""
    return cases_in(scores.dropna(subset="rmse")) - cases_in(ranked_tasks(scores))


def leaderboard(scores: pd.DataFrame, timings: pd.DataFrame, error: str) -> pd.DataFrame:
    """The methods that have a score on every task of `scores`, in the order of their scores.

    Returns
    -------
    DataFrame
        `error` is the geometric mean of a method's errors over the tasks, and `ratio` that of its error over
        each task's lowest. `behind_best` says whether the 95% interval of its paired difference from the
        first method lies above zero. It and the intervals are missing where the groups are too few.
    """
    rows = scores.dropna(subset=error)
    rows = rows.assign(log_error=np.log(rows[error].clip(lower=_FLOOR)))
    errors = np.log(rows.pivot_table(error, TASK, "method").clip(lower=_FLOOR))
    ratios = errors.sub(errors.min(axis=1), axis=0).dropna(axis=1)
    ratios = ratios[ratios.mean().sort_values(kind="stable").index]
    groups = _groups(errors.index.to_frame(index=False))
    spans = np.exp([groups.interval(ratios[method]) for method in ratios]).reshape(-1, 3)
    gaps = pd.Series({m: groups.interval(ratios[m] - ratios.iloc[:, 0]).low for m in ratios}, dtype=float)
    by_seed = rows.pivot_table("log_error", ["seed", *TASK], "method")
    by_seed = by_seed.sub(by_seed.min(axis=1), axis=0).groupby("seed").mean()
    times = timings.merge(rows[[*TASK, "scenario", "method", "seed"]]) if len(timings) else timings
    board = pd.DataFrame(index=ratios.columns).assign(
        place=ratios.mean().rank(method="min").astype(int),
        tasks=len(ratios),
        groups=groups.count,
        error=np.exp(errors.mean()),
        ratio=spans[:, 0],
        ratio_low=np.maximum(spans[:, 1], 1),
        ratio_high=spans[:, 2],
        ratio_sd=np.exp(by_seed).std(),
        behind_best=(gaps > 0).astype("boolean").mask(gaps.isna()),
        failed=rows.groupby("method")["failed"].sum(),
        fit_seconds=(times["fit_seconds"] + times["tune_seconds"]).groupby(times["method"]).median(),
        ms_per_spectrum=times.groupby("method")["ms_per_spectrum"].median(),
    )
    return board.reset_index()


def _groups(tasks: pd.DataFrame) -> Groups:
    """The tasks of one device resemble each other. On a single device, those of one dataset do."""
    return Groups(tasks["instrument" if tasks["instrument"].nunique() > 1 else "dataset"].to_numpy(str))


def boards(results: Results, error: str, new: Sequence[str] = ()) -> dict[str, pd.DataFrame]:
    """A leaderboard for all of the tasks and for each kind of task, under its title.

    new: methods that are ranked against a reference. Only the tasks that they all have are used.
    """
    scores = ranked_tasks(results.scores)
    for method in new:
        scores = scores.merge(scores.loc[scores["method"] == method, TASK].drop_duplicates())
    found: dict[frozenset[tuple[str, str]], tuple[str, pd.DataFrame]] = {}
    for kind, cases in _kinds(results.datasets):
        rows = scores.merge(cases[CASE].drop_duplicates())
        members, tasks = frozenset(cases_in(rows)), rows.groupby(TASK).ngroups
        # One case alone is told by its errors, unless a new method needs its place.
        if members not in found and len(members) >= (1 if new and not found else 2):
            title = f"{tasks} task{'s' * (tasks != 1)}{kind}"
            found[members] = title, leaderboard(rows, results.timings, error)
    return dict(found.values())


def _kinds(datasets: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    yield "", datasets
    for readings in ("real", "simulated"):
        cases = datasets[datasets["readings"] == readings]
        if readings == "real":
            yield " with real readings", cases
        for given, words in _GIVEN.items():
            yield f" with {readings} readings and {words}", cases[cases["given"] == given]
