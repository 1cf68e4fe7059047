"""Small dense algebra on a SYSTEM, in plain loops, which at these sizes beat a call to LAPACK."""

import math

from prismless.arrays.types import Floats
from prismless.methods.families.peaks.jit import kernel, reordered
from prismless.methods.families.peaks.records import Record


@reordered
def normal_equations(jacobian: Floats, weights: Floats, size: int, system: Record) -> None:
    """Fill the lower half of `gram`, the residual's row included."""
    gram = system.gram
    for j in range(size + 1):
        for k in range(j + 1):
            total = 0.0
            for i in range(len(weights)):
                total += weights[i] * jacobian[j, i] * jacobian[k, i]
            gram[j, k] = total


@kernel
def solve(system: Record, size: int) -> float:
    """Factorise, replace the gradient in `step` with Newton's step, and return the gain that it promises.

    `factor` is the lower Cholesky factor, with reciprocals on its diagonal.
    """
    gram, factor, step, promised = system.gram, system.factor, system.step, 0.0
    for j in range(size):
        pivot, value = gram[j, j] + system.diagonal[j], step[j]
        for k in range(j):
            pivot -= factor[j, k] ** 2
            value -= factor[j, k] * step[k]
        # A pivot lost to rounding is kept just positive.
        inverse = 1 / math.sqrt(max(pivot, 1e-14 * gram[j, j] + 1e-300))
        factor[j, j], step[j] = inverse, value * inverse
        promised += step[j] ** 2 / 2
        for i in range(j + 1, size):
            total = gram[i, j]
            for k in range(j):
                total -= factor[i, k] * factor[j, k]
            factor[i, j] = total * inverse
    for j in range(size - 1, -1, -1):
        value = step[j]
        for k in range(j + 1, size):
            value -= factor[k, j] * step[k]
        step[j] = value * factor[j, j]
    return promised
