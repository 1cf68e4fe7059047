"""A dark level is replaced, and the constant that the pairs add to it is kept."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from prismless.arrays.profiles import gaussian

NM = np.arange(400.0, 701, 20)
RNG = np.random.default_rng(100)
RESPONSE = gaussian((NM - np.linspace(400, 700, 8)[:, None]) / 60)
LIGHT = RNG.uniform(0.2, 1, (40, 5)) @ gaussian((NM - np.linspace(420, 680, 5)[:, None]) / 90)
# The reference spectrometer has a baseline, so readings are not in proportion to its spectra.
REFERENCES = LIGHT + 0.2
PAIRS = "--spectra references.csv --measurements seen.csv --dark dark.csv"


def save(path, rows, **settings):
    table = pd.DataFrame(np.atleast_2d(rows), columns=[f"F{n}" for n in range(1, 9)])
    table.assign(**settings).to_csv(path, index=False)


def write_files(references):
    for path, rows in (("references.csv", references[3:]), ("response.csv", RESPONSE)):
        names = [f"F{n}" if path == "response.csv" else f"lamp {n}" for n in range(1, len(rows) + 1)]
        pd.DataFrame(rows.T, pd.Index(NM, name="wavelength (nm)"), names).to_csv(path)
    signal = LIGHT @ RESPONSE.T + np.random.default_rng(101).normal(0, 1e-4, (40, 8))
    save("dark.csv", np.full(8, 5.0))
    save("warm.csv", np.full(8, 7.0))
    save("seen.csv", signal[3:] + 5)
    save("same.csv", signal[:3] + 5)
    save("later.csv", signal[:3] + 7)
    save("long.csv", signal[:3] * [[2], [4], [8]] + 5, gain=[2, 4, 8])
    save("brief.csv", signal[:3] / 100, gain=0.01)
    save("pairs.csv", signal[3:] / 50, gain=0.02)


@pytest.mark.parametrize(
    "lines",
    [
        [f"reconstruct same.csv {PAIRS} -m regression"],
        [f"reconstruct same.csv {PAIRS} --response response.csv -m regression"],
        [f"fit {PAIRS} -m regression -o model.nc", "reconstruct later.csv --model model.nc --dark warm.csv"],
        [f"fit {PAIRS} -m regression -o model.nc", "reconstruct long.csv --model model.nc --exposure gain"],
        [
            "fit --spectra references.csv --measurements seen.csv -m regression -o model.nc",
            "reconstruct same.csv --model model.nc",
        ],
        ["reconstruct brief.csv --spectra references.csv --measurements pairs.csv --exposure gain -m wiener"],
        [
            f"calibrate {PAIRS} -o device.nc",
            "fit --response device.nc --dark warm.csv --spectra references.csv -m wiener -o model.nc",
            "reconstruct later.csv --model model.nc",
        ],
    ],
)
def test_the_fitted_constant_outlasts_a_dark_reading(command, lines):
    write_files(REFERENCES)
    for line in lines:
        command(line + " -o spectra.nc" * line.startswith("reconstruct"))
    np.testing.assert_allclose(xr.load_dataset("spectra.nc").spectrum, REFERENCES[:3], atol=0.02)


def test_a_dark_reading_replaces_a_constant_that_was_fitted_without_one(command):
    write_files(LIGHT)
    command("fit --spectra references.csv --measurements seen.csv -m wiener -o model.nc")
    command("reconstruct later.csv --model model.nc --dark warm.csv -o spectra.nc")
    np.testing.assert_allclose(xr.load_dataset("spectra.nc").spectrum, LIGHT[:3], atol=0.02)
