"""Instruments and readings for timing, on which no method was tuned for accuracy."""

import numpy as np

import prismless as pl
from prismless.arrays.rows import rms
from prismless.datasets.generic import generic_spectra
from prismless.methods import Batch, Sensing


def instrument_of(shape: str) -> pl.Instrument:
    """Airy fringes of random period and phase, in the thermal infrared, where every method applies."""
    channels, bands = map(int, shape.split("x"))
    rng, place = np.random.default_rng(0), np.linspace(0, 1, bands)
    phase = np.pi * (rng.uniform(0.5, channels / 2, (channels, 1)) * place + rng.random((channels, 1)))
    return pl.Instrument(1 / (1 + 8 * np.sin(phase) ** 2), wavenumber=650 + 650 * place)


def batch_of(sensing: Sensing, count: int, snr_db: float) -> Batch:
    """Readings of generic spectra, as a method gets them."""
    rng, noise = np.random.default_rng(100), 10 ** (-snr_db / 20)
    clean = generic_spectra(sensing.instrument.axis, count, rng) @ sensing.matrix.T
    return Batch(clean / rms(clean)[:, None] + rng.normal(0, noise, clean.shape), np.full(count, noise))
