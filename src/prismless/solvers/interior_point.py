"""l1_ls: the log-barrier interior-point method of Kim, Koh, Lustig, Boyd and Gorinevsky (2007).

With bounds `-u < s < u`, it takes Newton steps on `t (1/2 |Ds - y|² + penalty sum u) - sum log(u² - s²)`
and raises t as the duality gap falls. The original solves each Newton system by conjugate gradients.
Here it is solved exactly, in the space of the few rows.
"""

import numpy as np
from numpy.typing import ArrayLike

from prismless.arrays.rows import dots
from prismless.arrays.types import Floats
from prismless.errors import InputError
from prismless.solvers.problem import (
    VALUES_FITTING_CACHE,
    Solution,
    checked_matrix,
    checked_penalties,
    checked_targets,
    checked_weight,
    in_chunks,
    lasso_gap,
    relative_gap,
)

# As EXACT_FIT in `problem`.
_EXACT_FIT = 1e-10
# The factor by which t rises after a long step.
_GROWTH = 6.0
# The backtracking line search: its Armijo constant, its margin from the bounds, and its most halvings.
_SUFFICIENT_DECREASE = 0.01
_TO_BOUNDARY = 0.95
_HALVINGS = 40


def l1_ls(
    D: ArrayLike, Y: ArrayLike, penalty: ArrayLike, tolerance: float = 1e-3, max_steps: int = 150
) -> Solution:
    """Minimise `1/2 |D s - y|² + penalty |s|_1` for each row y of `Y`, by an interior-point method.

    Parameters
    ----------
    D : (row, column) array
    Y : (sample, row) or (row,) array
    penalty : float or (sample,) array
        One value, or one for each row of `Y`. It must be above zero.
    tolerance : float
        The relative duality gap at which to stop.
    max_steps : int
        The most Newton steps.

    Returns
    -------
    Solution
        `x` has a row for each row of `Y`, with `converged` and `criterion`.
    """
    matrix = checked_matrix(D, "D")
    targets = checked_targets(Y, matrix)
    penalties = checked_penalties(penalty, targets)
    tolerance = checked_weight(tolerance, "tolerance")
    if not penalties.all():
        raise InputError("l1_ls needs a penalty above zero")

    def solve(targets: Floats, penalties: Floats) -> tuple[Floats, Floats]:
        return _follow_path(matrix, targets, penalties, tolerance, max_steps)

    return in_chunks(solve, targets, penalties, tolerance=tolerance, size=64)


def _follow_path(
    matrix: Floats, targets: Floats, penalties: Floats, tolerance: float, max_steps: int
) -> tuple[Floats, Floats]:
    count = matrix.shape[1]
    result = np.zeros((len(targets), count))
    criterion = relative_gap(*_gap(matrix, targets, penalties, result), targets, _EXACT_FIT)
    rows = np.flatnonzero(criterion > tolerance)
    y, penalty, x = targets[rows], penalties[rows], result[rows]
    # The original starts at u = 1 and t = 1 / penalty. This is the same start in the problem's own units.
    size = np.sqrt(dots(y, y)) / np.linalg.norm(matrix)
    bound, t = x + size[:, None], 2 / (penalty * size)
    for _ in range(max_steps):
        if not len(rows):
            break
        length = _newton_step(matrix, y, penalty, t, x, bound)
        gap, objective = _gap(matrix, y, penalty, x)
        result[rows], criterion[rows] = x, relative_gap(gap, objective, y, _EXACT_FIT)
        going = (criterion[rows] > tolerance) & (length > 0)
        rows, y, x, bound = rows[going], y[going], x[going], bound[going]
        penalty, t, gap, length = penalty[going], t[going], gap[going], length[going]
        t = np.where(length >= 0.5, np.maximum(_GROWTH * np.minimum(2 * count / gap, t), t), t)
    return result, criterion


def _gap(matrix: Floats, y: Floats, penalty: Floats, x: Floats) -> tuple[Floats, Floats]:
    residual = y - x @ matrix.T
    return lasso_gap(y, penalty, residual, np.abs(x).sum(axis=1), np.abs(residual @ matrix).max(axis=1))


def _newton_step(matrix: Floats, y: Floats, penalty: Floats, t: Floats, x: Floats, bound: Floats) -> Floats:
    """Move `x` and `bound` in place, and return the fraction of the Newton step that was taken."""
    residual = x @ matrix.T - y
    lower, upper = 1 / (bound + x), 1 / (bound - x)
    slope_x = t[:, None] * (residual @ matrix) + upper - lower
    slope_u = (t * penalty)[:, None] - lower - upper
    curvature = lower**2 + upper**2
    coupling = (lower**2 - upper**2) / curvature
    # What is left of the barrier's Hessian once u is eliminated is diagonal, with this inverse.
    spread = (bound**2 + x**2) / 2
    step_x = _solve_through_rows(matrix, spread, t, coupling * slope_u - slope_x)
    step_u = -slope_u / curvature - coupling * step_x

    change = step_x @ matrix.T
    linear = t * (dots(residual, change) + penalty * step_u.sum(axis=1))
    quadratic = t * dots(change, change) / 2
    wanted = _SUFFICIENT_DECREASE * (dots(slope_x, step_x) + dots(slope_u, step_u))
    lower, upper = lower * (step_u + step_x), upper * (step_u - step_x)
    length = _TO_BOUNDARY / np.maximum(-np.minimum(lower, upper).min(axis=1), _TO_BOUNDARY)
    trying = np.arange(len(x))
    for _ in range(_HALVINGS):
        tried = length[trying]
        barrier = np.log((1 + tried[:, None] * lower[trying]) * (1 + tried[:, None] * upper[trying]))
        gain = tried * (linear[trying] + tried * quadratic[trying]) - barrier.sum(axis=1)
        trying = trying[gain > tried * wanted[trying]]
        if not len(trying):
            break
        length[trying] /= 2
    length[trying] = 0
    x += length[:, None] * step_x
    bound += length[:, None] * step_u
    return length


def _solve_through_rows(matrix: Floats, spread: Floats, t: Floats, right: Floats) -> Floats:
    """`(t D'D + diag(1 / spread))^-1 right` for each sample, by the Woodbury identity."""
    rows = len(matrix)
    systems, root = np.empty((len(t), rows, rows)), np.sqrt(spread)
    size = max(VALUES_FITTING_CACHE // matrix.size, 1)
    for at in range(0, len(t), size):
        scaled = matrix * root[at : at + size, None]
        np.matmul(scaled, scaled.mT, out=systems[at : at + size])
    diagonal = np.einsum("sii->si", systems)
    # The second term keeps repeated rows solvable when 1 / t is lost to rounding.
    diagonal += 1 / t[:, None] + 1e-15 * diagonal
    weights = np.linalg.solve(systems, ((spread * right) @ matrix.T)[..., None])[..., 0]
    return spread * (right - weights @ matrix)
