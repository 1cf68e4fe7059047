"""Users' files, other packages' methods, reconstructions made elsewhere, and missing data."""

import os
from math import inf

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import prismless as pl
from prismless.instruments.noise import simulate

PLUGIN = """
import numpy as np
from prismless.methods import Estimate, Method, Preset

class HalfFailing(Method):
    def solver(self, state, sensing):
        inverse = np.linalg.pinv(sensing.matrix).T
        return lambda batch: Estimate(np.where(batch.readings[:, :1] > 1, np.nan, batch.readings @ inverse))

PRESET = Preset(HalfFailing, "Fails on some readings")
"""
GROUP = "<b>lamp</b> $x^$"
BASE = {"methods": ["pinv", "wiener", "tikhonov"], "max_validation": 16}


@pytest.fixture(scope="module")
def config(checkout):
    folder = checkout.folder
    instrument = pl.Instrument(
        np.random.default_rng(0).uniform(size=(12, 40)), wavelength=np.arange(500, 540)
    )
    instrument.save(folder / "device.nc")
    pairs = pl.datasets.load("mixed_lines", instrument.axis, 36)
    real = instrument.replace(response=instrument.response * np.linspace(1, 2, 40))
    readings = simulate(real, pairs["spectrum"].values, 60, np.random.default_rng(1))
    pairs = pairs.assign(measurement=(("sample", "channel"), readings))
    pairs.assign_coords(group=("sample", np.repeat([GROUP, *"bcdefghi"], 4))).to_netcdf(folder / "pairs.nc")

    (folder / "site" / "other-1.0.dist-info").mkdir(parents=True)
    (folder / "site" / "other.py").write_text(PLUGIN)
    (folder / "site" / "other-1.0.dist-info" / "METADATA").write_text("Name: other\nVersion: 1.0\n")
    (folder / "site" / "other-1.0.dist-info" / "entry_points.txt").write_text(
        "[prismless.methods]\ntheirs = other:PRESET\n"
    )
    checkout.environment["PYTHONPATH"] += os.pathsep + str(folder / "site")

    lines = {
        "instruments": ["mine"],
        "datasets": ["gaussian"],
        "methods": ["pinv", "theirs", "planck"],
        "snr_db": [inf, 40],
        "scenarios": ["gain", "tilt"],
        "scenario_snr_db": [40],
        "test_on": ["lorentzian"],
        "resolution": {"spacings": [4, 8], "places": 2},
    }
    values = BASE | {
        "pairs": [["pinv", "wiener"]],
        "instruments": {"mine": {"path": "device.nc"}},
        "datasets": {
            "gaussian": {"count": 120},
            "lorentzian": {"count": 60},
            "lamps": {"optional": True},
            "paired": {
                "path": "pairs.nc",
                "folds": 3,
                "without": {"lamp": [GROUP]},
                "calibration": {"fit": "response"},
            },
        },
        "scenarios": {"gain": {"gain_error": 0.3}, "tilt": {"angle_deg": 5}},
        "cases": [lines, {"instruments": ["mine"], "datasets": ["paired", "lamps"], "inspect": True}],
    }
    checkout.run(values, "readings")
    readings = xr.load_dataset(checkout.results() / "cases/mine/gaussian/seed0/readings.nc")
    np.save(folder / "elsewhere.npy", readings["measurement"].values @ np.linalg.pinv(instrument.response).T)
    lines["supplied"] = {"elsewhere": "elsewhere.npy"}
    checkout.run(values)
    return values


@pytest.fixture(scope="module")
def scores(checkout, config):
    return checkout.table().set_index(["dataset", "scenario", "method", "snr_db"]).sort_index()


def test_a_supplied_file_is_scored_like_a_method(checkout, scores):
    case = checkout.results() / "cases/mine/gaussian/seed0"
    truth = xr.load_dataset(case / "test.nc")["spectrum"].values
    error = np.sqrt(np.mean((np.load(checkout.folder / "elsewhere.npy")[:20] - truth) ** 2, axis=1)).mean()
    assert scores.loc[("gaussian", "nominal", "elsewhere", inf), "rmse"] == pytest.approx(error, rel=1e-5)


def test_a_method_of_another_package_runs_and_its_failures_stay_in_the_mean(checkout, config, scores):
    theirs, whole = (scores.loc[("gaussian", "nominal", method, inf)] for method in ("theirs", "elsewhere"))
    assert 0 < theirs["failed"] < theirs["n"] == whole["n"]
    assert theirs["rmse"] > whole["rmse"]
    (checkout.folder / "site" / "other.py").write_text(PLUGIN + "EDITED = True\n")
    assert {job for job in checkout.planned(config) if job.startswith("fit")} == {"fit:theirs"}


def test_scenarios_change_the_readings_or_the_spectra(scores):
    nominal, gain, other = (
        scores.loc[("gaussian", name, "pinv", 40)] for name in ("nominal", "gain", "tested_on_lorentzian")
    )
    assert gain["rmse"] > 1.05 * nominal["rmse"]
    assert gain["data_hash"] == nominal["data_hash"] != other["data_hash"]


def test_skipped_cells_give_their_reason(scores):
    assert "physical model" in scores.loc[("gaussian", "tilt", "pinv", 40), "skipped"]
    assert "is missing" in scores.loc[("lamps", "nominal", "pinv", inf), "skipped"]
    assert scores.xs("planck", level="method")["skipped"].notna().all()
    assert (scores["rmse"].isna() == scores["skipped"].notna()).all()


def test_real_pairs_are_calibrated_and_each_is_tested_once(checkout, scores):
    assert list(scores.loc["paired"].xs("wiener", level="method")["n"]) == [36, 32]
    assert checkout.table("datasets").set_index("dataset").loc["paired", "calibration_error"] < 0.01


def test_a_paired_difference_is_the_difference_of_the_means(checkout, scores):
    row = pd.read_csv(checkout.results() / "tables/pairs.csv").iloc[0]
    first, second = (scores.loc[("paired", "nominal", method, inf), "rmse"] for method in ("pinv", "wiener"))
    assert row["difference_low"] < row["difference"] < row["difference_high"]
    assert row["difference"] == pytest.approx(first - second, abs=1e-5)


def test_the_page_stands_alone_and_keeps_names_as_text(checkout, config):
    page = (checkout.results() / "report.html").read_text()
    assert "&lt;b&gt;lamp" in page and "<b>lamp" not in page
    figures = len(list((checkout.results() / "figures").glob("*.png")))
    assert page.count('src="') == page.count('src="data:image/png') == figures >= 8
    assert len(list((checkout.results() / "figures").glob("*.pdf"))) == figures


def test_missing_data_stops_only_what_needs_it(checkout, config):
    cases = [{"instruments": ["mine"], "datasets": ["lamps", "gaussian"]}]
    values = config | {"methods": ["pinv"], "cases": cases, "datasets": {"gaussian": {"count": 60}}}
    output = checkout.run(values, directory="missing", status=1)
    assert "lamps-mspct.rda is missing" in output and "put it at" in output
    assert checkout.table("cases/mine/gaussian/scores", "missing")["rmse"].notna().all()
    assert not (checkout.results("missing") / "scores.csv").exists()


def test_the_page_opens_with_what_was_run(checkout, config):
    opening = (checkout.results() / "report.html").read_text("utf-8").partition("<h2")[0]
    assert "prismless benchmark --config test.yaml" in opening and "smoke test" not in opening
    assert "Fails on some readings" in opening and "A response matrix from a file" in opening
