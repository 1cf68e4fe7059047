"""Linear estimates for any damping, from one decomposition."""

from typing import NamedTuple, Self

import numpy as np

from prismless.arrays.types import Floats


class Ridge(NamedTuple):
    """The readings' principal directions, their variances, and their covariances with what is estimated."""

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
