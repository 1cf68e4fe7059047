"""The package as users install it, away from the checkout."""

import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import prismless as pl

PIP = [sys.executable, "-m", "pip", "--quiet", "--no-cache-dir"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder): path.read_bytes() for path in paths}


PAPER = {
    "name": "paper",
    "methods": ["pinv", "wiener"],
    "snr_db": [40],
    "max_validation": 16,
    "instruments": {"thin_film": {"rounds": 0, "filters": 12}},
    "datasets": {"gaussian": {"count": 90}, "lorentzian": {"count": 90}},
    "cases": [{"instruments": ["thin_film"], "datasets": ["gaussian", "lorentzian"]}],
}


@pytest.fixture(scope="module")
def program(checkout):
    """The command of a wheel whose `paper` config and reference are tiny."""
    folder = checkout.folder
    (folder / "config" / "paper.yaml").write_text(yaml.safe_dump(PAPER))
    checkout.run(PAPER, "scores", directory=".")
    (folder / "results" / "reference").mkdir()
    (folder / "results" / "paper").rename(folder / "results" / "reference" / "paper")
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "--all", "--", ":!*__pycache__*"], ["commit", "--message", "All"]):
        checkout.call(git + arguments)
    checkout.call([*PIP, "wheel", *OFFLINE, "."])
    for target, origin in (("wheel", next(folder.glob("*.whl"))), ("git", f"git+{folder.as_uri()}")):
        checkout.call([*PIP, "install", *OFFLINE, "--no-compile", "--target", target, origin])
    for name in ("src", "workflow", "config", "profiles", "results"):
        shutil.rmtree(folder / name)
    checkout.environment["PYTHONPATH"] = str(folder / "wheel")
    return folder / "wheel" / "bin" / "prismless"


def test_a_wheel_and_a_git_url_both_ship_a_workflow_that_runs(checkout, program):
    folder = checkout.folder
    assert files_in(folder / "git" / "prismless") == files_in(folder / "wheel" / "prismless")
    nm = np.arange(500.0, 540.0)
    instrument = pl.Instrument(np.random.default_rng(0).uniform(size=(12, 40)), wavelength=nm)
    spectra = pl.datasets.load("mixed_lines", instrument.axis, 60)["spectrum"].values
    for name, rows in (("my matrix; 1.csv", instrument.response), ("library.csv", spectra)):
        pd.DataFrame(rows.T, pd.Index(nm, name="wavelength (nm)")).add_prefix("c").to_csv(folder / name)
    np.save(folder / "readings.npy", instrument.measure(spectra[:3]))
    files = ["--response", "my matrix; 1.csv", "--spectra", "library.csv"]
    checkout.call([program, "reconstruct", "readings.npy", *files, "--method", "wiener", "-o", "out.csv"])
    assert (folder / "out.csv").is_file()

    benchmark = [
        program,
        "benchmark",
        *files,
        "--method",
        "pinv",
        "--method",
        "wiener",
        "--cores",
        "1",
        "-d",
        "my run",
    ]
    output = checkout.call(benchmark)
    assert str(folder / "wheel" / "prismless" / "shipped") in output
    advice = pd.read_csv(folder / "my run/results/own/tables/recommendations.csv")
    assert "The method to use at each noise level" in output
    assert len(advice) == 6 and advice["method"].iloc[-1] == "wiener"
    assert "Nothing to be done" in checkout.call(benchmark)


def test_the_docs_notebook_ranks_least_squares_and_its_answers_also_come_as_files(checkout, program):
    page = (Path(__file__).parents[2] / "docs" / "extending.md").read_text("utf-8")
    notebook, as_files = (
        block for block in re.findall("```python\n(.*?)```", page, re.S) if "answers" in block
    )
    script = notebook.replace('"measured", tasks=["textiles_pairs"]', '"paper"') + as_files
    checkout.call([sys.executable, "-c", script + "board.to_csv('board.csv')"])
    board = pd.read_csv(checkout.folder / "board.csv")
    assert set(board["method"]) == {"least_squares", "pinv", "wiener", "zeros", "mean_spectrum"}

    checkout.call([program, "benchmark", "--config", "paper", "--answers", "least_squares", "--cores", "1"])
    again = pd.read_csv(checkout.folder / "results/paper-least_squares/tables/leaderboard.csv")
    assert list(again["method"]) == list(board["method"])
    np.testing.assert_allclose(again["error"], board["error"], rtol=1e-5)


def test_the_docs_network_is_ranked_alone_and_other_tasks_are_refused(checkout, program):
    page = (Path(__file__).parents[2] / "docs" / "extending.md").read_text("utf-8")
    (checkout.folder / "small_net.py").write_text(re.search("```python\n(from typing.*?)```", page, re.S)[1])
    command = [program, "benchmark", "--config", "paper", "-m", "small_net:SmallNet", "--cores", "1"]
    reference = checkout.folder / "wheel/prismless/shipped/results/reference/paper"
    results = checkout.folder / "results" / "paper-SmallNet"

    datasets = pd.read_csv(reference / "datasets.csv", dtype=str)
    for column, message in (("version", "has version 7"), ("data_hash", "scored on 7")):
        datasets.assign(**{column: 7}).to_csv(reference / "datasets.csv", index=False)
        assert message in checkout.call(command, status=2).splitlines()[-1]
    assert not list(results.rglob("model.nc"))

    datasets.to_csv(reference / "datasets.csv", index=False)
    output = checkout.call([*command, "--task", "lor*"])
    assert "\n1 task\n" in output and "2 tasks" not in output
    assert "--task &#39;lor*&#39; -m small_net:SmallNet" in (results / "report.html").read_text("utf-8")
    assert "> SmallNet" in checkout.call(command)
    assert {path.parent.name for path in results.rglob("model.nc")} == {"SmallNet"}
    board = pd.read_csv(results / "tables" / "leaderboard.csv").set_index("method")
    assert set(board.index) == {"SmallNet", "pinv", "wiener", "zeros", "mean_spectrum"}
    assert board.loc["SmallNet", "ratio"] < board.loc["pinv", "ratio"]
    joined = (results / "tables" / "reference" / "scores.csv").read_text()
    assert joined.startswith((reference / "scores.csv").read_text()) and joined.count("SmallNet") == 2
