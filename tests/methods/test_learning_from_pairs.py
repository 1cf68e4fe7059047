import numpy as np
import pytest
from numpy.testing import assert_allclose

import prismless as pl
from prismless.arrays.profiles import gaussian
from prismless.arrays.rows import rms

LEARNERS = {"regression": {}, "kernel_regression": {}, "mlp": {"epochs": 60, "units": (32, 32)}}
RNG = np.random.default_rng(100)
RESPONSE = RNG.uniform(size=(8, 20)) / 10
SPECTRA = RNG.uniform(0.1, 1, (300, 3)) @ RNG.uniform(size=(3, 20)) ** 3
# The sensor has a dark level and compresses bright light, and its stated matrix is wrong.
READINGS = 0.1 + np.tanh(1.5 * SPECTRA @ RESPONSE.T) + RNG.normal(0, 1e-4, (300, 8))
STATED = pl.Instrument(RESPONSE * RNG.uniform(0.5, 1.5, RESPONSE.shape), wavelength=np.linspace(400, 700, 20))


@pytest.fixture(scope="module")
def models():
    pairs = STATED, SPECTRA[:250], READINGS[:250]
    return {name: pl.fit(name, *pairs, calibrate=False, **settings) for name, settings in LEARNERS.items()}


def error(model, **options):
    found = model.reconstruct(READINGS[250:], **options).spectrum.values
    return np.mean(rms(found - SPECTRA[250:]) / rms(SPECTRA[250:]))


def test_real_pairs_overrule_the_matrix_and_a_bent_sensor_needs_more_than_a_line(models):
    design = np.column_stack([READINGS, np.ones(300)])
    plain = design[250:] @ np.linalg.lstsq(design[:250], SPECTRA[:250])[0]
    linear = np.mean(rms(plain - SPECTRA[250:]) / rms(SPECTRA[250:]))
    assert error(models["regression"]) == pytest.approx(linear, rel=0.1)
    assert error(models["kernel_regression"]) < 0.3 * linear
    assert error(models["mlp"]) < 0.9 * linear


@pytest.mark.parametrize("name", LEARNERS)
def test_light_beyond_the_pairs_brightness_scales_the_result(models, name):
    for factor in (1e-3, 1e3):
        once, twice = (models[name].reconstruct(times * factor * READINGS[250]).spectrum for times in (1, 2))
        assert_allclose(twice, 2 * once, rtol=1e-6)


@pytest.mark.parametrize("name", LEARNERS)
def test_masks_and_storage(models, name, tmp_path):
    models[name].save(tmp_path / "model.nc")
    assert error(pl.load(tmp_path / "model.nc")) == error(models[name])
    assert error(models[name], mask=np.arange(8) == 3) < 0.15


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_few_pairs_are_enough_to_run(name, count):
    model = pl.fit(name, STATED, SPECTRA[:count], READINGS[:count], calibrate=False, **LEARNERS[name])
    assert rms(model.reconstruct(READINGS[0]).spectrum.values - SPECTRA[0]) < rms(SPECTRA[0])


def test_the_held_out_pairs_are_learned_in_the_end_and_given_settings_are_kept():
    model = pl.fit("kernel_regression", STATED, SPECTRA[:50], READINGS[:50], calibrate=False, length=3)
    assert len(model.state["readings"]) == 50
    assert model.tuned_method().length == 3


@pytest.mark.parametrize("matrix", [True, False])
def test_the_dark_level_is_kept_apart_from_the_constant_that_pairs_add(matrix):
    nm, rng = np.arange(400.0, 701, 20), np.random.default_rng(100)
    response = gaussian((nm - np.linspace(400, 700, 8)[:, None]) / 60)
    light = rng.uniform(0.2, 1, (40, 5)) @ gaussian((nm - np.linspace(420, 680, 5)[:, None]) / 90)
    # The reference spectrometer has a baseline, so readings are not in proportion to its spectra.
    references, dark = light + 0.2, np.linspace(4, 6, 8)
    raw = light @ response.T + dark + rng.normal(0, 1e-4, (40, 8))
    instrument, bands = (pl.Instrument(response, wavelength=nm), None) if matrix else (None, nm)
    model = pl.fit("wiener", instrument, references[3:], raw[3:], dark=[dark - 1, dark + 1], wavelength=bands)
    assert_allclose(model.reconstruct(raw[:3])["spectrum"], references[:3], atol=0.02)
    warm = model.reconstruct(raw[:3] + 2, background=dark + 2)
    assert_allclose(warm["spectrum"], references[:3], atol=0.02)
    # An export learns from the examples that the model keeps.
    kept = model.reconstruct(model.example_readings)["spectrum"]
    assert_allclose(kept, model.examples, atol=0.02)
