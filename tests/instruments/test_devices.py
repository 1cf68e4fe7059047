import numpy as np
import pytest

import prismless as pl
from prismless.arrays.axis import SpectralAxis
from prismless.instruments import Scenario, device_of
from prismless.instruments.devices.fabry_perot import camera
from prismless.instruments.devices.filter_array import transmission
from prismless.instruments.noise import simulate

FILM = pl.instruments.thin_film(filters=12, axis=SpectralAxis(np.arange(500.0, 850.0, 5)), rounds=0)
INFRARED, GAPS = SpectralAxis(np.linspace(1300, 700, 40), "wavenumber"), np.linspace(3000, 11_000, 30)
CAMERA = camera(INFRARED, GAPS, np.linspace(1, 2, 40))
PLAIN = pl.Instrument(FILM.response, wavelength=FILM.axis.nm, background=3.0)


@pytest.mark.parametrize("instrument", [PLAIN, FILM, CAMERA])
def test_slopes_predict_small_changes_of_every_parameter(instrument):
    device, rng = device_of(instrument), np.random.default_rng(0)
    for name, parameter in device.parameters.items():
        rows = instrument.channels if parameter.per_channel else 1
        change = 0.01 * parameter.typical * rng.uniform(size=(rows, parameter.terms))
        moved = device.at({name: change if parameter.per_channel else change[0]})
        actual = np.column_stack([moved.response, moved.background]) - device.matrix({})
        predicted = np.sum(change.T[..., None] * device.slopes(name), axis=0)
        assert np.linalg.norm(predicted - actual) <= 0.01 * np.linalg.norm(actual), name


def test_thickness_slopes_equal_the_exact_gradient():
    thickness = FILM.physics.thickness.values
    exact = transmission(thickness, FILM.axis, gradient=True).gradient * (thickness > 0)[..., None] * 5
    np.testing.assert_allclose(device_of(FILM).slopes("thickness")[..., :-1], exact.swapaxes(0, 1), atol=1e-5)


@pytest.mark.parametrize("instrument", [FILM, CAMERA])
@pytest.mark.parametrize("fault", [{"angle_deg": 5}, {"thickness_tolerance_nm": 2}, {"oversampling": 2}])
def test_a_fault_is_in_the_units_of_the_response(instrument, fault):
    gain = 1000 * np.outer(np.linspace(1, 2, instrument.channels), np.linspace(3, 1, instrument.bands))
    plain, counted = (
        Scenario(**fault).device(one, np.random.default_rng(0)).response
        for one in (instrument, instrument.replace(response=gain * instrument.response))
    )
    assert np.abs(plain - instrument.response).max() > 1e-3 * plain.max()
    np.testing.assert_allclose(counted / gain, plain, atol=1e-4 * plain.max())


@pytest.mark.parametrize("fit", ["auto", "response"])
def test_calibration_keeps_a_cameras_dark_reading(fit):
    rng = np.random.default_rng(0)
    dark = CAMERA.background.std() * rng.standard_normal(30)
    exact = CAMERA.replace(background=CAMERA.background + dark)
    spectra = pl.datasets.load("thermal_lines", INFRARED, 20).spectrum.values
    fitted = pl.calibrate(exact, spectra, simulate(exact, spectra, 60, rng), fit=fit)
    assert np.std(fitted.background - exact.background) < 0.01 * dark.std()


def test_each_channel_can_be_shifted_and_widened_by_itself():
    nm, centres = np.arange(700.0, 399, -2), np.array([[480.0], [550], [620]])
    shifts, widths = np.array([[3.0], [0], [-1.5]]), np.array([[0.0], [0.1], [-0.05]])
    given = pl.Instrument(np.exp(-(((nm - centres) / 15) ** 2)), wavelength=nm)
    moved = pl.instruments.device_of(given).at({"shift": 1, "channel_shift": shifts, "width": widths})
    expected = np.exp(-(((nm - centres - 1 - shifts) / (15 * np.exp(widths))) ** 2))
    np.testing.assert_allclose(moved.response, expected, atol=1e-4)
