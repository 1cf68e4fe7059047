"""Systems `T + A'A` with a banded T and a wide A, solved by the Woodbury identity inside compiled kernels.

T is factored as `L diag(scale)^-2 L'`, where L has ones on its diagonal, and `-near` and `-far` on the two
diagonals below it. The kernels pass around:

- `band_factor`, whose rows are near, far and scale;
- `whitened`, which is `A L'^-1 diag(scale)`;
- `factor`, the Cholesky factor of the small matrix `I + whitened whitened'`.
"""

from typing import Any

import numpy as np
from numba import uint64

from prismless.arrays.kernels import helper, helper_in_order
from prismless.solvers.cholesky import append, backward, forward

# The rows of A come in whole panels of this many, which is what a processor's registers hold.
PANEL = 4


@helper
def factorise(
    matrix: Any, diagonal: Any, bands: Any, stiffness: Any, band_factor: Any, whitened: Any, factor: Any
) -> None:
    """Fill `band_factor`, `whitened` and `factor`.

    T has `diagonal`, with `bands[1:]` beside it, plus `D' diag(stiffness) D` for first differences D.
    """
    rows, count = matrix.shape
    near, far, scale = band_factor[0], band_factor[1], band_factor[2]
    # What elimination has added to this diagonal entry, to the next, and between the two.
    here, later, between = 0.0, 0.0, 0.0
    for j in range(uint64(count)):
        stiff, own, link = stiffness[j], here + diagonal[j], between + bands[1, j]
        inverse = 1 / (own + stiff)
        near[j], far[j], scale[j] = (stiff - link) * inverse, -bands[2, j] * inverse, np.sqrt(inverse)
        # The stiffness grows without limit, so it is cancelled here by algebra and not by subtraction.
        here = later + (stiff * (own + 2 * link) - link * link) * inverse
        later, between = far[j] * bands[2, j], near[j] * bands[2, j]
    system, order, work = np.empty((rows, rows)), np.empty(rows, np.uint64), np.empty(rows)
    for i in range(0, rows, PANEL):
        _whiten_panel(matrix, i, band_factor, whitened)
        for k in range(0, i + PANEL, PANEL):
            _multiply_panels(whitened, i, k, system)
    for i in range(rows):
        append(factor, i, system, order, i, work, 1 + 1e-14 * system[i, i])


@helper_in_order
def solve(band_factor: Any, whitened: Any, factor: Any, misfit: Any, x: Any) -> Any:
    """Turn `x` from b into the solution of `T x + A' r = b`, and return `r = A x + misfit`."""
    rows, count = whitened.shape
    near, far, scale = band_factor[0], band_factor[1], band_factor[2]
    last = before = from_last = from_before = waiting = 0.0
    for j in range(uint64(count)):
        last, before = x[j] + from_before * before + from_last * last, last
        x[j] = last * scale[j]
        from_last, from_before, waiting = near[j], waiting, far[j]
    residual = whitened @ x
    for i in range(rows):
        residual[i] += misfit[i]
    forward(factor, rows, residual)
    backward(factor, rows, residual, residual)
    correction, last, before = residual @ whitened, 0.0, 0.0
    for place in range(count - 1, -1, -1):
        k = uint64(place)
        last, before = (x[k] - correction[k]) * scale[k] + far[k] * before + near[k] * last, last
        x[k] = last
    return residual


@helper_in_order
def _whiten_panel(matrix: Any, i: int, band_factor: Any, whitened: Any) -> None:
    """The first sweep of `solve`, on rows i to i + 3 side by side."""
    a = b = c = d = p = q = r = s = near = far = waiting = 0.0
    for j in range(uint64(matrix.shape[1])):
        a, p = matrix[i, j] + far * p + near * a, a
        b, q = matrix[i + 1, j] + far * q + near * b, b
        c, r = matrix[i + 2, j] + far * r + near * c, c
        d, s = matrix[i + 3, j] + far * s + near * d, d
        near, far, waiting, scale = band_factor[0, j], waiting, band_factor[1, j], band_factor[2, j]
        whitened[i, j], whitened[i + 1, j] = a * scale, b * scale
        whitened[i + 2, j], whitened[i + 3, j] = c * scale, d * scale


@helper
def _multiply_panels(rows: Any, i: int, k: int, out: Any) -> None:
    """One tile of `rows @ rows.T`. BLAS would copy the rows first, and compute both triangles."""
    a = b = c = d = (0.0, 0.0, 0.0, 0.0)
    for j in range(uint64(rows.shape[1])):
        other = rows[k, j], rows[k + 1, j], rows[k + 2, j], rows[k + 3, j]
        a, b = _plus(a, rows[i, j], other), _plus(b, rows[i + 1, j], other)
        c, d = _plus(c, rows[i + 2, j], other), _plus(d, rows[i + 3, j], other)
    for at in range(PANEL):
        out[i, k + at], out[i + 1, k + at], out[i + 2, k + at], out[i + 3, k + at] = (
            a[at],
            b[at],
            c[at],
            d[at],
        )


@helper
def _plus(sums: Any, weight: float, values: Any) -> Any:
    (a, b, c, d), (p, q, r, s) = sums, values
    return a + weight * p, b + weight * q, c + weight * r, d + weight * s
