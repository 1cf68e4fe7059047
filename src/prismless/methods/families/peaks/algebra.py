"""Small dense algebra in plain loops, which at these sizes beat a call to LAPACK."""

import numpy as np

from prismless.arrays.types import Floats
from prismless.methods.families.peaks.jit import kernel


@kernel
def cholesky(matrix: Floats, extra: Floats) -> Floats:
    """The lower factor of `matrix + diag(extra)`. A pivot lost to rounding is kept just positive."""
    size = len(extra)
    factor = np.empty((size, size))
    for j in range(size):
        pivot = matrix[j, j] + extra[j]
        for k in range(j):
            pivot -= factor[j, k] * factor[j, k]
        factor[j, j] = np.sqrt(max(pivot, 1e-14 * matrix[j, j] + 1e-300))
        inverse = 1 / factor[j, j]
        for i in range(j + 1, size):
            total = matrix[i, j]
            for k in range(j):
                total -= factor[i, k] * factor[j, k]
            factor[i, j] = total * inverse
    return factor


@kernel
def forward(factor: Floats, vector: Floats) -> None:
    """Replace `vector` with `inv(factor) @ vector`."""
    for i in range(len(vector)):
        total = vector[i]
        for k in range(i):
            total -= factor[i, k] * vector[k]
        vector[i] = total / factor[i, i]


@kernel
def backward(factor: Floats, vector: Floats) -> None:
    """Replace `vector` with `inv(factor).T @ vector`."""
    for i in range(len(vector) - 1, -1, -1):
        value = vector[i] / factor[i, i]
        vector[i] = value
        for k in range(i):
            vector[k] -= factor[i, k] * value


@kernel
def dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@kernel
def add(target: Floats, factor: float, vector: Floats) -> None:
    for i in range(len(vector)):
        target[i] += factor * vector[i]
