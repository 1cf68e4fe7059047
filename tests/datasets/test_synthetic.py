import numpy as np
import pytest

import prismless as pl
from prismless.arrays.axis import SpectralAxis
from prismless.datasets import from_user, load
from prismless.datasets.synthetic import GENERATORS, _free_lines
from prismless.instruments.devices.filter_array import PAPER_AXIS
from prismless.optics.planck import exitance_on

INFRARED = SpectralAxis(np.geomspace(1350, 600, 41), "wavenumber")


@pytest.mark.parametrize("name", GENERATORS)
def test_spectra_are_distinct_and_fixed_by_the_seed_on_any_axis(name):
    spectra = load(name, INFRARED, 700).spectrum.values
    assert np.unique(spectra.round(9), axis=0).shape == (700, 41) and spectra.min() >= 0
    assert np.array_equal(load(name, INFRARED, 30).spectrum, spectra[:30])
    assert load(name, INFRARED, 30, seed=1).data_hash != load(name, INFRARED, 30).data_hash


@pytest.mark.parametrize(("name", "published"), [("gaussian", 336.8), ("lorentzian", 349)])
def test_non_zero_counts_match_the_papers_table(name, published):
    spectra = load(name, PAPER_AXIS, 3000).spectrum.values
    assert np.count_nonzero(spectra, axis=1).mean() == pytest.approx(published, rel=0.01)
    assert (spectra.min(axis=1) == 0).all() and (spectra.max(axis=1) == 1).all()


def test_free_lines_have_widths_in_range_and_some_are_asymmetric():
    lines = _free_lines(PAPER_AXIS, np.ones(400, dtype=int), np.random.default_rng(0))
    above = lines >= lines.max(axis=1, keepdims=True) / 2
    assert 47 <= above.sum(axis=1).max() <= 51
    lean = above @ np.arange(350) / above.sum(axis=1) - lines.argmax(axis=1)
    assert 0.15 < np.mean(np.abs(lean) > 1.5) < 0.5


def test_thermal_spectra_lie_between_the_room_and_the_hottest_source():
    room, hottest = exitance_on(INFRARED, [298.1, 573.2])
    spectra = load("thermal_lines", INFRARED, 100).spectrum.values
    assert ((room < spectra) & (spectra < hottest)).all()


def test_the_hash_ignores_rounding_error_and_notices_a_change():
    dataset = load("lorentzian", PAPER_AXIS, 500)
    jitter = 1 + 4e-16 * np.random.default_rng(0).normal(size=dataset.spectrum.shape)

    def hashed(factor):
        return from_user(dataset.assign(spectrum=dataset.spectrum * factor), PAPER_AXIS).data_hash

    assert hashed(jitter) == dataset.data_hash
    jitter[17, dataset.spectrum[17].argmax("band")] = 1.0001
    assert len({dataset.data_hash, hashed(jitter), hashed(2.0)}) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("gausian", PAPER_AXIS), "did you mean 'gaussian'"),
        (("gaussian", PAPER_AXIS, 0), "count"),
        (("gaussian", SpectralAxis(np.array([500.0, 600.0])), 50), "too few"),
        (("usgs", INFRARED), "covers 350-2500 nm"),
    ],
)
def test_bad_requests_are_named(arguments, message):
    with pytest.raises(pl.InputError, match=message):
        load(*arguments)
