"""An upper Cholesky factor that grows and shrinks inside compiled kernels. Its diagonal holds reciprocals."""

from typing import Any

import numpy as np
from numba import uint64

from prismless.arrays.kernels import helper

# A column that depends on the support gets this pivot. The step is then so long that it ends in a swap.
_SMALLEST_PIVOT = 1e-15


# The triangular solves take four rows a pass, since on short rows starting a loop costs more than running it.


@helper
def forward(factor: Any, size: int, values: Any) -> None:
    """Solve `factor.T @ z = values` in place, for the first `size` rows."""
    one, end = uint64(1), uint64(size)
    for first in range(0, size - 3, 4):
        a, b, c, d = uint64(first), uint64(first + 1), uint64(first + 2), uint64(first + 3)
        p = values[a] * factor[a, a]
        q = (values[b] - p * factor[a, b]) * factor[b, b]
        r = (values[c] - p * factor[a, c] - q * factor[b, c]) * factor[c, c]
        s = (values[d] - p * factor[a, d] - q * factor[b, d] - r * factor[c, d]) * factor[d, d]
        values[a], values[b], values[c], values[d] = p, q, r, s
        for j in range(d + one, end):
            values[j] -= p * factor[a, j] + q * factor[b, j] + r * factor[c, j] + s * factor[d, j]
    for i in range(uint64(size - size % 4), end):
        values[i] *= factor[i, i]
        for j in range(i + one, end):
            values[j] -= values[i] * factor[i, j]


@helper
def backward(factor: Any, size: int, values: Any, out: Any) -> None:
    """Solve `factor @ out = values`, for the first `size` rows."""
    one, end = uint64(1), uint64(size)
    for last in range(size - 1, 2, -4):
        a, b, c, d = uint64(last), uint64(last - 1), uint64(last - 2), uint64(last - 3)
        p, q, r, s = values[a], values[b], values[c], values[d]
        for j in range(a + one, end):
            p, q = p - factor[a, j] * out[j], q - factor[b, j] * out[j]
            r, s = r - factor[c, j] * out[j], s - factor[d, j] * out[j]
        p = p * factor[a, a]
        q = (q - p * factor[b, a]) * factor[b, b]
        r = (r - p * factor[c, a] - q * factor[c, b]) * factor[c, c]
        s = (s - p * factor[d, a] - q * factor[d, b] - r * factor[d, c]) * factor[d, d]
        out[a], out[b], out[c], out[d] = p, q, r, s
    for row in range(size % 4 - 1, -1, -1):
        i = uint64(row)
        total = values[i]
        for j in range(i + one, end):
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
def remove(factor: Any, size: int, place: Any, rhs: Any) -> None:
    """Delete a column and restore the triangle by Givens rotations, which rotate `rhs` too."""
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
        rhs[i], rhs[below] = cos * rhs[i] + sin * rhs[below], cos * rhs[below] - sin * rhs[i]
