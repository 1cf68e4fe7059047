"""The benchmark measures what users get."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml
from scipy.io import loadmat, savemat

import prismless as pl
from prismless.benchmark import launch
from prismless.instruments.noise import simulate

METHODS = ["tikhonov", "wiener", "gp"]
INSTRUMENT = pl.Instrument(np.random.default_rng(0).uniform(size=(12, 40)), wavelength=np.arange(500, 540))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("one_path")
    INSTRUMENT.save(folder / "device.nc")
    library = pl.datasets.load("mixed_lines", INSTRUMENT.axis, 48)
    library.to_netcdf(folder / "library.nc")
    real = INSTRUMENT.replace(response=INSTRUMENT.response * np.linspace(1, 2, 40))
    readings = simulate(real, library["spectrum"].values, 50, np.random.default_rng(1))
    library.assign(measurement=(("sample", "channel"), readings)).to_netcdf(folder / "pairs.nc")
    config = {
        "seeds": [3, 4],
        "methods": METHODS,
        "snr_db": [40],
        "instruments": {"mine": {"path": "device.nc"}},
        "datasets": {name: {"path": f"{name}.nc"} for name in ("library", "pairs")},
        "cases": [{"instruments": ["mine"], "datasets": ["library", "pairs", "folded", "alone"]}],
    }
    config["datasets"]["folded"] = {"path": "library.nc", "folds": 3}
    config["datasets"]["alone"] = {"path": "library.nc", "folds": 3, "examples": False, "scale": "free"}
    (folder / "one.yaml").write_text(yaml.safe_dump(config))
    assert launch.run(folder / "one.yaml", folder, 1, ["scores"]) == 0
    return folder


@pytest.mark.parametrize("dataset", ["library", "pairs"])
@pytest.mark.parametrize("method", METHODS)
def test_a_cell_equals_the_python_call(folder, dataset, method):
    case = folder / "results/one/cases/mine" / dataset / "seed3"
    whole = xr.load_dataset(folder / f"{dataset}.nc")
    known = whole.isel(sample=~np.isin(whole["group"], xr.load_dataset(case / "test.nc")["group"]))
    model = pl.fit(method, INSTRUMENT, known, known.get("measurement"), snr_db=40, seed=3)
    expected = model.reconstruct(xr.load_dataset(case / "readings.nc")["measurement"])["spectrum"]
    found = xr.load_dataset(case / method / "reconstruction.nc")["spectrum"]
    np.testing.assert_allclose(found.values, expected.values, atol=1e-9)


def test_benchmark_in_python_gives_a_method_the_workflows_scores(folder):
    suite, answers = pl.Benchmark(folder / "one.yaml", ["library", "mine/fold*", "alone"]), {}
    for fold in suite.folds():
        assert (fold.spectra is None) == ("alone" in fold.key) and fold.measurements is None
        model = pl.fit(
            "tikhonov", fold.instrument, fold.spectra, None, fold.snr_db, fold.seed, groups=fold.groups
        )
        answers[fold.key] = model.reconstruct(fold.test_readings)["spectrum"]
    assert len(answers) == 2 * (1 + 3 + 1)
    ours = suite.results(answers, "tikhonov").scores
    theirs = ours[["dataset", "seed", "method"]].merge(pd.read_csv(folder / "results/one/scores.csv"))
    numbers = ["rmse", "relative_l2", "rmse_low", "pooled_rmse_high", "n"]
    assert len(theirs) == 18
    np.testing.assert_allclose(ours[numbers], theirs[numbers], rtol=1e-5)


def test_a_fold_of_real_pairs_has_the_workflows_matrix_and_readings_and_no_test_spectrum(folder):
    fold = next(pl.Benchmark(folder / "one.yaml", "pairs").folds())
    case = folder / "results/one/cases/mine/pairs/seed3"
    np.testing.assert_allclose(
        fold.instrument.response, xr.load_dataset(case / "training.nc", group="fold0")["response"], atol=1e-9
    )
    np.testing.assert_array_equal(fold.test_readings, xr.load_dataset(case / "readings.nc")["measurement"])
    tested = xr.load_dataset(case / "test.nc")["spectrum"].values
    assert len(fold.spectra) == len(fold.measurements) == len(fold.groups) == 48 - len(tested)
    assert not {row.tobytes() for row in fold.spectra} & {row.tobytes() for row in tested}


def test_answers_from_matlab_score_as_arrays_do(folder, tmp_path):
    suite, answers = pl.Benchmark(folder / "one.yaml", "folded"), {}
    for fold in suite.folds():
        fold.save(tmp_path / "folds")
        given = loadmat(tmp_path / "folds" / f"{fold.key}.mat")
        answers[fold.key] = given["test_readings"] @ np.linalg.pinv(given["response"]).T
        savemat(tmp_path / f"{fold.key}.mat", {"spectrum": answers[fold.key]})
    pd.testing.assert_frame_equal(suite.score(tmp_path), suite.score(answers))


def test_wrong_answers_are_refused_and_failed_ones_are_counted(folder):
    suite = pl.Benchmark(folder / "one.yaml", ["library", "alone"])
    answers = {fold.key: np.ones((len(fold.test_readings), 40)) for fold in suite.folds()}
    first, *others = answers
    for wrong, message in (
        ({key: answers[key] for key in others}, f"no answer for {first}"),
        (answers | {first: answers[first].T}, r"shape \(40, 8\), but 8 spectra of 40 bands"),
        (answers | {first: 1j * answers[first]}, "real numbers"),
        (answers | {first + "7": answers[first]}, "unknown fold"),
        ({"other": 1}, "no answer belongs"),
    ):
        with pytest.raises(pl.InputError, match=message):
            suite.score(wrong)
    with pytest.raises(pl.InputError, match="did you mean 'library'"):
        pl.Benchmark(folder / "one.yaml", "libary")
    with pytest.warns(pl.InputWarning, match="without answers: mine/alone"):
        board = suite.score({key: np.nan * answers[key] for key in answers if "library" in key})
    mine, zeros = (board.set_index("method").loc[name] for name in ("mine", "zeros"))
    assert (mine["failed"], mine["tasks"], mine["error"]) == (16, 1, zeros["error"])


def test_seeds_that_test_the_same_spectra_do_not_narrow_an_interval(folder):
    zeros = pd.read_csv(folder / "results/one/scores.csv").query("method == 'zeros'").set_index("dataset")
    same, other = zeros.loc["folded"], zeros.loc["library"]
    np.testing.assert_allclose(
        same[["pooled_rmse_low", "pooled_rmse_high"]], same[["rmse_low", "rmse_high"]], 1e-5
    )
    assert (
        other["pooled_rmse_high"] - other["pooled_rmse_low"] < other.eval("rmse_high - rmse_low").mean()
    ).all()
