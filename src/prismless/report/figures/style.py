"""What the figures share: a colour for each family of methods, panels and axes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

RC: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 4.5,
}
TRUTH = {"color": "0.78", "lw": 3.2, "label": "truth"}

_LOOKS = {
    "auto": ("#d1381b", "o"),
    "gp": ("#e69f00", "s"),
    "peaks": ("#cc79a7", "^"),
    "unrolled": ("#7a4fb5", "v"),
    "rescnn": ("#0060a8", "D"),
    "cnn": ("#56b4e9", "d"),
    "l1": ("#009e73", "P"),
    "nmf": ("#8c6d31", "X"),
    "wiener": ("#222222", "<"),
    "pinv": ("#999999", ">"),
    "tikhonov": ("#6b8e9e", "p"),
    "planck": ("#b5651d", "8"),
    "elastic_d1": ("#9bad2e", "h"),
    "nnls": ("#004d40", "1"),
    "gaussian_gcv": ("#3b7a57", "2"),
    "tv": ("#5d5d81", "3"),
    "sparse_smooth": ("#00a0b0", "4"),
    "mlp": ("#3f3fff", "x"),
    "regression": ("#4a2c1a", "+"),
    "kernel_regression": ("#0b1f5e", "H"),
}
_FAMILIES = ("l1", "nmf")
_OTHER_COLOURS = ("#17becf", "#a3004f", "#e000e0", "#00c000")


@dataclass(frozen=True)
class Picture:
    name: str
    figure: Figure
    title: str
    caption: str


def family(method: str) -> str:
    prefix = method.partition("_")[0]
    return prefix if prefix in _FAMILIES else method


def look(method: str) -> dict[str, str]:
    other = _OTHER_COLOURS[sum(method.encode()) % len(_OTHER_COLOURS)], "*"
    return dict(zip(("color", "marker"), _LOOKS.get(family(method), other), strict=True))


def best_of_families(rows: pd.DataFrame, keys: list[str], value: str = "rmse") -> pd.DataFrame:
    """The L1 and NMF variants reduced to the best in each cell, which keeps a plot legible."""
    rows = rows.assign(method=rows["method"].map(family))
    return rows.sort_values(value, kind="stable").drop_duplicates([*keys, "method"]).sort_index()


def panels(
    count: int, across: int, size: tuple[float, float] = (3.4, 2.7), **options: Any
) -> tuple[Figure, Any]:
    across = min(across, count)
    down = -(-count // across)
    figure = Figure((size[0] * across + 1.4, size[1] * down + 0.3), layout="constrained")
    axes = figure.subplots(down, across, squeeze=False, **options).ravel()
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def legend(figure: Figure) -> None:
    """One entry for each label, whichever panels have it."""
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    labels = [f"{label} (best variant)" if label in _FAMILIES else label for label in entries]
    figure.legend(entries.values(), labels, loc="outside right upper")


def log_scale(axes: Any, which: str = "y") -> None:
    """A logarithmic axis with plain numbers. Call it after plotting."""
    axes.set(**{f"{which}scale": "log"})
    axis = getattr(axes, f"{which}axis")
    decades = np.ptp(np.log10(axis.get_view_interval()))
    axis.set_major_locator(
        LogLocator(subs=(1,) if decades > 2.5 else (1, 2, 5) if decades > 0.8 else (1, 1.5, 2, 3, 4, 5, 7))
    )
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())
    axes.grid(axis=which, color="0.92")
    axes.set_axisbelow(True)


def snr_places(axes: Any, levels: pd.Series) -> pd.Series:
    """Places on the x axis for noise levels, with no noise one step beyond the highest."""
    finite = np.unique(levels[np.isfinite(levels)])
    beyond = finite[-1] + (np.diff(finite).max() if len(finite) > 1 else 10) if len(finite) else 0
    ticks = np.unique(levels)
    axes.set_xticks(np.minimum(ticks, beyond), ["∞" if np.isinf(level) else f"{level:g}" for level in ticks])
    return levels.clip(upper=beyond)
