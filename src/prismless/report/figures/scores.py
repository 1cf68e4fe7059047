"""Figures of scores: against noise, mismatch, time and the number of filters."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import LogLocator

from prismless.benchmark.ranking import ranked_tasks
from prismless.benchmark.results import CONTROLS, ERROR_NAMES, TASK
from prismless.report.figures.style import HIGHLIGHT, Picture, legend, log_scale, looks, panels, snr_places
from prismless.report.plots import error_against_filters
from prismless.report.run import Run, by_case, level_name, over_seeds, ranked, scored, without_controls
from prismless.report.tables.leaderboard import families

_THE_BEST = (
    "Only the best methods are drawn. A name that ends in * is the family's best variant at each point."
)
_MOST_TIMED_CASES = 4
_METHODS_ON_EACH_TASK = 4


def score_figures(run: Run) -> Iterator[Picture]:
    """Every figure that needs only the run's tables."""
    for draw in (leaderboard, tasks, noise, mismatch, speed, resolution, filters):
        yield from draw(run)


def leaderboard(run: Run) -> Iterator[Picture]:
    if not run.boards:
        return
    title, board = next(iter(run.boards.items()))
    board = families(run, board)
    figure, (errors, times) = panels(2, 2, (3.7, 0.6 + 0.19 * len(board)), sharey=True, width_ratios=(2, 1))
    errors.set_yticks(range(len(board)), board["method"])
    for place, (row, name) in enumerate(zip(board.to_dict("records"), errors.get_yticklabels(), strict=True)):
        colour = "0.6" if row["method"] in CONTROLS else "0.15"
        if row["method"] in run.overview.new:
            colour = HIGHLIGHT
            name.set(color=colour, weight="bold")
            for panel in (errors, times):
                panel.axhspan(place - 0.5, place + 0.5, color=colour, alpha=0.12, lw=0)
        errors.plot([row["ratio_low"], row["ratio_high"]], [place, place], color=colour)
        errors.plot(row["ratio"], place, "o", color=colour)
        times.plot(row["ms_per_spectrum"], place, "o", color=colour)
    errors.set(xlabel="error over the task's best (geometric mean)", ylim=(len(board) - 0.4, -0.6))
    times.set(xlabel="ms a spectrum, one core")
    for panel in (errors, times):
        log_scale(panel, "x")
        panel.grid(axis="y", color="0.95")
    times.xaxis.set_major_locator(LogLocator(numticks=5))
    times.set_xlim(np.multiply(times.get_xlim(), (1 / 3, 3)))  # Close times would get no tick.
    caption = "The L1 and NMF families show their best variant."
    caption += " Bars are 95% intervals." if board["ratio_low"].notna().any() else ""
    yield Picture("leaderboard", figure, f"Leaderboard of {title}", caption)


def tasks(run: Run) -> Iterator[Picture]:
    """The new methods and the leaders of the first board, on each of its tasks."""
    if not run.boards:
        return
    board = without_controls(families(run, next(iter(run.boards.values()))))
    most = _METHODS_ON_EACH_TASK - 1 + max(len(run.overview.new), 1)
    styles = looks(list(board["method"]), run.overview.new, most)
    rows = without_controls(ranked_tasks(run.all_scores))
    by_task = rows.groupby(TASK, sort=False)
    rows = rows.assign(place=by_task.ngroup(), ratio=rows["error"] / by_task["error"].transform("min"))
    names = [
        f"{dataset} on {instrument}" + f", {level_name(level)}" * bool(np.isfinite(level))
        for instrument, dataset, level in rows[TASK].drop_duplicates().values
    ]
    figure, (panel,) = panels(1, 1, (6.4, 0.7 + 0.24 * len(names)))
    panel.plot(rows["ratio"], rows["place"], "|", color="0.7", label="other methods")
    for method, style in styles.items():
        points = rows[rows["method"] == method]
        panel.plot(points["ratio"], points["place"], ls="", **style)
    widest = rows.loc[rows["method"].isin(styles), "ratio"].replace(np.inf, np.nan).max()
    panel.set_yticks(range(len(names)), names)
    panel.set(xlabel=f"{ERROR_NAMES[run.overview.error]} over the task's best", ylim=(len(names) - 0.5, -0.5))
    panel.set_xlim(0.95, 1.2 * np.fmax(widest, 2))
    log_scale(panel, "x")
    legend(figure)
    caption = (
        "The marked methods lead the first board, or are new. Methods far behind them are off the scale."
    )
    yield Picture("tasks", figure, "Each task", caption)


def noise(run: Run) -> Iterator[Picture]:
    rows = without_controls(scored(run.all_scores, nominal=True))
    rows = rows[rows.groupby(["instrument", "dataset"])["snr_db"].transform("nunique") > 1]
    for instrument, part in rows.groupby("instrument", sort=False):
        part = run.best_of_families(part, ["dataset", "snr_db"], "rmse")
        cases, styles = list(by_case(part)), looks(ranked(part), run.overview.new)
        figure, axes = panels(len(cases), 2 if len(cases) == 4 else 3, (3.6, 3.3))
        for panel, (_, dataset, case) in zip(axes, cases, strict=True):
            for line, style in _along_snr(panel, case, styles):
                panel.plot(line["place"], line["rmse"], **style)
                limits = line["rmse_low"], line["rmse_high"]
                panel.fill_between(line["place"], *limits, color=style["color"], alpha=0.12, lw=0)
            panel.set(title=dataset, ylabel="mean RMSE")
            log_scale(panel)
        legend(figure)
        caption = f"Mean RMSE with any 95% intervals shaded. {_THE_BEST}"
        yield Picture(f"noise_{instrument}", figure, f"Error against noise: {instrument}", caption)


def mismatch(run: Run) -> Iterator[Picture]:
    for instrument, dataset, case in by_case(without_controls(scored(run.scores))):
        perturbed = case[(case["scenario"] != "nominal") & ~case["scenario"].str.startswith("without_")]
        if perturbed.empty:
            continue
        levels = perturbed["snr_db"].unique()
        # The nominal cell is a fair reference only if it has the same spectra.
        case = case[case["method"].isin(perturbed["method"]) & case["n"].isin(perturbed["n"])]
        case = run.best_of_families(case, ["scenario", "snr_db"], "rmse")
        styles = looks(ranked(case[case["snr_db"].isin(levels)]), run.overview.new)
        figure, axes = panels(len(levels), 2, (6.4, 1.3 + 0.32 * case["scenario"].nunique()))
        for panel, level in zip(axes, levels, strict=True):
            rows = case[case["snr_db"] == level]
            names = list(rows["scenario"].unique())
            for place in range(0, len(names), 2):
                panel.axhspan(place - 0.5, place + 0.5, color="0.96", zorder=0)
            for method, shift in zip(styles, np.linspace(-0.3, 0.3, len(styles)), strict=True):
                points = rows[rows["method"] == method]
                panel.plot(
                    points["rmse"], points["scenario"].map(names.index) + shift, ls="", **styles[method]
                )
            panel.set_yticks(range(len(names)), names)
            panel.set(xlabel=f"mean RMSE, {level_name(level)}", ylim=(len(names) - 0.5, -0.5))
            log_scale(panel, "x")
        legend(figure)
        caption = f"Each method keeps the model that was tuned for the nominal instrument. {_THE_BEST}"
        yield Picture(
            f"mismatch_{instrument}_{dataset}",
            figure,
            f"Error under mismatch: {dataset} on {instrument}",
            caption,
        )


def speed(run: Run) -> Iterator[Picture]:
    rows = scored(run.scores, nominal=True).merge(over_seeds(run.own.timings))
    rows = run.best_of_families(rows, TASK, "rmse")
    cases = [case for case in by_case(rows) if case[:2] in run.overview.inspected][:_MOST_TIMED_CASES]
    if not cases:
        return
    figure, axes = panels(len(cases), 2, (4.6, 3.9))
    for panel, (instrument, dataset, case) in zip(axes, cases, strict=True):
        level = case["snr_db"].iloc[0]
        points = case[case["snr_db"] == level].sort_values("ms_per_spectrum")
        unbeaten = points[points["rmse"] == points["rmse"].cummin()]
        panel.plot(points["ms_per_spectrum"], points["rmse"], "o", color="0.7", label="other methods")
        for method, style in looks(ranked(unbeaten)).items():
            point = unbeaten[unbeaten["method"] == method]
            panel.plot(point["ms_per_spectrum"], point["rmse"], ls="", ms=7, **style)
        panel.legend(fontsize="small")
        panel.set(
            title=f"{dataset} on {instrument}, {level_name(level)}",
            xlabel="ms a spectrum, one core",
            ylabel="mean RMSE",
        )
        log_scale(panel, "x")
        log_scale(panel)
    caption = (
        "CPU time to reconstruct, without fitting and tuning. Named are the most accurate of the methods "
        "that no faster one beats."
    )
    yield Picture("speed", figure, "Accuracy against time", caption)


def resolution(run: Run) -> Iterator[Picture]:
    for instrument, dataset, case in by_case(over_seeds(run.own.resolution).dropna(subset="line_width")):
        # A method that resolves nothing at a level ranks last there.
        spacings = case.assign(scenario="", error=case["resolved_spacing"].fillna(np.inf))
        styles = looks(ranked(run.best_of_families(spacings, ["snr_db"])), run.overview.new)
        units = case["units"].iloc[0]
        labels = {
            "resolved_spacing": f"smallest resolved spacing ({units})",
            "position_error": f"position error ({units})",
            "width_error": f"width error ({units})",
            "false_peaks": "false peaks a spectrum",
        }
        figure, axes = panels(len(labels), 2, (3.7, 2.9))
        for panel, (column, label) in zip(axes, labels.items(), strict=True):
            for line, style in _along_snr(panel, run.best_of_families(case, ["snr_db"], column), styles):
                panel.plot(line["place"], line[column], **style)
            panel.set_ylabel(label)
        bound = case[np.isfinite(case["snr_db"])].groupby("snr_db")["cramer_rao_spacing"].first()
        axes[0].plot(bound.index, bound, "_--", color="0.4", label="Cramér-Rao bound")
        for panel in axes[:3]:
            if any((np.asarray(line.get_ydata(), dtype=float) > 0).any() for line in panel.lines):
                log_scale(panel)
        legend(figure)
        caption = (
            f"Gaussian lines {case['line_width'].iloc[0]:.3g} {units} wide. Two lines count as resolved by a "
            "dip between them, which needs more spacing than their width. The bound is on estimating the "
            "spacing of two lines of known shape, and can be less. "
            f"A missing point was not resolved. {_THE_BEST}"
        )
        yield Picture(
            f"resolution_{instrument}_{dataset}",
            figure,
            f"Resolution: {instrument}, fitted to {dataset}",
            caption,
        )


def filters(run: Run) -> Iterator[Picture]:
    """One sweep for each dataset that was run on thin-film arrays of several sizes."""
    if not (arrays := run.overview.arrays):
        return
    sizes = pd.DataFrame(arrays.values(), list(arrays), ["filters", "designed"])
    rows = without_controls(scored(run.scores, nominal=True)).join(sizes, "instrument", how="inner")
    for dataset, part in rows.groupby("dataset", sort=False):
        part = part[
            part.groupby(["method", "snr_db"])["instrument"].transform("nunique")
            == part["instrument"].nunique()
        ]
        if part["filters"].nunique() < 2:
            continue
        level = part["snr_db"].min()
        grid = part[part["snr_db"] == level].pivot_table("rmse", "filters", ["method", "designed"])
        curves = {
            f"{method}, {'designed' if designed else 'coherence search'}": grid[method, designed].to_numpy()
            for method, designed in grid
        }
        figure = error_against_filters(list(grid.index), curves)
        yield Picture(
            f"filters_{dataset}",
            figure,
            f"Error against the number of filters: {dataset}",
            f"Mean RMSE at {level_name(level)}.",
        )


def _along_snr(panel: Any, case: pd.DataFrame, styles: dict[str, Any]) -> Iterator[tuple[pd.DataFrame, Any]]:
    """The rows of each method that has a style, with their `place` on the axis of noise levels."""
    panel.set_xlabel(f"SNR on the {case['snr_reference'].iloc[0]} (dB)")
    case = case.assign(place=snr_places(panel, case["snr_db"])).sort_values("place")
    for method, style in styles.items():
        yield case[case["method"] == method], style
