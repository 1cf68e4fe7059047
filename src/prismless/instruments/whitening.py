"""The map from raw readings to ones with white noise and no offset."""

import numpy as np

from prismless.arrays.types import Floats
from prismless.instruments.instrument import Instrument

# A covariance estimated from few samples claims directions with no noise at all.
_SMALLEST_VARIANCE = 1e-8


def whitening(instrument: Instrument) -> Floats:
    """The (row, channel) matrix that removes the offset and leaves white noise of the same mean variance."""
    matrix: Floats = np.eye(instrument.channels)
    if instrument.noise_covariance is not None:
        matrix = covariance_power(instrument.noise_covariance, -0.5)
    if instrument.offset:
        matrix = complement(matrix.sum(axis=1, keepdims=True)) @ matrix
    return matrix


def complement(directions: Floats) -> Floats:
    """Orthonormal rows that span everything orthogonal to the columns of `directions`."""
    return np.linalg.svd(directions)[0][:, np.linalg.matrix_rank(directions) :].T


def covariance_power(covariance: Floats, power: float) -> Floats:
    variances, vectors = np.linalg.eigh(covariance)
    return (vectors * np.maximum(variances / variances.mean(), _SMALLEST_VARIANCE) ** power) @ vectors.T
