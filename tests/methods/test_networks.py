import numpy as np
import pytest
import torch

import prismless as pl
from prismless.arrays.rows import rms
from prismless.datasets.generic import generic_spectra
from prismless.errors import InputError
from prismless.methods import registry
from prismless.methods.contract import Batch
from prismless.methods.families.networks import convolutional, perceptron, unrolling
from prismless.methods.families.networks.base import Completion
from prismless.methods.families.networks.network import convolve
from prismless.methods.families.networks.training import Augmenter
from prismless.model.examples import prepare
from prismless.model.fitting import learn
from prismless.solvers.soap import Soap

SMALL = {"kernels": (4, 4, 8, 8, 16), "units": (48, 48, 48), "batch_size": 32}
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
def test_the_best_epoch_is_kept_and_its_error_is_on_the_curve(fitted, name):
    state, validation = fitted[name].state, lines(64, 2)
    peak = validation.max(axis=1).mean()
    assert error(fitted[name], validation) / peak == pytest.approx(
        state["history.validation_rmse"].min(), 1e-3
    )
    assert state["history.epoch"].tolist() == list(range(13))
    assert state["history.snapshots"].shape == (len(state["history.snapshot_epoch"]), 48)
    np.testing.assert_allclose(state["history.truth"], validation[0] / peak, atol=1e-6)


@pytest.mark.parametrize("name", ["rescnn", "unrolled"])
def test_training_that_diverges_returns_the_start(name):
    settings = SETTINGS[name] | {"epochs": 3, "learning_rate": 1e4}
    model = pl.fit(name, device(), lines(64, 1), snr_db=np.inf, validation=lines(16, 2), **settings)
    assert error(model, lines(16, 2)) < 1.5 * model.state["history.validation_rmse"][0]


@pytest.mark.parametrize(("name", "more"), [("rescnn", {"dropout": 0.2}), ("unrolled", {})])
def test_a_seed_fixes_the_weights_and_torch_is_left_alone(name, more):
    def weights(seed):
        settings, fractions = SETTINGS[name] | more | {"epochs": 2}, []
        report = lambda step, fraction: fractions.append(fraction)  # noqa: E731
        state = learn(
            name,
            registry.create(name, **settings),
            prepare(device(), lines(64, 1), validation=lines(8, 2)),
            seed,
            "cpu",
            report,
        ).state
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
    fit = {"spectra": lines(120, 1), "snr_db": 25, "denoising": 0, "epochs": 2, **SMALL}
    instrument = device().replace(response=response, channel=None, background=None)
    tuned, fixed = pl.fit("rescnn", instrument, **fit), pl.fit("rescnn", instrument, **fit, cutoff=1e-3)
    assert error(tuned, lines(100, 3), 0.056) < 0.5 * error(fixed, lines(100, 3), 0.056)


def test_a_network_trained_without_noise_is_shielded_from_it():
    smooth = np.exp(-(((np.arange(48) - np.random.default_rng(1).uniform(0, 48, (160, 1))) / 20) ** 2))
    fit = {"spectra": smooth[:120], "snr_db": 30, "epochs": 8, **SMALL}
    tuned, bare = pl.fit("rescnn", device(), **fit), pl.fit("rescnn", device(), **fit, denoising=0)
    assert error(tuned, smooth[120:], 0.03) < 0.7 * error(bare, smooth[120:], 0.03)


def test_untrained_rescnn_is_the_pseudo_inverse_and_a_mean_that_no_reading_sees():
    matrix, spectra = device().response, lines(100, 1)
    state = convolutional.fixed_maps(matrix, spectra, 1e-3, residual=True)
    state |= convolutional.initial_weights(48, SMALL["kernels"], 5, SMALL["units"], np.random.default_rng(0))
    network, readings = convolutional.ConvolutionalNetwork(state), spectra @ matrix.T
    found = network(network.tensor(readings)).numpy()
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
        return network.loss(network.recover(truth, np.random.default_rng(0)) - truth)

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


def test_mlp_trains_on_readings_through_matrices_with_the_stated_error():
    matrix, spectra, rng = device().response, lines(100, 1), np.random.default_rng(0)
    network = perceptron.Perceptron(
        perceptron.initial_state(spectra @ matrix.T, spectra, [4], rng) | {"matrix": matrix}
    )
    network.matrix_error = 0.02
    ours = network.readings_of(network.tensor(spectra[[0] * 4000]), rng) @ network.arrays["directions"].T
    drawn = (matrix * rng.normal(1, 0.02, (4000, *matrix.shape))) @ spectra[0]
    np.testing.assert_allclose(ours.numpy().std(axis=0), drawn.std(axis=0), rtol=0.08)


def test_augmentation_shifts_within_its_limit_and_keeps_each_scale():
    spectra, rng, chosen = np.diag(np.arange(1.0, 21))[5:15], np.random.default_rng(0), np.arange(500) % 10
    assert np.array_equal(Augmenter(spectra, 0, 0.0, rng)(chosen), spectra[chosen])
    assert set(Augmenter(spectra, 2, 0.0, rng)(chosen).argmax(axis=1) - chosen - 5) == {-2, -1, 0, 1, 2}
    mixed = Augmenter(spectra, 2, 1.0, rng)(chosen)
    assert np.median(np.count_nonzero(mixed, axis=1)) == 2
    np.testing.assert_allclose(mixed.max(axis=1), spectra[chosen].max(axis=1), rtol=1e-6)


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
