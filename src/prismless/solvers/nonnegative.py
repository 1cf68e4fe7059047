"""Least squares under `x >= 0` or under the compound constraint `W x >= 0`, solved exactly.

All rows share one Hessian. With its inverse at hand, the multipliers of the active bounds solve a
non-negative problem of their own. So the work depends on the smaller of the active and the free set.
"""

from contextlib import suppress
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from prismless.arrays.rows import dots
from prismless.arrays.types import Floats
from prismless.errors import InputError
from prismless.solvers.active_set import Quadratic
from prismless.solvers.differences import second_difference
from prismless.solvers.problem import (
    EXACT_FIT,
    TOLERANCE,
    VALUES_FITTING_CACHE,
    Solution,
    checked_matrix,
    checked_targets,
    checked_weight,
    in_chunks,
    relative_gap,
)

# Beyond this condition number, the Hessian's inverse is mostly rounding error.
_WORST_CONDITION = 1e14
# If the unconstrained solution violates more than this share of the bounds, a warm start pays for itself.
_VIOLATED_FOR_WARM_START = 0.2
# If more than this share of the bounds is active in the warm start, the free set is the quicker to work on.
_ACTIVE_FOR_PRIMAL = 0.45
_ADMM_STEPS = 30
_ADMM_RELAXATION = 1.7


def nnls(A: ArrayLike, Y: ArrayLike, smoothness: float = 0.0) -> Solution:
    """Minimise `1/2 |A x - y|² + smoothness/2 |M x|²` over `x >= 0`, for each row y of `Y`.

    Parameters
    ----------
    A : (row, column) array
    Y : (sample, row) or (row,) array
    smoothness : float
        The weight of the penalty. M is square, with 2 on its diagonal and -1 beside it.

    Returns
    -------
    Solution
        `x` has a row for each row of `Y`, with `converged` and `criterion`.
    """
    matrix = checked_matrix(A, "A")
    targets = checked_targets(Y, matrix)
    if weight := checked_weight(smoothness, "smoothness"):
        matrix = np.vstack([matrix, np.sqrt(weight) * second_difference(matrix.shape[1])])
    return NonNegative(matrix, exact_fit=1e-18)(targets)


def compound(A: ArrayLike, W: ArrayLike, Y: ArrayLike, ridge: float) -> Solution:
    """Minimise `1/2 |A W h - y|² + ridge/2 |h|²` subject to `W h >= 0`, for each row y of `Y`.

    Parameters
    ----------
    A : (row, band) array
    W : (band, atom) array
        The dictionary.
    Y : (sample, row) or (row,) array
    ridge : float
        It must be large enough to make the solution unique.

    Returns
    -------
    Solution
        `x` holds the coefficients h for each row of `Y`.
    """
    matrix, atoms = checked_matrix(A, "A"), checked_matrix(W, "W")
    if len(atoms) != matrix.shape[1]:
        raise InputError(f"W has {len(atoms)} rows, but A has {matrix.shape[1]} columns")
    penalty = np.sqrt(checked_weight(ridge, "ridge")) * np.eye(atoms.shape[1])
    return Compound(np.vstack([matrix @ atoms, penalty]), atoms)(checked_targets(Y, matrix))


class NonNegative:
    """Minimises `|matrix x - y|` over `x >= 0`. A short y is padded with zeros, for the rows of a penalty.

    exact_fit: residuals below this share of `|y|²` are not worth the slow last resort.
    """

    def __init__(self, matrix: Floats, exact_fit: float = EXACT_FIT) -> None:
        self._matrix, self._exact_fit = matrix, exact_fit
        self._hessian = matrix.T @ matrix
        self._norms = np.sqrt(np.diag(self._hessian))
        self._primal = Quadratic(self._hessian, len(matrix))
        self._root = _inverse_root(self._hessian) if len(matrix) >= matrix.shape[1] else None

    def __call__(self, targets: Floats) -> Solution:
        return in_chunks(self._solve, targets, size=_rows_fitting_cache(self._matrix))

    def _solve(self, targets: Floats) -> tuple[Floats, Floats]:
        linear = targets @ self._matrix[: targets.shape[1]]
        targets = np.pad(targets, ((0, 0), (0, len(self._matrix) - targets.shape[1])))
        x = self._primal.minimise(linear) if self._root is None else self._by_smaller_set(linear, self._root)
        gap, objective = self._gap(x, targets)
        for last_resort in (False, True):
            rows = np.flatnonzero(relative_gap(gap, objective, targets, self._exact_fit) > TOLERANCE / 4)
            if not len(rows):
                break
            if last_resort:
                other = np.array([_scipy_nnls(self._matrix, target) for target in targets[rows]])
            else:
                other = self._primal.minimise(linear[rows], guess=x[rows])
            other_gap, other_objective = self._gap(other, targets[rows])
            better = other_objective <= objective[rows] * (1 + TOLERANCE / 100)
            for kept, new in ((x, other), (gap, other_gap), (objective, other_objective)):
                kept[rows[better]] = new[better]
        return x, relative_gap(gap, objective, targets)

    def _by_smaller_set(self, linear: Floats, root: Floats) -> Floats:
        """Solve each row for its free variables (the primal problem) or its active bounds (the dual)."""
        x = linear @ root @ root.T
        broken = (x < 0).mean(axis=1)
        rough = np.zeros(x.shape)
        if (many := broken > _VIOLATED_FOR_WARM_START).any():
            rough[many] = self._warm_start(linear[many])
        primal = (rough < 0).mean(axis=1) > _ACTIVE_FOR_PRIMAL
        x[primal] = self._primal.minimise(linear[primal], guess=np.maximum(rough[primal], 0))
        if (dual := (broken > 0) & ~primal).any():
            multipliers = self._dual.minimise(-x[dual], guess=np.maximum(-rough[dual], 0))
            x[dual] = np.where(multipliers > 0, 0, np.maximum(x[dual] + multipliers @ root @ root.T, 0))
        return x

    @cached_property
    def _dual(self) -> Quadratic:
        assert self._root is not None
        return Quadratic(self._root @ self._root.T)

    @cached_property
    def _splitting(self) -> tuple[float, Floats]:
        """ADMM's penalty parameter, and the inverse that each of its steps applies."""
        values = np.abs(np.linalg.eigvalsh(self._hessian))
        weight = 4 * np.sqrt(values[0] * np.median(values)) + 1e-10 * values[-1]
        return weight, np.linalg.inv(self._hessian / weight + np.eye(len(values)))

    def _warm_start(self, linear: Floats) -> Floats:
        """A few ADMM steps in single precision: x where positive, and minus the multiplier elsewhere."""
        weight, inverse = self._splitting
        constant = linear @ inverse / weight
        size = np.abs(constant).max(axis=1, keepdims=True)
        constant, inverse = (constant / size).astype(np.float32), inverse.astype(np.float32)
        inverse[np.abs(inverse) < 1e-12] = 0  # products of such values are subnormal, and slow
        state = np.zeros_like(constant)
        for _ in range(_ADMM_STEPS):
            state += _ADMM_RELAXATION * (np.abs(state) @ inverse + constant - np.maximum(state, 0))
        return state * size * np.where(state > 0, 1, weight)

    def _gap(self, x: Floats, targets: Floats) -> tuple[Floats, Floats]:
        """A bound on how far each row's objective is above the optimum, and that objective."""
        residual = x @ self._matrix.T - targets
        objective = dots(residual, residual) / 2
        slope = _within_bounds(residual @ self._matrix, x)
        if self._root is not None:
            whitened = slope @ self._root
            gap = dots(whitened, whitened) / 2
        else:
            # Without curvature there is no bound, so take the optimum to be of the same size as x.
            steepest = np.abs(slope / np.where(self._norms > 0, self._norms, 1)).max(axis=1)
            gap = steepest * (x @ self._norms + steepest)
        return np.minimum(gap, objective), objective


class NonNegativeRidge:
    """Minimises `|matrix x - y|² + ridge |x|²` over `x >= 0`, where each y has its own ridge above zero."""

    def __init__(self, matrix: Floats) -> None:
        self._matrix, self._quadratic = matrix, Quadratic(matrix.T @ matrix)

    def __call__(self, targets: Floats, ridges: Floats, guess: Floats) -> Solution:
        return in_chunks(self._solve, targets, ridges, np.maximum(guess, 0))

    def _solve(self, targets: Floats, ridges: Floats, guess: Floats) -> tuple[Floats, Floats]:
        x = self._quadratic.minimise(targets @ self._matrix, ridge=ridges, guess=guess)
        residual = x @ self._matrix.T - targets
        slope = _within_bounds(residual @ self._matrix + ridges[:, None] * x, x)
        objective = (dots(residual, residual) + ridges * dots(x, x)) / 2
        return x, relative_gap(dots(slope, slope) / (2 * ridges), objective, targets)


class Compound:
    """Minimises `|matrix h - y|` subject to `atoms h >= 0`. A short y is padded with zeros."""

    def __init__(self, matrix: Floats, atoms: Floats) -> None:
        root = _inverse_root(matrix.T @ matrix)
        if root is None:
            raise InputError("the compound problem has no single solution: it needs a larger penalty")
        # In these coordinates the Hessian is the identity, and the solution is a projection on a cone.
        self._root, self._matrix, self._bounds = root, matrix @ root, atoms @ root
        self._norms = np.linalg.norm(self._bounds, axis=1) + np.finfo(float).tiny
        self._dual = Quadratic(self._bounds @ self._bounds.T)

    def __call__(self, targets: Floats) -> Solution:
        return in_chunks(self._solve, targets, size=_rows_fitting_cache(self._matrix))

    def _solve(self, targets: Floats) -> tuple[Floats, Floats]:
        free = targets @ self._matrix[: targets.shape[1]]
        multipliers = self._dual.minimise(-free @ self._bounds.T)
        point = free + multipliers @ self._bounds
        values = point @ self._bounds.T
        energy = dots(targets, targets)
        gap = relative_gap(
            dots(multipliers, np.abs(values)), np.abs(energy - dots(point, point)) / 2, targets
        )
        breach = (-values / self._norms).max(axis=1) / np.sqrt(np.where(energy > 0, energy, 1))
        return point @ self._root.T, np.maximum(gap, breach)


def _within_bounds(slope: Floats, x: Floats) -> Floats:
    """The gradient, without the parts that a bound holds."""
    return np.where((x == 0) & (slope > 0), 0, slope)


def _rows_fitting_cache(matrix: Floats) -> int:
    return max(VALUES_FITTING_CACHE // matrix.shape[1], 128)


def _inverse_root(hessian: Floats) -> Floats | None:
    """A matrix with `root @ root.T` the inverse of `hessian`, or None if rounding would swamp it."""
    with suppress(np.linalg.LinAlgError):
        # LAPACK's quicker triangular inverse costs accuracy on nearly singular problems.
        root = np.linalg.inv(np.linalg.cholesky(hessian, upper=True))
        if (dots(root, root) * np.diag(hessian)).sum() < _WORST_CONDITION:
            return root
    return None


def _scipy_nnls(matrix: Floats, target: Floats) -> Floats:
    """The last resort. SciPy never forms the Hessian, so it resolves twice as many digits."""
    from scipy import optimize

    sizes = np.linalg.norm(matrix), np.linalg.norm(target)
    with suppress(RuntimeError):
        x = optimize.nnls(matrix / sizes[0], target / sizes[1], maxiter=30 * matrix.shape[1])[0]
        return x * sizes[1] / sizes[0]
    return np.zeros(matrix.shape[1])
