"""What the intervals and draws of `auto`, `gp` and `peaks` promise beyond single bands."""

import numpy as np
import pytest

import prismless as pl
from prismless.arrays.profiles import gaussian
from prismless.arrays.rows import rms
from prismless.datasets.generic import generic_spectra
from prismless.instruments.noise import simulate
from prismless.methods import Batch, Trial
from prismless.methods.families.peaks.prior import Prior

NM = np.linspace(400, 700, 61)
INSTRUMENT = pl.Instrument(gaussian((NM - np.linspace(410, 690, 14)[:, None]) / 45), wavelength=NM)


@pytest.fixture(scope="module", params=["auto", "gp", "peaks"])
def fitted(request):
    rng = np.random.default_rng(100)
    library, truth = np.split(generic_spectra(INSTRUMENT.axis, 800, rng), [600])
    return pl.fit(request.param, INSTRUMENT, library, snr_db=40), truth, simulate(INSTRUMENT, truth, 40, rng)


def covered(draws, truth):
    low, high = np.quantile(draws, [0.025, 0.975], axis=1)
    return np.mean((low <= truth) & (truth <= high))


def test_draws_of_two_readings_are_independent_and_cover_their_difference(fitted):
    model, truth, readings = fitted
    again = simulate(INSTRUMENT, truth, 40, np.random.default_rng(1))
    first, second = (model.reconstruct(each, draws=200).draws.values for each in (readings, again))
    correlations = [
        np.corrcoef(one[:, 30], other[:, 30])[0, 1] for one, other in zip(first, second, strict=True)
    ]
    assert abs(np.mean(correlations)) < 0.02

    def integrals(spectra):
        return spectra[..., :60].reshape(*spectra.shape[:-1], 4, 15).sum(axis=-1)

    assert 0.9 <= covered(integrals(first), integrals(truth)) <= 0.98
    assert 0.9 <= covered(integrals(first[::2] - first[1::2]), integrals(truth[::2] - truth[1::2])) <= 0.98


@pytest.mark.parametrize("signal", [0.01, 0.3, 1.0, 3.0])
def test_the_interval_of_a_faint_reading_holds_the_light_that_the_noise_hides(fitted, signal):
    model, truth, _ = fitted
    truth = signal * truth[:60] / rms(INSTRUMENT.measure(truth[:60]))[:, None]
    readings = INSTRUMENT.measure(truth) + np.random.default_rng(0).standard_normal((60, 14))
    result = model.reconstruct(readings, noise_std=1.0)
    assert np.mean((result.lower <= truth) & (truth <= result.upper)) > 0.9


def test_the_interval_of_a_reading_of_zero_grows_with_its_noise(fitted):
    quiet, noisy = (fitted[0].reconstruct(np.zeros(14), noise_std=std, draws=50) for std in (1.0, 10.0))
    assert not quiet.spectrum.any() and not quiet.lower.any()
    assert 1 < rms(INSTRUMENT.measure(quiet.upper.values)) < 5
    np.testing.assert_allclose(noisy.upper, 10 * quiet.upper)
    np.testing.assert_allclose(quiet.draws.std("draw"), quiet.upper / 1.96, rtol=0.3)


@pytest.mark.parametrize("name", ["auto", "gp"])
def test_clip_false_gives_signed_spectra(name):
    truth = np.sin(np.outer([1, 2, 3], np.linspace(0, 4, 61)))
    result = pl.fit(name, INSTRUMENT, snr_db=80, clip=False).reconstruct(INSTRUMENT.measure(truth))
    assert (rms(result.spectrum.values - truth) < 0.03 * rms(truth)).all()
    assert result.lower.min() < -0.9


def test_generic_spectra_do_not_vouch_for_the_intervals_of_peaks():
    """The same spectra give a narrower interval as the user's own than as stand-ins."""
    model = pl.fit("peaks", INSTRUMENT, snr_db=40)
    rng = np.random.default_rng(0)
    truth = generic_spectra(INSTRUMENT.axis, 192, rng)
    truth /= rms(truth @ model.sensing.matrix.T)[:, None]
    readings = truth @ model.sensing.matrix.T + 0.01 * rng.standard_normal((192, 14))
    trial = Trial(model.sensing, Batch(readings, np.full(192, 0.01)), truth, np.ones(192), np.ones(61, bool))
    prior = vars(Prior.vague(model.sensing))
    generic, real = (model.method.tune(state, trial) for state in ({}, prior | {"validated": np.array(1)}))
    assert generic["interval_scale"] > 1.1 * real["interval_scale"]
