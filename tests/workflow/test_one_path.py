"""The benchmark measures what users get."""

import numpy as np
import pytest
import xarray as xr
import yaml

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
        "seeds": [3],
        "methods": METHODS,
        "snr_db": [40],
        "instruments": {"mine": {"path": "device.nc"}},
        "datasets": {name: {"path": f"{name}.nc"} for name in ("library", "pairs")},
        "cases": [{"instruments": ["mine"], "datasets": ["library", "pairs"]}],
    }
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
