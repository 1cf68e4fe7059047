import sys

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat

from prismless.arrays.axis import SpectralAxis
from prismless.datasets import load
from prismless.datasets.readers.common import merged_groups
from prismless.instruments.devices.filter_array import PAPER_AXIS

INFRARED = SpectralAxis(np.linspace(1350, 600, 256), "wavenumber")
VISIBLE = SpectralAxis(np.arange(400.0, 701.0))


@pytest.mark.parametrize(
    ("name", "axis", "spectra", "groups"),
    [
        ("usgs", PAPER_AXIS, 1469, 537),
        ("munsell_glossy_5nm", PAPER_AXIS, 1600, 1600),
        ("munsell_matt", PAPER_AXIS, 1268, 1268),
        ("lamps", PAPER_AXIS, 106, 55),
        ("usgs_thermal", INFRARED, 381, 201),
        ("tm30", VISIBLE, 263, 160),
        ("sfu", VISIBLE, 1637, 1609),
    ],
)
def test_libraries_have_their_known_sizes(data_dir, name, axis, spectra, groups):
    dataset = load(name, axis)
    assert dataset.spectrum.shape == (spectra, len(axis))
    assert len(set(dataset.group.values)) == groups
    assert dataset.spectrum.min() >= 0 and dataset.spectrum.max() < 40


@pytest.mark.parametrize("axis", [PAPER_AXIS, SpectralAxis(np.arange(400.0, 750.0))])
def test_munsell_chips_are_shifted_only_when_they_must_be(data_dir, axis):
    chip = pd.read_csv(data_dir / "munsell/matt_1nm.csv", index_col=0).loc[400:749].iloc[:, 0].to_numpy()
    np.testing.assert_allclose(load("munsell_matt", axis).spectrum[0], (chip - chip.min()) / np.ptp(chip))


def test_the_lamps_of_the_r_packages_are_those_of_the_csv_copy(data_dir, monkeypatch):
    from_r = load("lamps", PAPER_AXIS)
    monkeypatch.setitem(sys.modules, "rdata", None)
    np.testing.assert_allclose(from_r.spectrum, load("lamps", PAPER_AXIS).spectrum, atol=1e-5)
    assert (from_r.group == "led:LedEngin.LZ7").sum() == 6 and from_r.keep_groups


@pytest.mark.parametrize(("first", "last", "count"), [(380, 780, 1348), (400, 728, 1638), (400, 648, 1993)])
def test_no_padding_of_the_sfu_sets_is_taken_for_a_measurement(data_dir, first, last, count):
    stored = loadmat(data_dir / "github/sfu/SFU_1993.mat")
    nm = stored["wavelength"].ravel()
    inside = (first <= nm) & (nm <= last)
    spectra = load("sfu", SpectralAxis(nm[inside])).spectrum.values
    assert len(spectra) == count - 1  # one Munsell chip is there twice
    assert spectra[:, -1].min() > 0
    np.testing.assert_allclose(spectra[0], stored["macbeth"][0, inside])


def test_plastics_are_fractions_and_their_replicates_stay_together(data_dir):
    plastics = load("plastics", SpectralAxis(np.arange(1000.0, 1657.0)))
    np.testing.assert_allclose(plastics.spectrum[[0, 160], 0], [0.65842, 0.46894])
    assert plastics.sizes["sample"] == 225 and len(set(plastics.group.values)) == 70
    assert len(set(plastics.group.values[:20])) == 1


def test_groups_join_by_name_and_by_shape_and_through_both():
    spectra = np.array([[1, 0, 0], [0, 1, 0], [0, 5, 0.04], [0, 1, 0.03], [0, 0, 1]])
    assert list(merged_groups(["a", "a", "b", "c", "d"], spectra, 0.01)) == ["a", "a", "a", "c", "d"]
