import numpy as np
import pytest
from pydantic import ValidationError

import prismless as pl
from prismless.arrays.axis import SpectralAxis
from prismless.arrays.rows import rms
from prismless.instruments import Scenario
from prismless.instruments.devices.fabry_perot import camera
from prismless.instruments.devices.filter_array import transmission
from prismless.instruments.noise import simulate

FILM = pl.instruments.thin_film(rounds=0)
SPECTRA = pl.datasets.load("mixed_lines", FILM.axis, 200).spectrum.values
CLEAN = FILM.measure(SPECTRA)
PLAIN = pl.Instrument(FILM.response, wavelength=FILM.axis.nm)


def rng(seed=0):
    return np.random.default_rng(seed)


def device(instrument=FILM, **faults):
    return Scenario(**faults).device(instrument, rng())


def noise(**faults):
    return Scenario(**faults).readings(FILM, SPECTRA, np.inf, rng()) - CLEAN


def test_the_default_is_plain_simulation():
    instrument = FILM.replace(background=3.0, offset=True)
    readings = Scenario().readings(instrument, SPECTRA, 30, rng(), "spectrum")
    assert np.array_equal(readings, simulate(instrument, SPECTRA, 30, rng(), "spectrum"))


def test_matrix_faults_have_their_stated_size():
    assert np.std(device(calibration_error=0.02).response / FILM.response) == pytest.approx(0.02, rel=0.05)
    gain = device(gain_error=0.02).response / FILM.response
    assert np.ptp(gain, axis=1).max() < 1e-12 and gain.std() == pytest.approx(0.02, rel=0.3)
    assert np.sum(~device(dead_channels=3).response.any(axis=1)) == 3


def test_a_shift_moves_features_to_longer_wavelengths():
    np.testing.assert_allclose(device(wavelength_shift_nm=2).response[:, 2:], FILM.response[:, :-2])


def test_tilting_moves_features_to_shorter_wavelengths():
    # By the factor cos θ inside layers of index near 1.7: 3.5 nm at 10° and 675 nm.
    tilted = device(angle_deg=10).response
    misses = [np.abs(tilted[:, 150:200] - FILM.response[:, 150 + nm : 200 + nm]).sum() for nm in range(-8, 9)]
    assert np.argmin(misses) - 8 in (3, 4)


def test_thickness_errors_follow_the_gradient():
    thickness = FILM.physics.thickness.values
    slopes = transmission(thickness, FILM.axis, gradient=True).gradient * (thickness > 0)[..., None]
    change = device(thickness_tolerance_nm=0.1).response - FILM.response
    assert np.linalg.norm(change) == pytest.approx(0.1 * np.linalg.norm(slopes), rel=0.2)


def test_a_finer_grid_comes_closer_to_the_integral():
    coarse = pl.instruments.thin_film(rounds=0, axis=SpectralAxis(np.arange(505.0, 850.0, 10)))
    exact = transmission(FILM.physics.thickness.values, SpectralAxis(FILM.axis.nm + 0.5)).transmittance.sum(1)
    before, after = (rms(one.response.sum(1) - exact) for one in (coarse, device(coarse, oversampling=10)))
    assert after < 1e-6 < 0.1 < before


def test_gap_drift_moves_both_response_and_background():
    axis, gaps = SpectralAxis(np.linspace(1300, 700, 30), "wavenumber"), np.linspace(4000, 9000, 20)
    nominal, wider = (camera(axis, gaps + nm, np.linspace(1, 2, 30), 350, 0.9) for nm in (0, 50))
    drifted = device(nominal, gap_drift_nm=50)
    np.testing.assert_allclose(drifted.response, wider.response, atol=1e-9)
    np.testing.assert_allclose(drifted.background, wider.background)


def test_detector_noise_has_its_stated_size():
    peak, photon = CLEAN.max(axis=1, keepdims=True), CLEAN.mean(axis=1, keepdims=True) / 1e4
    assert np.std(noise(photons=1e4) / np.sqrt(CLEAN * photon)) == pytest.approx(1, rel=0.05)
    assert np.std(noise(read_noise=0.01) / peak) == pytest.approx(0.01, rel=0.05)
    assert np.std(noise(bits=8) / peak) == pytest.approx(1 / 255 / np.sqrt(12), rel=0.05)


def test_darkness_stays_finite():
    assert not Scenario(photons=100, bits=8, read_noise=0.1).readings(FILM, 0 * SPECTRA, 40, rng()).any()


def test_one_device_can_be_used_again():
    scenario = Scenario(gain_error=0.1, thickness_tolerance_nm=1)
    first, second = (
        scenario.readings(FILM, SPECTRA, np.inf, rng(seed), device_rng=rng(7)) for seed in (1, 2)
    )
    assert np.array_equal(first, second)


@pytest.mark.parametrize(
    ("instrument", "faults", "reason"),
    [
        (PLAIN, {"angle_deg": 5}, "physical model"),
        (FILM, {"gap_drift_nm": 5}, "sfpi"),
        (FILM, {"dead_channels": 36}, "leave none"),
        (FILM, {"wavelength_shift_nm": -400}, "beyond"),
    ],
)
def test_a_meaningless_scenario_says_why(instrument, faults, reason):
    assert reason in Scenario(**faults).unsuitable(instrument)
    with pytest.raises(pl.InputError, match=reason):
        device(instrument, **faults)


@pytest.mark.parametrize("faults", [{"gain": 0.1}, {"gain_error": -1}, {"bits": 0}, {"angle_deg": np.nan}])
def test_bad_settings_are_refused(faults):
    with pytest.raises(ValidationError):
        Scenario(**faults)
