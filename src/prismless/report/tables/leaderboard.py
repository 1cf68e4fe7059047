"""The leaderboards across tasks, and the compact table of methods by tasks."""

from typing import Any

import numpy as np
import pandas as pd

from prismless.benchmark.ranking import ranked_tasks
from prismless.benchmark.results import CASE, CONTROLS, ERROR_NAMES, TASK
from prismless.report.run import Run, level_name, ranked
from prismless.report.tables.layout import (
    Table,
    failed_mark,
    interval_text,
    method_grid,
    number_text,
    text_view,
)
from prismless.report.wording import counted, listed

_MOST_COLUMNS = 12  # what the width of a page holds


def leaderboard_tables(run: Run) -> dict[str, Table]:
    """The boards with one row for each family, and the same boards with every variant."""
    if not run.boards:
        return {}
    note = (
        f"Error / best is the geometric mean, over tasks, of a method's {ERROR_NAMES[run.overview.error]} "
        "divided by the task's lowest. Only methods that ran on every task of a board are on it. Brackets "
        "hold 95% intervals over devices, and a method is behind the first if the interval of their paired "
        "difference excludes zero. Boards with too few devices have neither. † counts spectra that failed; "
        "they are in the means. Times are medians over tasks, on one core."
    )
    data = pd.concat(run.boards, names=["board"]).reset_index("board")
    short = {title: board_view(run, families(run, board)) for title, board in run.boards.items()}
    whole = {title: board_view(run, board) for title, board in run.boards.items()}
    if all(len(short[title]) == len(whole[title]) for title in whole):
        return {"leaderboard": Table("Leaderboard across tasks", note, data, whole)}
    only_best = " The L1 and NMF families show only their best variant; places count them all."
    return {
        "leaderboard": Table("Leaderboard across tasks", note + only_best, data, short),
        "variants": Table("Leaderboard with every variant", note, data, whole),
    }


def families(run: Run, board: pd.DataFrame) -> pd.DataFrame:
    return board[~board["method"].map(run.family).duplicated()]


def board_view(run: Run, board: pd.DataFrame) -> pd.DataFrame:
    columns: dict[str, Any] = {
        "place": "place",
        "method": lambda row: label(run, row["method"]),
        "error / best": lambda row: interval_text(row | {"ratio_sd": np.nan}, "ratio"),
        "behind the first": lambda row: (
            "" if row["place"] == 1 else "yes" if row["behind_best"] else "not shown"
        ),
        "fit (s)": lambda row: number_text(row["fit_seconds"], 2),
        "ms a spectrum": lambda row: number_text(row["ms_per_spectrum"], 2),
    }
    if board["behind_best"].isna().any():
        del columns["behind the first"]
    return text_view(board, columns)


def label(run: Run, method: str) -> str:
    return f"> {method}" if method in run.overview.new else method + " (control)" * (method in CONTROLS)


def verdict(title: str, board: pd.DataFrame) -> str:
    """One or two sentences on who leads the board, and on how sure that is."""
    best, others = board["method"].iloc[0], board.iloc[1:]
    if best in CONTROLS:
        return f"{title}: no method is ahead of the control {best}."
    text = f"{title}: {best} has the lowest error."
    if others["behind_best"].isna().any():
        return f"{text} The tasks are too few, or too alike, to say whether that would hold on others."
    # A control among them is the first thing to know.
    close = sorted(others.loc[~others["behind_best"], "method"], key=lambda name: name not in CONTROLS)
    return (
        f"{text} Not shown to be behind it: {listed(close)}."
        if close
        else f"{text} All others are behind it."
    )


def standings(run: Run) -> pd.DataFrame:
    """The new methods' rows on every board."""
    views = [
        board_view(run, board)[board["method"].isin(run.overview.new)].assign(board=title, of=str(len(board)))
        for title, board in run.boards.items()
    ]
    return pd.concat(views)[["method", "board", "place", "of", "error / best"]]


def comparison_table(run: Run) -> Table:
    """Methods by tasks, for a paper. Many tasks are spread over several views."""
    rows = run.best_of_families(ranked_tasks(run.all_scores), TASK)
    rows = rows.assign(is_best=rows["error"] == rows.groupby(TASK)["error"].transform("min"))
    # The order of the first board, and after it the methods that do not apply to all of its tasks.
    board = next(iter(run.boards.values()), None)
    first = [] if board is None else list(run.best_of_families(board, [])["method"])
    order = [name for name in dict.fromkeys(first + ranked(rows)) if name in set(rows["method"])]

    def cell(row: Any) -> str:
        text = f"{row['error']:#.3g}" if row["error"] < 100 else f"{row['error']:.0f}"
        text += "†" * bool(failed_mark(row))
        return f"**{text}**" if row["is_best"] else text

    def task(row: Any) -> str:
        level = f", {level_name(row['snr_db'])}" if np.isfinite(row["snr_db"]) else ""
        return f"{row['instrument']}/{row['dataset']}{level}"

    views = {}
    kinds = rows.merge(run.own.datasets[[*CASE, "readings"]].drop_duplicates(CASE))
    if rows.groupby(TASK).ngroups <= _MOST_COLUMNS:
        kinds["readings"] = " and ".join(sorted(set(kinds["readings"])))
    for kind, part in kinds.groupby("readings"):
        numbers = part.groupby(TASK, sort=False).ngroup()
        count = -(-numbers.nunique() // _MOST_COLUMNS)
        for index, block in part.groupby(numbers * count // numbers.nunique()):
            view = method_grid(block, cell, task, [name for name in order if name in set(block["method"])])
            view["method"] = [name + " (new)" * (name in run.overview.new) for name in view["method"]]
            views[f"{kind} readings" + f", part {index + 1} of {count}" * (count > 1)] = view.replace("", "–")
    seeds = counted(run.own.scores["seed"].nunique(), "seed")
    note = (
        f"Mean {ERROR_NAMES[run.overview.error]} over {seeds}, with each task's lowest in bold. A name that "
        "ends in * is the family's best variant on each task. A dash: the method does not apply. †: some "
        "spectra failed, and are in the mean."
    )
    return Table("Methods by tasks", note, rows[[*TASK, "method", "error"]], views, compact=True)
