"""The lasso, solved exactly."""

import numpy as np
from numpy.typing import ArrayLike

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
    """Minimise `1/2 |D s - y|² + penalty |s|_1` for each row y of `Y`. Each row may have its own penalty."""
    matrix = checked_matrix(D, "D")
    targets = checked_targets(Y, matrix)
    return Lasso(matrix)(targets, checked_penalties(penalty, targets))


class Lasso:
    """The lasso on one matrix, prepared for many calls. Unless it is `signed`, s is never negative."""

    def __init__(self, matrix: Floats, signed: bool = True) -> None:
        self._matrix, self._signed, self._quadratic = matrix, signed, Quadratic(matrix.T @ matrix)

    def __call__(self, targets: Floats, penalties: Floats) -> Solution:
        return in_chunks(self._solve, targets, penalties)

    def _solve(self, targets: Floats, penalties: Floats) -> tuple[Floats, Floats]:
        matrix = self._matrix
        x = self._quadratic.minimise(targets @ matrix, penalties, signed=self._signed, staged=True)
        criterion = relative_gap(*lasso_gap(matrix, targets, penalties, x, self._signed), targets)
        # Without a penalty this is least squares, which has no duality gap to speak of.
        if self._signed and (plain := penalties == 0).any():
            x[plain], criterion[plain] = np.linalg.lstsq(matrix, targets[plain].T)[0].T, 0
        return x, criterion
