import numpy as np
import pytest
from scipy.fft import idct
from scipy.signal import find_peaks
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

import prismless as pl
from prismless.arrays.rows import rms
from prismless.errors import InputError
from prismless.methods.contract import Z_95, Batch
from prismless.methods.families.peaks.atlas import Grid
from prismless.methods.families.peaks.method import Peaks
from prismless.methods.families.peaks.prior import LEVELS, Prior, cosine_power, noise_prior, normalised
from prismless.methods.sensing import Sensing

NM = np.linspace(400, 700, 121)
LINES = np.array([[451.3, 11.0, 1.0], [560.8, 32.0, 0.6], [579.1, 8.5, 0.4]])


def instrument_on(nm, channels=32):
    response = np.random.default_rng(0).uniform(size=(channels, len(nm)))
    return pl.Instrument(response, wavelength=nm)


def profile(nm, position, width, shape):
    distance = (2 * (nm - position) / width) ** 2
    return shape / (1 + distance) + (1 - shape) * 2.0**-distance


def spectrum_of(lines, shape, nm=NM):
    return sum(height * profile(nm, position, width, shape) for position, width, height in lines)


def library(count, shape, seed):
    rng = np.random.default_rng(seed)
    lines = rng.uniform([410, 10, 0.2], [690, 25, 1], (count, 3, 3))
    return np.array([spectrum_of(each, shape) for each in lines])


@pytest.fixture(scope="module")
def model():
    return pl.fit("peaks", instrument_on(NM))


def lines_in(result):
    table = [result[name].values for name in ("line_position", "line_width", "line_height")]
    return np.transpose(table)[: int(result.line_count)]


@pytest.mark.parametrize("shape", [0.0, 0.35, 1.0])
@pytest.mark.parametrize(
    "nm", [NM, NM[::-1], np.geomspace(700, 400, 121)], ids=["rising", "falling", "uneven"]
)
def test_recovers_lines_between_the_bands(nm, shape):
    instrument = instrument_on(nm)
    truth = 1e3 * (spectrum_of(LINES, shape, nm) + 0.1)
    result = pl.fit("peaks", instrument).reconstruct(instrument.measure(truth))
    np.testing.assert_allclose(lines_in(result), LINES * [1, 1, 1e3], rtol=2e-3)
    np.testing.assert_allclose(lines_in(result)[:, 0], LINES[:, 0], atol=0.01)
    np.testing.assert_allclose(result.line_shape[:3], shape, atol=0.01)
    assert result.line_position[3:].isnull().all()
    assert np.abs(result.spectrum - truth).max() < 1.0


def test_separates_lines_from_a_continuum(model):
    truth = spectrum_of(LINES, 0.5) + 0.4 + 0.2 * np.cos(np.pi * (NM - 400) / 150)
    result = model.reconstruct(model.instrument.measure(truth))
    assert np.abs(result.spectrum - truth).max() < 0.01


def test_masked_channels_have_no_effect(model):
    truth, mask = spectrum_of(LINES, 0.0), np.arange(32) % 5 == 0
    result = model.reconstruct(np.where(mask, 1e6, model.instrument.measure(truth)), mask=mask)
    np.testing.assert_allclose(lines_in(result), LINES, rtol=2e-3)


@pytest.mark.parametrize("stated", [None, 0.05, 1e-4], ids=["unknown", "right", "far too low"])
def test_finds_the_noise_and_covers_the_truth(model, stated):
    # Without examples, tuning widens the interval for light of another form. These have the assumed one.
    model = pl.fit("peaks", model.instrument, interval_scale=1.96)
    truth = library(40, 0.0, seed=1)
    readings = model.instrument.measure(truth) + 0.05 * np.random.default_rng(2).standard_normal((40, 32))
    result = model.reconstruct(readings, noise_std=stated)
    assert np.median(result.noise_std) == pytest.approx(0.05, rel=0.3)
    assert 0.88 < np.mean((result.lower <= truth) & (truth <= result.upper)) < 0.998
    assert np.median(result.line_count) == 3


def test_a_reading_gives_the_same_answer_in_any_batch_and_units(model):
    # Rough spectra make for the longest searches.
    readings = model.instrument.measure(library(8, 0.3, seed=3) * (1 + 0.1 * np.sin(NM)))
    whole, reordered = model.reconstruct(readings), model.reconstruct(3.7e9 * readings[:2:-1])
    np.testing.assert_allclose(reordered.spectrum / 3.7e9, whole.spectrum[:2:-1], atol=1e-10)


def test_learns_the_lines_of_a_library():
    state = pl.fit("peaks", instrument_on(NM), library(60, 0.7, seed=4)).state
    prior = Prior(**{name: values for name, values in state.items() if name != "validated"})
    widths = 2.5 * np.exp(Grid.over(len(NM)).width_nodes)
    assert prior.shape[0] == pytest.approx(0.7, abs=0.01)
    assert prior.shape[1] < 0.05
    assert prior.width[(widths > 8) & (widths < 31)].sum() > 0.95
    assert prior.level[LEVELS < 1e-3].sum() > 0.9


def test_evidence_matches_an_integral_over_the_prior():
    """One line of known shape: its place, width and height are summed on a grid, the rest in closed form."""
    sensing, noise, level = Sensing.of(instrument_on(NM, 12)), 28, 30
    matrix, vague, place = sensing.matrix, Prior.vague(sensing), np.arange(len(NM))

    def only(index, size):
        return normalised(1e-30 + (np.arange(size) == index))

    fixed = {"count": only(1, len(vague.count)), "level": only(level, len(LEVELS))}
    prior = Prior(**vars(vague) | fixed | {"shape": np.array([0.5, 1e-4]), "tilt": np.array(0.0)})
    reading = matrix @ profile(place, 50.3, 9.0, 0.5)
    height = 1 / np.sqrt(np.mean(reading**2))
    reading = height * reading + LEVELS[noise] * np.random.default_rng(5).standard_normal(12)
    estimate = Peaks().solver(vars(prior), sensing)(Batch(reading[None], LEVELS[[noise]]))

    cosines = matrix @ idct(np.eye(len(NM)), norm="ortho").T
    continuum = cosines * cosine_power(prior.smoothness, len(NM)) @ cosines.T
    flat = prior.pedestal[1] * matrix.sum(axis=1)
    clutter = LEVELS[level] ** 2 * continuum / continuum.diagonal().mean() + np.outer(flat, flat)
    positions, widths, heights = (
        50.3 + 0.04 * np.arange(-20, 21),
        *np.exp(0.015 * np.tile(range(-20, 21), (2, 1))),
    )
    widths, heights, grid = 9.0 * widths, height * heights, Grid.over(len(NM))
    atoms = profile(place, positions[:, None, None], widths[:, None], 0.5) @ matrix.T
    residuals = reading - atoms[:, :, None] * heights[:, None]
    half_t = 2 / prior.height * (2 + (heights / prior.height) ** 2) ** -1.5
    mass = 0.04 / len(NM) * 0.015 / (grid.widest - grid.narrowest) * 0.015 * heights * half_t
    chances = noise_prior(LEVELS[[noise]], 0.0)[0]
    terms = [
        multivariate_normal(cov=clutter + LEVELS[each] ** 2 * np.eye(12)).logpdf(residuals) + chances[each]
        for each in range(noise - 3, noise + 4)
    ]
    assert estimate.extras["log_evidence"].values[0] == pytest.approx(
        logsumexp(terms + np.log(mass)), abs=0.3
    )


@pytest.mark.parametrize(("channels", "bands"), [(1, 2), (3, 5), (40, 8)])
def test_tiny_instruments_explain_their_readings(channels, bands):
    instrument = instrument_on(np.linspace(400, 700, bands), channels)
    reading = instrument.measure(np.linspace(1, 2, bands))
    result = pl.fit("peaks", instrument, snr_db=np.inf).reconstruct(reading)
    np.testing.assert_allclose(instrument.measure(result.spectrum.values), reading, rtol=0.01)


def test_refuses_an_instrument_too_large_to_tabulate():
    with pytest.raises(InputError, match="too large for 600 channels"):
        pl.fit("peaks", instrument_on(np.linspace(400, 700, 1000), 600))


def test_resolves_two_real_lasers(data_dir):
    nm = np.linspace(1550, 1570, 801)
    response = np.loadtxt(data_dir / "chip/A1.csv", delimiter=",", skiprows=1)
    model = pl.fit("peaks", pl.Instrument(response, wavelength=nm))
    for spacing in (0.2, 0.3, 0.4, 0.5, 5.0, 10.0, 15.0):
        path = data_dir / f"chip/2laser_dlambda={spacing}nm_v1.txt"
        spectrum = model.reconstruct(np.loadtxt(path, skiprows=1, usecols=1)).spectrum.values
        maxima = find_peaks(spectrum)[0]
        left, right = np.sort(maxima[np.argsort(spectrum[maxima])[-2:]])
        np.testing.assert_allclose(nm[[left, right]] - 1560, [-spacing / 2, spacing / 2], atol=0.05)
        assert spectrum[left:right].min() < spectrum[[left, right]].min() / 2


def test_examples_of_one_shape_do_not_rule_out_another():
    rng, instrument = np.random.default_rng(0), instrument_on(NM)
    lorentzians = [spectrum_of(rng.uniform([420, 8, 0.3], [680, 40, 1], (2, 3)), 1.0) for _ in range(150)]
    model, truth = pl.fit("peaks", instrument, lorentzians, snr_db=np.inf), spectrum_of(LINES, 0.0)
    assert model.state["shape"][0] > 0.95
    np.testing.assert_allclose(model.reconstruct(instrument.measure(truth)).spectrum, truth, atol=1e-3)


def test_draws_vary_as_the_interval_says_and_not_with_the_batch():
    sensing, rng = Sensing.of(instrument_on(NM)), np.random.default_rng(6)
    readings = (
        library(4, 0.3, seed=7) + np.linspace(0, 1, 4)[:, None] * np.cos(NM / 30) ** 2
    ) @ sensing.matrix.T
    readings = readings / rms(readings)[:, None] + 0.01 * rng.standard_normal(readings.shape)
    solve, batch = Peaks().solver({}, sensing), Batch(readings, np.full(4, 0.01), draws=4000)
    found = solve(batch)
    std = (found.upper - found.spectrum) / Z_95
    assert np.abs((found.draws.mean(axis=1) - found.spectrum) / std).max() < 0.1
    np.testing.assert_allclose(found.draws.std(axis=1), std, rtol=0.2)
    # Draws explain the reading as well as the noise allows, which independent bands would not.
    assert rms(found.draws @ sensing.matrix.T - readings[:, None]).mean() == pytest.approx(0.01, rel=0.25)
    np.testing.assert_allclose(solve(batch[[2]]).draws[0], found.draws[2], atol=1e-9)


def test_intervals_are_calibrated_on_spectra_unlike_the_model():
    """Steps are neither lines nor smooth."""
    rng, instrument = np.random.default_rng(8), instrument_on(NM, 16)
    steps = 0.2 + np.sum(rng.random((260, 3, 1)) * (rng.uniform(400, 700, (260, 3, 1)) < NM), axis=1)
    examples, truth = steps[:200], steps[200:]
    result = pl.fit("peaks", instrument, examples, snr_db=np.inf).reconstruct(
        instrument.measure(truth), draws=200
    )
    assert 0.9 < np.mean((result.lower <= truth) & (truth <= result.upper)) < 0.98
    low, high = np.quantile(result.draws[..., 30:60].sum("band"), [0.025, 0.975], axis=1)
    assert np.mean((low <= truth[:, 30:60].sum(axis=1)) & (truth[:, 30:60].sum(axis=1) <= high)) > 0.85


def test_a_search_that_is_cut_short_has_not_converged(model):
    readings = model.instrument.measure(library(5, 0.0, seed=9))
    assert model.reconstruct(readings).converged.all()
    hurried = pl.fit("peaks", model.instrument, effort=0.02).reconstruct(readings)
    assert not hurried.converged.any() and hurried.spectrum.notnull().all()
