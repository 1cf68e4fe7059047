import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import prismless as pl
from prismless.arrays.axis import SpectralAxis
from prismless.arrays.rows import rms
from prismless.methods import Batch, Sensing, registry
from prismless.methods.atoms import line_shapes, resolution_elements, spaced_gaussians
from prismless.methods.contract import Trial
from prismless.methods.dictionaries import dictionary_of, representation_error
from prismless.optics.planck import exitance_on
from prismless.solvers import compound_projection, lasso, projected_gradient
from prismless.solvers.differences import second_difference
from prismless.solvers.search import climb

RNG = np.random.default_rng(0)
INSTRUMENT = pl.Instrument(RNG.uniform(size=(12, 40)), wavenumber=np.linspace(1300, 700, 40))
SENSING = Sensing.of(INSTRUMENT)
A = SENSING.matrix
SPECTRA = np.exp(-(((np.arange(40) - RNG.uniform(0, 40, (60, 1))) / RNG.uniform(2, 6, (60, 1))) ** 2))
READINGS = SPECTRA[:4] @ A.T / rms(SPECTRA[:4] @ A.T)[:, None] + 0.01 * RNG.standard_normal((4, 12))


def solve(name, **settings):
    estimate = registry.create(name, **settings).solver({}, SENSING)(Batch(READINGS, np.full(4, 0.01)))
    return estimate.spectrum, np.all(estimate.converged)


def atoms_of(name):
    atoms = registry.create(name).atoms_for({}, INSTRUMENT)
    return np.eye(40) if atoms is None else atoms


@pytest.fixture(scope="module")
def camera():
    return pl.instruments.sfpi()


@pytest.mark.parametrize(
    ("name", "strength"),
    [("nmf_direct", 1e-3), ("nmf_gaussian_smooth", 1e-3), ("nmf_tmm_smooth", 1e-3), ("nmf_tmm", 0)],
)
def test_nmf_reaches_the_optimum_of_the_posts_objective(name, strength):
    atoms = atoms_of(name)
    penalty = np.sqrt(strength) * np.linalg.norm(A @ atoms) * second_difference(atoms.shape[1])
    stacked = np.vstack([A @ atoms, penalty])
    peer = [optimize.nnls(stacked, np.pad(row, (0, len(penalty))))[0] for row in READINGS]
    spectra, converged = solve(name, strength=strength, ends="zero")
    assert converged
    assert_allclose(spectra, peer @ atoms.T, atol=1e-7)


@pytest.mark.parametrize("dictionary", ["none", "gaussian", "tmm", "blackbody"])
@pytest.mark.parametrize("penalty", ["none", "smooth", "ridge"])
def test_a_looser_constraint_never_fits_the_readings_worse(dictionary, penalty):
    settings = {"dictionary": dictionary, "penalty": penalty, "strength": 1e-10, "steps": 10**14}
    tight, compound, free = (
        rms(solve("nmf_direct", constraint=constraint, **settings)[0] @ A.T - READINGS)
        for constraint in ("coefficients", "spectrum", "none")
    )
    assert (free <= compound + 1e-4).all()
    assert (compound <= tight + 1e-4).all()


def test_the_posts_algorithm_approaches_the_same_optimum():
    settings = {"strength": 0.1, "ends": "zero"}
    slow, converged = solve("nmf_direct", algorithm="post", steps=20_000, **settings)
    assert converged
    assert_allclose(slow, solve("nmf_direct", **settings)[0], atol=1e-3)
    assert not solve("nmf_direct", algorithm="post", steps=10, **settings)[1]


@pytest.mark.parametrize("name", ["nmf_gaussian_free", "nmf_tmm_free"])
def test_free_variants_are_the_posts_steps_stopped_early(name):
    atoms = atoms_of(name)
    expected = projected_gradient(A @ atoms, READINGS, 300, project=None).x @ atoms.T
    assert_allclose(solve(name, steps=300)[0], expected, atol=1e-9)


@pytest.mark.parametrize("name", ["nmf_tmm_compound", "nmf_blackbody_compound"])
def test_the_compound_constraint_binds_the_spectrum(name):
    spectra, converged = solve(name, strength=1e-6)
    assert converged
    assert spectra.min() == pytest.approx(0, abs=1e-7)
    assert solve(name, strength=1e-6, constraint="none")[0].min() < -0.01

    atoms = atoms_of(name)
    expected = projected_gradient(A @ atoms, READINGS, 50, 0, compound_projection(atoms, 10)).x @ atoms.T
    assert_allclose(solve(name, algorithm="post", steps=50, strength=0)[0], expected, atol=1e-9)


@pytest.mark.parametrize(("algorithm", "tolerance"), [("exact", 1e-6), ("l1_ls", 1e-2)])
def test_sparse_recovery_solves_the_lasso(algorithm, tolerance):
    atoms = atoms_of("l1_gaussian2")
    penalty = 0.5 * 0.01 * rms(np.linalg.norm(A @ atoms, axis=0))
    spectra, converged = solve("l1_gaussian2", penalty=0.5, algorithm=algorithm, tolerance=1e-5)
    assert converged
    assert_allclose(spectra, lasso(A @ atoms, READINGS, penalty).x @ atoms.T, atol=tolerance)


def test_leaving_out_weak_directions_hardly_changes_the_result(camera):
    spectra = pl.datasets.load("thermal_lines", camera.axis, 8).spectrum.values
    few, every = (
        pl.fit("l1_gaussian2", camera, snr_db=50, penalty=0.3, algorithm="exact", **settings)
        .reconstruct(camera.measure(spectra))
        .spectrum.values
        for settings in ({}, {"cutoff": 0})
    )
    assert 0 < rms(few - every).mean() < 0.05 * rms(every - spectra).mean()


@pytest.mark.parametrize("order", [0, 1, 2])
def test_tikhonov_solves_its_normal_equations(order):
    differences = np.diff(np.eye(40), order, axis=0)
    expected = np.linalg.solve(A.T @ A + 0.03**2 * differences.T @ differences, A.T @ READINGS.T).T
    assert_allclose(solve("tikhonov", weight=3, order=order)[0], expected, atol=1e-5)
    operator = registry.create("tikhonov", weight=3, order=order).operator({}, SENSING, 0.01)
    assert_allclose(READINGS @ operator, expected, atol=1e-5)


def test_elastic_d1_meets_its_optimality_conditions():
    x, converged = solve("elastic_d1", strength=1e-3, l1=2, l2=0.1)
    slope = np.diff(np.eye(40), axis=0)
    gradient = (x @ A.T - READINGS) @ A + 1e-3 * (2 + 0.1 * x + 0.9 * x @ slope.T @ slope)
    assert converged
    assert 0 < (x == 0).mean() < 1
    assert_allclose(np.minimum(x, gradient), 0, atol=1e-10)


def test_nnls_matches_scipy():
    spectra, converged = solve("nnls")
    assert converged
    assert spectra.min() == 0
    # Where many spectra fit exactly, only their readings are fixed.
    assert_allclose(spectra @ A.T, [A @ optimize.nnls(A, row)[0] for row in READINGS], atol=1e-7)


@pytest.mark.parametrize("inflation", [1.0, 1.4])
def test_gaussian_gcv_matches_a_loop_over_hat_matrices_and_scipy(inflation):
    atoms = spaced_gaussians(INSTRUMENT.axis, 8)
    matrix, ridged = A @ atoms, np.eye(atoms.shape[1])
    ridges = 10 ** np.arange(-11, 3.01, 1 / 8) * np.linalg.norm(matrix, 2) ** 2
    hats = np.array(
        [matrix @ np.linalg.solve(matrix.T @ matrix + ridge * ridged, matrix.T) for ridge in ridges]
    )
    freedom = 12 - inflation * np.trace(hats, axis1=1, axis2=2)
    spectra, converged = solve("gaussian_gcv", width=8, inflation=inflation)
    assert converged
    for found, row in zip(spectra, READINGS, strict=True):
        ridge = ridges[np.argmin(np.where(freedom > 0, rms(row - hats @ row) / freedom, np.inf))]
        weights = optimize.nnls(np.vstack([matrix, ridge**0.5 * ridged]), np.pad(row, (0, len(ridged))))[0]
        assert_allclose(found, atoms @ weights, atol=1e-4)


def test_gaussian_gcv_gives_the_same_by_either_solver(monkeypatch):
    expected = solve("gaussian_gcv", width=4, inflation=1.4)[0]
    monkeypatch.setattr("prismless.methods.families.gcv._MOST_FOR_ACTIVE_SET", 0)
    assert_allclose(solve("gaussian_gcv", width=4, inflation=1.4)[0], expected, atol=0.01 * expected.max())


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("elastic_d1", {"l1": 2, "l2": 0.1}),
        ("nmf_direct", {"ends": "zero"}),
        ("nmf_direct", {"penalty": "ridge", "ends": "zero"}),
        ("nmf_gaussian_smooth", {}),
    ],
)
def test_penalised_methods_give_the_same_by_either_solver(monkeypatch, name, settings):
    expected = solve(name, strength=1e-3, **settings)[0]
    monkeypatch.setattr("prismless.solvers.banded._MOST_FOR_ACTIVE_SET", 0)
    found, converged = solve(name, strength=1e-3, **settings)
    assert converged
    assert 0 < np.abs(found - expected).max() < 2e-3 * expected.max()


@pytest.mark.parametrize("name", ["nmf_direct", "elastic_d1", "gaussian_gcv", "sparse_smooth"])
def test_a_finer_grid_is_tuned_as_well(name):
    def error(bands):
        rng, place = np.random.default_rng(100), np.linspace(0, 1, bands)
        response = np.sin(rng.uniform(2, 20, (8, 1)) * place + rng.uniform(0, 3, (8, 1))) ** 2
        spectra = np.exp(-(((place - rng.uniform(size=(24, 1))) / rng.uniform(0.1, 0.3, (24, 1))) ** 2))
        sensing = Sensing.of(pl.Instrument(response, wavelength=400 + 300 * place))
        spectra /= rms(spectra @ sensing.matrix.T)[:, None]
        batch = Batch(spectra @ sensing.matrix.T + rng.normal(0, 0.01, (24, 8)), np.full(24, 0.01))
        trial, method = Trial(sensing, batch, spectra, 1 / rms(spectra), place >= 0), registry.create(name)
        return trial.error(
            method.model_copy(update=method.tune({}, trial)).solver({}, sensing)(batch).spectrum
        )

    assert error(2000) < 1.1 * error(200)


def test_tv_matches_cvxpy():
    x = cp.Variable(40, nonneg=True)
    penalties = 0.01**2 * (30 * cp.norm1(cp.diff(x)) + 5 * cp.sum_squares(x) / 2)
    cp.Problem(cp.Minimize(cp.sum_squares(A @ x - READINGS[0]) / 2 + penalties)).solve(cp.CLARABEL)
    assert_allclose(solve("tv", penalty=30, ridge=5, gap=1e-7)[0][0], x.value, atol=1e-3)


@pytest.mark.parametrize("order", [1, 2])
def test_sparse_smooth_matches_cvxpy_on_lines_and_continuum_together(order):
    method = registry.create("sparse_smooth", width=4, strength=0.5, penalty=0.7, order=order)
    parts = method.parts(SENSING)
    lines, continuum = cp.Variable(parts.atoms.shape[1], nonneg=True), cp.Variable(40)
    x = parts.atoms @ lines + continuum
    penalties = 0.7 * 0.01 * parts.unit * cp.sum(lines) + 0.5 * cp.sum_squares(cp.diff(continuum, order)) / 2
    cp.Problem(cp.Minimize(cp.sum_squares(A @ x - READINGS[0]) / 2 + penalties)).solve(cp.CLARABEL)
    assert lines.value.max() > 0.1
    assert_allclose(
        method.solver({}, SENSING)(Batch(READINGS, np.full(4, 0.01))).spectrum[0], x.value, atol=1e-3
    )


@pytest.mark.parametrize(
    ("name", "knob"), [("nmf_direct", "strength"), ("elastic_d1", "strength"), ("tv", "penalty")]
)
def test_tuning_comes_near_the_best_of_an_exact_scan(name, knob):
    readings = (
        SPECTRA @ A.T + np.random.default_rng(1).normal(0, 0.01, (60, 12)) * rms(SPECTRA @ A.T)[:, None]
    )
    size = rms(readings)[:, None]
    batch = Batch(readings / size, np.full(60, 0.01))
    trial, method = (
        Trial(SENSING, batch, SPECTRA / size, size[:, 0], np.ones(40, bool)),
        registry.create(name),
    )

    def error(settings):
        return trial.error(method.model_copy(update=settings).solver({}, SENSING)(batch).spectrum)

    assert error(method.tune({}, trial)) < 1.02 * min(error({knob: value}) for value in method.knobs[knob])


def test_the_search_follows_a_valley_whose_walls_stop_each_knob_alone():
    def error(at):
        return 1 + 5 * abs(at["strength"] + at["width"] - 12) + abs(at["width"] - 3) + at["ends"]

    knobs = {"strength": range(12), "ends": [0, 1], "width": range(12)}
    found = climb(error, knobs, {"strength": 3, "ends": 1, "width": 9}, plateau=0.02)
    assert found == {"strength": 9, "ends": 0, "width": 3}


def test_planck_finds_temperature_and_size(camera):
    kelvin = np.array([250.0, 333.3, 600.0, 1500.0])
    spectra = 0.8 * exitance_on(camera.axis, kelvin)
    result = pl.fit("planck", camera).reconstruct(camera.measure(spectra) + 17)
    assert_allclose(result.temperature, kelvin, rtol=1e-4)
    assert_allclose(result.spectrum, spectra, rtol=1e-4)


@pytest.mark.parametrize("name", ["planck", "nmf_blackbody_compound"])
def test_planck_curves_are_refused_in_the_visible(name):
    with pytest.raises(pl.InputError, match="thermal infrared"):
        pl.fit(name, INSTRUMENT.replace(wavelength=np.linspace(400, 700, 40)))


def full_width(atoms):
    return atoms.sum(axis=0) / atoms.max(axis=0) / np.sqrt(np.pi / (4 * np.log(2)))


@pytest.mark.parametrize("bands", [350, 700])
def test_the_papers_basis_is_square_and_scales_with_the_grid(bands):
    atoms = line_shapes(SpectralAxis(np.linspace(500, 849, bands)), (6, 11, 17, 25, 36, 50, 120))
    assert atoms.shape == (bands, bands)
    assert full_width(atoms)[10] == pytest.approx(6 * bands / 350, rel=0.02)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("nmf_gaussian_smooth", {"strength": 1e3, "ends": "free", "width": 0.5}),
        ("nmf_gaussian", {"penalty": "ridge", "strength": 1e-4, "width": 0.5}),
        ("nmf_gaussian_free", {"steps": 3000, "width": 0.5}),
        ("l1_gaussian2", {"penalty": 0.1}),
    ],
)
def test_on_a_fine_grid_fewer_atoms_give_the_same_spectra(name, settings, monkeypatch):
    nm = np.linspace(400, 700, 1100)
    response = np.exp(-(((nm - np.linspace(400, 700, 12)[:, None]) / 25) ** 2))
    instrument = pl.Instrument(response, wavelength=nm)
    reading = response @ (0.3 + np.exp(-(((nm - 530) / 30) ** 2)))

    def answer():
        model = pl.fit(name, instrument, snr_db=40, **settings)
        return dictionary_of(model).shape[1], model.reconstruct(reading)["spectrum"].values

    monkeypatch.setattr("prismless.methods.atoms._AMPLE_ATOMS", 350)
    few, found = answer()
    monkeypatch.setattr("prismless.methods.atoms._AMPLE_ATOMS", 1100)
    every, expected = answer()
    assert few <= every / 2 and rms(found - expected) < 0.02 * rms(expected)


def test_the_compound_method_survives_a_matrix_that_dips_below_zero():
    nm = np.linspace(400, 800, 81)
    response = np.exp(-(((nm - np.linspace(430, 620, 8)[:, None]) / 20) ** 2))
    measured = response + np.random.default_rng(0).normal(0, 1e-4, response.shape)
    spectrum = response.sum(axis=0)
    model = pl.fit("nmf_tmm_compound", pl.Instrument(measured, wavelength=nm), strength=1e-6)
    result = model.reconstruct(response @ spectrum)
    assert result["converged"] and rms(result["spectrum"].values - spectrum) < 0.01 * rms(spectrum)


def test_two_of_seven_widths_differ_between_the_bases():
    first, second = (set(registry.create(f"l1_gaussian{number}").widths) for number in (1, 2))
    assert (len(first), len(second), len(first & second)) == (7, 7, 5)


def test_the_posts_gaussians_are_as_wide_as_the_resolution(camera):
    widths = full_width(resolution_elements(camera, 1.5)) * camera.axis.widths
    assert_allclose(widths[50:-50], 1.5 * camera.physics["resolution"][50:-50], rtol=1e-3)


def test_tuning_follows_the_noise_and_keeps_given_settings():
    clean, noisy = (
        pl.fit("nmf_gaussian_smooth", INSTRUMENT, SPECTRA + 0.3, snr_db=level, width=0.5).levels[0].settings
        for level in (80, 20)
    )
    assert noisy["strength"] > 100 * clean["strength"]
    assert "width" not in clean


@pytest.mark.parametrize("name", ["l1_ksvd", "l1_mod", "l1_odl", "nmf_learned"])
def test_learned_dictionaries_beat_the_pseudo_inverse(name):
    learned, plain = (
        pl.fit(method, INSTRUMENT, SPECTRA[10:], snr_db=80).reconstruct(INSTRUMENT.measure(SPECTRA[:10]))
        for method in (name, "pinv")
    )
    assert (
        rms(learned.spectrum.values - SPECTRA[:10]).mean()
        < 0.2 * rms(plain.spectrum.values - SPECTRA[:10]).mean()
    )


def test_representation_error_follows_the_constraint():
    models = [pl.fit(name, INSTRUMENT, snr_db=40) for name in ("nmf_tmm", "nmf_tmm_compound", "nmf_tmm_free")]
    atoms = dictionary_of(models[0])
    coefficients, spectrum, free = (representation_error(model, SPECTRA[:5]) for model in models)
    assert_allclose(coefficients, [optimize.nnls(atoms, row)[1] / np.sqrt(40) for row in SPECTRA[:5]])
    assert_allclose(free, np.sqrt(np.linalg.lstsq(atoms, SPECTRA[:5].T)[1] / 40))
    assert (free < spectrum).all()
    assert (spectrum < coefficients).all()


@pytest.mark.parametrize("name", ["nmf_direct", "pinv"])
def test_methods_without_a_dictionary_say_so(name):
    model = pl.fit(name, INSTRUMENT, snr_db=40)
    assert dictionary_of(model) is None
    with pytest.raises(pl.InputError, match="has no dictionary"):
        representation_error(model, SPECTRA)
