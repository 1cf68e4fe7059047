import numpy as np
import pytest
import xarray as xr
from scipy.linalg import block_diag

import prismless as pl
from prismless.arrays.axis import SpectralAxis
from prismless.arrays.profiles import gaussian
from prismless.arrays.rows import rms
from prismless.calibration.from_pairs import calibration
from prismless.calibration.model import times_kernel
from prismless.calibration.record import Record
from prismless.calibration.regression import Design, Posterior, Regression, Variances
from prismless.instruments import Scenario, describe
from prismless.instruments.devices.fabry_perot import camera
from prismless.instruments.matrix_error import MatrixError
from prismless.instruments.noise import simulate

RNG = np.random.default_rng
FILM = pl.instruments.thin_film(filters=24, axis=SpectralAxis(np.arange(500.0, 850.0, 3.5)), rounds=0)
PLAIN, NM = FILM.replace(physics=None), FILM.axis.nm
SPECTRA = pl.datasets.load("mixed_lines", FILM.axis, 400, seed=100).spectrum.values
LAMP = gaussian((NM - np.array([[546], [578], [696], [738], [811]])) / 7).sum(axis=0)
DRIFTED = Scenario(wavelength_shift_nm=0.5, gain_error=0.02).device(PLAIN, RNG(0))


def error(found, true, spectra=SPECTRA[200:]):
    return np.mean(rms(found.measure(spectra) - true.measure(spectra)) / rms(true.measure(spectra)))


def small_design(pairs):
    rng, names = RNG(0), np.array(["own", "own", "shared", "shared", "unused"])
    spectra, columns = rng.normal(size=(pairs, 6)), rng.normal(size=(3, pairs, 6))
    kernel = 0.5 ** np.abs(np.arange(6) - np.arange(6)[:, None])
    columns[..., -1] += columns[..., :4].sum(axis=-1) + rng.normal(size=(3, 6)) @ spectra.T
    counts, sizes = np.ones((3, pairs)), np.array([1.0, 2, 3])
    return Design(columns, names, names == "own", counts, {}, spectra, spectra @ kernel, sizes)


@pytest.mark.parametrize("pairs", [4, 9, 20])
def test_the_posterior_equals_that_of_the_dense_problem(pairs):
    design, noise = small_design(pairs), np.array([0.5, 1, 2])
    columns, target = design.columns, design.columns[..., -1].ravel()

    def dense(own, shared, entries):
        mixed, blocks = columns[..., 2:4].reshape(-1, 2), [each[:, :2] @ each[:, :2].T for each in columns]
        covariance = own * block_diag(*blocks) + shared * mixed @ mixed.T + np.diag(noise.repeat(pairs))
        covariance += entries * np.kron(np.diag(design.entry_size**2), design.spread @ design.spectra.T)
        dual = np.linalg.solve(covariance, target)
        priors = sum(np.log(size) + 0.25 / size for size in (own, shared, entries))
        sizes = {"own": own, "shared": shared, "entries": entries}
        posterior = Posterior(Regression(design), Variances(sizes, noise))
        np.testing.assert_allclose(posterior.values[0, 2:], [*(shared * dual @ mixed), 0])
        np.testing.assert_allclose(posterior.residuals(design).T, noise[:, None] * dual.reshape(3, -1))
        modes = posterior.errors(design.names == "shared")[1][:, 0, 2:4]
        expected = shared * np.eye(2) - shared**2 * mixed.T @ np.linalg.solve(covariance, mixed)
        np.testing.assert_allclose(modes.T @ modes, expected)
        return dual @ target + np.linalg.slogdet(covariance)[1] + priors - posterior.cost

    assert dense(1.0, 2.0, 0.3) == pytest.approx(dense(0.2, 5.0, 1.5))


def test_the_updates_end_at_the_best_evidence():
    regression = Regression(small_design(40))
    best = regression.fitted(["own", "shared", "entries"])
    for _ in range(100):
        best = Posterior(regression, best.better_variances())
    sizes, noise = best.variances.sizes, best.variances.noise
    for factor in (0.9, 1.1):
        others = [Variances(sizes | {name: factor * sizes[name]}, noise) for name in sizes]
        for variances in [*others, Variances(sizes, factor * noise)]:
            assert Posterior(regression, variances).cost > best.cost


def test_a_kernel_in_blocks_equals_its_formula():
    places, *rows = RNG(0).uniform(size=(4, 70))
    dense = np.exp(-np.abs(places[:, None] - places))
    for left, expected in ((None, dense), (np.array(rows), rows @ dense)):
        np.testing.assert_allclose(times_kernel(left, places, lambda distance: np.exp(-distance)), expected)


@pytest.mark.parametrize("units", [1e-7, 1e7])
def test_the_stated_error_does_not_depend_on_the_references_units(units):
    readings = simulate(DRIFTED, SPECTRA[:40], 50, RNG(1)) + RNG(2).uniform(size=24)
    found, wanted = (
        MatrixError(pl.calibrate(None, each * SPECTRA[:40], readings, wavelength=NM)).level(
            each * SPECTRA[200:]
        )
        for each in (units, 1)
    )
    np.testing.assert_allclose(found, wanted, rtol=0.02)


@pytest.mark.parametrize("frames", [1, 8])
@pytest.mark.parametrize("units", [1, 1e-6])
def test_one_lamp_repairs_a_shift_and_gains(frames, units):
    readings = simulate(DRIFTED, np.tile(LAMP, (frames, 1)), 50, RNG(1))
    fitted = pl.calibrate(PLAIN.replace(response=units * PLAIN.response), LAMP, readings)
    assert Record.of(fitted).moved["shift"] == pytest.approx(0.5, abs=0.2)
    assert error(fitted, DRIFTED) < 0.35 * error(PLAIN, DRIFTED)
    assert "gains" in describe(fitted)


def test_what_a_lamp_leaves_is_stated_and_survives_a_file(tmp_path):
    distances = []
    for seed in range(8):
        true = Scenario(wavelength_shift_nm=0.5, gain_error=0.03).device(PLAIN, RNG(seed))
        pl.calibrate(PLAIN, LAMP, simulate(true, np.tile(LAMP, (8, 1)), 50, RNG(seed + 8))).save(
            tmp_path / "a.nc"
        )
        fitted = pl.Instrument.load(tmp_path / "a.nc")
        miss, stated = (
            true.measure(SPECTRA[0]) - fitted.measure(SPECTRA[0]),
            MatrixError(fitted).covariance(SPECTRA[:1])[0],
        )
        distances.append(miss @ np.linalg.solve(stated, miss) / len(miss))
    assert 0.5 < np.mean(distances) < 2


@pytest.mark.parametrize("given", [PLAIN, None])
def test_a_dark_reading_is_told_from_a_baseline_of_the_references(given):
    dark, bands = np.linspace(5, 9, 24), {} if given else {"wavelength": NM}
    readings = simulate(PLAIN, SPECTRA[:200], 70, RNG(1)) + dark
    found = pl.calibrate(given, SPECTRA[:200] + 0.02, readings, dark=[dark - 1, dark + 1], **bands)
    baseline = PLAIN.measure(np.full(len(NM), 0.02))
    np.testing.assert_allclose(dark - found.background, baseline, rtol=0.25)
    np.testing.assert_allclose(
        found.with_dark(xr.DataArray(dark + 3, dims="channel")).background, found.background + 3
    )


def test_too_many_pairs_are_refused_before_their_spectra_are_looked_at():
    with pytest.raises(pl.InputError, match="up to 2,097,152 values"):
        pl.calibrate(PLAIN, object(), np.ones((90_000, 24)))
    with pytest.raises(pl.InputError, match="up to 2,097,152 values"):
        pl.fit("wiener", PLAIN, object(), np.ones((90_000, 24)))


@pytest.mark.parametrize("option", [{"fit": "matrix"}, {"groups": [0]}, {"wavelength": NM}])
def test_unknown_light_refuses_the_options_of_pairs(option):
    with pytest.raises(pl.InputError, match=f"`{min(option)}` is for pairs"):
        pl.calibrate(PLAIN, measurements=PLAIN.measure(SPECTRA), library=SPECTRA, **option)


def test_pairs_that_do_not_belong_together_leave_the_matrix_alone():
    wrong = pl.calibrate(PLAIN, LAMP, PLAIN.measure(gaussian((NM - 640) / 7)))
    assert Record.of(wrong).moved.keys() == {"scale"} and "wrong reference" in describe(wrong)
    with pytest.raises(pl.InputError, match="order"):
        pl.calibrate(PLAIN, SPECTRA[:20], PLAIN.measure(SPECTRA[:20])[::-1])


def test_a_sound_device_comes_back_as_given_and_a_repaired_one_knows_its_origin(tmp_path):
    kept = pl.calibrate(FILM, SPECTRA[:11], simulate(FILM, SPECTRA[:11], 50, RNG(1)))
    assert np.array_equal(kept.response, FILM.response) and "as given" in describe(kept)
    pl.calibrate(PLAIN, LAMP, DRIFTED.measure(LAMP)).save(tmp_path / "repaired.nc")
    repaired = pl.Instrument.load(tmp_path / "repaired.nc")
    assert repaired.matches(PLAIN.replace(response=PLAIN.response.astype(np.float32)))
    assert not repaired.matches(PLAIN.replace(response=PLAIN.response[::-1]))


@pytest.mark.parametrize("given", [FILM, PLAIN, None])
def test_the_stated_error_is_about_that_of_new_spectra(given):
    true = Scenario(thickness_tolerance_nm=1).device(FILM, RNG(0))
    bands = {} if given else {"wavelength": NM}
    fitted = pl.calibrate(given, SPECTRA[:40], simulate(true, SPECTRA[:40], 50, RNG(1)), **bands)
    new = SPECTRA[200:]
    actual = rms(fitted.measure(new) - true.measure(new))
    assert 0.5 < np.median(np.sqrt(MatrixError(fitted).parts(new)[0].mean(axis=1)) / actual) < 2
    assert error(fitted, true) < (0.5 if given else 1) * error(FILM, true)


@pytest.mark.parametrize("given", [PLAIN, None])
def test_pairs_at_their_own_scales_are_found_and_made_to_agree(given):
    scales, spectra = np.exp(RNG(2).normal(0, 0.3, (150, 1))), SPECTRA[:150]
    readings = simulate(DRIFTED, spectra, 50, RNG(1))
    found = calibration(given, spectra * scales, readings, **({} if given else {"wavelength": NM}))
    assert Record.of(found.instrument).scales == pytest.approx(0.3, rel=0.2)
    assert np.median(rms(found.instrument.measure(found.spectra) - readings) / rms(readings)) < 0.01


@pytest.mark.parametrize("wrong", [[1.6], [1.6, 0.67]])
def test_a_wrong_exposure_among_a_few_pairs_does_not_hide_large_gain_errors(wrong):
    few = pl.Instrument(gaussian((NM - np.linspace(520, 830, 9)[:, None]) / 50), wavelength=NM)
    true = few.replace(response=few.response * RNG(100).normal(1, 0.15, (9, 1)))
    spectra, scales = SPECTRA[:6], np.append(wrong, np.ones(6 - len(wrong)))
    found = calibration(few, spectra * scales[:, None], simulate(true, spectra, 50, RNG(1)))
    assert error(found.instrument, true) < 0.01
    np.testing.assert_allclose(found.spectra.sum(axis=1), spectra.sum(axis=1), rtol=0.02)


@pytest.mark.parametrize(("shift", "shifted"), [(14.0, "auto"), (-3.5, "references")])
def test_shifted_references_leave_the_matrix_alone(shift, shifted):
    lamps = gaussian((NM - RNG(0).uniform(550, 800, (6, 3, 1))) / 10).sum(axis=1)
    references = np.roll(lamps, round(shift / 3.5), axis=1)
    found = calibration(PLAIN, references, simulate(PLAIN, lamps, 50, RNG(1)), shifted=shifted)
    assert Record.of(found.instrument).reference_shift == pytest.approx(shift, abs=0.05)
    assert error(found.instrument, PLAIN) < 1e-3
    np.testing.assert_allclose(found.spectra, lamps, atol=0.02)


def test_unknown_light_gives_the_gains_and_moves_nothing_else():
    library, light = gaussian((NM - RNG(0).uniform(450, 900, (2, 400, 3, 1))) / 120).sum(axis=2)
    true = Scenario(gain_error=0.01).device(PLAIN, RNG(0))
    fitted, kept = (
        pl.calibrate(PLAIN, measurements=simulate(one, light, 50, RNG(1)), library=library)
        for one in (true, PLAIN)
    )
    assert np.std(fitted.response[:, 0] / true.response[:, 0]) < 0.003
    assert np.array_equal(kept.response, PLAIN.response)
    assert "not determined: a wavelength shift" in describe(fitted)
    for unlike in (SPECTRA, np.tile(LAMP, (300, 1))):
        found = pl.calibrate(PLAIN, measurements=simulate(PLAIN, unlike, 50, RNG(1)), library=library)
        assert np.array_equal(found.response, PLAIN.response)


DEVICES = [
    FILM,
    PLAIN,
    pl.Instrument(gaussian((NM - np.linspace(510, 840, 12)[:, None]) / 40), wavelength=NM),
    camera(
        SpectralAxis(np.linspace(1300, 700, 40), "wavenumber"), np.linspace(3000, 11_000, 30), np.ones(40)
    ),
]
FAULTS = [
    {},
    {"gain_error": 0.03},
    {"gain_error": 0.01, "wavelength_shift_nm": 0.5},
    {"calibration_error": 0.02},
    {"thickness_tolerance_nm": 1},
    {"angle_deg": 4},
]


@pytest.mark.parametrize("seed", range(36))
def test_calibrating_is_never_much_worse_than_not(seed):
    rng, given, fault = RNG(100 + seed), DEVICES[seed % 4], Scenario(**FAULTS[seed // 2 % 6])
    count, physical = rng.choice([1, 2, 3, 11, 30, 100]), FILM if given is PLAIN else given
    true = (
        Scenario(wavelength_shift_nm=-1).device(given, rng)
        if fault.unsuitable(physical)
        else fault.device(physical, rng)
    )
    kind = "thermal_lines" if given.offset else rng.choice(["mixed_lines", "gaussian"])
    spectra = pl.datasets.load(kind, given.axis, 400, seed=100 + seed).spectrum.values
    fitted = pl.calibrate(given, spectra[:count], simulate(true, spectra[:count], 50, rng))
    test, readings = spectra[100:200], simulate(true, spectra[100:200], 50, rng)
    before, after = (
        rms(
            pl.fit("wiener", one, spectra[200:], snr_db=50).reconstruct(readings)["spectrum"].values - test
        ).mean()
        for one in (given, fitted)
    )
    assert after < 1.05 * before
