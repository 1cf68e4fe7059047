import numpy as np
import pytest

import prismless as pl
from prismless.arrays.axis import SpectralAxis
from prismless.arrays.rows import rms
from prismless.instruments import Scenario, combine
from prismless.instruments.entry_error import EntryError
from prismless.instruments.matrix_error import MatrixError
from prismless.instruments.noise import simulate

FILM = pl.instruments.thin_film(filters=12, axis=SpectralAxis(np.arange(500.0, 850.0, 5)), rounds=0)
SPECTRA = pl.datasets.load("mixed_lines", FILM.axis, 40).spectrum.values
RNG = np.random.default_rng


@pytest.mark.parametrize(
    ("name", "fault"),
    [("gain", "gain_error"), ("entries", "calibration_error"), ("thickness", "thickness_tolerance_nm")],
)
def test_a_stated_error_has_the_covariance_of_faulty_devices(name, fault):
    errors = [Scenario(**{fault: 0.02}).device(FILM, RNG(seed)).measure(SPECTRA[:1]) for seed in range(150)]
    assert Scenario(**{fault: 0.02}).uncertainty == {name: 0.02}
    stated = MatrixError(FILM.replace(uncertainty={name: 0.02})).covariance(SPECTRA[:1])[0]
    np.testing.assert_allclose(np.diag(stated) ** 0.5, np.std(errors, axis=0)[0], rtol=0.25)


def test_simulation_adds_the_stated_error_and_a_scenario_does_not():
    stated, same = FILM.replace(uncertainty={"shift": 0.5, "gain": 0.01}), np.tile(SPECTRA[0], (4000, 1))
    errors, error = simulate(stated, same, np.inf, RNG(0)) - FILM.measure(same), MatrixError(stated)
    expected = error.covariance(same[:1])[0]
    np.testing.assert_allclose(np.cov(errors.T), expected, atol=0.1 * expected.max())
    assert error.level(same[:1])[0] == pytest.approx(rms(errors.ravel()), rel=0.05)
    np.testing.assert_allclose(Scenario().readings(stated, SPECTRA, np.inf, RNG(0)), FILM.measure(SPECTRA))
    assert error and not MatrixError(FILM)


def test_the_scatter_of_repeats_predicts_the_next_one_and_survives_a_file(tmp_path):
    days = [Scenario(thickness_tolerance_nm=0.5).device(FILM, RNG(seed)) for seed in range(30)]
    repeats = days[:4]
    combine(repeats).replace(uncertainty={"shift": 1e-6}).save(tmp_path / "mean.nc")
    mean = pl.Instrument.load(tmp_path / "mean.nc")
    np.testing.assert_allclose(mean.response, np.mean([one.response for one in repeats], axis=0))
    actual = rms(np.hstack([new.measure(SPECTRA) - mean.measure(SPECTRA) for new in days[4:]]))
    assert np.median(MatrixError(mean).level(SPECTRA) / actual) == pytest.approx(1, abs=0.25)
    assert mean.uncertainty == {"shift": 1e-6}


def test_bad_statements_are_named():
    with pytest.raises(pl.InputError, match="not negative"):
        FILM.replace(uncertainty={"gain": -1})
    with pytest.raises(pl.InputError, match="gain"):
        MatrixError(FILM.replace(uncertainty={"gains": 0.01}))
    with pytest.raises(pl.InputError, match="alike"):
        combine([FILM, FILM.replace(wavelength=FILM.axis.nm + 1)])


def test_without_the_background_the_error_is_in_proportion_to_the_light():
    lit = FILM.replace(background=5.0, uncertainty={"background": 0.1, "gain": 0.01})
    lit = lit.replace(entry_error=EntryError(np.ones(lit.channels), np.full((1, lit.bands + 1), 1e-3)))
    bright = MatrixError(lit).level(1e12 * SPECTRA) / 1e12
    np.testing.assert_allclose(MatrixError(lit, background=False).level(SPECTRA), bright, rtol=1e-6)
