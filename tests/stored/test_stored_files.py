"""Files that a release wrote must keep opening. Never regenerate them: add a folder for a new format."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import prismless as pl
from prismless.arrays.axis import SpectralAxis
from prismless.arrays.netcdf import read_netcdf
from prismless.arrays.rows import rms
from prismless.instruments.devices import fabry_perot
from prismless.model.migration import upgraded

FORMAT_1, FORMAT_2 = (Path(__file__).with_name(f"format{version}") for version in (1, 2))
# Their inference has improved since, so their old models are held to the old accuracy, not the old values.
IMPROVED = ("auto", "gp", "peaks")


@pytest.mark.parametrize(
    "path",
    sorted(Path(__file__).parent.glob("format*/*.model.nc")),
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_a_stored_model_gives_its_stored_result(path):
    stored = read_netcdf(path.with_name(path.name.replace(".model.", ".result.")))
    model = pl.load(path)
    found, then = model.reconstruct(stored["measurement"])["spectrum"].values, stored["spectrum"].values
    if model.name not in IMPROVED:
        np.testing.assert_allclose(found, then, atol=2e-3)
    elif "truth" in stored:
        # Eight spectra give an error to a few percent.
        assert rms(found - stored["truth"].values).mean() < 1.05 * rms(then - stored["truth"].values).mean()
    else:
        assert (rms(found - then) < 0.02 * rms(then)).all()


def test_a_stored_calibrated_camera_is_whole_and_still_a_camera():
    path = FORMAT_1 / "camera.instrument.nc"
    camera, stored = pl.Instrument.load(path), read_netcdf(path)
    for name in ("response", "background", "noise_covariance"):
        np.testing.assert_array_equal(getattr(camera, name), stored[name])
    np.testing.assert_array_equal(camera.physics["gap"], stored["physics_gap"])
    assert camera.offset
    assert pl.instruments.Scenario(gap_drift_nm=20).unsuitable(camera) is None


def test_a_stored_design_keeps_its_layers():
    layers = pl.instruments.layer_table(pl.Instrument.load(FORMAT_1 / "array.instrument.nc"))
    pd.testing.assert_frame_equal(layers, pd.read_csv(FORMAT_1 / "array.layers.csv"))


@pytest.mark.parametrize("name", ["wiener_dark", "wiener_fitted_dark"])
def test_a_stored_model_takes_a_new_dark_level_as_it_did(name):
    stored, model = read_netcdf(FORMAT_2 / f"{name}.result.nc"), pl.load(FORMAT_2 / f"{name}.model.nc")
    found = model.reconstruct(stored["measurement"] + 1.5, background=stored["later_dark"])["spectrum"]
    np.testing.assert_allclose(found, stored["spectrum_with_later_dark"], atol=1e-6)


def test_a_stored_calibration_keeps_its_report_its_origin_and_its_units():
    calibrated, given = (
        pl.Instrument.load(FORMAT_2 / f"{name}.instrument.nc") for name in ("calibrated", "given")
    )
    assert "3.70% before, 0.21% after" in pl.instruments.describe(calibrated)
    assert calibrated.matches(given)
    result = pl.fit("pinv", calibrated, snr_db=50).reconstruct(calibrated.response.sum(axis=1))
    assert result["spectrum"].attrs["units"] == "W/m2/nm"


def test_an_upgraded_camera_model_keeps_the_size_of_its_backgrounds_drift():
    axis = SpectralAxis(np.linspace(1250, 700, 24), "wavenumber")
    device = fabry_perot.camera(axis, np.linspace(4000, 12000, 16), np.ones(24))
    model = pl.fit("auto", device, pl.datasets.load("thermal_lines", axis, count=12), snr_db=50, effort=0.1)
    assert model.state["drift.background"].any()
    np.testing.assert_allclose(upgraded(model, 2).state["drift.background"], model.state["drift.background"])
