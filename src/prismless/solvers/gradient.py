"""The update rules of Larsen's post on NMF-based reconstruction, exactly as it gives them.

They start from zero and take a fixed number of short steps, so they seldom reach the optimum. The
criterion is the last step's gradient, relative to the gradient at zero.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from prismless.arrays.rows import rms
from prismless.arrays.types import Floats
from prismless.errors import InputError
from prismless.solvers.differences import second_difference
from prismless.solvers.problem import Solution, checked_matrix, checked_targets, checked_weight, in_chunks

Projection = Callable[[Floats], Floats]
"""What follows each gradient step, applied to rows of coefficients."""


def clip(coefficients: Floats) -> Floats:
    """The projection for `H >= 0`."""
    return np.maximum(coefficients, 0)


def compound_projection(W: ArrayLike, coupling: float) -> Projection:
    """The step of Larsen's compound scheme (its lines 3 to 7), which pushes `W h` towards `W h >= 0`.

    It is a penalty and not an exact projection, so `W h` can stay below zero.

    Parameters
    ----------
    W : (band, atom) array
        The dictionary.
    coupling : float
        The penalty's weight, which the scheme calls λ.

    Returns
    -------
    callable
        For the argument `project` of `projected_gradient`.
    """
    atoms, weight = checked_matrix(W, "W"), checked_weight(coupling, "coupling")
    inverse = np.linalg.inv(np.eye(atoms.shape[1]) + weight * atoms.T @ atoms)
    coupled = weight * atoms @ inverse

    def project(stepped: Floats) -> Floats:
        # The first pass of its inner loop starts from U = W H and returns H, so only the second acts.
        return stepped @ inverse + clip(stepped @ atoms.T) @ coupled

    return project


def projected_gradient(
    A: ArrayLike,
    Y: ArrayLike,
    steps: int,
    smoothness: float = 0.0,
    project: Projection | None = clip,
    M: ArrayLike | None = None,
) -> Solution:
    """Descend `1/2 |A x - y|² + smoothness/2 |M x|²` in steps of `1 / (|A'A|_F + smoothness |M'M|_F)`.

    Parameters
    ----------
    A : (row, column) array
    Y : (sample, row) or (row,) array
    steps : int
        All of them are taken, starting from zero.
    smoothness : float
    project : callable or None
        Applied to the rows of x after each step. By default it cuts them at zero.
    M : (any, column) array, optional
        By default square, with 2 on its diagonal and -1 beside it.

    Returns
    -------
    Solution
        `x` has a row for each row of `Y`, with `converged` and `criterion`.
    """
    matrix = checked_matrix(A, "A")
    targets = checked_targets(Y, matrix)
    roughness = second_difference(matrix.shape[1]) if M is None else checked_matrix(M, "M")
    if roughness.shape[1] != matrix.shape[1]:
        raise InputError(f"M has {roughness.shape[1]} columns, but A has {matrix.shape[1]}")
    if not isinstance(steps, int | np.integer) or steps < 1:
        raise InputError(f"steps must be a whole number, at least 1; it is {steps}")
    gram, penalty = matrix.T @ matrix, checked_weight(smoothness, "smoothness") * roughness.T @ roughness
    length = 1 / (np.linalg.norm(gram) + np.linalg.norm(penalty) or 1)
    transition = np.eye(len(gram)) - length * (gram + penalty)

    def solve(targets: Floats) -> tuple[Floats, Floats]:
        offset = length * targets @ matrix
        x = np.zeros(offset.shape)
        for _ in range(steps):
            before, x = x, x @ transition + offset
            x = project(x) if project else x
        return x, rms(x - before) / np.where(offset.any(axis=1), rms(offset), 1)

    return in_chunks(solve, targets)


def early_stopping(matrix: Floats, steps: int) -> Floats:
    """The matrix that takes y to where `projected_gradient` ends without penalty or constraint."""
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    seen = values > 1e-15 * values[0]
    left, values, right = left[:, seen], values[seen], right[seen]
    decay = np.log1p(-np.minimum(values**2 / np.linalg.norm(values**2), 1 - 1e-16))
    return (left * (-np.expm1(steps * decay) / values)) @ right
