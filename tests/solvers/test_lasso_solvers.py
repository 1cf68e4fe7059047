import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LassoLars

from prismless import InputError
from prismless.solvers import l1_ls, lasso


def objective(matrix, readings, penalty, x):
    return np.square(x @ matrix.T - readings).sum(axis=-1) / 2 + penalty * np.abs(x).sum(axis=-1)


def share_of_largest(matrix, readings, share):
    return share * np.abs(readings @ matrix).max(axis=1)


@pytest.mark.parametrize("share", [0.3, 1e-3, 1e-6])
def test_lasso_meets_the_optimality_conditions(problem, share):
    matrix, readings = problem
    penalty = share_of_largest(matrix, readings, share)
    found = lasso(matrix, readings, penalty)
    pull = (readings - found.x @ matrix.T) @ matrix / penalty[:, None]
    assert found.converged.all()
    assert np.abs(pull).max() <= 1 + 1e-6
    assert_allclose(pull[found.x != 0], np.sign(found.x[found.x != 0]), atol=1e-6)


def test_lasso_matches_least_angle_regression():
    rng = np.random.default_rng(0)
    matrix, readings = rng.standard_normal((20, 60)), rng.standard_normal((5, 20))
    peer = LassoLars(0.1 / 20, fit_intercept=False).fit(matrix, readings.T).coef_
    assert_allclose(lasso(matrix, readings, 0.1).x, peer, atol=1e-9)


def test_lasso_without_a_penalty_is_least_squares(problem):
    matrix, readings = problem
    found = lasso(matrix, readings, 0)
    assert_allclose(found.x @ matrix.T, readings @ (matrix @ np.linalg.pinv(matrix)), atol=1e-7)


@pytest.mark.parametrize("share", [0.3, 1e-3, 1e-6])
@pytest.mark.parametrize("tolerance", [1e-2, 1e-4])
def test_l1_ls_stops_within_its_gap(problem, share, tolerance):
    matrix, readings = problem
    penalty = share_of_largest(matrix, readings, share)
    found = l1_ls(matrix, readings, penalty, tolerance)
    reached = objective(matrix, readings, penalty, found.x)
    best = objective(matrix, readings, penalty, lasso(matrix, readings, penalty).x)
    assert found.converged.all()
    assert (1 - best / reached <= 1.001 * found.criterion + 1e-9).all()


def test_l1_ls_says_when_it_ran_out_of_steps():
    rng = np.random.default_rng(0)
    found = l1_ls(rng.standard_normal((10, 30)), rng.standard_normal(10), 0.01, max_steps=2)
    assert not found.converged
    assert found.criterion > 1e-3


@pytest.mark.parametrize("solve", [lasso, l1_ls])
class TestBoth:
    def test_the_identity_gives_soft_thresholding(self, solve):
        found = solve(np.eye(4), [3, -2, 0.5, 0], 1)
        assert_allclose(found.x, [2, -1, 0, 0], atol=5e-3)
        assert found.converged.shape == ()

    @pytest.mark.parametrize(("gain", "size"), [(1e-12, 1e12), (1e12, 1e-12), (1e12, 1e12), (1e-12, 1e-12)])
    def test_units_only_scale_the_fit(self, solve, problem, gain, size):
        matrix, readings = problem
        penalty = share_of_largest(matrix, readings, 0.01)
        scaled = solve(gain * matrix, size * readings, gain * size * penalty)
        expected = solve(matrix, readings, penalty).x @ matrix.T
        assert_allclose(scaled.x @ matrix.T * gain / size, expected, atol=1e-7 * np.abs(expected).max())

    def test_rows_do_not_depend_on_each_other(self, solve):
        rng = np.random.default_rng(1)
        matrix, readings = rng.standard_normal((8, 20)), rng.standard_normal((140, 8))
        assert_allclose(solve(matrix, readings, 0.1).x[-1], solve(matrix, readings[-1], 0.1).x, atol=1e-9)

    @pytest.mark.parametrize(("gain", "size", "penalty"), [(0, 1, 1), (1, 0, 1), (1, 1, 10)])
    def test_zero_is_found_when_it_is_the_answer(self, solve, gain, size, penalty):
        found = solve(np.full((3, 4), gain), np.full(3, size), penalty)
        assert found.converged
        assert not found.x.any()

    @pytest.mark.parametrize(
        ("matrix", "readings", "penalty", "message"),
        [
            ([1, 2], [1], 1, "D must be a matrix"),
            (np.eye(2), [1, 2, 3], 1, "must hold 2 values"),
            (np.eye(2), [1, np.nan], 1, "Y has nan"),
            (np.eye(2), [1, 2], -1, "penalty must be"),
            (np.eye(2), [[1, 2]], [1, 2], "one for each row"),
        ],
    )
    def test_bad_input_is_named(self, solve, matrix, readings, penalty, message):
        with pytest.raises(InputError, match=message):
            solve(matrix, readings, penalty)
