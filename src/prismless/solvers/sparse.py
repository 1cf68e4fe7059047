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
    quadratic = Quadratic(matrix.T @ matrix)

    def solve(targets: Floats, penalties: Floats) -> tuple[Floats, Floats]:
        x = quadratic.minimise(targets @ matrix, penalties, signed=True, staged=True)
        criterion = relative_gap(*lasso_gap(matrix, targets, penalties, x), targets)
        # Without a penalty this is least squares, which has no duality gap to speak of.
        if (plain := penalties == 0).any():
            x[plain], criterion[plain] = np.linalg.lstsq(matrix, targets[plain].T)[0].T, 0
        return x, criterion

    return in_chunks(solve, targets, checked_penalties(penalty, targets))
