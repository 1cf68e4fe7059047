"""Figures of reconstructions, from a case's examples.nc."""

import json
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from prismless.arrays.axis import axis_of
from prismless.arrays.rows import evenly, rms
from prismless.report.figures.style import TRUTH, Picture, legend, looks, panels
from prismless.report.published import is_published
from prismless.report.run import Run, level_name
from prismless.report.wording import axis_label, literal

_RANKS = ("best", "median", "worst")
_MOST_METHODS = 4
_QUANTILES = (0.1, 0.5, 0.9)


def featured(run: Run, ranking: list[str], most: int = _MOST_METHODS) -> dict[str, str]:
    """The colour of each method to draw, best first: the best, `auto`, then the best published families."""
    chosen: dict[str, str] = {}
    for method in [ranking[0], *({"auto"} & set(ranking)), *filter(is_published, ranking), *ranking]:
        chosen.setdefault(run.family(method), method)
    methods = sorted(list(chosen.values())[:most], key=ranking.index)
    styles = looks(methods, run.overview.new)
    return {method: styles[method]["color"] for method in methods}


def extremes(examples: xr.Dataset, methods: dict[str, str], name: str, title: str) -> Picture:
    figure, axes = panels(len(methods) * len(_RANKS), len(_RANKS), (2.9, 1.65), sharex=True)
    for panel, (method, index) in zip(
        axes, [(m, i) for m in methods for i in range(len(_RANKS))], strict=True
    ):
        one = examples.sel({"method": method}).isel(example=index)
        _truth(panel, one)
        _estimate(panel, one, method, methods[method])
        panel.set_title(f"{method}, {_RANKS[index]}: RMSE {float(one['rmse']):.2g}")
    figure.supxlabel(axis_label(axis_of(examples)), size="medium")
    caption = f"Test spectra{_noise(examples)}. The truth is grey, and any 95% interval is shaded."
    return Picture(f"examples_{name}", figure, f"Best, median and worst reconstructions: {title}", caption)


def device(name: str, cases: dict[str, tuple[xr.Dataset, dict[str, str]]]) -> Picture:
    """A row for each dataset, which has its examples and the colours of its featured methods."""
    figure, axes = panels(len(cases) * len(_QUANTILES), len(_QUANTILES), (3.2, 1.8), sharex=True)
    for row, (dataset, (examples, methods)) in zip(axes.reshape(len(cases), -1), cases.items(), strict=True):
        shared = _shared(examples).sel({"method": list(methods)})
        sizes = rms(shared["truth"].values[0][:, shared["scored"].values])
        order = (shared["rmse"].values.mean(axis=0) / np.maximum(sizes, np.finfo(float).tiny)).argsort()
        for panel, quantile in zip(row, _QUANTILES, strict=True):
            one = shared.isel(example=order[int(quantile * len(order))])
            _truth(panel, one.isel(method=0))
            for method in reversed(methods):
                _estimate(panel, one.sel({"method": method}), method, methods[method], interval=False)
        row[0].set_title(f"{dataset}{_noise(examples)}", loc="left")
        row[-1].legend(loc="upper left", bbox_to_anchor=(1, 1), reverse=True)
    figure.supxlabel(axis_label(axis_of(examples)), size="medium")
    caption = (
        "An easy, a median and a hard test spectrum of each dataset, by its best method, auto and one more. "
        "The legend puts the better method first. Lasers are drawn at their known places, with a peak of 1."
    )
    return Picture(f"device_{name}", figure, f"Reconstructions: {name}", caption)


def _shared(examples: xr.Dataset) -> xr.Dataset:
    """The spectra that are the same for all methods."""
    return examples.isel(example=slice(len(_RANKS), None))


def _noise(examples: xr.Dataset) -> str:
    return f", {level_name(examples.snr_db)}" if np.isfinite(examples.snr_db) else ""


def side_by_side(examples: xr.Dataset, methods: dict[str, str], name: str, title: str, real: bool) -> Picture:
    shared = _shared(examples)
    groups = shared["group"].values[0]
    distinct = np.unique(groups, return_index=True)[1]
    if not real:
        # On the easier half, all methods look alike.
        errors = shared["rmse"].sel({"method": list(methods)}).mean("method").values[distinct]
        distinct = distinct[errors.argsort(kind="stable")][len(distinct) // 2 :]
    chosen = distinct[evenly(len(distinct), 12 if real else 6)]
    figure, axes = panels(len(chosen), 3, (3.0, 1.9), sharex=True)
    for panel, index in zip(axes, chosen, strict=True):
        _truth(panel, shared.isel(method=0, example=index))
        for method, colour in reversed(methods.items()):
            _estimate(panel, shared.sel({"method": method}).isel(example=index), method, colour, False)
        if not (label := json.loads(examples.group_names)[groups[index]]).isdigit():
            panel.set_title(literal(label[:36]))
    figure.supxlabel(axis_label(axis_of(examples)), size="medium")
    legend(figure)
    caption = (
        "Real readings of materials that were left out of calibration and fitting."
        if real
        else (f"Test spectra from the median error to a large one{_noise(examples)}.")
    )
    return Picture(
        f"reconstructions_{name}", figure, f"The same spectra by several methods: {title}", caption
    )


def headline(examples: xr.Dataset, rival: str, title: str) -> Picture:
    shared = _shared(examples)
    both = shared["rmse"].sel({"method": ["auto", rival]})
    # Ranked by both errors, so that the choice favours neither method.
    difficulty = both.values.argsort().argsort().sum(axis=0)
    one = shared.isel(example=np.argsort(difficulty, kind="stable")[3 * len(difficulty) // 4])
    figure = Figure((9, 3.7), layout="constrained")
    axes = figure.subplots(2, 2, sharex=True, sharey="row", height_ratios=(3, 1))
    for (top, bottom), method, role in zip(
        axes.T, (rival, "auto"), ("best published method", "the default"), strict=True
    ):
        answer, axis = one.sel({"method": method}), axis_of(one)
        colour = looks(["auto", rival])[method]["color"]
        _truth(top, answer)
        _estimate(top, answer, method, colour)
        top.set_title(f"{method} ({role}): RMSE {float(answer['rmse']):.2g}")
        top.legend()
        bottom.axhline(0, color="0.78", lw=0.8)
        bottom.plot(axis.values, answer["spectrum"] - answer["truth"], color=colour, lw=1)
        bottom.set_xlabel(axis_label(axis))
    axes[0, 0].set_ylabel("spectrum")
    axes[1, 0].set_ylabel("error")
    caption = (
        f"{title}{_noise(examples)}. Among {len(difficulty)} test spectra taken at even steps, "
        "this one is at the upper quartile of the two methods' errors."
    )
    return Picture("headline", figure, "The default method beside the best published one", caption)


def _truth(panel: Any, one: xr.Dataset) -> None:
    panel.plot(axis_of(one).values, one["truth"].where(one["scored"]), **TRUTH)
    panel.margins(x=0)


def _estimate(panel: Any, one: xr.Dataset, method: str, colour: str, interval: bool = True) -> None:
    bands = axis_of(one).values
    spectrum, lower, upper = (one[name].where(one["scored"]) for name in ("spectrum", "lower", "upper"))
    panel.plot(bands, spectrum, color=colour, lw=1, label=method)
    if interval and lower.notnull().any():
        panel.fill_between(bands, lower, upper, color=colour, alpha=0.18, lw=0, label="95% interval")
