import numpy as np
import pytest
import torch
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import prismless as pl
from prismless.arrays.rows import rms
from prismless.benchmark.config_files import config_file, load_config
from prismless.datasets.generic import generic_spectra
from prismless.errors import InputError
from prismless.methods import registry
from prismless.methods.contract import Batch, Pairs, Training
from prismless.methods.families.networks import convolutional, unrolling
from prismless.methods.families.networks.base import Completion
from prismless.methods.families.networks.network import convolve
from prismless.methods.families.networks.recipe import TrainingData
from prismless.methods.sensing import Sensing
from prismless.model.examples import prepare
from prismless.solvers.soap import Soap

SMALL = {"kernels": (4, 4, 8, 8, 16), "units": (48, 48, 48), "batch_size": 32}
EXACT = {"noisy": False, "generic": 0, "denoising": 0}
SETTINGS = {
    "cnn": SMALL,
    "rescnn": SMALL,
    "mlp": {"units": (48, 48), "batch_size": 32},
    "unrolled": {"stages": 2, "width": 12, "batch_size": 32},
}


def device(channels=12, bands=48):
    response = np.random.default_rng(0).random((channels, bands))
    return pl.Instrument(response, wavelength=np.linspace(500, 800, bands))


def lines(count, seed, bands=48):
    centres, widths = np.random.default_rng(seed).uniform((0, 1), (bands, 3), (count, 2)).T
    return np.exp(-0.5 * ((np.arange(bands) - centres[:, None]) / widths[:, None]) ** 2)


def error(model, spectra, noise=0.0, **options):
    readings = model.instrument.measure(spectra)
    readings += noise * rms(readings)[:, None] * np.random.default_rng(5).standard_normal(readings.shape)
    return rms(model.reconstruct(readings, **options)["spectrum"].values - spectra).mean()


@pytest.fixture(scope="module")
def fitted():
    settings = {name: {**values, "epochs": 12} for name, values in SETTINGS.items()} | {"wiener": {}}
    return {
        name: pl.fit(
            name, device(), lines(480, 1), snr_db=np.inf, validation=lines(64, 2), clip=False, **values
        )
        for name, values in settings.items()
    }


@pytest.mark.parametrize("name", SETTINGS)
def test_beats_the_best_linear_map_on_unseen_lines(fitted, name):
    assert error(fitted[name], lines(200, 3)) < 0.9 * error(fitted["wiener"], lines(200, 3))


@pytest.mark.parametrize("name", SETTINGS)
def test_masked_channels_cost_no_more_than_they_cost_the_linear_map(fitted, name):
    mask = np.arange(12) < 2
    masked = {key: error(fitted[key], lines(200, 3), mask=mask) for key in (name, "wiener")}
    assert error(fitted[name], lines(200, 3)) < masked[name] < 1.05 * masked["wiener"]


def test_unrolled_gains_from_being_told_the_noise(fitted):
    spectra, model = lines(200, 3), fitted["unrolled"]
    stated = 0.1 * rms(model.instrument.measure(spectra))
    assert error(model, spectra, 0.1, noise_std=stated) < 0.8 * error(model, spectra, 0.1)


@pytest.mark.parametrize("name", ["cnn", "rescnn"])
def test_the_best_epoch_is_kept_and_its_error_is_on_the_curve(name):
    validation, settings = lines(64, 2), SMALL | EXACT | {"epochs": 12, "clip": False}
    model = pl.fit(name, device(), lines(64, 1), snr_db=np.inf, validation=validation, **settings)
    state, peak = model.state, validation.max(axis=1).mean()
    assert error(model, validation) / peak == pytest.approx(state["history.validation_rmse"].min(), 1e-3)
    assert state["history.epoch"].tolist() == list(range(13))
    assert state["history.snapshots"].shape == (len(state["history.snapshot_epoch"]), 48)
    np.testing.assert_allclose(state["history.truth"], validation[0] / peak, atol=1e-6)


@pytest.mark.parametrize("name", ["rescnn", "unrolled"])
def test_training_that_diverges_returns_the_start(name):
    settings = SETTINGS[name] | {"epochs": 3, "learning_rate": 1e4}
    model = pl.fit(name, device(), lines(64, 1), snr_db=np.inf, validation=lines(16, 2), **settings)
    barely = pl.fit(name, device(), lines(64, 1), snr_db=np.inf, **settings | {"learning_rate": 1e-9})
    assert error(model, lines(16, 2)) < 1.1 * error(barely, lines(16, 2))


@pytest.mark.parametrize(("name", "more"), [("rescnn", {"dropout": 0.2}), ("unrolled", {})])
def test_a_seed_fixes_the_weights_and_torch_is_left_alone(name, more):
    def weights(seed):
        settings, fractions = SETTINGS[name] | more | {"epochs": 2}, []
        report = lambda step, fraction: fractions.append(fraction)  # noqa: E731
        examples = prepare(device(), lines(64, 1), validation=lines(8, 2))
        state = pl.fit(name, None, examples, seed=seed, tune=False, progress=report, **settings).state
        assert fractions == [0.5, 1.0]
        return np.concatenate([values.ravel() for key, values in state.items() if key.startswith("weight")])

    before = torch.get_rng_state()
    first = weights(0)
    with torch.no_grad():
        assert np.array_equal(first, weights(0))
    assert not np.array_equal(first, weights(1))
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.parametrize("shape", [(1, 2), (5, 3), (70, 91)])
def test_any_shape_and_a_tiny_library(name, shape):
    instrument = device(*shape)
    spectra = generic_spectra(instrument.axis, 20, np.random.default_rng(0))
    model = pl.fit(name, instrument, spectra, snr_db=60, **SETTINGS[name], epochs=2)
    assert error(model, spectra) < rms(spectra).mean()


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_a_missing_gpu_is_named():
    with pytest.raises(InputError, match="no CUDA device"):
        pl.fit("rescnn", device(), lines(20, 1), device="cuda")


def test_the_cutoff_is_raised_for_noise_on_an_ill_conditioned_matrix():
    response = np.exp(-0.5 * ((np.arange(48) - np.linspace(0, 47, 24)[:, None]) / 4) ** 2)
    fit = {"spectra": lines(120, 1), "snr_db": 25, "epochs": 2, **SMALL, **EXACT}
    instrument = device().replace(response=response, channel=None, background=None)
    tuned, fixed = pl.fit("rescnn", instrument, **fit), pl.fit("rescnn", instrument, **fit, cutoff=1e-3)
    assert error(tuned, lines(100, 3), 0.056) < 0.5 * error(fixed, lines(100, 3), 0.056)


def test_a_network_trained_without_noise_is_shielded_from_it():
    smooth = np.exp(-(((np.arange(48) - np.random.default_rng(1).uniform(0, 48, (160, 1))) / 20) ** 2))
    fit = {"spectra": smooth[:120], "snr_db": 30, "epochs": 8, "noisy": False, **SMALL}
    tuned, bare = pl.fit("rescnn", device(), **fit), pl.fit("rescnn", device(), **fit, denoising=0)
    assert error(tuned, smooth[120:], 0.03) < 0.7 * error(bare, smooth[120:], 0.03)


def test_untrained_rescnn_is_the_pseudo_inverse_and_a_mean_that_no_reading_sees():
    matrix, spectra = device().response, lines(100, 1)
    state = convolutional.fixed_maps(matrix, spectra, 1e-3, residual=True)
    state |= convolutional.initial_weights(48, SMALL["kernels"], 5, SMALL["units"], np.random.default_rng(0))
    network, readings = convolutional.ConvolutionalNetwork(state | {"moment": np.eye(12)}), spectra @ matrix.T
    found = network(network.tensor(readings), network.tensor(np.zeros((100, 1)))).numpy()
    np.testing.assert_allclose(found @ np.linalg.pinv(matrix) @ matrix, readings @ np.linalg.pinv(matrix).T)


def untrained_unrolled(channels):
    matrix, rng = device(channels, 64).response / 30, np.random.default_rng(0)
    spectra = generic_spectra(device(channels, 64).axis, 300, rng)
    spectra /= rms(spectra @ matrix.T)[:, None]
    return unrolling.fixed_maps(matrix, spectra) | unrolling.initial_weights(64, 2, 6, rng), spectra


@pytest.mark.parametrize("channels", [12, 56])
def test_untrained_unrolled_is_nearly_the_wiener_estimate(channels):
    state, spectra = untrained_unrolled(channels)
    matrix, moment, noise = state["matrix"], spectra.T @ spectra / len(spectra), 0.003
    readings = spectra @ matrix.T + np.random.default_rng(1).normal(0, noise, (300, channels))
    wiener = readings @ np.linalg.solve(
        matrix @ moment @ matrix.T + noise**2 * np.eye(channels), matrix @ moment
    )
    network = unrolling.UnrolledNetwork(state)
    found = network(network.tensor(readings), network.tensor(np.full((300, 1), noise))).numpy()
    assert rms(found - spectra).mean() == pytest.approx(rms(wiener - spectra).mean(), rel=0.1)


def test_the_gradient_through_the_exact_steps_matches_finite_differences():
    (state, spectra), rng = untrained_unrolled(12), np.random.default_rng(0)
    weights = [name for name in state if name.startswith("weight")]
    state |= {name: state[name] + rng.normal(0, 0.05, state[name].shape) for name in weights}
    network = unrolling.UnrolledNetwork(state)
    truth = network.tensor(spectra[:8])

    def loss(_):
        found = network(truth @ network.arrays["matrix"].T, network.tensor(np.full((8, 1), 0.01)))
        return (found - truth).square().mean()

    # gradcheck changes its input in place.
    assert torch.autograd.gradcheck(loss, network.layer("0/read")[1].requires_grad_())


def test_convolve_matches_conv1d():
    rng = np.random.default_rng(0)
    features, matrix, bias = (torch.tensor(rng.random(shape)) for shape in ((2, 1, 9, 3), (4, 5, 3), (4,)))
    expected = torch.conv1d(features[:, 0].mT, matrix.mT, bias, padding=2).mT
    torch.testing.assert_close(convolve(features, matrix, bias)[:, 0], expected)


def test_completion_is_the_gaussian_conditional_mean():
    rng = np.random.default_rng(0)
    root, seen = rng.standard_normal((6, 6)), rng.standard_normal((3, 4))
    moment = root @ root.T
    whole = Completion(moment, np.eye(6)[:4])(Batch(seen, np.full(3, 0.3)))
    np.testing.assert_allclose(whole[:, :4], seen)
    missing = seen @ np.linalg.solve(moment[:4, :4] + 0.09 * np.eye(4), moment[:4, 4:])
    np.testing.assert_allclose(whole[:, 4:], missing)


def test_completion_trusts_a_noisy_direction_little():
    moment, whole = np.array([[1.0, 0.99], [0.99, 1.0]]), np.array([[1.0, 50.0]])
    known = np.diag([1, 0.001])
    completion = Completion(moment, known)
    np.testing.assert_allclose(completion(Batch(whole @ known, np.array([0.05]))), [[1, 0.99]], atol=0.005)
    np.testing.assert_allclose(completion.unknown, np.diag([0, 1]), atol=1e-12)


def training_data(spectra, readings=None, name="mlp", **settings):
    sensing = Sensing.of(device(bands=spectra.shape[1]))
    pairs = Pairs(spectra, np.arange(len(spectra)), readings)
    training = Training(sensing, pairs, pairs[:0], spectra, np.ones(spectra.shape[1], bool))
    return TrainingData(registry.create(name, **settings), training)


def drawn(data, count=4000):
    return data.draw(np.arange(count) % data.count, np.random.default_rng(0))


def test_every_second_reading_comes_through_a_matrix_with_the_stated_error():
    data, rng = training_data(lines(1, 1), generic=0, mixing=0, matrix_error=0.02), np.random.default_rng(1)
    # The last tenth of a batch has no other noise.
    errors = drawn(data, 40000).reading_errors[-4000:]
    direct = (data.matrix * rng.normal(1, 0.02, (4000, *data.matrix.shape))) @ lines(1, 1)[0]
    np.testing.assert_allclose(errors[::2].std(axis=0), direct.std(axis=0), rtol=0.08)
    assert not errors[1::2].any()


def test_the_network_is_told_about_the_true_noise_which_spans_the_levels():
    data = training_data(lines(100, 1))
    spectra, errors, noise = (each[:3400] for each in drawn(data))
    assert np.median(rms(errors) / noise[:, 0]) == pytest.approx(1, abs=0.05)
    snr_db = 20 * np.log10(rms(spectra @ data.matrix.T) / noise[:, 0])
    np.testing.assert_allclose(snr_db[[1, -1]], [15, 73], atol=0.5)


@pytest.mark.parametrize(("examples", "share"), [(0, 1), (10, 0.5), (90, 0.1)])
def test_generic_spectra_count_as_ten_examples(examples, share):
    flat = np.ones((examples, 48))
    spectra = drawn(training_data(flat, mixing=0)).spectra
    assert np.mean(np.ptp(spectra, axis=1) > 0) == pytest.approx(share, abs=0.03)


def share_of_real_pairs(data):
    draw = drawn(data)
    residuals = data.pairs.readings - data.pairs.spectra @ data.matrix.T
    return np.mean(rms(draw.reading_errors - np.tile(residuals, (20, 1))) < 0.7 * rms(residuals).mean())


def test_real_pairs_set_the_noise_and_crowd_out_the_simulated_readings_of_a_wrong_matrix():
    spectra, matrix = 1 + lines(200, 1), Sensing.of(device()).matrix
    exact = spectra @ matrix.T
    noisy = training_data(spectra, exact * np.random.default_rng(0).normal(1, 0.02, exact.shape))
    assert noisy.pair_noise == pytest.approx(0.02, rel=0.1)
    assert share_of_real_pairs(noisy) == pytest.approx(0.5, abs=0.06)
    assert share_of_real_pairs(training_data(spectra, 1.25 * exact)) > 0.99


def test_spectra_are_shifted_within_the_limit_and_keep_their_scale():
    spectra, chosen = np.diag(np.arange(1.0, 21))[5:15], np.arange(500) % 10

    def varied(shift, mixing):
        return drawn(training_data(spectra, generic=0, shift=shift, mixing=mixing), 500).spectra

    assert np.array_equal(varied(0, 0.0), spectra[chosen])
    assert set(varied(2, 0.0).argmax(axis=1) - chosen - 5) == {-2, -1, 0, 1, 2}
    mixed = varied(2, 1.0)
    assert np.median(np.count_nonzero(mixed, axis=1)) == 2
    np.testing.assert_allclose(mixed.max(axis=1), spectra[chosen].max(axis=1), rtol=1e-6)


@pytest.mark.parametrize("name", ["cnn", "rescnn"])
def test_the_papers_config_trains_on_exact_readings_of_the_examples_alone(name):
    data = training_data(np.ones((1000, 48)), name=name, **load_config(config_file("paper")).settings[name])
    spectra, errors, _ = drawn(data)
    assert not errors.any()
    assert not np.ptp(spectra, axis=1).any()
    assert data.epochs == 150


@pytest.mark.parametrize("name", SETTINGS)
def test_without_examples_it_beats_the_pseudo_inverse_on_generic_spectra(name):
    spectra = generic_spectra(device().axis, 200, np.random.default_rng(3))
    model = pl.fit(name, device(), snr_db=40, **SETTINGS[name], epochs=4)
    assert error(model, spectra, 0.01) < 0.8 * error(pl.fit("pinv", device(), snr_db=40), spectra, 0.01)


@pytest.mark.parametrize("name", ["cnn", "unrolled"])
def test_a_few_real_pairs_are_enough_to_beat_the_pseudo_inverse(name):
    spectra = lines(120, 1)
    readings = device().measure(spectra) * np.random.default_rng(0).normal(1, 0.02, (120, 12))

    def real_error(name, **settings):
        model = pl.fit(name, device(), spectra[:40], readings[:40], calibrate=False, **settings)
        return rms(model.reconstruct(readings[40:])["spectrum"].values - spectra[40:]).mean()

    assert real_error(name, **SETTINGS[name], epochs=50) < 0.8 * real_error("pinv")


def test_mlp_is_no_worse_than_that_of_scikit_learn(fitted):
    train, test, response = lines(480, 1), lines(200, 3), device().response
    # The peer gets the same layers and batches, and four times the passes.
    layers = MLPRegressor(
        hidden_layer_sizes=(48, 48),
        batch_size=32,
        max_iter=48,
        tol=0,
        learning_rate_init=3e-3,
        random_state=0,
    )
    with pytest.warns(UserWarning, match="Maximum iterations"):
        peer = make_pipeline(StandardScaler(), layers).fit(train @ response.T, train)
    assert error(fitted["mlp"], test) < rms(peer.predict(test @ response.T) - test).mean()


def test_without_rotation_the_optimiser_is_adamw():
    rng = np.random.default_rng(0)
    ours = torch.tensor(rng.random((4, 3)))
    theirs, optimizer = ours.clone(), Soap(ours, rotate=False, decay=0.1)
    peer = torch.optim.AdamW([theirs], lr=0.01, betas=(0.9, 0.99), weight_decay=0.1)
    for theirs.grad in torch.tensor(rng.standard_normal((30, 4, 3))):
        optimizer.step(theirs.grad, 0.01)
        peer.step()
    torch.testing.assert_close(ours, theirs, atol=1e-6, rtol=0)


def test_with_rotation_a_steady_gradient_moves_every_singular_direction_equally():
    gradient = np.random.default_rng(0).standard_normal((5, 5))
    weight = torch.zeros(5, 5, dtype=torch.float64)
    optimizer = Soap(weight, rotate=True, decay=0.0)
    for rate in [0.0] * 800 + [1.0]:
        optimizer.step(torch.tensor(gradient), rate)
    left, _, right = np.linalg.svd(gradient)
    np.testing.assert_allclose(-weight, left @ right, atol=0.01)
