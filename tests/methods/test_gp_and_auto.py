import numpy as np
import pytest
from scipy.stats import multivariate_normal

import prismless as pl
from prismless.arrays.rows import rms
from prismless.instruments.noise import simulate
from prismless.instruments.scenarios import Scenario
from prismless.methods import Batch
from prismless.methods.families.auto import gate
from prismless.methods.families.gp.local import LocalProcess
from prismless.methods.families.gp.posterior import Posterior
from prismless.methods.families.gp.prior import Prior
from prismless.methods.sensing import Sensing


# 70 rows are more than adapt, so the others take the shortcut, which is exact before the first step.
@pytest.mark.parametrize(("rows", "steps"), [(12, 0), (12, 3), (70, 0)])
def test_posterior_is_the_textbook_gaussian_one(rows, steps):
    rng = np.random.default_rng(0)
    sensing = Sensing.of(pl.Instrument(rng.normal(size=(rows, 80)), wavelength=np.arange(400, 480)))
    atoms, readings = rng.normal(size=(120, 80)) * rng.random((120, 1)), rng.normal(size=(3, 120))
    readings = readings @ atoms @ sensing.matrix.T
    readings = readings / rms(readings)[:, None] + 0.1 * rng.normal(size=(3, rows))
    process = LocalProcess(
        sensing, Prior(atoms, np.ones((120, 1)), np.ones((1, 120)), np.zeros(120, bool)), False
    )
    model = process.adapt(Batch(readings, np.full(3, 0.1)), steps)
    found, deviations = Posterior(process).summary(model), Posterior(process).deviations(model, 4000)
    for sample, reading in enumerate(readings):
        prior, matrix = (atoms.T * model.variances[sample]) @ atoms, sensing.matrix
        covariance = matrix @ prior @ matrix.T + model.noise[sample] ** 2 * np.eye(rows)
        gain = np.linalg.solve(covariance, matrix @ prior).T
        posterior = prior - gain @ matrix @ prior
        np.testing.assert_allclose(found.mean[sample], gain @ reading, atol=1e-8)
        np.testing.assert_allclose(found.std[sample] ** 2, np.diag(posterior))
        assert found.evidence[sample] == pytest.approx(multivariate_normal(cov=covariance).logpdf(reading))
        np.testing.assert_allclose(np.cov(deviations[sample].T), posterior, atol=0.1 * posterior.max())


def test_gate_learns_which_expert_is_right_when():
    rng = np.random.default_rng(0)
    clue = rng.choice([-1.0, 1.0], (200, 1))
    errors = rng.normal(size=(200, 2, 30)) * np.where(clue * [1, -1] > 0, 0.01, 1)[..., None]
    weights = gate.softmax(gate.logits(gate.fit_gate(clue, errors, 3e-4, 3e-4), np.array([[1.0], [-1.0]])))
    np.testing.assert_allclose(weights, np.eye(2), atol=0.01)


@pytest.fixture(scope="module")
def bench():
    instrument = pl.instruments.thin_film(rounds=0)
    spectra = pl.datasets.load("gaussian", instrument.axis, count=460, seed=7).spectrum.values
    library, truth = spectra[:400], spectra[400:]
    model = pl.fit("auto", instrument, library, snr_db=60, effort=0.3)
    return instrument, library, truth, model, simulate(instrument, truth, 60, np.random.default_rng(0))


def error(result, truth):
    return rms(result.spectrum.values - truth).mean()


def test_auto_halves_the_linear_error_with_honest_intervals(bench):
    instrument, library, truth, model, readings = bench
    result = model.reconstruct(readings)
    assert error(result, truth) < 0.5 * error(
        pl.fit("wiener", instrument, library, snr_db=60).reconstruct(readings), truth
    )
    assert 0.9 < ((result.lower <= truth) & (truth <= result.upper)).mean() < 0.985
    assert result.misfit.mean() < 0.06
    assert np.median(result.noise_std / rms(readings)) == pytest.approx(1e-3, rel=0.3)


@pytest.mark.parametrize("stuck_at", [0, 5])
def test_auto_ignores_dead_and_stuck_channels(bench, stuck_at):
    _, _, truth, model, readings = bench
    broken = readings.copy()
    broken[:, [3, 20]] = stuck_at * rms(readings)[:, None]
    result = model.reconstruct(broken)
    assert np.median(result.faulty_channels) == 2
    assert result.misfit.mean() > 0.9
    assert error(result, truth) < 2 * error(model.reconstruct(readings), truth)


def test_a_channel_that_a_fringe_lifts_is_not_called_faulty():
    place = np.linspace(0, 1, 200)
    instrument = pl.Instrument(1 + np.cos(np.pi * np.outer(np.arange(1, 31), place)), wavelength=1500 + place)
    fringes = 1 + 0.8 * np.cos(np.pi * 20 * place)
    result = pl.fit("auto", instrument, snr_db=60, effort=0.2).reconstruct(instrument.measure(fringes))
    assert result.faulty_channels == 0


def test_auto_finds_noise_that_it_was_not_told_of(bench):
    instrument, _, truth, model, _ = bench
    readings = Scenario(gain_error=0.02).readings(instrument, truth, 60, np.random.default_rng(0), "readings")
    assert np.median(model.reconstruct(readings).noise_std / rms(readings)) == pytest.approx(0.02, rel=0.5)


def test_a_stated_calibration_error_counts_as_noise(bench):
    instrument, _, truth, _, _ = bench
    readings = Scenario(calibration_error=0.05).readings(
        instrument, truth, np.inf, np.random.default_rng(0), "readings"
    )
    model = pl.fit("auto", instrument, snr_db=np.inf, effort=0.2, calibration_error=0.05)
    actual = rms(readings - instrument.measure(truth))
    assert np.median(model.reconstruct(readings).noise_std / actual) == pytest.approx(1, rel=0.3)


@pytest.mark.parametrize("name", ["gp", "auto"])
def test_readings_of_another_instrument_are_flagged(bench, name):
    instrument, library, _, model, readings = bench
    if name == "gp":
        model = pl.fit("gp", instrument, library, snr_db=60)
    assert model.reconstruct(readings[:12, ::-1]).misfit.all()


def test_examples_that_go_below_zero_give_signed_spectra(bench):
    instrument, library, truth, _, _ = bench
    model = pl.fit("auto", instrument, library[:60] - library[60:120], snr_db=np.inf, effort=0.2)
    difference = truth[:10] - truth[10:20]
    assert error(model.reconstruct(instrument.measure(difference)), difference) < 0.3 * rms(difference).mean()
