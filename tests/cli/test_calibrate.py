"""The command `calibrate`, and the tutorial that uses it."""

import re
import shlex
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import prismless as pl
from prismless.arrays.rows import rms

TUTORIAL = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text("utf-8")
NM, NAMES = np.arange(500.0, 540.0, 2), ["a", "b", "c", "d", "e"]
DENSITY = 2 + np.sin(NM[:, None] / 9 + np.arange(5))
POWER, DARK = np.linspace(1, 5, 20), np.arange(5.0) + 10
SCAN = pd.DataFrame(DENSITY * POWER[:, None] + DARK, pd.Index(NM, name="wavelength (nm)"), NAMES)
SOURCE = "--power power.csv --dark dark.csv -o device.nc"


@pytest.fixture
def run(command):
    pd.Series(POWER, SCAN.index, name="power").to_csv("power.csv")
    pd.DataFrame([DARK[::-1]], columns=NAMES[::-1]).to_csv("dark.csv", index=False)
    return lambda line, status=0: "".join(command(line, status))


def write_folder(name):
    Path("scan").mkdir()
    for step, (nm, row) in enumerate(SCAN.iterrows()):
        row.to_frame().T.to_csv(
            f"scan/{name.format(nm=nm, um=nm / 1e3, step=step, time=7 * step)}.csv", index=False
        )


def assert_is_the_device():
    found = pl.Instrument.load("device.nc")
    np.testing.assert_allclose(found.axis.nm, NM)
    np.testing.assert_allclose(found.response, 2 * DENSITY.T, rtol=1e-3)
    np.testing.assert_allclose(found.background, DARK)
    assert list(found.channel) == NAMES


def test_the_tutorial(run, monkeypatch):
    matplotlib.use("agg")
    printed = ""
    for line in "".join(re.findall(r"```sh\n(.*?)```", TUTORIAL.split("## Rank")[0], re.DOTALL)).splitlines():
        program, rest = line.split(" ", 1)
        if program == "cd":
            monkeypatch.chdir(rest)
        else:
            printed += run(rest + " --set effort=0.2" * ("library.csv" in rest))
    shift, gains = map(float, re.search(r"shift (\S+) nm, gains (\S+)%", printed).groups())
    assert shift == pytest.approx(0.5, abs=0.1) and gains == pytest.approx(1, abs=0.3)
    truth, first = (pl.files.read_spectra(name)["spectrum"].values for name in ("truth.csv", "spectra.csv"))
    later = xr.load_dataset("later.nc")["spectrum"].values
    assert rms((first - truth).ravel()) < 0.05 and rms((later - truth).ravel()) < 0.05
    assert Path("spectra.png").read_bytes().startswith(b"\x89PNG")
    (code,) = re.findall(r"```python\n(.*?)```", TUTORIAL, re.DOTALL)
    exec(code.replace('"auto"', '"wiener"'), names := {})
    assert names["result"]["converged"].all()
    np.testing.assert_allclose(names["repaired"].response, pl.Instrument.load("repaired.nc").response)


@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("{nm:g}", ""),
        ("2027-01-04_run{step}_{nm:.1f}nm", ""),
        ("unit7_{um:g} um", ""),
        ("{nm:g}p0nm", ""),
        ("step{step}", "--axis 500:538nm"),
    ],
)
def test_a_folder_is_read_by_the_names_of_its_files(run, name, more):
    write_folder(name)
    run(f"calibrate --scan scan {more} {SOURCE}")
    assert_is_the_device()


@pytest.mark.parametrize(
    "table",
    [SCAN, SCAN[::-1], pd.concat([SCAN, SCAN]), SCAN.set_axis(pd.Index(NM / 1e3, name="lambda (µm)"))],
)
def test_a_table_is_read_by_its_first_column(run, table):
    table.to_csv("scan.csv")
    run(f"calibrate --scan scan.csv {SOURCE}")
    assert_is_the_device()


@pytest.mark.parametrize(
    ("name", "more", "message"),
    [
        ("step{step}", "", "counted"),
        ("{time}_{nm:g}", "", "several numbers"),
        ("{nm:g}nm", "--response power.csv", "by itself"),
        ("{nm:g}nm", "--linewidth -1", "linewidth"),
    ],
)
def test_a_scan_that_is_not_clear_is_refused(run, name, more, message):
    write_folder(name)
    assert message in run(f"calibrate --scan scan {more} {SOURCE}", 2)


def test_a_dark_of_0_needs_no_file(run):
    (SCAN - DARK).to_csv("scan.csv")
    run("calibrate --scan scan.csv --power power.csv --dark 0 -o device.nc")
    device = pl.Instrument.load("device.nc")
    np.testing.assert_allclose(device.response, 2 * DENSITY.T, rtol=1e-3)
    pd.DataFrame(device.measure(np.ones((1, 20))), columns=NAMES).to_csv("seen.csv", index=False)
    run("fit --response device.nc --dark dark.csv -m pinv -o model.nc")
    run("reconstruct seen.csv --model model.nc --dark 0 -o found.nc")
    expected = pl.fit("pinv", device).reconstruct(device.measure(np.ones(20)))["spectrum"]
    np.testing.assert_allclose(xr.load_dataset("found.nc")["spectrum"].squeeze(), expected, atol=1e-5)


def test_repeated_matrices_are_combined_and_one_alone_is_refused(run):
    for name, gain in (("one.csv", [0.99, 1.01, 1, 1, 1]), ("two.csv", [1.01, 0.99, 1, 1, 1])):
        (SCAN * gain).to_csv(name)
    assert "an error of 1.0" in run("calibrate --response one.csv two.csv -o device.nc")
    np.testing.assert_allclose(pl.Instrument.load("device.nc").response, SCAN.values.T)
    assert "several matrices" in run("calibrate --response one.csv -o other.nc", 2)


def test_pairs_alone_give_a_matrix_and_keep_the_dark(run):
    spectra = np.random.default_rng(0).uniform(size=(60, 20))
    pd.DataFrame(spectra.T, SCAN.index).add_prefix("s").to_csv("spectra.csv")
    pd.DataFrame(2 * spectra @ DENSITY + DARK, columns=NAMES).to_csv("seen.csv", index=False)
    assert "held-out" in run(
        "calibrate --spectra spectra.csv --measurements seen.csv --dark dark.csv -o device.nc"
    )
    np.testing.assert_allclose(
        pl.Instrument.load("device.nc").measure(spectra), 2 * spectra @ DENSITY + DARK, 1e-3
    )


def test_the_chips_references_are_found_to_be_off_and_at_their_own_scales(run, data_dir):
    chip = shlex.quote(str(data_dir / "chip"))
    printed = run(
        f"calibrate --response {chip}/A1.csv --axis 1550:1570nm --spectra {chip}/*.CSV --unit nm "
        f"--measurements {chip}/interferogram*v1.txt --column 2 -o device.nc"
    )
    assert "0.70 nm too long" in printed and "own scale" in printed
