"""What the solvers share: checked input, the result, and the measure of convergence."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from prismless.arrays.rows import dots
from prismless.arrays.types import Flags, Floats, finite_array
from prismless.errors import InputError

# The relative duality gap that counts as converged.
TOLERANCE = 1e-6
# An exact fit has an objective of zero, so gaps are taken relative to at least this share of `|y|² / 2`.
EXACT_FIT = 1e-7
# Rows are solved in chunks of about this many values, which stay in the processor's cache.
VALUES_FITTING_CACHE = 50_000


@dataclass(frozen=True, eq=False)
class Solution:
    """What a solver returns: one solution for each row of `Y`, or a single one if `Y` is a vector.

    Attributes
    ----------
    x : (sample, column) array
    converged : (sample,) boolean array
    criterion : (sample,) array
        What `converged` was judged by. Except in `projected_gradient`, it is the relative duality gap.
    """

    x: Floats
    converged: Flags
    criterion: Floats


def checked_matrix(values: ArrayLike, what: str) -> Floats:
    matrix = finite_array(values, what)
    if matrix.ndim != 2:
        raise InputError(f"{what} must be a matrix; its shape is {matrix.shape}")
    return matrix


def checked_weight(value: float, what: str) -> float:
    weight = finite_array(value, what)
    if weight.ndim or weight < 0:
        raise InputError(f"{what} must be one number, zero or more")
    return float(weight)


def checked_penalties(penalty: ArrayLike, targets: Floats, what: str = "penalty") -> Floats:
    """One penalty for each row of `targets`."""
    penalties = finite_array(penalty, what)
    if penalties.shape not in ((), targets.shape[:-1]) or penalties.min() < 0:
        raise InputError(f"{what} must be zero or more: one number, or one for each row of Y")
    return penalties + np.zeros(targets.shape[:-1])


def checked_targets(values: ArrayLike, matrix: Floats) -> Floats:
    targets = finite_array(values, "Y")
    if targets.ndim not in (1, 2) or targets.shape[-1] != len(matrix):
        raise InputError(f"Y has shape {targets.shape}, but each of its rows must hold {len(matrix)} values")
    return targets


def in_chunks(
    solve: Callable[..., tuple[Floats, Floats]],
    targets: Floats,
    *others: Floats,
    tolerance: float = TOLERANCE,
    size: int = 128,
) -> Solution:
    """Run `solve(targets, *others) -> (x, criterion)` on as many rows at a time as stay in the cache."""
    arrays = [values if targets.ndim == 2 else values[None] for values in (targets, *others)]
    parts = [solve(*(rows[at : at + size] for rows in arrays)) for at in range(0, len(arrays[0]), size)]
    x, criterion = (
        np.concatenate(part) if targets.ndim == 2 else part[0][0] for part in zip(*parts, strict=True)
    )
    return Solution(x, criterion <= tolerance, criterion)


def relative_gap(gap: Floats, objective: Floats, targets: Floats, exact_fit: float = EXACT_FIT) -> Floats:
    """The gap over the objective, to which `exact_fit` times its value at zero is added."""
    size = objective + exact_fit * dots(targets, targets) / 2
    return np.maximum(gap, 0) / np.where(size > 0, size, 1)


def lasso_gap(
    targets: Floats, penalties: Floats, residual: Floats, size: Floats, correlation: Floats
) -> tuple[Floats, Floats]:
    """The lasso's duality gap and objective. The dual point is the residual, shrunk until it is feasible.

    size: the L1 norm of x.
    correlation: the largest product of the residual with a column, among the signs that x may take.
    """
    misfit = dots(residual, residual) / 2
    shrink = np.divide(penalties, correlation, out=np.ones(len(correlation)), where=correlation > penalties)
    objective = misfit + penalties * size
    return objective - shrink * (dots(residual, targets) - shrink * misfit), objective
