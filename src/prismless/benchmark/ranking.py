"""Methods ranked across tasks. A task is an instrument, a dataset and a noise level, without faults."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtrit

from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Floats
from prismless.benchmark.columns import CONTROLS

CASE = ["instrument", "dataset"]
TASK = [*CASE, "snr_db"]
_RESAMPLES = 4000
_LEAST_DEVICES = 3
_FLOOR = 1e-12  # keeps the ratio to an exact answer finite


def ranked_tasks(scores: pd.DataFrame) -> pd.DataFrame:
    """The nominal rows, without side studies that were run with under half of the methods."""
    rows = scores[scores["scenario"] == "nominal"]
    entered = rows["method"].where(~rows["method"].isin(CONTROLS))
    return rows[2 * entered.groupby([rows[key] for key in TASK]).transform("nunique") >= entered.nunique()]


def side_studies(scores: pd.DataFrame) -> set[tuple[str, str]]:
    """The instrument and dataset of each case that has errors, but that `ranked_tasks` leaves out."""
    every, ranked = (
        set(map(tuple, rows[CASE].values)) for rows in (scores.dropna(subset="rmse"), ranked_tasks(scores))
    )
    return every - ranked


def leaderboard(scores: pd.DataFrame, timings: pd.DataFrame, error: str) -> pd.DataFrame:
    """One row a method, the best first, from `scores` that have one row for each task, method and seed.

    A method that lacks a task is measured on those that it has, and gets no place. `recommended` marks
    those in first place that are ahead of both controls.
    """
    rows = scores.dropna(subset=error)
    rows = rows.assign(**{error: rows[error].clip(lower=_FLOOR)})
    errors = rows.pivot_table(error, TASK, "method")
    ratios, ranks = _log_ratios(errors), errors.rank(axis=1)
    weights, tail = _resampled(errors.index.to_frame(index=False))
    drawn = _means(weights, ratios)
    by_seed = _log_ratios(rows.pivot_table(error, ["seed", *TASK], "method")).groupby("seed").mean()
    board = pd.DataFrame(
        {
            "tasks": errors.count(),
            "ratio": np.exp(ratios.mean()),
            **_interval("ratio", np.exp(drawn), tail),
            "ratio_sd": np.exp(by_seed).std(),
            "rank": ranks.mean(),
            **_interval("rank", _means(weights, ranks), tail),
            "behind_control": errors.ge(errors.filter(CONTROLS).min(axis=1), axis=0).sum(),
            "failed": rows.groupby("method")["failed"].sum(),
        }
    )
    board["complete"] = board["tasks"] == len(errors)
    order = board[board["complete"]].sort_values("ratio", kind="stable").index
    placed = drawn[order].to_numpy()
    # behind.loc[a, b]: the interval of the paired difference a - b lies above zero.
    behind = pd.DataFrame(np.quantile(placed[:, :, None] - placed[:, None], tail, axis=0) > 0, order, order)
    board["place"] = _places(behind)
    ahead = behind.filter(CONTROLS, axis=0).all().reindex(board.index, fill_value=False)
    board["recommended"] = ahead & (board["place"] == 1)
    times = timings.merge(rows[[*TASK, "scenario", "method", "seed"]])
    times = times.assign(fit_seconds=times["fit_seconds"] + times["tune_seconds"])
    board = board.join(times.groupby("method")[["fit_seconds", "ms_per_spectrum"]].median())
    return board.sort_values(["place", "ratio"], kind="stable").reset_index()


def _places(behind: pd.DataFrame) -> pd.Series:
    """The best method left shares its place with all that are not behind it. The best comes first here."""
    places: dict[str, int] = {}
    for leader in behind.index:
        if leader not in places:
            places = dict.fromkeys(behind.index[~behind[leader]], len(places) + 1) | places
    return pd.Series(places, dtype=float)


def _log_ratios(errors: pd.DataFrame) -> pd.DataFrame:
    return errors.div(errors.min(axis=1), axis=0).apply(np.log)


def _resampled(tasks: pd.DataFrame) -> tuple[Floats, float]:
    """(resample, task) counts, and the share of resamples to cut from each end for a 95% interval.

    The tasks of one device go together, or those of one dataset if the devices are few.
    """
    unit = tasks.groupby(CASE[:1] if tasks["instrument"].nunique() >= _LEAST_DEVICES else CASE)
    count = unit.ngroups
    counts = named_rng(0, "leaderboard").multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    # Plain percentiles are too narrow for so few units, so they are widened as Student's t would be.
    tail = ndtr(np.sqrt(count / (count - 1)) * stdtrit(count - 1, 0.025))
    return counts[:, unit.ngroup()].astype(float), float(tail)


def _means(weights: Floats, values: pd.DataFrame) -> pd.DataFrame:
    """(resample, method), and NaN where a resample holds none of a method's tasks."""
    return (weights @ values.fillna(0)) / (weights @ values.notna().astype(float))


def _interval(name: str, drawn: pd.DataFrame, tail: float) -> dict[str, pd.Series]:
    return {f"{name}_low": drawn.quantile(tail), f"{name}_high": drawn.quantile(1 - tail)}
