import numpy as np
import pytest
import xarray as xr

import prismless as pl
from prismless.arrays.axis import SpectralAxis
from prismless.arrays.profiles import gaussian
from prismless.arrays.rows import rms
from prismless.instruments import from_scan
from prismless.instruments.devices.filter_array import from_layers, random_stacks

LAYERS, NM = random_stacks(8, np.random.default_rng(0)), np.arange(500.0, 700.0, 2)
FINE = from_layers(LAYERS, SpectralAxis(np.arange(480.0, 720.0, 0.25)))


def scan(nm, power, noise, linewidth=4.0):
    lines = gaussian((FINE.axis.nm - nm[:, None]) / linewidth)
    clean = FINE.measure(lines / (lines @ FINE.axis.widths)[:, None] * power[:, None])
    return clean + noise * rms(clean.ravel()) * np.random.default_rng(1).standard_normal(clean.shape)


def error(found):
    true = from_layers(LAYERS, found.axis).response
    return rms((found.response - true).ravel()) / rms(true.ravel())


def test_line_width_power_and_dark_are_taken_out_and_the_error_is_stated():
    power, dark = np.linspace(1, 5, len(NM)), np.arange(8.0)
    readings = scan(NM, power, 0.005) + dark
    found = from_scan(readings, wavelength=NM, power=power, dark=dark, linewidth=4)
    assert error(found) < 0.012 < 0.02 < error(from_scan(readings, wavelength=NM, power=power, dark=dark))
    np.testing.assert_array_equal(found.background, dark)
    stated = found.entry_error.variance(found.response, np.eye(len(NM))).mean() ** 0.5
    assert stated / rms(found.response.ravel()) == pytest.approx(error(found), rel=0.4)


@pytest.mark.parametrize("linewidth", [0.3, 4])
def test_a_long_scan_in_stretches_agrees_with_one_solve(monkeypatch, linewidth):
    nm = np.arange(500.0, 700.0, 0.25)
    readings = scan(nm, np.ones(len(nm)), 0.01, linewidth)
    found = from_scan(readings, wavelength=nm, linewidth=linewidth)
    monkeypatch.setattr("prismless.calibration.scan._STRETCH", len(nm))
    whole = from_scan(readings, wavelength=nm, linewidth=linewidth)
    assert (
        0 < rms((found.response - whole.response).ravel()) < 0.1 * error(whole) * rms(whole.response.ravel())
    )
    spectra = gaussian((nm - 600) / np.array([[0.5], [10], [100]]))
    stated = [each.entry_error.variance(each.response, spectra) ** 0.5 for each in (found, whole)]
    np.testing.assert_allclose(*stated, rtol=0.1)


def test_uneven_shuffled_and_repeated_steps_give_bands_with_their_widths():
    nm = np.random.default_rng(0).permutation(np.tile(np.r_[500:560:1.0, 560:700:2.5], 2))
    found = from_scan(scan(nm, np.ones(len(nm)), 0.03, 0.5), wavelength=nm)
    assert found.bands == len(nm) // 2 and error(found) < 0.85 * 0.03 / np.sqrt(2)


def test_a_rough_response_is_not_mistaken_for_noise():
    true = np.random.default_rng(0).uniform(size=(100, 6))
    found = from_scan(true, wavelength=NM)
    assert rms((found.response.T / 2 - true).ravel()) < 0.05 * true.std()


def test_labelled_readings_bring_their_axis_and_power_may_have_its_own():
    power = np.linspace(1, 5, len(NM))
    readings, um = scan(NM, power, 0.01), {"units": "um"}
    labelled = xr.DataArray(
        readings.T, {"wavelength": ("band", NM / 1e3, um), "channel": list("abcdefgh")}, ("channel", "band")
    )
    meter = xr.DataArray([5.0, 1.0], {"wavelength": ("band", [0.698, 0.5], um)}, "band")
    found = from_scan(labelled, power=meter)
    np.testing.assert_allclose(found.response, from_scan(readings, wavelength=NM, power=power).response, 1e-5)
    assert list(found.channel) == list("abcdefgh")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"wavelength": None}, "give the scan's wavelength"),
        ({"wavelength": NM[1:]}, "100 readings for 99 steps"),
        ({"power": -np.ones(100)}, "positive"),
        ({"power": np.ones(7)}, "7 powers"),
        ({"dark": np.ones(3)}, "3 channels"),
        ({"dark": 1}, "no signal"),
        ({"linewidth": -1}, "linewidth"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(pl.InputError, match=message):
        from_scan(np.ones((100, 8)), **{"wavelength": NM} | change)
