"""Filling in the part of a reading that is masked or too noisy, since a network needs all of it."""

import numpy as np

from prismless.arrays.types import Floats
from prismless.methods.contract import Batch
from prismless.solvers.ridge import Ridge

# A direction that is read with ten times the usual noise counts as masked.
_LEAST_GAIN = 0.1


class Completion:
    """Whole readings from `readings @ known.T`. What is weak or missing there gets its linear MMSE estimate.

    moment: the second moment of whole readings.
    unknown: the projector on the directions that count as masked.
    """

    def __init__(self, moment: Floats, known: Floats) -> None:
        left, gains, right = np.linalg.svd(known, full_matrices=False)
        whole, clear = np.eye(len(moment)), right[gains > _LEAST_GAIN]
        self._known = (left * gains / np.maximum(gains, 1) ** 2) @ right
        self._rest = Ridge.of(known @ moment @ known.T, known @ moment @ (whole - known.T @ self._known))
        self.unknown = whole - clear.T @ clear

    def __call__(self, batch: Batch) -> Floats:
        return batch.readings @ self._known + self._rest(batch.readings, batch.noise)
