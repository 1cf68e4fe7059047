"""Methods ranked across tasks. A task is an instrument, a dataset and a noise level, without faults."""

import numpy as np
import pandas as pd

from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Floats
from prismless.benchmark.columns import CONTROLS

CASE = ["instrument", "dataset"]
TASK = [*CASE, "snr_db"]
_RESAMPLES = 2000
_LEAST_DEVICES = 3
_FLOOR = 1e-12  # keeps the ratio to an exact answer finite


def ranked_tasks(scores: pd.DataFrame) -> pd.DataFrame:
    """The nominal rows, without side studies that were run with under half of the methods."""
    rows = scores[scores["scenario"] == "nominal"]
    entered = rows["method"].where(~rows["method"].isin(CONTROLS))
    return rows[2 * entered.groupby([rows[key] for key in TASK]).transform("nunique") >= entered.nunique()]


def side_studies(scores: pd.DataFrame) -> set[tuple[str, str]]:
    """The instrument and dataset of each case that `ranked_tasks` leaves out."""
    every, ranked = (set(map(tuple, rows[CASE].values)) for rows in (scores, ranked_tasks(scores)))
    return every - ranked


def leaderboard(scores: pd.DataFrame, timings: pd.DataFrame, error: str) -> pd.DataFrame:
    """One row a method, the best first, from `scores` that have one row for each task, method and seed.

    A method that lacks a task is measured on those that it has, and gets no place. `place` is one more than
    the number of methods that are ahead by more than the 95% interval of the paired difference.
    """
    rows = scores.dropna(subset=error)
    rows = rows.assign(**{error: rows[error].clip(lower=_FLOOR)})
    errors = rows.pivot_table(error, TASK, "method")
    ratios, ranks = _log_ratios(errors), errors.rank(axis=1)
    weights = _resampled(errors.index.to_frame())
    drawn = _means(weights, ratios)
    by_seed = _log_ratios(rows.pivot_table(error, ["seed", *TASK], "method")).groupby("seed").mean()
    board = pd.DataFrame(
        {
            "tasks": errors.count(),
            "ratio": np.exp(ratios.mean()),
            **_interval("ratio", np.exp(drawn)),
            "ratio_sd": np.exp(by_seed).std(),
            "rank": ranks.mean(),
            **_interval("rank", _means(weights, ranks)),
            "behind_control": errors.ge(errors.filter(CONTROLS).min(axis=1), axis=0).sum(),
            "failed": rows.groupby("method")["failed"].sum(),
        }
    )
    board["complete"] = board["tasks"] == len(errors)
    placed = drawn.loc[:, board["complete"]]
    gaps = np.quantile(placed.values[:, :, None] - placed.values[:, None, :], 0.025, axis=0)
    board["place"] = pd.Series(1 + (gaps > 0).sum(axis=1), placed.columns)
    times = timings.merge(rows[[*TASK, "scenario", "method", "seed"]])
    times = times.assign(fit_seconds=times["fit_seconds"] + times["tune_seconds"])
    board = board.join(times.groupby("method")[["fit_seconds", "ms_per_spectrum"]].median())
    return board.sort_values(["complete", "ratio"], ascending=[False, True], kind="stable").reset_index()


def recommended(board: pd.DataFrame) -> list[str]:
    """The methods in first place, unless a control shares it."""
    first = board.loc[board["place"] == 1, "method"]
    return [] if first.isin(CONTROLS).any() else list(first)


def _log_ratios(errors: pd.DataFrame) -> pd.DataFrame:
    return errors.div(errors.min(axis=1), axis=0).apply(np.log)


def _resampled(tasks: pd.DataFrame) -> Floats:
    """(resample, task) counts. Tasks of one device go together, or of one dataset if devices are few."""
    unit = tasks.reset_index(drop=True).groupby(
        CASE[:1] if tasks["instrument"].nunique() >= _LEAST_DEVICES else CASE
    )
    counts = named_rng(0, "leaderboard").multinomial(len(unit), np.full(len(unit), 1 / len(unit)), _RESAMPLES)
    return counts[:, unit.ngroup()].astype(float)


def _means(weights: Floats, values: pd.DataFrame) -> pd.DataFrame:
    """(resample, method), and NaN where a resample holds none of a method's tasks."""
    return (weights @ values.fillna(0)) / (weights @ values.notna().astype(float))


def _interval(name: str, drawn: pd.DataFrame) -> dict[str, pd.Series]:
    return {f"{name}_low": drawn.quantile(0.025), f"{name}_high": drawn.quantile(0.975)}
