"""Ridge regression, linear or with a Gaussian kernel, and its errors on groups that it has not seen."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.rows import dots, rms, second_moment
from prismless.arrays.types import Floats

# Directions that vary less than this, relative to the most, are not amplified further.
_WHITENING_FLOOR = 1e-6
# The prior variance of the intercept, where the inputs have a total variance of 1.
_INTERCEPT = 100.0


class Ridge(NamedTuple):
    """The linear estimate `y (moment + noise² I)^-1 cross`, for any noise from one eigendecomposition.

    directions, variances: the eigenvectors and eigenvalues of the readings' second moment.
    cross: the covariance of the readings along those directions with what is estimated.
    """

    directions: Floats
    variances: Floats
    cross: Floats

    @classmethod
    def of(cls, moment: Floats, cross: Floats) -> Self:
        """From the readings' second moment, and their mean product with what is estimated."""
        variances, directions = np.linalg.eigh(moment)
        return cls(directions, np.maximum(variances, 0), directions.T @ cross)

    def __call__(self, readings: Floats, noise: Floats) -> Floats:
        return (readings @ self.directions / (self.variances + noise[:, None] ** 2)) @ self.cross


class Kernel(NamedTuple):
    """The kernel of a KernelRidge.

    length: the width of the Gaussian, in standard deviations of the inputs. None gives a linear regression.
    whitening: from 0, where inputs count as they are, to 1, where all their directions vary alike.
    intercept: whether the map has a constant term. Without one, an input of zero gives zero.
    """

    length: float | None = None
    whitening: float = 0.0
    intercept: bool = True

    def metric(self, inputs: Floats) -> Floats:
        """The matrix that takes inputs to the places between which distance is measured."""
        moment = second_moment(inputs)
        variances, directions = np.linalg.eigh(moment - np.outer(*[inputs.mean(axis=0)] * 2))
        variances = np.abs(variances) + 1e-12 * (np.trace(moment) or 1)
        scales = (variances + _WHITENING_FLOOR * variances.max()) ** (-self.whitening / 2)
        return directions * scales / np.sqrt(variances @ scales**2)

    def between(self, left: Floats, right: Floats) -> Floats:
        """Scaled to tend to `left @ right.T` as the length grows, so that one ridge suits all lengths."""
        values = left @ right.T
        if self.length is not None:
            area = self.length**2
            rows, columns = dots(left, left)[:, None] / -2, dots(right, right) / -2
            values = area * (
                np.expm1((values + rows + columns) / area) - np.expm1(rows / area) - np.expm1(columns / area)
            )
        return values + _INTERCEPT * self.intercept


class KernelRidge:
    """Predicts targets from inputs.

    ridge: the noise variance of the targets over the kernel's, for all pairs or for each.
    """

    def __init__(self, inputs: Floats, targets: Floats, kernel: Kernel, ridge: Floats | float) -> None:
        self._kernel, self._metric = kernel, kernel.metric(inputs)
        self._places = inputs @ self._metric
        system = self._features(self._places)
        if kernel.length is None:
            # The normal equations are the smaller system.
            weighted = system.T / ridge
            system, targets, ridge = weighted @ system, weighted @ targets, 1.0
        system[np.diag_indices_from(system)] += ridge + 1e-15 * np.trace(system)
        self._weights = np.linalg.solve(system, targets)

    def __call__(self, inputs: Floats) -> Floats:
        return self._features(inputs @ self._metric) @ self._weights

    def _features(self, places: Floats) -> Floats:
        if self._kernel.length is None:
            return np.pad(places, ((0, 0), (0, self._kernel.intercept)), constant_values=_INTERCEPT**0.5)
        return self._kernel.between(places, self._places)


class CrossValidation:
    """KernelRidge's residuals on each fold when it is fitted to the others, without refits.

    For `G = (K + ridge I)^-1` and targets T, the residuals of fold f are `G[f, f]^-1 (G T)[f]`.
    One eigendecomposition of K serves every ridge and every division into folds, which is given as an integer
    for each pair. The kernel's metric comes from all the inputs.
    """

    def __init__(self, inputs: Floats, targets: Floats, kernel: Kernel) -> None:
        places = inputs @ kernel.metric(inputs)
        variances, self._vectors = np.linalg.eigh(kernel.between(places, places))
        self._variances = np.maximum(variances, 0) + 1e-15 * variances.sum()
        self._targets = self._vectors.T @ targets

    def residuals(self, folds: NDArray[np.intp], ridge: float) -> Floats:
        """(pair, target): the targets less their predictions."""
        residuals, root = np.empty(self._targets.shape), (self._variances + ridge) ** -0.5
        targets = root[:, None] * self._targets
        for fold in np.unique(folds):
            rows = folds == fold
            scaled = self._vectors[rows]
            scaled *= root
            residuals[rows] = np.linalg.solve(scaled @ scaled.T, scaled @ targets)
        return residuals

    def error(self, folds: NDArray[np.intp], ridge: float) -> float:
        return float(rms(self.residuals(folds, ridge)).mean())
