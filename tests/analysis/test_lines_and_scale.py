import numpy as np
import pytest
from scipy.optimize import nnls
from sklearn.metrics import r2_score

from prismless.analysis import metrics
from prismless.analysis.resolution import examine_lines
from prismless.arrays.axis import SpectralAxis
from prismless.arrays.profiles import gaussian

NM = np.linspace(1550, 1570, 801)


def lines(*positions, width=0.1):
    return sum(gaussian((NM - position) / width) for position in positions)


def test_the_free_scale_is_non_negative_least_squares():
    truth, estimate = np.random.default_rng(100).standard_normal((2, 20, 7))
    expected = [nnls(row[:, None], target)[0][0] for row, target in zip(estimate, truth, strict=True)]
    np.testing.assert_allclose(metrics.free_scale(truth, estimate), expected, atol=1e-12)
    assert metrics.free_scale(np.ones((2, 2)), np.array([[0, 0], [np.nan, 1]])).tolist() == [0, 0]


def test_r_squared_matches_scikit_learn():
    truth, estimate = np.random.default_rng(101).standard_normal((2, 5, 30))
    expected = r2_score(truth.T, estimate.T, multioutput="raw_values")
    np.testing.assert_allclose(metrics.r_squared(truth, estimate), expected)


@pytest.mark.parametrize("axis", [SpectralAxis(NM), SpectralAxis(1e7 / NM, "wavenumber")])
def test_known_lines_are_found_between_bands_at_any_scale(axis):
    found = examine_lines(1e-9 * lines(1559.81, 1560.21), axis, [1560.2, 1559.8])
    assert found == pytest.approx({"resolved": 1, "position_error": 0.01}, abs=1e-3)


@pytest.mark.parametrize(
    "spectrum",
    [
        lines(1559.8, 1560.2, width=0.5),
        lines(1559.8),
        lines(1559.8, 1560.2) + 2 * lines(1555),
        lines(1560.2, 1560.6),
        0 * NM,
        np.nan * NM,
    ],
    ids=["merged", "one missing", "false peak", "shifted", "dark", "failed"],
)
def test_what_is_not_resolved_still_has_an_error(spectrum):
    found = examine_lines(spectrum, SpectralAxis(NM), [1559.8, 1560.2])
    assert found["resolved"] == 0
    assert 0.1 < found["position_error"] <= 20
