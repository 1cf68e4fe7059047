import numpy as np
import pytest
import tmm

import prismless as pl
from prismless.arrays.axis import SpectralAxis
from prismless.arrays.rows import rms
from prismless.instruments import Scenario, design, layer_table, thin_film
from prismless.instruments.filter_design.objective import linear_error
from prismless.optics.materials import indices

COARSE = SpectralAxis(np.arange(500.0, 850.0, 5))


def assert_can_be_made(instrument):
    table = layer_table(instrument)
    assert table.thickness_nm.between(50, 300).all()
    assert table.groupby("filter").size().between(19, 24).all()
    layers = table[table["filter"] == 3]
    media = indices(["air", *layers.material, "SiO2"], instrument.axis.nm)[:, 11]
    expected = tmm.coh_tmm("s", media, [np.inf, *layers.thickness_nm, np.inf], 0, instrument.axis.nm[11])["T"]
    assert instrument.response[3, 11] == pytest.approx(expected * instrument.axis.widths[11], abs=1e-9)


def test_the_search_lowers_the_coherence_of_filters_that_can_be_made():
    searched = thin_film()
    assert searched.response.shape == (36, 350)
    assert pl.datasheet(searched).coherence < 0.85 < 0.9 < pl.datasheet(thin_film(rounds=0)).coherence
    assert_can_be_made(searched)


def test_the_seed_fixes_the_array():
    first, again, other = (thin_film(seed, 4, rounds=3).response for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.allclose(first, other)


def test_the_design_objective_is_the_posterior_variance_with_its_gradients():
    rng = np.random.default_rng(0)
    prior, response, extra = rng.normal(size=(9, 12)), rng.uniform(size=(4, 12)), rng.uniform(size=4)
    value, by_response, by_variance = linear_error(prior, response, 0.01, extra)
    noise = 0.01 * np.mean(np.sum((response @ prior.T) ** 2, axis=1)) + extra
    whitened = response @ prior.T / np.sqrt(noise)[:, None]
    posterior = prior.T @ np.linalg.inv(np.eye(9) + whitened.T @ whitened) @ prior
    assert value == pytest.approx(np.log(np.trace(posterior)))
    step, other = 1e-7 * rng.normal(size=response.shape), 1e-7 * rng.normal(size=4)
    change = linear_error(prior, response + step, 0.01, extra + other)[0] - value
    assert change == pytest.approx(np.sum(by_response * step) + by_variance @ other, rel=1e-4)


@pytest.fixture(scope="module")
def library():
    return np.split(pl.datasets.load("mixed_lines", COARSE, 600).spectrum.values, [450])


def wiener_error(instrument, library, scenario):
    train, unseen = library
    errors = []
    for seed in range(4):
        readings, new = (
            scenario.readings(instrument, spectra, 50, np.random.default_rng(seed)) for spectra in library
        )
        model = pl.fit("wiener", instrument, train, readings, calibrate=False)
        errors.append(rms(model.reconstruct(new).spectrum.values - unseen).mean())
    return np.mean(errors)


def test_a_design_beats_the_coherence_search_on_unseen_spectra(library):
    designed = design(library[0], COARSE, filters=20, steps=150)
    assert_can_be_made(designed)
    searched = thin_film(filters=20, axis=COARSE)
    assert wiener_error(designed, library, Scenario()) < 0.8 * wiener_error(searched, library, Scenario())


def test_a_design_for_a_tolerance_does_better_when_made_to_it(library):
    made = Scenario(thickness_tolerance_nm=3)
    robust, fragile = (design(library[0], COARSE, 20, tolerance_nm=nm, steps=150) for nm in (3, 0))
    assert wiener_error(robust, library, made) < 0.95 * wiener_error(fragile, library, made)


def test_a_design_does_not_depend_on_units_and_reports_progress(library):
    fractions = []
    first = design(library[0], COARSE, 4, steps=4, progress=lambda step, done: fractions.append(done))
    np.testing.assert_allclose(
        design(1e-12 * library[0], COARSE, 4, steps=4).response, first.response, atol=1e-6
    )
    assert fractions == [0.25, 0.5, 0.75, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: thin_film(filters=0), "number of filters"),
        (lambda: thin_film(axis=SpectralAxis(np.array([8e3, 9e3]))), "modelled over"),
        (lambda: design(np.zeros((5, 70)), COARSE), "zero"),
        (lambda: design(np.ones((5, 70)), COARSE, tolerance_nm=-1), "tolerance_nm"),
        (lambda: design(np.ones((5, 70)), COARSE, snr_db=np.nan), "snr_db"),
        (lambda: layer_table(pl.Instrument(np.eye(2), wavelength=[1, 2])), "thin-film"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(pl.InputError, match=message):
        call()
