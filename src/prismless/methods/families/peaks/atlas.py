"""The readings of every line, tabulated over position and width as cubic B-spline coefficients."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.ndimage import spline_filter1d

from prismless.arrays.profiles import gaussian, lorentzian
from prismless.arrays.types import Floats
from prismless.instruments.instrument import Instrument
from prismless.methods.sensing import Sensing

# With two positions a band, this gives the readings to about 2e-5.
WIDTH_STEP = 0.2
_MOST_POSITIONS = 2048  # bounds the table's memory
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
