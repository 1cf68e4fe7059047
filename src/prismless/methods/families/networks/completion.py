"""Filling in the part of a reading that is masked or too noisy, since a network needs all of it."""

import numpy as np

from prismless.arrays.types import Floats
from prismless.methods.contract import Batch


class Completion:
    """The linear MMSE estimate of whole readings from their part along the orthonormal rows `known`.

    moment: the second moment of whole readings.
    """

    def __init__(self, moment: Floats, known: Floats) -> None:
        variances, self._vectors = np.linalg.eigh(known @ moment @ known.T)
        self._variances = np.maximum(variances, 0)
        self._known = known
        self.unknown = np.eye(len(moment)) - known.T @ known
        self._cross = self._vectors.T @ known @ moment @ self.unknown

    def __call__(self, batch: Batch) -> Floats:
        weights = batch.readings @ self._vectors / (self._variances + batch.noise[:, None] ** 2)
        return batch.readings @ self._known + weights @ self._cross
