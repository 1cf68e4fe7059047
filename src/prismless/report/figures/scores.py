"""Figures of scores: against noise, mismatch, time and the number of filters."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import LogLocator

from prismless.benchmark.columns import CONTROLS
from prismless.report.figures.style import (
    Picture,
    best_of_families,
    family,
    legend,
    log_scale,
    look,
    panels,
    snr_places,
)
from prismless.report.plots import error_against_filters
from prismless.report.results import by_case, level_name, ranked, scored

_BEST_VARIANT = "The L1 and NMF families show their best variant at each point."
_MOST_TIMED_CASES = 4


def leaderboards(boards: dict[str, pd.DataFrame]) -> Iterator[Picture]:
    if not boards:
        return
    title, board = next(iter(boards.items()))
    figure, (errors, times) = panels(2, 2, (3.7, 0.6 + 0.19 * len(board)), sharey=True, width_ratios=(2, 1))
    for place, row in enumerate(board.to_dict("records")):
        colour = "0.55" if row["method"] in CONTROLS else look(row["method"])["color"]
        dot = {"color": colour, "marker": "o", "mfc": colour if row["complete"] else "white"}
        errors.plot([row["ratio_low"], row["ratio_high"]], [place, place], color=colour)
        errors.plot(row["ratio"], place, **dot)
        times.plot(row["ms_per_spectrum"], place, **dot)
    errors.set_yticks(range(len(board)), board["method"])
    errors.set(xlabel="error over the task's best (geometric mean)", ylim=(len(board) - 0.4, -0.6))
    times.set(xlabel="ms a spectrum, one core")
    for panel in (errors, times):
        log_scale(panel, "x")
        panel.grid(axis="y", color="0.95")
    times.xaxis.set_major_locator(LogLocator(numticks=5))
    times.set_xlim(np.multiply(times.get_xlim(), (1 / 3, 3)))  # Close times would get no tick.
    caption = "Bars are 95% intervals. An open dot is a method that applies to some of the tasks only."
    yield Picture("leaderboard", figure, title, caption)


def noise(scores: pd.DataFrame) -> Iterator[Picture]:
    rows = scored(scores, nominal=True)
    rows = rows[rows.groupby(["instrument", "dataset"])["snr_db"].transform("nunique") > 1]
    for instrument, part in rows.groupby("instrument", sort=False):
        cases = list(by_case(best_of_families(part, ["dataset", "snr_db"])))
        figure, axes = panels(len(cases), 2 if len(cases) == 4 else 3, (3.6, 3.3))
        for panel, (_, dataset, case) in zip(axes, cases, strict=True):
            for method, line in _along_snr(panel, case):
                panel.plot(line["place"], line["rmse"], label=method, **look(method))
                panel.fill_between(
                    line["place"],
                    line["rmse_low"],
                    line["rmse_high"],
                    color=look(method)["color"],
                    alpha=0.12,
                    lw=0,
                )
            panel.set(title=dataset, ylabel="mean RMSE")
            log_scale(panel)
        legend(figure)
        caption = f"Mean RMSE with 95% bootstrap intervals. {_BEST_VARIANT}"
        yield Picture(f"noise_{instrument}", figure, f"Error against noise: {instrument}", caption)


def mismatch(scores: pd.DataFrame) -> Iterator[Picture]:
    for instrument, dataset, case in by_case(scored(scores)):
        perturbed = case[(case["scenario"] != "nominal") & ~case["scenario"].str.startswith("without_")]
        if perturbed.empty:
            continue
        levels = perturbed["snr_db"].unique()
        # The nominal cell is a fair reference only if it has the same spectra.
        case = case[case["method"].isin(perturbed["method"]) & case["n"].isin(perturbed["n"])]
        figure, axes = panels(len(levels), 2, (6.4, 1.3 + 0.32 * case["scenario"].nunique()))
        for panel, level in zip(axes, levels, strict=True):
            rows = best_of_families(case[case["snr_db"] == level], ["scenario"])
            names, methods = list(rows["scenario"].unique()), ranked(rows)
            for place in range(0, len(names), 2):
                panel.axhspan(place - 0.5, place + 0.5, color="0.96", zorder=0)
            for method, shift in zip(methods, np.linspace(-0.3, 0.3, len(methods)), strict=True):
                points = rows[rows["method"] == method]
                panel.plot(
                    points["rmse"],
                    points["scenario"].map(names.index) + shift,
                    ls="",
                    label=method,
                    **look(method),
                )
            panel.set_yticks(range(len(names)), names)
            panel.set(xlabel=f"mean RMSE, {level_name(level)}", ylim=(len(names) - 0.5, -0.5))
            log_scale(panel, "x")
        legend(figure)
        caption = f"Each method keeps the model that was tuned for the nominal instrument. {_BEST_VARIANT}"
        yield Picture(
            f"mismatch_{instrument}_{dataset}",
            figure,
            f"Error under mismatch: {dataset} on {instrument}",
            caption,
        )


def speed(scores: pd.DataFrame, timings: pd.DataFrame, chosen: list[tuple[str, str]]) -> Iterator[Picture]:
    rows = scored(scores, nominal=True).merge(timings)
    cases = [case for case in by_case(rows) if case[:2] in chosen][:_MOST_TIMED_CASES]
    if not cases:
        return
    figure, axes = panels(len(cases), 2, (3.9, 3.2))
    for panel, (instrument, dataset, case) in zip(axes, cases, strict=True):
        level = case["snr_db"].iloc[0]
        for row in case[case["snr_db"] == level].itertuples():
            label = row.method if family(row.method) == row.method else f"{family(row.method)}_*"
            panel.plot(row.ms_per_spectrum, row.rmse, ls="", ms=6, label=label, **look(row.method))
        panel.set(
            title=f"{dataset} on {instrument}, {level_name(level)}",
            xlabel="ms a spectrum, one core",
            ylabel="mean RMSE",
        )
        log_scale(panel, "x")
        log_scale(panel)
    legend(figure)
    yield Picture(
        "speed", figure, "Accuracy against time", "CPU time to reconstruct, without fitting and tuning."
    )


def resolution(table: pd.DataFrame) -> Iterator[Picture]:
    for instrument, dataset, case in by_case(table.dropna(subset="line_width")):
        units = case["units"].iloc[0]
        labels = {
            "resolved_spacing": f"smallest resolved spacing ({units})",
            "position_error": f"position error ({units})",
            "width_error": f"width error ({units})",
            "false_peaks": "false peaks a spectrum",
        }
        figure, axes = panels(len(labels), 2, (3.7, 2.9))
        for panel, (column, label) in zip(axes, labels.items(), strict=True):
            for method, line in _along_snr(panel, best_of_families(case, ["snr_db"], column)):
                panel.plot(line["place"], line[column], label=method, **look(method))
            panel.set_ylabel(label)
        bound = case[np.isfinite(case["snr_db"])].groupby("snr_db")["cramer_rao_spacing"].first()
        axes[0].plot(bound.index, bound, "k_--", label="Cramér-Rao bound")
        for panel in axes[:3]:
            if any((np.asarray(line.get_ydata(), dtype=float) > 0).any() for line in panel.lines):
                log_scale(panel)
        legend(figure)
        caption = (
            f"Gaussian lines {case['line_width'].iloc[0]:.3g} {units} wide. Two lines count as resolved by a "
            "dip between them, which needs more spacing than their width. The bound is on estimating the "
            "spacing of two lines of known shape, and can be less. "
            f"A missing point was not resolved. {_BEST_VARIANT}"
        )
        yield Picture(
            f"resolution_{instrument}_{dataset}",
            figure,
            f"Resolution: {instrument}, fitted to {dataset}",
            caption,
        )


def filters(scores: pd.DataFrame, arrays: dict[str, dict[str, Any]]) -> Iterator[Picture]:
    """One sweep for each dataset that was run on thin-film arrays of several sizes."""
    if not arrays:
        return
    rows = scored(scores, nominal=True).join(
        pd.DataFrame(arrays.values(), list(arrays)), "instrument", how="inner"
    )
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


def _along_snr(panel: Any, case: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    panel.set_xlabel(f"SNR on the {case['snr_reference'].iloc[0]} (dB)")
    for method, line in case.assign(place=snr_places(panel, case["snr_db"])).groupby("method"):
        yield method, line.sort_values("place")
