"""Simulated readings: noise at a stated SNR, and the stated error of the matrix."""

from typing import Literal

import numpy as np

from prismless.arrays.rows import rms
from prismless.arrays.types import Floats
from prismless.errors import InputError
from prismless.instruments.instrument import Instrument
from prismless.instruments.matrix_error import MatrixError
from prismless.instruments.whitening import covariance_power

SnrReference = Literal["readings", "spectrum"]


def check_snr(snr_db: float | None) -> None:
    if snr_db is not None and not snr_db > -np.inf:
        raise InputError(f"snr_db must be a number, or inf for no noise; it is {snr_db}")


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
    """A linear sensor's readings of `spectra` (sample, band), with noise, offset and the matrix's error."""
    noise = rng.standard_normal((len(spectra), instrument.channels))
    if instrument.noise_covariance is not None:
        noise = noise @ covariance_power(instrument.noise_covariance, 0.5)
    readings = (
        instrument.predict(spectra) + noise * noise_std(instrument, spectra, snr_db, reference)[:, None]
    )
    if instrument.offset:
        readings += (rng.standard_normal(len(spectra)) * rms(readings))[:, None]
    if error := MatrixError(instrument):
        readings += error.draw(spectra, rng)
    return readings
