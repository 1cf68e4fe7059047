"""What holds for every method, on an instrument with a background and an unknown offset."""

from functools import partial

import numpy as np
import pytest
import xarray as xr
from scipy.ndimage import gaussian_filter1d

import prismless as pl
from prismless.arrays.rows import rms
from prismless.instruments.noise import simulate
from prismless.methods import registry
from prismless.optics.planck import exitance_on

SMALL_EFFORT = {"epochs": 3, "passes": 2, "effort": 0.15}


@pytest.fixture(scope="module")
def device():
    rng = np.random.default_rng(0)
    place = np.arange(40)
    response = np.exp(-0.5 * ((place - np.linspace(0, 39, 14)[:, None]) / 3) ** 2) + 0.1 * rng.random(
        (14, 40)
    )
    response *= rng.uniform(0.3, 1, (14, 1))
    instrument = pl.Instrument(
        response, wavenumber=np.linspace(1300, 650, 40), background=rng.random(14), offset=True
    )
    lines = np.exp(-0.5 * ((place - rng.uniform(5, 35, (54, 1))) / rng.uniform(3, 6, (54, 1))) ** 2)
    spectra = exitance_on(instrument.axis, rng.uniform(330, 550, 54)) * (1 - 0.2 * lines)
    return instrument, spectra[:48], spectra[48:], simulate(instrument, spectra[48:], 60, rng)


def quick_settings(name):
    known = registry.preset(name).method.model_fields
    return {key: value for key, value in SMALL_EFFORT.items() if key in known}


def fitted(name, instrument, library):
    return pl.fit(name, instrument, library, snr_db=60, **quick_settings(name))


def assert_same(found, expected, tolerance):
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * float(np.abs(expected).max()))


@pytest.mark.parametrize("name", registry.names())
def test_contract(name):
    pl.methods.check_method(registry.create(name, **quick_settings(name)))


@pytest.mark.parametrize("name", registry.names())
def test_method(name, device, tmp_path):
    instrument, library, truth, readings = device
    model = fitted(name, instrument, library)
    result = model.reconstruct(readings)
    spectrum = result.spectrum.values
    assert result.converged.all()
    # Without any penalty, a continuum comes back as a few spikes, so nnls is judged at the filters' width.
    blur = partial(gaussian_filter1d, sigma=3) if name == "nnls" else np.asarray
    assert np.mean(rms(blur(spectrum - truth)) / rms(truth)) < 0.5

    # Batch order and size
    assert_same(model.reconstruct(readings[::-1]).spectrum[::-1], spectrum, 1e-6)
    assert_same(model.reconstruct(readings[2]).spectrum, spectrum[2], 1e-6)

    # Offset, and a background for each reading
    drift = np.random.default_rng(1).random(readings.shape)
    moved = model.reconstruct(readings + drift + 7, background=instrument.background + drift)
    assert_same(moved.spectrum, spectrum, 1e-5)

    # Units. Training amplifies the rounding of its input.
    rounding = 5e-3 if "history.epoch" in model.state else 1e-4
    for scale in (1e-12, 1e12):
        other = fitted(name, instrument.replace(background=instrument.background * scale), library * scale)
        assert_same(other.reconstruct(readings * scale).spectrum / scale, spectrum, rounding)

    # A bad reading and a dark one leave the others alone.
    mixed = model.reconstruct(np.vstack([readings[0], np.full(14, np.nan), instrument.background]))
    assert mixed.converged.values.tolist() == [True, False, True]
    assert_same(mixed.spectrum[0], spectrum[0], 1e-6)
    assert np.isnan(mixed.spectrum[1]).all()
    assert not mixed.spectrum[2].any()

    # What a masked channel reads does not matter.
    mask = np.arange(14) == 5
    masked = model.reconstruct(readings, mask=mask).spectrum
    np.testing.assert_array_equal(
        model.reconstruct(np.where(mask, 1e9, readings), mask=mask).spectrum, masked
    )
    assert np.mean(rms(blur(masked.values - truth)) / rms(truth)) < 0.5

    model.save(tmp_path / "model.nc")
    xr.testing.assert_identical(pl.load(tmp_path / "model.nc").reconstruct(readings), result)
