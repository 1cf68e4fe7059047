"""Noise at a stated SNR, and the map from raw readings to ones with white noise and no offset."""

from typing import Literal

import numpy as np

from prismless.arrays.rows import rms
from prismless.arrays.types import Floats
from prismless.instruments.instrument import Instrument

SnrReference = Literal["readings", "spectrum"]
# A covariance estimated from few samples claims directions with no noise at all.
_SMALLEST_VARIANCE = 1e-8


def noise_std(
    instrument: Instrument, spectra: Floats, snr_db: float | Floats, reference: SnrReference
) -> Floats:
    """The noise that gives each spectrum `snr_db`, measured against `A x` or against `x` itself."""
    signal = spectra @ instrument.response.T if reference == "readings" else spectra
    return rms(signal) * 10 ** (-np.asarray(snr_db) / 20)


def simulate(
    instrument: Instrument,
    spectra: Floats,
    snr_db: float | Floats,
    rng: np.random.Generator,
    reference: SnrReference = "readings",
) -> Floats:
    """Readings of `spectra` (sample, band) with background, noise and, if the device has one, an offset."""
    noise = rng.standard_normal((len(spectra), instrument.channels))
    if instrument.noise_covariance is not None:
        noise = noise @ _covariance_power(instrument.noise_covariance, 0.5)
    readings = (
        instrument.measure(spectra) + noise * noise_std(instrument, spectra, snr_db, reference)[:, None]
    )
    if instrument.offset:
        readings += (rng.standard_normal(len(spectra)) * rms(readings))[:, None]
    return readings


def whitening(instrument: Instrument) -> Floats:
    """The (row, channel) matrix that removes the offset and leaves white noise of the same mean variance."""
    matrix: Floats = np.eye(instrument.channels)
    if instrument.noise_covariance is not None:
        matrix = _covariance_power(instrument.noise_covariance, -0.5)
    if instrument.offset:
        matrix = complement(matrix.sum(axis=1, keepdims=True)) @ matrix
    return matrix


def complement(directions: Floats) -> Floats:
    """Orthonormal rows that span everything orthogonal to the columns of `directions`."""
    return np.linalg.svd(directions)[0][:, np.linalg.matrix_rank(directions) :].T


def _covariance_power(covariance: Floats, power: float) -> Floats:
    variances, vectors = np.linalg.eigh(covariance)
    return (vectors * np.maximum(variances / variances.mean(), _SMALLEST_VARIANCE) ** power) @ vectors.T
