"""Non-negative least squares with penalties that link only neighbours: variation, size, slope or curvature.

Mehrotra's interior-point method, on x and on the rises p and falls q with `D x = p - q`. Each Newton system
is banded but for the few rows of A, so it is solved in their space. Nothing is prepared, and the time is in
proportion to the columns however many bounds are active.
"""

from typing import Any

import numpy as np
from numba import uint64
from numpy.typing import ArrayLike

from prismless.arrays.kernels import helper, kernel
from prismless.arrays.types import Floats
from prismless.solvers.problem import (
    EXACT_FIT,
    TOLERANCE,
    Solution,
    checked_matrix,
    checked_penalties,
    checked_targets,
    checked_weight,
    in_chunks,
)
from prismless.solvers.woodbury import PANEL, factorise, solve

_MOST_STEPS = 60
# A step stops at this share of the way to the nearest bound.
_TO_BOUNDARY = 0.995
# The starting point, chosen to take the fewest steps on real filter arrays from 10 to 115 dB. p and q start
# at _FIRST_RISE times x. The multipliers of `x >= 0` start at _FIRST_BOUND times the variation penalty or,
# if there is none, where the duality gap is _FIRST_GAP times |y|².
_FIRST_RISE, _FIRST_BOUND, _FIRST_GAP = 0.1, 0.03, 1e-4
# This share is added to the diagonal of B to keep its factor positive, and is forgiven in the gradient.
_ROUNDING = 1e-15
# The active-set method's time grows with the cube of the columns. Up to here it is quicker at being exact.
_MOST_FOR_ACTIVE_SET = 700


def total_variation(
    A: ArrayLike, Y: ArrayLike, penalty: ArrayLike, ridge: ArrayLike = 0.0, tolerance: float = TOLERANCE
) -> Solution:
    """Minimise `1/2 |A x - y|² + penalty |D x|_1 + ridge/2 |x|²` over `x >= 0`. D takes first differences.

    Parameters
    ----------
    A : (row, column) array
    Y : (sample, row) or (row,) array
    penalty, ridge : float or (sample,) array
        One value, or one for each row of `Y`.
    tolerance : float
        The relative duality gap at which to stop.

    Returns
    -------
    Solution
        `x` has a row for each row of `Y`, with `converged` and `criterion`.
    """
    matrix = checked_matrix(A, "A")
    targets = checked_targets(Y, matrix)
    penalties, ridges = checked_penalties(penalty, targets), checked_penalties(ridge, targets, "ridge")
    banded = Banded(matrix, tolerance=checked_weight(tolerance, "tolerance"), exact_fit=EXACT_FIT)
    return banded(targets, ridges, penalties)


def beats_active_set(matrix: Floats, tolerance: float) -> bool:
    """Whether `Banded` is the quicker solver: on wide matrices that are large or are solved roughly."""
    rows, count = matrix.shape
    return count > 3 * rows and (tolerance > TOLERANCE or count > _MOST_FOR_ACTIVE_SET)


def difference_bands(size: int, order: int, zero_ends: bool = False) -> Floats:
    """The diagonal of `L.T @ L` and the two above it, padded with zeros, for differences L of an order.

    zero_ends: L also sees a zero beyond each end, as `second_difference` does.
    """
    stencil, whole = np.diff(np.eye(order + 1), order, axis=0)[0], size + 2 * zero_ends
    bands = np.zeros((3, whole))
    for first, second in zip(*np.triu_indices(order + 1), strict=True):
        bands[second - first, first : first + max(whole - order, 0)] += stencil[first] * stencil[second]
    return bands[:, zero_ends : zero_ends + size] * (np.arange(3)[:, None] + np.arange(size) < size)


class Banded:
    """Minimises `1/2 |A x - y|² + strength (x'Bx/2 + l1 |x|_1) + variation |D x|_1` over `x >= 0`.

    bands: B, in the form of `difference_bands`. By default it is the identity.
    exact_fit: as in `relative_gap`. By default a rough solution resolves as small an objective as an exact
        one, or tuning could not tell weak penalties apart on clean readings.
    """

    def __init__(
        self,
        matrix: Floats,
        bands: Floats | None = None,
        l1: float = 0.0,
        tolerance: float = TOLERANCE,
        exact_fit: float | None = None,
    ) -> None:
        self._matrix = np.ascontiguousarray(np.pad(matrix, ((0, -len(matrix) % PANEL), (0, 0))))
        self._bands = difference_bands(matrix.shape[1], 0) if bands is None else np.ascontiguousarray(bands)
        self._l1, self._tolerance = l1, tolerance
        self._exact_fit = exact_fit or EXACT_FIT * TOLERANCE / tolerance

    def __call__(
        self, targets: Floats, strength: Floats | float = 1.0, variation: Floats | float = 0.0
    ) -> Solution:
        zeros = np.zeros(targets.shape[:-1])
        return in_chunks(self._solve, targets, strength + zeros, variation + zeros, tolerance=self._tolerance)

    def _solve(self, targets: Floats, strengths: Floats, variations: Floats) -> tuple[Floats, Floats]:
        matrix, padded = self._matrix, np.zeros((len(targets), len(self._matrix)))
        padded[:, : targets.shape[1]] = targets
        x, criterion = np.zeros((len(targets), matrix.shape[1])), np.zeros(len(targets))
        for row in np.flatnonzero((padded @ matrix > 0).any(axis=1)):
            penalties = strengths[row] * self._bands, strengths[row] * self._l1, variations[row]
            criterion[row] = _minimise(
                matrix, padded[row], *penalties, self._tolerance, self._exact_fit, x[row]
            )
        return x, criterion


# In the kernels, `primal` is (x, p, q), and `dual` holds the multipliers of their bounds. Only the first
# `links` of p and q are in use, and the others stay zero. `row_dual` is the multiplier of the readings, which
# converges to the residual. `target` is what a Newton step aims `primal * dual` at.


@kernel
def _minimise(
    matrix: Any, y: Any, bands: Any, l1: float, variation: float, tolerance: float, exact_fit: float, out: Any
) -> float:
    """Write the best x to `out`, and return its relative duality gap."""
    rows, count = matrix.shape
    links = count - 1 if variation else 0
    primal, dual = _start(matrix, y, bands, l1, variation, links)
    x, row_dual, least, work = primal[0], np.zeros(rows), np.inf, np.zeros((14, count))
    target, primal_step, dual_step, band_factor, diagonal, stiffness = (
        work[:3],
        work[3:6],
        work[6:9],
        work[9:12],
        work[12],
        work[13],
    )
    whitened, factor = np.empty((rows, count)), np.empty((rows, rows))
    for _ in range(_MOST_STEPS):
        misfit, gradient = matrix @ x, row_dual @ matrix
        objective, gap = _add_penalties(bands, l1, variation, x, dual, gradient), 0.0
        for i in range(rows):
            objective += ((misfit[i] - y[i]) ** 2 + exact_fit * y[i] ** 2) / 2
            misfit[i] -= y[i] + row_dual[i]
            gap += misfit[i] ** 2 / 2
        for j in range(uint64(count)):
            gap += x[j] * max(abs(gradient[j] - dual[0, j]) - _ROUNDING * bands[0, j] * x[j], 0.0)
            diagonal[j] = bands[0, j] * (1 + _ROUNDING) + dual[0, j] / x[j]
        products = _products(primal, dual, primal_step, dual_step, 0.0, 0.0)
        criterion = (gap + products) / objective
        if criterion < least:
            least = criterion
            for j in range(uint64(count)):
                out[j] = x[j]
        if not criterion > tolerance:
            break
        for j in range(uint64(links)):
            stiffness[j] = 1 / (primal[1, j] / dual[1, j] + primal[2, j] / dual[2, j])
        factorise(matrix, diagonal, bands, stiffness, band_factor, whitened, factor)
        target.fill(0)
        for correcting in range(2):
            _right_side(gradient, links, primal, dual, target, stiffness, primal_step)
            change = solve(band_factor, whitened, factor, misfit, primal_step[0])
            _complete_step(links, primal, dual, target, stiffness, primal_step, dual_step)
            length, dual_length = _longest(primal, primal_step), _longest(dual, dual_step)
            if not correcting:
                reached = _products(primal, dual, primal_step, dual_step, length, dual_length) / products
                centre = reached**2 * products / (count + 2 * links)
                # The second-order term is that of a whole step, so it counts for less after a short one.
                damping = (length * dual_length) ** 0.25
                for part in range(3):
                    for j in range(uint64(links if part else count)):
                        target[part, j] = centre - damping * primal_step[part, j] * dual_step[part, j]
        for part in range(3):
            for j in range(uint64(count)):
                primal[part, j] += length * primal_step[part, j]
                dual[part, j] += dual_length * dual_step[part, j]
        for i in range(rows):
            row_dual[i] += dual_length * change[i]
    return least


@helper
def _start(matrix: Any, y: Any, bands: Any, l1: float, variation: float, links: int) -> tuple[Any, Any]:
    """A flat x whose readings are as large as y, unless the columns cancel."""
    count = matrix.shape[1]
    flat = matrix @ np.ones(count)
    size = np.sqrt((y @ y) / max(matrix.ravel() @ matrix.ravel(), flat @ flat))
    bound = _FIRST_BOUND * variation if links else _FIRST_GAP * (y @ y) / (count * size)
    primal, dual = np.zeros((3, count)), np.full((3, count), variation or 1.0)
    for j in range(count):
        primal[0, j], dual[0, j] = size, l1 + bound + (bands[0, j] * size if links else 0.0)
        primal[1, j] = primal[2, j] = _FIRST_RISE * size * (j < links)
    return primal, dual


@helper
def _add_penalties(bands: Any, l1: float, variation: float, x: Any, dual: Any, gradient: Any) -> float:
    """Add the penalties' gradient to `gradient`, and return their value."""
    total, count, one = 0.0, uint64(len(x)), uint64(1)
    for j in range(count):
        gradient[j] += bands[0, j] * x[j] + l1 - (dual[2, j] - dual[1, j]) / 2
        total += x[j] * (bands[0, j] * x[j] / 2 + l1)
    for j in range(one, count):
        gradient[j] += (dual[2, j - one] - dual[1, j - one]) / 2
        total += variation * abs(x[j] - x[j - one])
    for k in (one, one + one):
        for j in range(k, count):
            gradient[j] += bands[k, j - k] * x[j - k]
            total += x[j] * bands[k, j - k] * x[j - k]
        for j in range(k, count):
            gradient[j - k] += bands[k, j - k] * x[j]
    return total


@helper
def _right_side(
    gradient: Any, links: int, primal: Any, dual: Any, target: Any, stiffness: Any, primal_step: Any
) -> None:
    """Write the Newton system's right side to `primal_step[0]`, and its links' part to `primal_step[1]`."""
    for j in range(uint64(links)):
        primal_step[1, j] = (
            target[1, j] / dual[1, j] - primal[1, j] - target[2, j] / dual[2, j] + primal[2, j]
        )
    for j in range(uint64(len(gradient))):
        primal_step[0, j] = target[0, j] / primal[0, j] - gradient[j] - stiffness[j] * primal_step[1, j]
    for j in range(uint64(links)):
        primal_step[0, j + uint64(1)] += stiffness[j] * primal_step[1, j]


@helper
def _complete_step(
    links: int, primal: Any, dual: Any, target: Any, stiffness: Any, primal_step: Any, dual_step: Any
) -> None:
    """Fill in the rest of `primal_step`, and `dual_step` for the multipliers, from the step of x."""
    for j in range(uint64(primal.shape[1])):
        dual_step[0, j] = (target[0, j] - dual[0, j] * primal_step[0, j]) / primal[0, j] - dual[0, j]
    for j in range(uint64(links)):
        dual_step[2, j] = stiffness[j] * (
            primal_step[0, j + uint64(1)] - primal_step[0, j] - primal_step[1, j]
        )
        dual_step[1, j] = -dual_step[2, j]
    for part in range(1, 3):
        for j in range(uint64(links)):
            primal_step[part, j] = (target[part, j] - primal[part, j] * dual_step[part, j]) / dual[
                part, j
            ] - primal[part, j]


@helper
def _products(
    primal: Any, dual: Any, primal_step: Any, dual_step: Any, length: float, dual_length: float
) -> float:
    """The sum of `primal * dual` after these shares of a step."""
    total = 0.0
    for part in range(3):
        for j in range(uint64(primal.shape[1])):
            total += (primal[part, j] + length * primal_step[part, j]) * (
                dual[part, j] + dual_length * dual_step[part, j]
            )
    return total


@helper
def _longest(values: Any, step: Any) -> float:
    """The largest share of a step that keeps `values` positive. Floats are compared as bits, to vectorise."""
    steepest = np.float64(_TO_BOUNDARY).view(np.int64)
    for part in range(3):
        for j in range(uint64(values.shape[1])):
            fall = -step[part, j] / values[part, j] if values[part, j] else 0.0
            steepest = max(steepest, np.float64(fall).view(np.int64))
    return _TO_BOUNDARY / np.int64(steepest).view(np.float64)
