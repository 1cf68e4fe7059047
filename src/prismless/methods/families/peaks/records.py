"""The records and arrays that the kernels work on, and how the kernels are compiled."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.kernels import compiler
from prismless.arrays.types import Floats
from prismless.methods.families.peaks.prior import LEVELS, MOST_LINES

# Kernels allocate nothing and so run without numba's reference counts, which halves the time to compile them.
# Reordering sums would round differently when freshly compiled and when loaded from the cache.
_FASTMATH = "contract", "nsz", "nnan"
entry = compiler(*_FASTMATH, _nrt=False)
kernel = compiler(*_FASTMATH, inner=True, _nrt=False)
# For a step of one kernel. numba compiles a callee again inside each caller, so nesting is costly.
inlined = compiler(*_FASTMATH, inner=True, _nrt=False, inline="always")
# With no copy of its own to call, this one rounds alike either way.
reordered = compiler(*_FASTMATH, "reassoc", inner=True, _nrt=False, forceinline=True)

# A fit's parameters are the pedestal, the shape, and then each line's area, position and log width.
PEDESTAL, SHAPE, SHARED = 0, 1, 2
AREA, POSITION, WIDTH, PER_LINE = 0, 1, 2, 3
MOST_PARAMETERS = SHARED + PER_LINE * MOST_LINES
_MOST_WIDTHS = 32  # the finest Grid has 30

Record = Any
"""An element of a structured array. A kernel reads its fields as attributes."""

FIT = np.dtype(
    [
        ("values", float, MOST_PARAMETERS),
        ("size", np.intp),  # how many values are in use
        ("noise", np.intp),  # an index into LEVELS
        ("level", np.intp),  # the same for the continuum
        ("log_evidence", float),
        ("visits", np.intp),  # how often the search has left from here
    ],
    align=True,
)

# A Prior and its Grid.
PRIOR = np.dtype(
    [
        *((name, float) for name in ("first", "last", "step", "narrowest", "widest", "height", "tilt")),
        ("positions", np.intp),
        ("widths", np.intp),
        # Each parameter's range, and the normal that is its prior or stands in for it.
        *((name, float, MOST_PARAMETERS) for name in ("low", "high", "mean", "precision")),
        ("log_count", float, MOST_LINES + 1),  # with every other term that depends on the count alone
        ("log_width", float, _MOST_WIDTHS),
        ("log_level", float, len(LEVELS)),
        ("log_std", float, 2 * len(LEVELS) - 1),  # the mean over rows, as in Tables.precision
    ],
    align=True,
)

# The normal equations `(gram + diag(diagonal)) @ step = gradient` at the parameters `start`, and the normal
# prior that holds near there.
SYSTEM = np.dtype(
    [
        *((name, float, (MOST_PARAMETERS + 1, MOST_PARAMETERS + 1)) for name in ("gram", "factor")),
        *((name, float, MOST_PARAMETERS) for name in ("diagonal", "step", "start", "mean", "precision")),
        # Scratch for `choose_levels`.
        ("squares", float, 2 * len(LEVELS) - 1),
        ("scores", float, (len(LEVELS) + 1, len(LEVELS))),
    ],
    align=True,
)


def lines_of(fits: NDArray[np.void]) -> Floats:
    """(3, fit, line): areas, positions and log widths, padded with NaN."""
    values = np.where(np.arange(MOST_PARAMETERS) < fits["size"][:, None], fits["values"], np.nan)
    return values[:, SHARED:].reshape(len(fits), MOST_LINES, PER_LINE).transpose(2, 0, 1)


class Tables(NamedTuple):
    """What the kernels read of an instrument.

    atlas: (position, width x 2 x row).
    flat: (row,) the readings of a constant.
    precision: (row, ratio) of continuum and noise together, for each ratio of their levels and unit noise.
    candidates, places: a coarse grid of lines to try: (row, candidate) readings, with rows of zeros up
        to a multiple of four, and (candidate, 2) position and log width.
    """

    atlas: Floats
    flat: Floats
    precision: Floats
    candidates: Floats
    places: Floats


class Workspace(NamedTuple):
    """One thread's memory.

    weights: (row,) one over each row's variance.
    jacobian: (parameter + 1, row) the slopes of a fit's readings, and after them its residual.
    modes, residuals: the FITs that were found, and (mode, row) their residuals times their weights.
    line, probes, overlaps: scratch for `linearise` and `birth`.
    """

    weights: Floats
    jacobian: Floats
    modes: NDArray[np.void]
    residuals: Floats
    line: Floats
    probes: Floats
    overlaps: Floats

    @classmethod
    def of(cls, tables: Tables, modes: int) -> "Workspace":
        rows, (padded, candidates) = len(tables.flat), tables.candidates.shape
        return cls(
            np.empty(rows),
            np.empty((MOST_PARAMETERS + 1, rows)),
            np.zeros(modes, FIT),
            np.empty((modes, rows)),
            np.empty(16 * rows),
            np.zeros((MOST_PARAMETERS + 1, padded), np.float32),
            np.empty((MOST_PARAMETERS + 3, candidates), np.float32),
        )
