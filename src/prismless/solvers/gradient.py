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
    """Lines 3 to 7 of the post's scheme for `W H >= 0`. It is a penalty, so `W H` can stay below zero."""
    atoms, weight = checked_matrix(W, "W"), checked_weight(coupling, "coupling")
    inverse = np.linalg.inv(np.eye(atoms.shape[1]) + weight * atoms.T @ atoms)
    pull = weight * atoms @ inverse

    def project(stepped: Floats) -> Floats:
        # The first pass of its inner loop starts from U = W H and returns H, so only the second acts.
        return stepped @ inverse + clip(stepped @ atoms.T) @ pull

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

    project: None for no constraint.
    M: by default the post's, as in `nnls`.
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
    keep = np.eye(len(gram)) - length * (gram + penalty)

    def solve(targets: Floats) -> tuple[Floats, Floats]:
        push = length * targets @ matrix
        x = np.zeros(push.shape)
        for _ in range(steps):
            before, x = x, x @ keep + push
            x = project(x) if project else x
        return x, rms(x - before) / np.where(push.any(axis=1), rms(push), 1)

    return in_chunks(solve, targets)


def early_stopping(matrix: Floats, steps: int) -> Floats:
    """The matrix that takes y to where `projected_gradient` ends without penalty or constraint."""
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    seen = values > 1e-15 * values[0]
    left, values, right = left[:, seen], values[seen], right[seen]
    decay = np.log1p(-np.minimum(values**2 / np.linalg.norm(values**2), 1 - 1e-16))
    return (left * (-np.expm1(steps * decay) / values)) @ right
