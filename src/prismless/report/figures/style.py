"""What the figures share: the looks of methods, panels and axes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

RC: dict[Any, Any] = {
    "pdf.fonttype": 42,  # Journals refuse the Type 3 fonts that a PDF gets by default.
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 4.5,
}
TRUTH = {"color": "0.78", "lw": 3.2, "label": "truth"}

# Okabe and Ito's colours, which stay apart for colour-blind readers. Each has a marker of its own too.
_LOOKS = (
    ("#d55e00", "o"),
    ("#0072b2", "s"),
    ("#009e73", "^"),
    ("#000000", "D"),
    ("#e69f00", "v"),
    ("#cc79a7", "P"),
    ("#56b4e9", "X"),
    ("#808080", "<"),
)
MOST_METHODS = len(_LOOKS)
HIGHLIGHT = _LOOKS[0][0]


@dataclass(frozen=True)
class Picture:
    name: str
    figure: Figure
    title: str
    caption: str

    def save(self, folder: Path, suffix: str) -> None:
        """The file holds the title and caption too. A PDF gets no date, so that a rerun gives the same."""
        text: dict[str, Any] = {"Description": self.caption}
        if suffix == "pdf":
            text = {"Subject": self.caption, "CreationDate": None}
        self.figure.savefig(folder / f"{self.name}.{suffix}", dpi=120, metadata={"Title": self.title} | text)


def looks(ranking: Sequence[str], new: Sequence[str] = (), most: int = MOST_METHODS) -> dict[str, Any]:
    """The plot options of the methods to draw: the new ones, `auto`, and then the best others.

    More than a few cannot be told apart. The first gets the strongest colour, and is drawn on top.
    """
    chosen = [name for name in dict.fromkeys([*new, "auto", *ranking]) if name in ranking][:most]
    heavy = {"lw": 2.4, "ms": 7}
    return {
        name: {
            "color": colour,
            "marker": marker,
            "label": name + " (new)" * (name in new),
            "zorder": 4 - rank / 10,
        }
        | (heavy if name in new else {})
        for rank, (name, (colour, marker)) in enumerate(zip(chosen, _LOOKS, strict=False))
    }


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
    figure.legend(entries.values(), entries, loc="outside right upper")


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
