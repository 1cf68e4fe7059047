"""The lasso, solved exactly."""

from typing import Any

import numpy as np
from numba import uint64
from numpy.typing import ArrayLike

from prismless.arrays.kernels import kernel
from prismless.arrays.types import Floats
from prismless.solvers.active_set import Quadratic
from prismless.solvers.problem import (
    Solution,
    checked_matrix,
    checked_penalties,
    checked_targets,
    in_chunks,
    lasso_gap,
    relative_gap,
)


def lasso(D: ArrayLike, Y: ArrayLike, penalty: ArrayLike) -> Solution:
    """Minimise `1/2 |D s - y|² + penalty |s|_1` exactly, for each row y of `Y`.

    Parameters
    ----------
    D : (row, column) array
    Y : (sample, row) or (row,) array
    penalty : float or (sample,) array
        One value, or one for each row of `Y`.

    Returns
    -------
    Solution
        `x` has a row for each row of `Y`, with `converged` and `criterion`.
    """
    matrix = checked_matrix(D, "D")
    targets = checked_targets(Y, matrix)
    return Lasso(matrix)(targets, checked_penalties(penalty, targets))


class Lasso:
    """The lasso on one matrix, prepared for many calls. Unless it is `signed`, s is never negative."""

    def __init__(self, matrix: Floats, signed: bool = True) -> None:
        self._matrix, self._columns, self._signed = matrix, np.ascontiguousarray(matrix.T), signed
        self._quadratic = Quadratic(matrix.T @ matrix)

    def __call__(self, targets: Floats, penalties: Floats) -> Solution:
        return in_chunks(self._solve, targets, penalties)

    def _solve(self, targets: Floats, penalties: Floats) -> tuple[Floats, Floats]:
        matrix = self._matrix
        x = self._quadratic.minimise(targets @ matrix, penalties, signed=self._signed, staged=True)
        residual, size = np.array(targets, dtype=np.float64, order="C"), np.zeros(len(x))
        _subtract_atoms(self._columns, x, residual, size)
        correlation = residual @ matrix
        largest = (np.abs(correlation, out=correlation) if self._signed else correlation).max(axis=1)
        criterion = relative_gap(*lasso_gap(targets, penalties, residual, size, largest), targets)
        # Without a penalty this is least squares, which has no duality gap to speak of.
        if self._signed and (plain := penalties == 0).any():
            x[plain], criterion[plain] = np.linalg.lstsq(matrix, targets[plain].T)[0].T, 0
        return x, criterion


@kernel
def _subtract_atoms(columns: Any, x: Any, residual: Any, size: Any) -> None:
    """Take `x @ columns` from `residual` and add `|x|_1` to `size`, passing over the many zeros of x."""
    for row in range(len(x)):
        for j in range(uint64(len(columns))):
            weight = x[row, j]
            if weight != 0:
                size[row] += abs(weight)
                for i in range(uint64(columns.shape[1])):
                    residual[row, i] -= weight * columns[j, i]
