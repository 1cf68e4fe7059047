"""The package as users install it, away from the checkout."""

import shutil
import sys

import numpy as np
import pandas as pd

import prismless as pl

PIP = [sys.executable, "-m", "pip", "--quiet", "--no-cache-dir"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def test_a_wheel_and_a_git_url_both_ship_a_workflow_that_runs(checkout):
    folder = checkout.folder
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "--all", "--", ":!*__pycache__*"], ["commit", "--message", "All"]):
        checkout.call(git + arguments)
    checkout.call([*PIP, "wheel", *OFFLINE, "."])
    for target, origin in (("wheel", next(folder.glob("*.whl"))), ("git", f"git+{folder.as_uri()}")):
        checkout.call([*PIP, "install", *OFFLINE, "--no-compile", "--target", target, origin])
    assert files_in(folder / "git" / "prismless") == files_in(folder / "wheel" / "prismless")
    for name in ("src", "workflow", "config", "profiles"):
        shutil.rmtree(folder / name)
    checkout.environment["PYTHONPATH"] = str(folder / "wheel")

    nm = np.arange(500.0, 540.0)
    instrument = pl.Instrument(np.random.default_rng(0).uniform(size=(12, 40)), wavelength=nm)
    spectra = pl.datasets.load("mixed_lines", instrument.axis, 60)["spectrum"].values
    for name, rows in (("my matrix; 1.csv", instrument.response), ("library.csv", spectra)):
        pd.DataFrame(rows.T, pd.Index(nm, name="wavelength (nm)")).add_prefix("c").to_csv(folder / name)
    np.save(folder / "readings.npy", instrument.measure(spectra[:3]))
    program, files = (
        folder / "wheel" / "bin" / "prismless",
        ["--response", "my matrix; 1.csv", "--spectra", "library.csv"],
    )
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
