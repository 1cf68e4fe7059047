"""Curves and text from a PDF page of Matplotlib panels."""

import itertools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from prismless.arrays.types import Floats

_TICK_PT = 3.0
_LEGEND_POINTS = 3
Shape = dict[str, Any]


@dataclass(frozen=True)
class Page:
    """curves: (point, 2) the first curve of each panel, in its tick labels' units. text: in drawing order."""

    curves: list[Floats]
    text: str


def read_page(path: Path) -> Page:
    import pdfplumber

    with pdfplumber.open(path) as document:
        page = document.pages[0]
        lines, curves = page.lines, page.curves
        words = page.extract_words(use_text_flow=True, x_tolerance=1)
        text = _text(page)
    colour = curves[0]["stroking_color"]
    first = [c["pts"] for c in curves if c["stroking_color"] == colour and len(c["pts"]) > _LEGEND_POINTS]
    labels = [word for word in words if re.fullmatch(r"\d+(\.\d+)?", word["text"])]
    ticks = [line for line in lines if abs(line["width"] + line["height"] - _TICK_PT) < 0.01]
    # Each panel draws the upright ticks of its x axis, and then the level ones of its y axis.
    scales = [
        _scale(list(run), labels, along=int(level))
        for level, run in itertools.groupby(ticks, key=lambda tick: tick["width"] > tick["height"])
    ][: 2 * len(first)]  # an empty panel may fill the grid
    scaled = [
        np.column_stack([np.polyval(x_scale, x), np.polyval(y_scale, y)])
        for (x, y), x_scale, y_scale in zip(map(np.transpose, first), scales[::2], scales[1::2], strict=True)
    ]
    return Page(scaled, text)


def read_text(path: Path) -> str:
    import pdfplumber

    with pdfplumber.open(path) as document:
        return _text(document.pages[0])


def _text(page: Any) -> str:
    return "".join(char["text"] for char in page.chars)


def _scale(ticks: list[Shape], labels: list[Shape], along: int) -> Floats:
    """Slope and intercept from the page's coordinate number `along` to the numbers beside the ticks."""
    feet = np.array([(tick["x0"], tick["bottom"]) for tick in ticks])
    # The middle of the side that a label turns to its tick.
    anchors = np.array(
        [
            (word["x1"], (word["top"] + word["bottom"]) / 2)
            if along
            else ((word["x0"] + word["x1"]) / 2, word["top"])
            for word in labels
        ]
    )
    nearest = np.linalg.norm(feet[:, None] - anchors, axis=-1).argmin(axis=1)
    values = np.array([float(labels[number]["text"]) for number in nearest])
    line = np.polyfit(feet[:, along], values, 1)
    if not np.abs(np.polyval(line, feet[:, along]) - values).max() < 1e-3 * np.ptp(values):
        raise ValueError(f"the tick labels {values} are not on a linear scale")
    return line
