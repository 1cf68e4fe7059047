"""The kinds of noise on a reading, and what the instrument states of its matrix's error."""

import numpy as np

from prismless.arrays.rows import rms
from prismless.arrays.types import Flags, Floats
from prismless.instruments.matrix_error import MatrixError
from prismless.methods.sensing import Sensing

# The starting shares of white, shot and gain noise, where nothing is known of them.
MIXED = np.array([0.5, 0.25, 0.25])
# A sensor's own noise is seldom above this. Any excess is mostly an error of each channel's gain.
_MOST_OWN_NOISE = 0.02
_EXCESS = np.array([0.1, 0.1, 0.8])


def starting_levels(variance: Floats, known: Flags) -> Floats:
    """(sample, kind): each reading's noise variance, divided up. A known level is white, as an SNR is."""
    own = np.minimum(variance, _MOST_OWN_NOISE**2)
    divided = np.outer(own, MIXED) + np.outer(variance - own, _EXCESS)
    return np.where(known[:, None], np.outer(variance, [1, 0, 0]), divided)


class NoiseKinds:
    """Covariances between the readings' components along `directions` (row, component)."""

    def __init__(self, sensing: Sensing, directions: Floats, entry_error: float) -> None:
        self._sensing, self._channels = sensing, directions.T @ sensing.projection
        self._reach = np.sum(sensing.projection**2, axis=0) / len(sensing.projection)
        instrument = sensing.instrument
        if entry_error:
            instrument = instrument.replace(uncertainty=instrument.uncertainty | {"entries": entry_error})
        # The background's error does not grow with the light, and counts as noise.
        self._stated = MatrixError(instrument, background=False)

    def shapes(self, spectra: Floats) -> Floats:
        """(sample, kind, component, component): white, shot and gain noise, each of mean variance 1."""
        signal = np.abs(spectra @ self._sensing.instrument.response.T)
        signal /= signal.max(axis=1, keepdims=True) + 1e-300
        variances = np.stack([signal, signal**2], axis=1) + 1e-12
        shapes = self._spread(variances / (variances @ self._reach)[..., None])
        return np.concatenate([np.broadcast_to(np.eye(len(self._channels)), shapes[:, :1].shape), shapes], 1)

    def stated(self, spectra: Floats) -> tuple[Floats | float, Floats]:
        """The covariance that the stated error adds, and its mean variance on a row."""
        if not self._stated:
            return 0.0, np.zeros(len(spectra))
        variance, shared = self._stated.parts(spectra / self._sensing.gain)
        level = variance @ self._reach + np.sum(rms(shared @ self._sensing.projection.T) ** 2, axis=1)
        shared = shared @ self._channels.T
        return self._spread(variance) + shared.mT @ shared, level

    def _spread(self, variances: Floats) -> Floats:
        return (self._channels * variances[..., None, :]) @ self._channels.T
