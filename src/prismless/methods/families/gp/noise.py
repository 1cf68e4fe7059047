"""The noise on a reading: where its level starts, its three kinds, and the matrix's stated error."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from prismless.arrays.rows import evenly, rms
from prismless.arrays.types import Flags, Floats
from prismless.instruments.matrix_error import MatrixError
from prismless.methods.contract import NOISE_FLOOR, Batch
from prismless.methods.noise_evidence import RATIOS, SENSOR_NOISE, NoiseEvidence, Scales, weigh
from prismless.methods.sensing import Sensing

# The starting shares of white, shot and gain noise, where nothing is known of them.
_MIXED = np.array([0.5, 0.25, 0.25])
# A sensor's own noise is seldom above this. Any excess starts as an error of each channel's gain.
MOST_OWN_NOISE = 4 * SENSOR_NOISE
# With more rows than this the non-negative fit is dear, and is made only where the noise is uncertain.
_FEW_ROWS = 24


class NonNegativeFit:
    """The least that any non-negative spectrum leaves of a reading.

    To bound the cost, the fit is made in the 64 strongest directions and on at most 1024 bands.
    """

    def __init__(self, matrix: Floats) -> None:
        self._matrix, self._bands = matrix, evenly(matrix.shape[1], 1024)

    @cached_property
    def _reduced(self) -> tuple[Floats, Floats]:
        directions = np.linalg.eigh(self._matrix @ self._matrix.T)[1][:, -64:]
        return directions, directions.T @ self._matrix[:, self._bands]

    def __call__(self, readings: Floats) -> tuple[Floats, Floats, Floats]:
        """Each reading's squared residual, the degrees of freedom that the fit leaves, and its spectrum."""
        from scipy.optimize import nnls

        (directions, matrix), found = self._reduced, np.zeros((2, len(readings)))
        spectra = np.zeros((len(readings), self._matrix.shape[1]))
        for sample, reading in enumerate(readings @ directions):
            # Out of steps, a fit leaves no degrees of freedom, which is no evidence.
            with suppress(RuntimeError):
                spectra[sample, self._bands], residual = nnls(matrix, reading, maxiter=30 * len(matrix))
                found[:, sample] = residual**2, len(matrix) - np.count_nonzero(spectra[sample])
        return found[0], found[1], spectra


def starting_scales(evidence: NoiseEvidence, fit: NonNegativeFit | None, batch: Batch) -> Scales:
    """What the Gaussian priors say of each reading's noise, and what the closest non-negative fit adds.

    A Gaussian prior takes sharp lines for noise, and noise for negative light. The fit does neither, and its
    squared residual is the noise's variance times a chi-squared variable.
    """
    size, density = evidence.likeliest_sizes(batch.readings)
    scales = weigh(batch, size, density)
    uncertain = ~scales.as_expected | (np.isinf(batch.noise_spread) & (scales.noise > 2 * SENSOR_NOISE))
    uncertain |= batch.readings.shape[1] <= _FEW_ROWS
    if fit is None or not uncertain.any():
        return scales
    squares, freedom = (each[:, None, None] for each in fit(batch.readings[uncertain])[:2])
    variance = RATIOS**2 * size[uncertain]
    density[uncertain] -= 0.5 * (freedom * np.log(variance + NOISE_FLOOR**2) + squares / variance)
    return replace(weigh(batch, size, density), evidence=scales.evidence)


def starting_levels(variance: Floats, known: Flags) -> Floats:
    """(sample, kind): each reading's noise variance, divided up. A known level is white, as an SNR is."""
    own = np.minimum(variance, MOST_OWN_NOISE**2)
    divided = own[:, None] * _MIXED + (variance - own)[:, None] * [0.1, 0.1, 0.8]
    return np.where(known[:, None], variance[:, None] * [1, 0, 0], divided)


class NoiseKinds:
    """Covariances between the readings' components along `directions` (row, component)."""

    def __init__(self, sensing: Sensing, directions: Floats) -> None:
        self._sensing, self._channels = sensing, directions.T @ sensing.projection
        # What a unit variance in each channel adds to the mean variance of a row.
        self._to_mean = np.sum(sensing.projection**2, axis=0) / len(sensing.projection)
        # The background's error does not grow with the light, and counts as noise.
        self._stated = MatrixError(sensing.instrument, background=False)

    def shapes(self, spectra: Floats) -> Floats:
        """(sample, kind, component, component): white, shot and gain noise, each of mean variance 1.

        In each channel their variances go as 1, as the signal, and as the square of the signal.
        """
        signal = np.abs(spectra @ self._sensing.instrument.response.T)
        signal /= signal.max(axis=1, keepdims=True) + 1e-300
        variances = np.stack([signal, signal**2], axis=1) + 1e-12
        shapes = self._covariance(variances / (variances @ self._to_mean)[..., None])
        return np.concatenate([np.broadcast_to(np.eye(len(self._channels)), shapes[:, :1].shape), shapes], 1)

    def stated(self, spectra: Floats) -> tuple[Floats, Floats]:
        """The covariance that the matrix's stated error adds, and its mean variance on a row."""
        if not self._stated:
            return np.zeros((len(spectra), 1, 1)), np.zeros(len(spectra))
        variance, shared = self._stated.parts(spectra / self._sensing.gain)
        level = variance @ self._to_mean + np.sum(rms(shared @ self._sensing.projection.T) ** 2, axis=1)
        shared = shared @ self._channels.T
        return self._covariance(variance) + shared.mT @ shared, level

    def _covariance(self, variances: Floats) -> Floats:
        """That of independent errors with these variances (..., channel)."""
        return (self._channels * variances[..., None, :]) @ self._channels.T
