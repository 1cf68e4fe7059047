"""An upper Cholesky factor that grows and shrinks inside compiled kernels. Its diagonal holds reciprocals."""

from typing import Any

import numpy as np
from numba import uint64

from prismless.arrays.kernels import compiler

# A column that depends on the support gets this pivot. The step is then so long that it ends in a swap.
_SMALLEST_PIVOT = 1e-15

kernel = compiler("reassoc", "contract", "nsz")
helper = compiler("reassoc", "contract", "nsz", inner=True, forceinline=True)


# Loops count in unsigned integers, which spares the test for negative indices and lets them vectorise.


@helper
def forward(factor: Any, size: int, values: Any) -> None:
    for i in range(uint64(size)):
        value = values[i] * factor[i, i]
        values[i] = value
        for j in range(i + uint64(1), uint64(size)):
            values[j] -= value * factor[i, j]


@helper
def backward(factor: Any, size: int, values: Any, out: Any) -> None:
    for back in range(size):
        i = uint64(size - 1 - back)
        total = values[i]
        for j in range(i + uint64(1), uint64(size)):
            total -= factor[i, j] * out[j]
        out[i] = total * factor[i, i]


@helper
def append(factor: Any, size: int, gram: Any, support: Any, new: int, work: Any, ridge: float) -> float:
    """Add a column of `gram`, with `ridge` on its diagonal. Returns its squared distance from the others."""
    for i in range(uint64(size)):
        work[i] = gram[uint64(new), support[i]]
    forward(factor, size, work)
    pivot = gram[new, new] + ridge
    for i in range(uint64(size)):
        factor[i, uint64(size)] = work[i]
        pivot -= work[i] * work[i]
    factor[size, size] = 1 / np.sqrt(max(pivot, _SMALLEST_PIVOT))
    support[size] = new
    return pivot


@helper
def remove(factor: Any, size: int, place: Any, pull: Any) -> None:
    """Delete a column and restore the triangle by Givens rotations, which also turn `pull`."""
    one = uint64(1)
    for i in range(uint64(place)):
        for j in range(uint64(place), uint64(size - 1)):
            factor[i, j] = factor[i, j + one]
    for i in range(uint64(place), uint64(size - 1)):
        below = i + one
        upper, lower = factor[i, below], 1 / factor[below, below]
        factor[i, i] = 1 / np.sqrt(upper * upper + lower * lower)
        cos, sin = upper * factor[i, i], lower * factor[i, i]
        for j in range(below, uint64(size - 1)):
            upper, lower = factor[i, j + one], factor[below, j + one]
            factor[i, j] = cos * upper + sin * lower
            factor[below, j + one] = cos * lower - sin * upper
        pull[i], pull[below] = cos * pull[i] + sin * pull[below], cos * pull[below] - sin * pull[i]
