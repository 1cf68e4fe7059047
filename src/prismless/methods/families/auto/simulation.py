"""The spectra and readings on which the gate of `auto` practises."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.profiles import gaussian
from prismless.arrays.rows import rms
from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Floats
from prismless.datasets.generic import generic_spectra
from prismless.methods.contract import Batch
from prismless.methods.families.gp.closest import NonNegativeFit
from prismless.methods.noise_evidence import SENSOR_NOISE
from prismless.methods.sensing import Sensing, unit_readings

# The SNR in dB, the error of each channel's gain, and whether the SNR is stated. Stated noise is white.
# The other conditions are those of real sensors, whose noise is mostly shot noise.
_SNR_DB, _GAIN_ERROR, _STATED = np.array(
    [(snr_db, 0, 1) for snr_db in (120, 65, 50, 40, 30, 20, 10)]
    + [(60, 0, 0), (50, 0, 0), (40, 0, 0), (32, 0, 0), (49, 0.02, 0), (48, 0.1, 0)]
).T
# A stated level is seldom known better than to about 30%.
_STATED_SPREAD = 0.3
# Half of the spectra get about this many steps, each of about this share of their height.
_STEPS = 20
_STEP_HEIGHT = 0.25
_LASER_EVERY = 10
_TRIAL_LASERS = 24
# A relative error. That of a laser which is put in the next band is over 1.
_RESOLVED = 0.2


def any_light(sensing: Sensing, count: int, with_lasers: bool, rng: np.random.Generator) -> Floats:
    """Generic spectra, roughened. As they come they have the very form that `peaks` assumes."""
    from scipy.ndimage import gaussian_filter1d

    spectra, bands = generic_spectra(sensing.instrument.axis, count, rng), sensing.instrument.bands
    steps = rng.standard_normal(spectra[::2].shape) * (rng.random(spectra[::2].shape) < _STEPS / bands)
    spectra[::2] *= np.exp(
        _STEP_HEIGHT * gaussian_filter1d(steps.cumsum(axis=1), bands / 100, mode="nearest")
    )
    if with_lasers:
        spectra[::_LASER_EVERY] = _lasers(len(spectra[::_LASER_EVERY]), bands, rng)
    return spectra


def resolves_lasers(sensing: Sensing) -> bool:
    """Whether a plain non-negative fit puts most lasers in the right band, at a usual sensor's noise."""
    rng = named_rng("lasers")
    truth = unit_readings(sensing.matrix, _lasers(_TRIAL_LASERS, sensing.instrument.bands, rng))
    readings = truth @ sensing.matrix.T
    readings += 2 * SENSOR_NOISE * rng.standard_normal(readings.shape)
    _, _, found = NonNegativeFit(sensing.matrix)(readings)
    return bool(np.sum(rms(found - truth) < _RESOLVED * rms(truth)) > _TRIAL_LASERS / 2)


def readings_of(
    spectra: Floats, sensing: Sensing, count: int, rng: np.random.Generator
) -> Iterator[tuple[Batch, Floats, NDArray[np.intp]]]:
    """`count` readings in all, as batches with their true spectra and the index of each one's condition."""
    spectra = spectra[np.resize(rng.permutation(len(spectra)), count)]
    conditions = np.resize(rng.permutation(len(_SNR_DB)), count)
    for stated in (True, False):
        if not (chosen := _STATED[conditions] == stated).any():
            continue
        truth, condition = spectra[chosen], conditions[chosen]
        clean, signal = truth @ sensing.matrix.T, truth @ sensing.instrument.response.T / sensing.gain
        noise, errors = 10 ** (-_SNR_DB[condition] / 20), rng.standard_normal(clean.shape)
        if not stated:
            shot = (np.sqrt(np.abs(signal)) * rng.standard_normal(signal.shape)) @ sensing.projection.T
            errors = errors / 2 + shot / (rms(shot)[:, None] + 1e-300)
        readings = clean + (noise * rms(clean))[:, None] * errors
        gain_errors = _GAIN_ERROR[condition, None] * rng.standard_normal(signal.shape)
        readings += (gain_errors * signal) @ sensing.projection.T
        size = rms(readings)[:, None] + 1e-300
        yield Batch(readings / size, noise, _STATED_SPREAD if stated else np.inf), truth / size, condition


def _lasers(count: int, bands: int, rng: np.random.Generator) -> Floats:
    """Pairs of lines that are narrower than a band, as no generic line is."""
    places = rng.uniform(0, bands - 1, (2, count, 1))
    return np.sum(rng.random(places.shape) * gaussian((np.arange(bands) - places) / 0.8, reach=5), axis=0)
