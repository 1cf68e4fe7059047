"""The readings of every line, tabulated over position and width as cubic B-spline coefficients."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.ndimage import spline_filter1d

from prismless.arrays.profiles import gaussian, lorentzian
from prismless.arrays.types import Floats
from prismless.instruments.instrument import Instrument
from prismless.methods.families.peaks.jit import inlined, kernel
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
    offsets = (instrument.axis.in_steps - positions[:, None]).astype(np.float32)
    table = np.empty((len(positions), len(widths), 2, matrix.shape[1]), dtype=np.float32)
    for index, width in enumerate(widths.astype(np.float32)):
        core = gaussian(offsets / width, reach=4)
        table[:, index, 0] = core @ matrix / width
        table[:, index, 1] = (lorentzian(offsets / width) - core) @ matrix / width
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


@inlined
def _weigh(taps: tuple[float, ...], block: Floats, first: int, i: int) -> float:
    a, b, c, d = taps
    return a * block[first, i] + b * block[first + 2, i] + c * block[first + 4, i] + d * block[first + 6, i]


@kernel
def look_up(table: Floats, grid: Grid, position: float, width: float, shape: float, work: Floats) -> None:
    """Rows 0-3 of `work` get a unit line's readings and their slopes in position, width and shape.

    table: an atlas with all but its first axis flattened. work: (20, row), the rest of which is scratch.
    """
    rows = work.shape[1]
    node, (a, b, c, d), (da, db, dc, dd) = _taps((position - grid.first) / grid.step, grid.positions)
    level, up, up_slope = _taps((width - grid.narrowest) / WIDTH_STEP, grid.widths)
    # Unsigned indices skip the test for a negative one, which would keep these loops from being vectorised.
    start, size, flat = np.uintp(2 * rows * level), np.uintp(8 * rows), work[4:].ravel()
    for i in range(size):
        at = start + i
        p, q, r, s = table[node, at], table[node + 1, at], table[node + 2, at], table[node + 3, at]
        flat[i], flat[size + i] = a * p + b * q + c * r + d * s, da * p + db * q + dc * r + dd * s
    for i in range(rows):
        work[3, i] = _weigh(up, work, 5, i)
        work[0, i] = _weigh(up, work, 4, i) + shape * work[3, i]
        work[1, i] = (_weigh(up, work, 12, i) + shape * _weigh(up, work, 13, i)) / grid.step
        work[2, i] = (_weigh(up_slope, work, 4, i) + shape * _weigh(up_slope, work, 5, i)) / WIDTH_STEP
