import numpy as np
import pytest
from scipy import optimize, stats

from prismless.analysis import metrics, resolution
from prismless.instruments.instrument import Instrument
from prismless.instruments.noise import simulate


def test_errors_match_their_closed_forms():
    truth = np.array([[2.0, 0.0], [2.0, 0.0], [2.0, 0.0]])
    found = metrics.errors(truth, np.array([[2.0, 2.0], [2.0, 0.0], [np.nan, 1.0]]))
    np.testing.assert_allclose(found["rmse"], [2**0.5, 0, 2**0.5])
    np.testing.assert_allclose(found["psnr_db"], [10 * np.log10(2), 100, 10 * np.log10(2)])
    np.testing.assert_allclose(found["relative_l2"], [1, 0, 1])
    np.testing.assert_allclose(found["angle_deg"], [45, 0, 90], atol=1e-5)


def test_a_true_interval_covers_and_beats_a_constant_one():
    rng = np.random.default_rng(0)
    std = np.geomspace(0.1, 3, 200) * np.ones((500, 1))
    found = metrics.interval_quality(std * rng.standard_normal(std.shape), 0 * std, -1.96 * std, 1.96 * std)
    assert found["coverage"].mean() == pytest.approx(0.95, abs=0.003)
    assert found["interval_score"].mean() == pytest.approx(80 * stats.norm.pdf(1.96) * std.mean(), rel=0.02)
    assert found["interval_score"].mean() < 0.7 * found["constant_interval_score"].mean()


def lines(spacing, width=3.0, centre=50.3):
    return resolution.line_spectra(100, np.array([centre]), np.array([spacing], dtype=float), width)[0]


def test_lines_are_resolved_by_a_dip_and_measured_by_their_half_maximum():
    assert resolution.examine(lines(6), 50.3, 6, 3) == {"resolved": 1, "false_peaks": 0}
    assert resolution.examine(lines(6, width=8), 50.3, 6, 3) == {"resolved": 0, "false_peaks": 0}
    assert resolution.examine(np.zeros(100), 50.3, 0, 3)["resolved"] == 0
    found = resolution.examine(lines(0, 9, 51.3) + 0.3 * lines(0, centre=12), 50.3, 0, 3)
    expected = {"resolved": 1, "false_peaks": 1, "position_error": 1, "width_error": 6}
    assert found == pytest.approx(expected, abs=0.06)


def test_a_lucky_small_spacing_does_not_count():
    spacing = np.array([0, 4, 6, 8, 10.0])
    assert resolution.smallest_resolved(spacing, np.array([1, 1, 0, 1, 1], bool)) == 8
    assert np.isnan(resolution.smallest_resolved(spacing, np.array([1, 1, 1, 1, 0], bool)))


def test_least_squares_reaches_the_cramer_rao_bound():
    rng = np.random.default_rng(2)
    instrument = Instrument(rng.uniform(size=(20, 100)), wavelength=np.arange(500, 600))

    def readings(_, first, second, height, other_height):
        return instrument.measure(height * lines(0, centre=first) + other_height * lines(0, centre=second))

    noisy = simulate(instrument, np.tile(lines(5), (300, 1)), 50, rng)
    fits = np.array([optimize.curve_fit(readings, None, row, [47.8, 52.8, 1, 1])[0] for row in noisy])
    bound = resolution.spacing_deviation(instrument, np.array([50.3]), 5, 3, 50, "readings")
    assert np.std(fits[:, 1] - fits[:, 0]) == pytest.approx(bound[0], rel=0.12)
