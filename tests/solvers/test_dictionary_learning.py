import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from prismless import InputError
from prismless.solvers import lasso, learn_dictionary

every_algorithm = pytest.mark.parametrize("algorithm", ["mod", "ksvd", "odl", "nmf"])
RNG = np.random.default_rng(0)
PLANTED = RNG.uniform(size=(8, 30)) ** 6
PLANTED /= np.linalg.norm(PLANTED, axis=1, keepdims=True)
SPECTRA = (RNG.uniform(0.5, 1, (600, 8)) * (RNG.uniform(size=(600, 8)) < 0.15)) @ PLANTED


@every_algorithm
def test_planted_atoms_are_found(algorithm):
    learned = learn_dictionary(SPECTRA, 12, 0.1, algorithm, passes=40)
    assert np.abs(PLANTED @ learned.x).max(axis=1).min() > 0.99
    assert_allclose(np.linalg.norm(learned.x, axis=0), 1)
    assert learned.converged


@every_algorithm
def test_the_reported_objective_is_that_of_the_lasso(algorithm):
    learned = learn_dictionary(SPECTRA, 12, 0.05, algorithm, passes=25)
    codes = lasso(learned.x, SPECTRA, 0.05).x
    objective = np.square(SPECTRA - codes @ learned.x.T).sum() / 2 + 0.05 * np.abs(codes).sum()
    assert learned.objective[-1] == pytest.approx(objective / len(SPECTRA), rel=5e-3)
    assert learned.objective[-1] < 0.9 * learned.objective[0]


def test_nmf_atoms_are_never_negative():
    assert learn_dictionary(SPECTRA - 0.02, 6, 0.01, "nmf", passes=3).x.min() >= 0


@every_algorithm
def test_the_seed_decides_and_the_units_do_not(algorithm):
    def learn(scale, seed):
        return learn_dictionary(scale * SPECTRA[:100], 10, scale * 0.05, algorithm, 2, seed).x

    assert_array_equal(learn(1, 0), learn(1, 0))
    assert not np.allclose(learn(1, 0), learn(1, 1))
    for scale in (1e-12, 1e12):
        assert_allclose(learn(scale, 0), learn(1, 0), atol=1e-6)


@every_algorithm
def test_fewer_spectra_than_atoms(algorithm):
    spectra = np.vstack([PLANTED[:2], PLANTED[:1], np.zeros(30)])
    atoms = learn_dictionary(spectra, 40, 1e-3, algorithm).x
    assert_allclose(lasso(atoms, spectra, 1e-6).x @ atoms.T, spectra, atol=1e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.zeros((3, 3)), 2, 0.1), "zero everywhere"),
        ((SPECTRA, 0, 0.1), "atoms and passes"),
        ((SPECTRA, 2, 0.1, "kvsd"), "did you mean 'ksvd'"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        learn_dictionary(*arguments)
