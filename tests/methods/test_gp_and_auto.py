import numpy as np
import pytest
import xarray as xr
from scipy.optimize import nnls
from scipy.stats import multivariate_normal

import prismless as pl
from prismless.arrays.axis import SpectralAxis
from prismless.arrays.profiles import gaussian
from prismless.arrays.rows import rms
from prismless.instruments.devices import fabry_perot
from prismless.instruments.noise import simulate
from prismless.instruments.scenarios import Scenario
from prismless.methods import Batch
from prismless.methods.families.auto import gate
from prismless.methods.families.auto.drift import Drift
from prismless.methods.families.auto.method import part
from prismless.methods.families.gp.adaptation import Process
from prismless.methods.families.gp.posterior import Posterior
from prismless.methods.families.gp.prior import Prior
from prismless.methods.sensing import Sensing


# 70 rows are more than adapt, so the others take the shortcut, which is exact before the first step.
@pytest.mark.parametrize(("rows", "steps"), [(12, 0), (12, 3), (70, 0)])
def test_posterior_is_the_textbook_gaussian_one(rows, steps):
    rng = np.random.default_rng(0)
    sensing = Sensing.of(pl.Instrument(rng.normal(size=(rows, 72)), wavelength=np.arange(400, 472)))
    atoms, readings = rng.normal(size=(120, 72)) * rng.random((120, 1)), rng.normal(size=(3, 120))
    readings = readings @ atoms @ sensing.matrix.T
    readings = readings / rms(readings)[:, None] + 0.1 * rng.normal(size=(3, rows))
    prior = Prior(atoms, 120, np.ones((120, 1)), np.ones((1, 120)), np.ones(1), np.zeros(1, bool))
    process, batch = Process(sensing, prior, False), Batch(readings, np.full(3, 0.1), draws=4000)
    model = process.adapt(batch, steps)
    found, deviations = Posterior(process).summary(model), Posterior(process).deviations(model, batch)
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
    stored = gate.Gate.fitted({"clue": clue[:, 0], "chaff": rng.random(200)}, errors, 3e-4, 3e-4).state()
    weights = gate.softmax(gate.Gate.of(stored).logits({"clue": np.array([1.0, -1.0, np.nan])}))
    np.testing.assert_allclose(weights[:2], np.eye(2), atol=0.01)
    assert 0.2 < weights[2, 0] < 0.8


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


@pytest.fixture(scope="module")
def band_pass():
    """Eighteen channels of 20 nm, with readings of one or two LEDs of 25 nm at 50 dB."""
    rng, nm = np.random.default_rng(100), np.arange(400, 781.0, 2)
    instrument = pl.Instrument(gaussian((nm - np.linspace(410, 770, 18)[:, None]) / 20), wavelength=nm)
    truth = gaussian((nm - rng.uniform(430, 560, (30, 1))) / 25)
    truth[::2] += rng.uniform(0.3, 1, (15, 1)) * gaussian((nm - rng.uniform(620, 750, (15, 1))) / 25)
    return instrument, truth, pl.fit("auto", instrument, effort=0.5), simulate(instrument, truth, 50, rng)


def relative_errors(result, truth):
    return rms(result.spectrum.values - truth) / rms(truth)


def test_leds_on_a_band_pass_sensor_need_no_noise_level_and_lose_no_channel(band_pass):
    _, truth, model, readings = band_pass
    result = model.reconstruct(readings)
    assert relative_errors(result, truth).mean() < 0.02
    assert not result.faulty_channels.any() and not result.misfit.any() and result.converged.all()
    assert np.median(result.relative_noise) == pytest.approx(10**-2.5, rel=0.3)
    np.testing.assert_allclose(result.noise_std, result.relative_noise * rms(readings))


def test_scrambled_readings_that_no_light_could_give_are_flagged(band_pass):
    instrument, _, model, readings = band_pass
    scrambled = np.random.default_rng(0).permuted(np.tile(readings, (10, 1)), axis=1)
    unexplained = np.array([nnls(instrument.response, each)[1] / np.linalg.norm(each) for each in scrambled])
    flagged = model.reconstruct(scrambled).misfit.values
    # A working sensor may have up to 6% of noise, of which the closest fit leaves about half.
    assert (unexplained > 0.03).sum() > 150
    assert flagged[unexplained > 0.03].mean() >= 0.9
    assert flagged[unexplained > 0.02].mean() >= 0.84


def test_a_dark_channel_is_kept_and_its_range_stays_dark():
    rng, nm = np.random.default_rng(100), np.arange(380, 851.0, 2)
    centres = np.array([415, 445, 480, 515, 555, 590, 630, 680, 810])[:, None]
    instrument = pl.Instrument(gaussian((nm - centres) / 40), wavelength=nm)
    blue, phosphor = gaussian((nm - 450) / 22), gaussian((nm - rng.uniform(550, 600, (20, 1))) / 120)
    truth = rng.uniform(0.5, 1.5, (20, 1)) * blue + phosphor
    readings = Scenario(photons=1e4).readings(instrument, truth, np.inf, rng, "readings")
    result = pl.fit("auto", instrument, effort=0.3).reconstruct(readings)
    assert np.median(relative_errors(result, truth)) < 0.16
    assert not result.faulty_channels.any()
    assert result.spectrum.values[:, nm > 780].mean() < 0.005


def test_a_drift_of_the_mirror_gap_is_taken_out():
    axis = SpectralAxis(np.linspace(1350.0, 600.0, 64), "wavenumber")
    camera = fabry_perot.camera(axis, np.linspace(3000, 13000, 60), np.ones(64))
    spectra = pl.datasets.load("thermal_lines", camera.axis, count=190, seed=100).spectrum.values
    library, truth = spectra[:160], spectra[160:]
    auto, gp = (
        pl.fit("auto", camera, library, snr_db=60, effort=0.2),
        pl.fit("gp", camera, library, snr_db=60),
    )
    sound, drifted = (
        Scenario(gap_drift_nm=drift).readings(camera, truth, 60, np.random.default_rng(0), "readings")
        for drift in (0, 20)
    )
    assert error(gp.reconstruct(drifted), truth) > 3 * error(gp.reconstruct(sound), truth)
    assert error(auto.reconstruct(drifted), truth) < 1.6 * error(auto.reconstruct(sound), truth)


def test_draws_cover_band_integrals_and_do_not_depend_on_the_batch(bench):
    _, _, truth, model, readings = bench
    draws = model.reconstruct(readings, draws=100).draws.values
    low, high = np.quantile(draws.reshape(60, 100, 7, -1).sum(axis=-1), [0.025, 0.975], axis=1)
    integrals = truth.reshape(60, 7, -1).sum(axis=-1)
    assert 0.9 <= ((low <= integrals) & (integrals <= high)).mean() <= 0.98
    np.testing.assert_allclose(model.reconstruct(readings[5], draws=100).draws, draws[5], atol=1e-5)


def test_real_pairs_teach_auto_a_sensor_that_is_not_linear():
    rng, nm = np.random.default_rng(100), np.linspace(400, 700, 31)
    instrument = pl.Instrument(gaussian((nm - np.linspace(420, 680, 8)[:, None]) / 70), wavelength=nm)
    spectra = rng.random((150, 5)) @ gaussian((nm - np.linspace(400, 700, 5)[:, None]) / 90)
    # Each channel has its own curve, which one response curve for the sensor cannot describe.
    readings = instrument.measure(spectra) ** np.resize([0.5, 1.3], 8) * (
        1 + 0.001 * rng.standard_normal((150, 8))
    )
    auto, gp = (pl.fit(name, instrument, spectra[:120], readings[:120]) for name in ("auto", "gp"))
    result = auto.reconstruct(readings[120:])
    assert error(result, spectra[120:]) < 0.5 * error(gp.reconstruct(readings[120:]), spectra[120:])
    assert result.weight_regression.mean() > 0.5


def test_examples_of_part_of_the_range_leave_the_rest_free(band_pass):
    instrument, truth, _, readings = band_pass
    nm = instrument.axis.nm
    library = xr.DataArray(
        truth[:, nm < 590],
        dims=("sample", "wavelength"),
        coords={"wavelength": ("wavelength", nm[nm < 590], {"units": "nm"})},
    )
    with_examples, without = (
        pl.fit("gp", instrument, each).reconstruct(readings) for each in (library, None)
    )
    assert error(with_examples, truth) < error(without, truth)


def test_examples_that_go_below_zero_give_signed_spectra(bench):
    instrument, library, truth, _, _ = bench
    model = pl.fit("auto", instrument, library[:60] - library[60:120], snr_db=np.inf, effort=0.2)
    difference = truth[:10] - truth[10:20]
    assert error(model.reconstruct(instrument.measure(difference)), difference) < 0.3 * rms(difference).mean()


def test_no_drift_is_taken_out_of_lines_on_a_sound_device():
    instrument = pl.instruments.thin_film(rounds=5)
    lines = pl.datasets.load("gaussian", instrument.axis, count=60, seed=100).spectrum.values
    model = pl.fit("auto", instrument, snr_db=70, effort=0.2)
    readings = simulate(instrument, lines, 70, np.random.default_rng(0))
    batch = Batch(readings / rms(readings)[:, None], np.full(60, 10**-3.5))
    process = model.method._panel(model.state, model.sensing).gp.process
    removed = Drift(part("drift", model.state), model.sensing, process).removed(batch)
    np.testing.assert_array_equal(removed, batch.readings)


def test_an_expert_that_is_not_asked_has_no_weight_and_changes_no_other_reading(bench):
    *_, model, readings = bench
    panel, blender = model.method._panel(model.state, model.sensing), model.method._blender(model.state)
    batch = Batch(readings[:4] / rms(readings[:4])[:, None], np.full(4, 1e-3))
    asked = np.ones((4, 1 + len(panel.others)), bool)
    asked[::2, 1:] = False
    some, every = (blender.weigh(panel(batch, None, choose), batch) for choose in (lambda *_: asked, None))
    np.testing.assert_array_equal(some.extras["weight_gp"][::2], 1)
    np.testing.assert_allclose(some.spectrum[::2], panel.gp(batch).spectrum[::2])
    np.testing.assert_allclose(some.spectrum[1::2], every.spectrum[1::2], atol=1e-6)


def test_gp_finds_dips_in_a_continuum_about_as_well_as_lines_on_it():
    instrument = pl.instruments.thin_film(rounds=0)
    lines = gaussian((instrument.axis.nm - np.linspace(540, 810, 12)[:, None]) / 8)
    model, errors = pl.fit("gp", instrument, snr_db=60), []
    for truth in (1 + lines / 2, 1 - lines / 2):
        errors.append(
            error(model.reconstruct(simulate(instrument, truth, 60, np.random.default_rng(0))), truth)
        )
    assert errors[1] < 1.3 * errors[0]


@pytest.mark.parametrize("count", [1, 2, 3])
def test_exact_readings_of_the_examples_give_the_examples(count):
    rng, nm = np.random.default_rng(100), np.arange(400.0, 480.0)
    instrument = pl.Instrument(rng.random((24, 80)), wavelength=nm)
    examples = 0.2 + gaussian((nm - rng.uniform(410, 470, (count, 1))) / 15)
    truth = np.resize(examples, (40, 80)) * rng.uniform(0.5, 2, (40, 1))
    result = pl.fit("gp", instrument, examples).reconstruct(instrument.measure(truth))
    assert relative_errors(result, truth).max() < 0.01
    assert (result.upper.values < 1.5 * truth).all()


def test_one_example_vouches_for_intervals_no_more_than_none(band_pass):
    instrument, truth, *_ = band_pass
    found = [pl.fit("gp", instrument, each).tuned_method().unseen_error for each in (None, truth[:1], truth)]
    assert found[0] == found[1] > found[2] == 0
