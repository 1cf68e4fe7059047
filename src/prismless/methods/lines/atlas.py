"""The readings of every line, tabulated over position and width as cubic B-spline coefficients."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.ndimage import spline_filter1d

from prismless.arrays.types import Floats
from prismless.instruments.instrument import Instrument
from prismless.methods.lines.jit import kernel
from prismless.methods.sensing import Sensing

WIDTH_STEP = 0.2
_MOST_POSITIONS = 2048
# Nodes beyond each end, over which the error of the spline filter's mirror boundary dies away.
_MARGIN = 5


class Grid(NamedTuple):
    """The nodes. Positions are in mean band spacings, and a width is the logarithm of a FWHM in those."""

    first: float
    last: float
    step: float
    positions: int
    narrowest: float
    widest: float
    widths: int

    @classmethod
    def over(cls, bands: int) -> Grid:
        intervals = min(2 * bands, _MOST_POSITIONS)
        step = bands / intervals
        narrowest = float(np.log(2 * step))
        widths = int(np.log(max(bands / 3, 3) / (2 * step)) / WIDTH_STEP) + 1
        widest = narrowest + (widths - 1) * WIDTH_STEP
        return cls(-0.5, bands - 0.5, step, intervals + 1, narrowest, widest, widths)

    @property
    def width_nodes(self) -> Floats:
        return np.linspace(self.narrowest, self.widest, self.widths)


@lru_cache(2)
def tabulate(instrument: Instrument) -> Floats:
    """(position, width, 2, row): the readings of a Gaussian, and what a Lorentzian adds to them.

    A line of unit area has a height of 1 / FWHM. The table serves every mask, so it is kept.
    """
    grid, matrix = Grid.over(instrument.bands), Sensing.of(instrument).matrix.T.astype(np.float32)
    positions = grid.first + grid.step * np.arange(-_MARGIN, grid.positions + _MARGIN)
    widths = np.exp(grid.narrowest + WIDTH_STEP * np.arange(-_MARGIN, grid.widths + _MARGIN))
    squares = np.square(2 * (instrument.axis.in_steps - positions[:, None])).astype(np.float32)
    table = np.empty((len(positions), len(widths), 2, matrix.shape[1]), dtype=np.float32)
    for index, width in enumerate(widths.astype(np.float32)):
        distance = squares / width**2
        gaussian = np.exp2(-np.minimum(distance, 40))  # subnormal numbers are slow
        table[:, index, 0] = gaussian @ matrix / width
        table[:, index, 1] = (1 / (1 + distance) - gaussian) @ matrix / width
    for axis in (0, 1):
        spline_filter1d(table, axis=axis, output=table)
    inner = slice(_MARGIN - 1, 1 - _MARGIN)
    return np.ascontiguousarray(table[inner, inner])


@kernel
def _taps(place: float, nodes: int) -> tuple[int, tuple[float, ...], tuple[float, ...]]:
    """The first of the four coefficients that reach `place`, their weights, and the weights' slopes."""
    node = max(0, min(int(place), nodes - 2))
    t = place - node
    s = 1 - t
    weights = (s * s * s / 6, 2 / 3 - t * t * (1 - t / 2), 2 / 3 - s * s * (1 - s / 2), t * t * t / 6)
    return node, weights, (-s * s / 2, t * (1.5 * t - 2), s * (2 - 1.5 * s), t * t / 2)


@kernel
def _along_position(table: Floats, node: int, start: int, taps: tuple[float, ...], out: Floats) -> None:
    a, b, c, d = (
        table[node, start:],
        table[node + 1, start:],
        table[node + 2, start:],
        table[node + 3, start:],
    )
    for i in range(len(out)):
        out[i] = taps[0] * a[i] + taps[1] * b[i] + taps[2] * c[i] + taps[3] * d[i]


@kernel
def _along_width(block: Floats, taps: tuple[float, ...], gauss: float, extra: float, out: Floats) -> None:
    n = len(out)
    a, b, c, d = taps
    for i in range(n):
        first = a * block[i] + b * block[i + 2 * n] + c * block[i + 4 * n] + d * block[i + 6 * n]
        second = a * block[i + n] + b * block[i + 3 * n] + c * block[i + 5 * n] + d * block[i + 7 * n]
        out[i] = gauss * first + extra * second


@kernel
def look_up(table: Floats, grid: Grid, position: float, width: float, shape: float, out: Floats) -> None:
    """Row 0 of `out` gets a unit line's readings; rows 1-3, if any, their slopes in the three arguments.

    table: an atlas with all but its first axis flattened.
    """
    rows = out.shape[1]
    node, across, across_slope = _taps((position - grid.first) / grid.step, grid.positions)
    level, up, up_slope = _taps((width - grid.narrowest) / WIDTH_STEP, grid.widths)
    block = np.empty(8 * rows)
    _along_position(table, node, 2 * rows * level, across, block)
    _along_width(block, up, 1.0, shape, out[0])
    if len(out) > 1:
        _along_width(block, up_slope, 1 / WIDTH_STEP, shape / WIDTH_STEP, out[2])
        _along_width(block, up, 0.0, 1.0, out[3])
        _along_position(table, node, 2 * rows * level, across_slope, block)
        _along_width(block, up, 1 / grid.step, shape / grid.step, out[1])
