import numpy as np
import pytest
from scipy.optimize import brentq

import prismless as pl
from prismless.analysis.datasheet import datasheet, usable_range
from prismless.arrays.profiles import FWHM_PER_SIGMA, gaussian
from prismless.model.examples import prepare

# The full width at half maximum of sin(πx) / (πx).
SINC_WIDTH = 2 * brentq(lambda x: np.sinc(x) - 0.5, 0.1, 1)


def gaussian_channels(centres, width, nm):
    response = gaussian((nm - np.asarray(centres)[:, None]) / width) * np.abs(np.gradient(nm))
    return pl.Instrument(response, wavelength=nm)


@pytest.mark.parametrize("nm", [np.arange(400.0, 1001), 1e7 / np.linspace(1e4, 2.5e4, 1500)])
def test_gaussian_channels_match_their_closed_forms(nm):
    width, pitch, span = 12.0, 2.0, 600.0
    sheet = datasheet(gaussian_channels(np.arange(400, 1001, pitch), width, nm), [30, 60])
    sigma = width / FWHM_PER_SIGMA
    # The autocorrelation is √2 times as wide as a channel, and stands on the square of the channel's mean.
    floor = 2 * np.sqrt(np.pi) * sigma / span
    expected = np.sqrt(2) * width * np.sqrt(-np.log2((1 + floor) / 2))
    assert sheet.correlation_width == pytest.approx(expected, rel=0.01)
    assert sheet.cosines[100, 101] == pytest.approx(np.exp(-((pitch / sigma) ** 2) / 4), abs=1e-3)
    for snr_db, row in sheet.performance.iterrows():
        # The channels pass each spatial frequency up to the one at which their transform meets the noise.
        power = 2 * np.sqrt(np.pi) * sigma / pitch * 10 ** (snr_db / 10)
        cutoff = np.sqrt(np.log(power)) / (2 * np.pi * sigma)
        assert row["resolution"] == pytest.approx(SINC_WIDTH / (2 * cutoff), rel=0.02)
        assert row["independent_channels"] == pytest.approx(2 * cutoff * span, rel=0.03)


def test_separate_channels_resolve_their_own_width():
    sheet = datasheet(gaussian_channels(np.arange(430, 1000, 60), 12, np.arange(400.0, 1001)), 60)
    assert sheet.performance["resolution"].item() == pytest.approx(12, rel=0.01)
    assert sheet.performance["independent_channels"].item() == 10


@pytest.mark.parametrize("offset", [False, True])
def test_a_fourier_spectrometer_matches_its_closed_forms(offset):
    per_cm, longest_cm = np.linspace(7000, 6000, 1001), 0.05
    paths = (np.arange(800) + 0.5) / 800 * longest_cm
    response = 1 + np.cos(2 * np.pi * paths[:, None] * per_cm)
    sheet = datasheet(pl.Instrument(response, wavenumber=per_cm, offset=offset), 0)
    expected = SINC_WIDTH / (2 * longest_cm)
    assert sheet.correlation_width == pytest.approx(expected, rel=0.02)
    row = sheet.performance.iloc[0]
    assert row["resolution"] == pytest.approx(expected, rel=0.02)
    assert row["bandwidth_to_resolution"] == pytest.approx(1000 / expected, rel=0.02)
    assert row["independent_channels"] == pytest.approx(2 * longest_cm * 1000, abs=2)


def test_blind_bands_and_dead_and_duplicate_channels_are_found_at_any_scale():
    nm, rng = np.arange(400.0, 701), np.random.default_rng(100)
    response = rng.uniform(size=(8, len(nm))) * ((nm >= 450) & (nm <= 620))
    response[2] *= 1e-3
    response[6] = 3 * response[1] * rng.normal(1, 0.003, len(nm))
    sheet = datasheet(pl.Instrument(1e-12 * response, wavelength=nm), 40)
    assert sheet.axis.values[[0, -1]].tolist() == [450, 620]
    assert (sheet.dead.tolist(), sheet.duplicates.tolist()) == ([2], [[1, 6]])
    assert sheet.performance["independent_channels"].item() == 6


def test_a_flat_channel_has_no_resolution():
    sheet = datasheet(pl.Instrument(np.full((1, 50), 0.1), wavelength=np.arange(400, 450)), 40)
    assert np.isnan([sheet.correlation_width, sheet.performance["resolution"].item()]).all()


@pytest.mark.parametrize("last", [700, 455])
def test_tuning_counts_errors_on_the_usable_range(last):
    """The second instrument is blind in over nine tenths of its bands."""
    nm = np.arange(300.0, 1000)
    response = np.array([abs(nm - centre) < 10 for centre in range(450, last + 1, 5)])
    instrument = pl.Instrument(response, wavelength=nm)
    assert usable_range(instrument) == (441, last + 9)
    assert np.array_equal(nm[prepare(instrument).scored], np.arange(441, last + 10))
