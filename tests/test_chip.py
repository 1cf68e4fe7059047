"""`auto` on a real on-chip spectrometer, with one calibration and no example spectra."""

import numpy as np
import pytest
from scipy.signal import find_peaks

import prismless as pl

NM = np.linspace(1550, 1570, 801)
# The reference analyser reads this much too high.
REFERENCE_SHIFT_NM = 0.7


@pytest.fixture(scope="module")
def reconstruct(data_dir):
    response = np.loadtxt(data_dir / "chip/A1.csv", delimiter=",", skiprows=1)
    model = pl.fit("auto", pl.Instrument(response, wavelength=NM))
    return lambda name: (
        model.reconstruct(np.loadtxt(data_dir / "chip" / name, skiprows=1, usecols=1)).spectrum.values
    )


def test_broadband_sources_match_the_reference_analyser(reconstruct, data_dir):
    scores = []
    for source in ("MZI1", "MZI1MZI2"):
        nm, power = np.loadtxt(data_dir / f"chip/{source}.CSV", delimiter=",", skiprows=29).T
        truth = np.interp(NM, nm - REFERENCE_SHIFT_NM, power)
        for repeat in ("v1", "v2"):
            found = reconstruct(f"interferogram_{source}_{repeat}.txt")
            found = found * (found @ truth) / (found @ found)
            scores.append(1 - np.sum((found - truth) ** 2) / np.sum((truth - truth.mean()) ** 2))
    print("R²:", np.round(scores, 3))
    assert np.mean(scores) >= 0.92


def test_two_lasers_are_resolved(reconstruct):
    for spacing in (0.2, 0.3, 0.4, 0.5, 5.0, 10.0, 15.0):
        found = reconstruct(f"2laser_dlambda={spacing}nm_v1.txt")
        maxima = find_peaks(found)[0]
        left, right = np.sort(maxima[np.argsort(found[maxima])[-2:]])
        assert NM[[left, right]] == pytest.approx([1560 - spacing / 2, 1560 + spacing / 2], abs=0.05 + 1e-9)
        assert found[left:right].min() < 0.5 * min(found[left], found[right])
