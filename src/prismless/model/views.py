"""The instrument as it is for readings whose channels are masked, or have their own noise levels.

A pattern has a number for each channel: infinity if it is masked, and otherwise its noise relative to the
median channel's, or 0 if that is not stated. Readings with equal patterns share a prepared solver.
"""

import numpy as np

from prismless.arrays.types import Flags, Floats
from prismless.methods.contract import NOISE_FLOOR, Batch
from prismless.methods.noise_evidence import NoiseEvidence
from prismless.model.fitted import Fitted

# Half precision, so that noise levels in the same proportions give the same pattern in spite of rounding.
_PATTERN = np.float16
# A channel said to be exact would drown the others. One at the upper end has no weight left.
_QUIETEST, _NOISIEST = 1e-2, 5e4
# Noise is estimated under two priors, which add these shares of a spectrum with independent bands to the
# typical one. The second keeps sharp lines from being taken for noise.
_ROUGHNESSES = (0.0, 0.1)


def plain_pattern(channels: int) -> bytes:
    return np.zeros(channels, _PATTERN).tobytes()


def noise_patterns(noise_std: Floats | None, mask: Flags | None) -> tuple[Floats | None, Floats | None]:
    """Each reading's pattern, unless all are plain, and the noise that its numbers are relative to."""
    patterns = None if mask is None else np.zeros(mask.shape, _PATTERN)
    if noise_std is not None and noise_std.ndim == 2:
        counted = np.isfinite(noise_std) & (noise_std > 0) & (True if mask is None else ~mask)
        stds, count = np.where(counted, noise_std, 0), counted.sum(axis=1)
        noise_std = np.sort(stds, axis=1)[np.arange(len(stds)), -1 - count // 2]
        relative = stds / np.where(count, noise_std, 1)[:, None]
        patterns = (relative.clip(_QUIETEST, _NOISIEST) * (count[:, None] > 0)).astype(_PATTERN, order="C")
    if patterns is not None and mask is not None:
        patterns[mask] = np.inf
    return patterns, noise_std


class View:
    """The Sensing for readings with one pattern, and their noise estimator.

    noise_gain: the white noise on a row of `sensing`, when the median channel's noise is 1.
    """

    def __init__(self, model: Fitted, pattern: bytes) -> None:
        relative = np.frombuffer(pattern, _PATTERN).astype(float)
        self.sensing, self._moment = model.sensing, model.reading_moment
        self.masked, self.noise_gain = np.isinf(relative), 1.0
        if self.masked.any():
            self._restrict(self.sensing.ignoring(self.masked))
        relative[self.masked] = 0
        if relative.any() and self.sensing.matrix.any():
            rows = self.sensing.whitening(relative)
            # Typical readings keep their size, which is what a method has learned and been tuned for.
            self.noise_gain = np.sqrt(np.trace(self._moment) / np.trace(rows @ self._moment @ rows.T))
            self._restrict(self.noise_gain * rows)
        self.estimate_noise = NoiseEstimator(self.sensing.matrix, self._moment)

    def _restrict(self, rows: Floats) -> None:
        self.sensing, self._moment = self.sensing.restricted(rows), rows @ self._moment @ rows.T


class NoiseEstimator:
    """Estimates each reading's noise, for the methods that have no estimate of their own.

    moment: the second moment of typical readings of size 1.
    """

    def __init__(self, matrix: Floats, moment: Floats) -> None:
        variances, vectors = np.linalg.eigh(moment)
        typical = (vectors * np.sqrt(np.maximum(variances, 0))).T
        rough = matrix.T * np.sqrt(len(matrix) / (np.sum(matrix**2) or 1))
        self._evidence = NoiseEvidence(np.vstack([typical, share**0.5 * rough]) for share in _ROUGHNESSES)

    def __call__(self, readings: Floats) -> Floats:
        return np.clip(
            self._evidence(Batch(readings, np.ones(len(readings)), np.inf)).noise, NOISE_FLOOR, 1.0
        )
