"""Each reading's noise, for the methods that have no estimate of their own."""

import numpy as np

from prismless.arrays.types import Floats
from prismless.methods.contract import NOISE_FLOOR, Batch
from prismless.methods.noise_evidence import NoiseEvidence

# The rival priors add this much of a spectrum with independent bands, so that sharp lines are not noise.
_ROUGHNESSES = (0.0, 0.1)


class NoiseEstimator:
    """moment: the second moment of typical unit readings."""

    def __init__(self, matrix: Floats, moment: Floats) -> None:
        variances, vectors = np.linalg.eigh(moment)
        typical = (vectors * np.sqrt(np.maximum(variances, 0))).T
        rough = matrix.T * np.sqrt(len(matrix) / (np.sum(matrix**2) or 1))
        self._evidence = NoiseEvidence(np.vstack([typical, share**0.5 * rough]) for share in _ROUGHNESSES)

    def __call__(self, readings: Floats) -> Floats:
        return np.clip(
            self._evidence(Batch(readings, np.ones(len(readings)), np.inf)).noise, NOISE_FLOOR, 1.0
        )
