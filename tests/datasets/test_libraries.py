import numpy as np
import pandas as pd
import pytest

from prismless.arrays.axis import SpectralAxis
from prismless.datasets import load
from prismless.instruments.devices.filter_array import PAPER_AXIS

INFRARED = SpectralAxis(np.linspace(1350, 600, 256), "wavenumber")


@pytest.mark.parametrize(
    ("name", "axis", "spectra", "groups"),
    [
        ("usgs", PAPER_AXIS, 1469, 537),
        ("munsell_glossy_5nm", PAPER_AXIS, 1600, 1600),
        ("munsell_matt", PAPER_AXIS, 1268, 1268),
        ("lamps", PAPER_AXIS, 106, 55),
        ("usgs_thermal", INFRARED, 381, 201),
        ("sfpi_measured", INFRARED, 83, 31),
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
