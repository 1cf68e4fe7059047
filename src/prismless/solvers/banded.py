"""Non-negative least squares with penalties that link only neighbours: variation, size, slope or curvature.

Mehrotra's interior-point method, on x and on the rises p and falls q with `D x = p - q`. Each Newton system
is banded but for the few rows of A, so it is solved in their space. Nothing is prepared, and the time is in
proportion to the columns however many bounds are active.
"""

from typing import Any

import numpy as np
from numba import uint64
from numpy.typing import ArrayLike

from prismless.arrays.rows import dots
from prismless.arrays.types import Floats
from prismless.solvers.cholesky import append, backward, forward, helper, kernel
from prismless.solvers.problem import (
    TOLERANCE,
    Solution,
    checked_matrix,
    checked_penalties,
    checked_targets,
    checked_weight,
    in_chunks,
)

_MOST_STEPS = 60
_TO_BOUNDARY = 0.99
_EXACT_FIT = 1e-7
# Without a variation penalty to set their scale, multipliers start at this share of one column's pull.
_FIRST_BOUND = 1e-3


def total_variation(
    A: ArrayLike, Y: ArrayLike, penalty: ArrayLike, ridge: ArrayLike = 0.0, tolerance: float = TOLERANCE
) -> Solution:
    """Minimise `1/2 |A x - y|² + penalty |D x|_1 + ridge/2 |x|²` over `x >= 0`. D takes first differences."""
    matrix = checked_matrix(A, "A")
    targets = checked_targets(Y, matrix)
    penalties, ridges = checked_penalties(penalty, targets), checked_penalties(ridge, targets, "ridge")
    return Banded(matrix, tolerance=checked_weight(tolerance, "tolerance"))(targets, ridges, penalties)


def rough_is_quicker(matrix: Floats) -> bool:
    """Whether the interior-point solver, whose time grows with the rows, beats preparing the exact one."""
    return matrix.shape[1] > 3 * len(matrix)


def diagonals(roughness: Floats) -> Floats:
    """The main diagonal of `roughness.T @ roughness` and the two above it, padded with zeros."""
    columns = roughness.T
    return np.array(
        [np.pad(dots(columns[k:], columns[: len(columns[k:])]), (0, 2))[: len(columns)] for k in range(3)]
    )


class Banded:
    """Minimises `1/2 |A x - y|² + strength (x'Bx/2 + l1 |x|_1) + variation |D x|_1` over `x >= 0`.

    bands: the `diagonals` of B, which by default is the identity.
    """

    def __init__(
        self, matrix: Floats, bands: Floats | None = None, l1: float = 0.0, tolerance: float = TOLERANCE
    ) -> None:
        bands = np.eye(3, 1) * np.ones(matrix.shape[1]) if bands is None else bands
        self._columns, self._bands = np.ascontiguousarray(matrix.T), np.ascontiguousarray(bands)
        self._l1, self._tolerance = l1, tolerance

    def __call__(
        self, targets: Floats, strength: Floats | float = 1.0, variation: Floats | float = 0.0
    ) -> Solution:
        zeros = np.zeros(targets.shape[:-1])
        return in_chunks(self._solve, targets, strength + zeros, variation + zeros, tolerance=self._tolerance)

    def _solve(self, targets: Floats, strengths: Floats, variations: Floats) -> tuple[Floats, Floats]:
        x, criterion = np.zeros((len(targets), len(self._columns))), np.zeros(len(targets))
        for row in np.flatnonzero((targets @ self._columns.T > 0).any(axis=1)):
            penalties = strengths[row] * self._bands, strengths[row] * self._l1, variations[row]
            criterion[row] = _minimise(
                self._columns, targets[row].copy(), *penalties, self._tolerance, x[row]
            )
        return x, criterion


# `primal` is (x, p, q), and `dual` holds the multipliers of their bounds. Only the first `links` of p and q
# are in use, and the others stay zero. `pull` is the multiplier of the readings, and becomes the residual.


@kernel
def _minimise(
    columns: Any, y: Any, bands: Any, l1: float, variation: float, tolerance: float, out: Any
) -> float:
    """Write the best x to `out`, and return its relative duality gap."""
    count, rows = columns.shape
    links, energy = count - 1 if variation else 0, columns.ravel() @ columns.ravel()
    size = np.sqrt((y @ y) / energy)
    primal, dual, pull = np.zeros((3, count)), np.full((3, count), variation or 1.0), np.zeros(rows)
    for j in range(count):
        primal[0, j], primal[1, j], primal[2, j] = size, 0.1 * size * (j < links), 0.1 * size * (j < links)
        dual[0, j] = l1 + (
            0.1 * variation + bands[0, j] * size if links else _FIRST_BOUND * size * energy / count
        )
    x, least, work = primal[0], np.inf, np.zeros((4, 4, count))
    aim, move, turn, chain = work[0, :3], work[1, :3], work[2, :3], work[3]
    whitened, factor = np.empty((count, rows)), np.empty((rows, rows))
    for _ in range(_MOST_STEPS):
        misfit, slope = x @ columns, columns @ pull
        objective, gap = _add_penalties(bands, l1, variation, x, dual, slope), 0.0
        for i in range(rows):
            objective += ((misfit[i] - y[i]) ** 2 + _EXACT_FIT * y[i] ** 2) / 2
            misfit[i] -= y[i] + pull[i]
        for j in range(uint64(count)):
            gap += x[j] * abs(slope[j] - dual[0, j])
        products = primal.ravel() @ dual.ravel()
        criterion = (gap + products + misfit @ misfit / 2) / objective
        if criterion < least:
            least = criterion
            for j in range(uint64(count)):
                out[j] = x[j]
        if not criterion > tolerance:
            break
        _factorise(columns, bands, links, primal, dual, chain, whitened, factor)
        aim.fill(0)
        for correcting in range(2):
            change = _step(slope, misfit, links, primal, dual, aim, chain, whitened, factor, move, turn)
            length = _longest(primal, dual, move, turn)
            if not correcting:
                reached = 1 - length + length**2 * (move.ravel() @ turn.ravel()) / products
                centre = reached**3 * products / (count + 2 * links)
                for part in range(3):
                    for j in range(uint64(links if part else count)):
                        aim[part, j] = centre - length * move[part, j] * turn[part, j]
        for part in range(3):
            for j in range(uint64(count)):
                primal[part, j] += length * move[part, j]
                dual[part, j] += length * turn[part, j]
        for i in range(rows):
            pull[i] += length * change[i]
    return least


@helper
def _add_penalties(bands: Any, l1: float, variation: float, x: Any, dual: Any, slope: Any) -> float:
    """Add their gradient to `slope`, and return their value."""
    total, before, last = 0.0, 0.0, len(x) - 1
    for j in range(len(x)):
        curved = bands[0, j] * x[j]
        for k in (1, 2):
            curved += bands[k, j] * x[min(j + k, last)] + (bands[k, j - k] * x[j - k] if j >= k else 0.0)
        after = (dual[2, j] - dual[1, j]) / 2
        slope[j], before = slope[j] + curved + l1 + before - after, after
        total += x[j] * (curved / 2 + l1) + variation * abs(x[j] - x[max(j - 1, 0)])
    return total


@helper
def _factorise(
    columns: Any, bands: Any, links: int, primal: Any, dual: Any, chain: Any, whitened: Any, factor: Any
) -> None:
    """Factor the banded part, whiten the columns by it, and factor the small system that is left."""
    count, rows = columns.shape
    stiffness, near, far, scale = chain[0], chain[1], chain[2], chain[3]
    # What elimination has added to this diagonal entry, to the next, and between the two.
    here, later, between = 0.0, 0.0, 0.0
    for j in range(count):
        stiff = 1 / (primal[1, j] / dual[1, j] + primal[2, j] / dual[2, j]) if j < links else 0.0
        own, link = here + bands[0, j] + dual[0, j] / primal[0, j], between + bands[1, j]
        inverse = 1 / (own + stiff)
        stiffness[j], scale[j] = stiff, np.sqrt(inverse)
        near[j], far[j] = (stiff - link) * inverse, -bands[2, j] * inverse
        # The stiffness grows without limit, so it is cancelled here by algebra and not by subtraction.
        here = later + (stiff * (own + 2 * link) - link * link) * inverse
        later, between = far[j] * bands[2, j], near[j] * bands[2, j]
    running, waiting = np.zeros(rows), np.zeros(rows)
    for j in range(uint64(count)):
        to_next, to_later, size = near[j], far[j], scale[j]
        for i in range(uint64(rows)):
            total = running[i] + columns[j, i]
            whitened[j, i], running[i], waiting[i] = (
                total * size,
                waiting[i] + total * to_next,
                total * to_later,
            )
    system, order = whitened.T @ whitened, np.empty(rows, np.uint64)
    for i in range(rows):
        append(factor, i, system, order, i, running, 1 + 1e-14 * system[i, i])


@helper
def _step(
    slope: Any,
    misfit: Any,
    links: int,
    primal: Any,
    dual: Any,
    aim: Any,
    chain: Any,
    whitened: Any,
    factor: Any,
    move: Any,
    turn: Any,
) -> Any:
    """Fill `move` and `turn` with the Newton step towards `primal * dual = aim`; return that of `pull`."""
    count, rows = whitened.shape
    stiffness, near, far, scale = chain[0], chain[1], chain[2], chain[3]
    half, shift, running, waiting = np.empty(count), np.empty(count), 0.0, 0.0
    for j in range(uint64(count)):
        shift[j] = aim[1, j] / dual[1, j] - primal[1, j] - aim[2, j] / dual[2, j] + primal[2, j]
        total = running + aim[0, j] / primal[0, j] - slope[j] - stiffness[j] * shift[j]
        half[j] = total * scale[j]
        running, waiting = waiting + total * near[j] + stiffness[j] * shift[j], total * far[j]
    change = half @ whitened
    for i in range(rows):
        change[i] += misfit[i]
    forward(factor, rows, change)
    backward(factor, rows, change, change)
    pulled, after, later = whitened @ change, 0.0, 0.0
    for j in range(count - 1, -1, -1):
        here = (half[j] - pulled[j]) * scale[j] + near[j] * after + far[j] * later
        move[0, j], turn[2, j], after, later = here, stiffness[j] * (after - here - shift[j]), here, after
    for j in range(uint64(count)):
        turn[0, j] = (aim[0, j] - dual[0, j] * move[0, j]) / primal[0, j] - dual[0, j]
        turn[1, j] = -turn[2, j]
    for part in range(1, 3):
        for j in range(uint64(links)):
            move[part, j] = (aim[part, j] - primal[part, j] * turn[part, j]) / dual[part, j] - primal[part, j]
    return change


@helper
def _longest(primal: Any, dual: Any, move: Any, turn: Any) -> float:
    """The share of a step that keeps everything positive."""
    steepest = _TO_BOUNDARY
    for part in range(3):
        for j in range(uint64(primal.shape[1])):
            if move[part, j] < -steepest * primal[part, j] or turn[part, j] < -steepest * dual[part, j]:
                steepest = max(-move[part, j] / primal[part, j], -turn[part, j] / dual[part, j])
    return _TO_BOUNDARY / steepest
