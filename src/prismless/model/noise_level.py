"""Each reading's noise, estimated from how far it strays from what example spectra would give."""

import numpy as np

from prismless.arrays.types import Floats
from prismless.methods.contract import NOISE_FLOOR

_RATIOS = np.geomspace(NOISE_FLOOR, 3.0, 40)


class NoiseEstimator:
    """Maximum likelihood for `reading ~ N(0, size * (moment + ratio² I))` over size and ratio."""

    def __init__(self, moment: Floats) -> None:
        variances, self._vectors = np.linalg.eigh(moment)
        self._variances = np.maximum(variances, 0)[:, None] + _RATIOS**2

    def __call__(self, readings: Floats) -> Floats:
        size = np.square(readings @ self._vectors) @ (1 / self._variances) / readings.shape[1]
        best = np.argmin(readings.shape[1] * np.log(size) + np.log(self._variances).sum(axis=0), axis=1)
        return np.clip(_RATIOS[best] * np.sqrt(size[np.arange(len(size)), best]), NOISE_FLOOR, 1.0)
