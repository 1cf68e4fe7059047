import json

import numpy as np
import pytest
import xarray as xr
from scipy.optimize import nnls

import prismless as pl
from prismless.arrays.axis import SpectralAxis
from prismless.arrays.groups import deal
from prismless.arrays.rows import rms, unit_rows
from prismless.calibration.from_pairs import read_pairs
from prismless.calibration.larsen import MatrixProblem, projected_steps, roughness
from prismless.calibration.references import in_units_of
from prismless.calibration.remaining import _held_out_cost, residual_covariance
from prismless.instruments import Scenario, held_out_readings
from prismless.instruments.devices.fabry_perot import camera
from prismless.instruments.noise import simulate
from prismless.instruments.raw import Raw
from prismless.instruments.whitening import whitening

FILM = pl.instruments.thin_film(filters=24, axis=SpectralAxis(np.arange(500.0, 850.0, 7)), rounds=0)
SPECTRA = pl.datasets.load("mixed_lines", FILM.axis, 300).spectrum.values
INFRARED, GAPS = SpectralAxis(np.linspace(1300, 700, 48), "wavenumber"), np.linspace(3000, 11_000, 50)


def rng(seed=0):
    return np.random.default_rng(seed)


def relative_error(found, true):
    return np.linalg.norm(found - true) / np.linalg.norm(true)


def chosen(instrument):
    return json.loads(instrument.physics.attrs["calibration"])


def second_difference(size):
    return -np.diff(np.eye(size + 2), 2, axis=0)[:, 1:-1]


@pytest.mark.parametrize("offset", [False, True])
@pytest.mark.parametrize("snr_db", [60, np.inf])
def test_recovers_a_smooth_gain_and_the_size_of_the_background(offset, snr_db):
    nominal = FILM.replace(background=np.linspace(1, 9, 24) ** 2, offset=offset)
    gain = 40 + 15 * np.sin(FILM.axis.nm / 80)
    true = nominal.replace(response=FILM.response * gain, background=30 * nominal.background)
    fitted = pl.calibrate(nominal, SPECTRA[:30], simulate(true, SPECTRA[:30], snr_db, rng()))
    assert relative_error(fitted.response, true.response) < 0.005
    assert relative_error(fitted.background, true.background) < 0.005


def test_recovers_a_cameras_sensor_gaps_and_bow_at_any_scale():
    nominal = camera(INFRARED, GAPS, np.ones(48))
    true = camera(INFRARED, 1.01 * GAPS - 120, 30 * np.hanning(60)[6:-6], 380, 1.15)
    spectra = pl.datasets.load("thermal_lines", INFRARED, 20).spectrum.values
    readings = simulate(true, spectra, 60, rng())
    fitted = pl.calibrate(nominal, spectra, readings)
    assert relative_error(fitted.response, true.response) < 0.01
    assert fitted.physics.attrs["bow_nm"] == pytest.approx(380, abs=10)
    assert fitted.physics.attrs["emission"] == pytest.approx(1.15, abs=0.01)
    scaled = pl.calibrate(nominal, 1e-12 * spectra, 1e12 * readings)
    assert relative_error(1e-24 * scaled.response, fitted.response) < 1e-6
    assert relative_error(1e-12 * scaled.background, fitted.background) < 1e-6
    assert relative_error(scaled.noise_covariance, fitted.noise_covariance) < 1e-4
    assert pl.calibrate(nominal, spectra, readings, geometry=False).physics.attrs["bow_nm"] == 300


def test_the_matrix_moves_only_when_the_pairs_call_for_it():
    true = Scenario(thickness_tolerance_nm=3, gain_error=0.05).device(FILM, rng())
    freed, kept = (pl.calibrate(FILM, SPECTRA, simulate(one, SPECTRA, 60, rng())) for one in (true, FILM))
    assert "thickness" in chosen(freed)["moved"] and not chosen(kept)["moved"]
    unseen = pl.datasets.load("mixed_lines", FILM.axis, 50, seed=1).spectrum.values
    after, before = (relative_error(one.measure(unseen), true.measure(unseen)) for one in (freed, FILM))
    assert after < 0.001 < 0.05 < before
    np.testing.assert_array_equal(kept.response, FILM.response)


def test_a_blend_lies_between_the_two_fits():
    readings = simulate(FILM, SPECTRA[:20], 40, rng())
    common = {"smoothness": (0, 0.1), "anchored": False}
    response, matrix, blend = (
        pl.calibrate(FILM, SPECTRA[:20], readings, **common, **choice).response
        for choice in ({"fit": "response"}, {"fit": "matrix"}, {"blend": 0.25})
    )
    assert relative_error(matrix, response) > 0.05
    np.testing.assert_allclose(blend, 0.75 * response + 0.25 * matrix, atol=1e-9)


def test_the_matrix_fit_reaches_the_optimum_of_the_stacked_problem():
    spectra, readings = rng().uniform(size=(6, 10)), rng(1).normal(1, 1, size=(6, 7))
    stacked = np.vstack(
        [
            np.kron(np.eye(7), spectra),
            np.sqrt(0.02) * np.kron(second_difference(7), np.eye(10)),
            np.sqrt(0.05) * np.kron(np.eye(7), second_difference(10)),
        ]
    )
    expected = nnls(stacked, np.pad(readings.T.ravel(), (0, 140)))[0].reshape(7, 10)
    assert (expected == 0).sum() > 10
    problem = MatrixProblem(spectra, np.linalg.eigh(roughness(7)), 0.05)
    assert relative_error(problem.bounded(readings, 0.02, np.zeros((7, 10))), expected) < 2e-3
    assert relative_error(projected_steps(0 * expected, spectra, readings, 0.02, 0.05, 5000), expected) < 2e-3


def test_a_projected_step_is_the_published_update():
    a, x, b = rng().uniform(size=(7, 10)), rng(1).uniform(size=(10, 6)), rng(2).normal(size=(7, 6))
    m, n, norm = second_difference(7), second_difference(10), np.linalg.norm
    gradient = a @ x @ x.T - b @ x.T + 2 * m.T @ m @ a + 3 * a @ n.T @ n
    expected = a - gradient / (norm(x @ x.T) + 2 * norm(m.T @ m) + 3 * norm(n.T @ n))
    np.testing.assert_allclose(projected_steps(a, x.T, b.T, 2, 3, 1), expected.clip(0))


def test_the_covariance_stays_white_for_white_noise_and_finds_a_shared_error():
    groups, white = np.arange(15), rng().normal(size=(15, 24))
    assert np.linalg.cond(residual_covariance(FILM, white, groups)[0]) < 2
    pattern = rng(1).normal(size=24)
    covariance = residual_covariance(FILM, white + 10 * np.outer(rng(2).normal(size=15), pattern), groups)[0]
    assert abs(np.linalg.eigh(covariance)[1][:, -1] @ pattern) > 0.99 * np.linalg.norm(pattern)


def test_the_held_out_likelihood_equals_leaving_each_group_out():
    rows, groups, prior = rng().normal(size=(6, 4)), np.array([0, 1, 0, 2, 1, 0]), np.diag([1.0, 2, 3, 4])
    costs = []
    for row, group in zip(rows, groups, strict=True):
        covariance = prior + rows[groups != group].T @ rows[groups != group]
        costs.append(4 * np.log(row @ np.linalg.solve(covariance, row)) + np.linalg.slogdet(covariance)[1])
    assert _held_out_cost(prior, rows, groups, np.full(6, 1 / 6)) == pytest.approx(np.mean(costs))


def test_held_out_readings_err_as_much_as_new_ones():
    nominal = FILM.replace(offset=True)
    readings = simulate(Scenario(thickness_tolerance_nm=3).device(nominal, rng()), SPECTRA, 50, rng())
    own, new = slice(24), slice(24, None)
    fitted = pl.calibrate(nominal, SPECTRA[own], readings[own], blend=1, anchored=True, smoothness=(0, 1e-2))

    def error(values, part):
        return np.median(rms((values - fitted.measure(SPECTRA[part])) @ whitening(fitted).T))

    held_out = held_out_readings(nominal, fitted, SPECTRA[own], readings[own])
    assert error(readings[own], own) < 0.5 * error(readings[new], new)
    assert error(held_out, own) == pytest.approx(error(readings[new], new), rel=0.35)


def test_labelled_pairs_are_matched_by_name():
    named = FILM.replace(channel=[f"f{number}" for number in range(24)])
    readings, groups = simulate(FILM, SPECTRA[:12], 40, rng()), np.arange(12) // 3
    pairs = xr.Dataset(
        {
            "spectrum": (("sample", "band"), SPECTRA[:12]),
            "measurement": (("channel", "sample"), readings.T[::-1]),
        },
        coords={"channel": named.channel[::-1], "group": ("sample", groups), **FILM.axis.coords()},
    )
    expected = pl.calibrate(named, SPECTRA[:12], readings, groups)
    np.testing.assert_allclose(pl.calibrate(named, pairs, pairs).noise_covariance, expected.noise_covariance)
    with pytest.raises(pl.InputError, match="labels"):
        pl.calibrate(named, pairs, pairs.assign_coords(channel=named.channel + "x"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"measurements": np.ones((7, 24))}, "7 measurements for 8"),
        ({"measurements": np.ones((24, 8))}, "samples are rows"),
        ({"measurements": np.full((8, 24), np.nan)}, "nan"),
        ({"measurements": np.zeros((8, 24))}, "no signal"),
        ({"measurements": -FILM.measure(SPECTRA[:8])}, "do not follow"),
        ({"groups": ["a"] * 8, "fit": "matrix"}, "2 groups"),
        ({"groups": [1, 2, 3]}, "3 group labels"),
        ({"fit": "all"}, "fit"),
        ({"blend": 2}, "blend"),
        ({"blend": 0.5, "fit": "matrix"}, "no meaning"),
        ({"steps": 10}, "steps"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(pl.InputError, match=message):
        pl.calibrate(FILM, SPECTRA[:8], **{"measurements": FILM.measure(SPECTRA[:8])} | change)


@pytest.mark.parametrize(("device", "name"), [("sfpi", "sfpi_measured"), ("as7341",) * 2, ("chip",) * 2])
def test_real_readings_of_unseen_groups_are_predicted_better(data_dir, device, name):
    given, pairs = pl.datasets.load_device(device), pl.datasets.load_pairs(name)
    held = deal(np.unique(pairs["group"].values, return_inverse=True)[1], 2 if device == "chip" else 3) == 0
    seen, unseen = pairs.isel(sample=~held), read_pairs(given, *[pairs.isel(sample=held)] * 2, None, Raw())[1]
    scaled, _ = in_units_of(given, read_pairs(given, seen, seen, None, Raw())[1])

    def error(instrument):
        # Of the shape, since these pairs have scales of their own.
        light = unit_rows(unseen.visible(unseen.spectra @ instrument.response.T))
        found = unit_rows(unseen.visible(unseen.readings - instrument.background))
        return np.median(np.linalg.norm(light - found, axis=1))

    assert error(pl.calibrate(given, seen, seen)) < 0.9 * error(scaled)
