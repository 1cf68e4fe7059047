"""Filling in the part of a reading that is masked or too noisy, since a network needs all of it."""

import numpy as np

from prismless.arrays.types import Floats
from prismless.methods.contract import Batch
from prismless.solvers.ridge import Ridge


class Completion:
    """The linear MMSE estimate of whole readings from their part along the orthonormal rows `known`.

    moment: the second moment of whole readings.
    """

    def __init__(self, moment: Floats, known: Floats) -> None:
        self._known, self.unknown = known, np.eye(len(moment)) - known.T @ known
        self._rest = Ridge.of(known @ moment @ known.T, known @ moment @ self.unknown)

    def __call__(self, batch: Batch) -> Floats:
        return batch.readings @ self._known + self._rest(batch.readings, batch.noise)
