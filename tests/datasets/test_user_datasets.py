import numpy as np
import pytest
import xarray as xr

import prismless as pl
from prismless.arrays.axis import SpectralAxis
from prismless.datasets import from_user

AXIS = SpectralAxis(np.array([520.0, 540.0, 560.0]))
MICRONS = np.linspace(0.6, 0.5, 101)


def library(rows=(1, 2, 1, 1, 0), **variables):
    return xr.Dataset(
        {"spectrum": (("sample", "band"), np.outer(rows, MICRONS), {"units": "W"}), **variables},
        coords={"wavelength": ("band", MICRONS, {"units": "um"})},
    )


def test_spectra_are_resampled_and_keep_their_units():
    dataset = from_user(library(), AXIS)
    np.testing.assert_allclose(dataset.spectrum, np.outer([1, 2], AXIS.values / 1e3), rtol=1e-5)
    assert dataset.spectrum.units == "W"


def test_new_readings_of_one_spectrum_are_kept_in_one_group():
    readings = np.array([[1, 2], [3, 4], [1, 2], [1, 2.1], [0, 0]])
    pairs = library(measurement=(("channel", "sample"), readings.T))
    pairs["spectrum"][1] = MICRONS[::-1]
    dataset = from_user(pairs, AXIS)
    assert np.array_equal(dataset.measurement, readings[[0, 1, 3]])
    assert list(dataset.group) == ["0", "1", "0"]


def test_count_takes_a_subset():
    assert from_user(library(range(1, 20)), AXIS, count=5).sizes["sample"] == 5


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        (library([0, 0]), "zero"),
        (library([1, np.nan]), "nan"),
        (library(measurement=(("other", "channel"), np.ones((2, 3)))), "2 measurements for 5"),
        (library().assign_attrs(scored_range=[1, 2]), "scored_range"),
    ],
)
def test_bad_input_is_named(dataset, message):
    with pytest.raises(pl.InputError, match=message):
        from_user(dataset, AXIS)
