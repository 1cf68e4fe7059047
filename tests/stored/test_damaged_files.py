"""A damaged file is refused or gives its own numbers, a full disk is named, and any folder works."""

import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import xarray as xr

import prismless as pl
from prismless.arrays.netcdf import read_netcdf
from prismless.benchmark.job import Job, read_folds
from prismless.files.writers import write_result

FORMAT_1 = Path(__file__).with_name("format1")
DEVICE = pl.Instrument(np.random.default_rng(0).random((24, 100)), wavelength=np.arange(500, 600))
READINGS = DEVICE.measure(np.random.default_rng(1).random((20, 100)))


@pytest.fixture(scope="module")
def model():
    return pl.fit("wiener", DEVICE, np.random.default_rng(2).random((40, 100)))


@pytest.mark.parametrize("kind", ["model", "instrument", "result"])
def test_no_zeroed_block_gives_other_numbers(model, tmp_path, kind):
    write, read = {
        "model": (model.save, lambda path: pl.load(path).reconstruct(READINGS)["spectrum"]),
        "instrument": (DEVICE.save, lambda path: pl.Instrument.load(path).response),
        "result": (
            lambda path: write_result(model.reconstruct(READINGS), path),
            lambda path: read_netcdf(path)["spectrum"],
        ),
    }[kind]
    write(tmp_path / "whole.nc")
    whole, expected = (tmp_path / "whole.nc").read_bytes(), read(tmp_path / "whole.nc")
    for start in range(0, len(whole), 4096):
        path = tmp_path / f"{start}.nc"
        path.write_bytes(whole[:start] + bytes(4096) + whole[start + 4096 :])
        with suppress(pl.InputError):
            np.testing.assert_array_equal(read(path), expected)


def test_a_file_that_another_program_edits_still_opens(tmp_path):
    DEVICE.save(tmp_path / "device.nc")
    with netCDF4.Dataset(tmp_path / "device.nc", "a") as file:
        file["response"][0, 0] = 7
    assert pl.Instrument.load(tmp_path / "device.nc").response[0, 0] == 7


def test_a_model_that_lacks_an_array_is_refused_in_either_format(model, tmp_path):
    model.save(tmp_path / "new.nc")
    for path in (tmp_path / "new.nc", FORMAT_1 / "gp.model.nc", FORMAT_1 / "l1_odl.model.nc"):
        whole = xr.load_dataset(path)
        name = next(name for name in whole if name.startswith("state."))
        whole.drop_vars(name).to_netcdf(tmp_path / "lacking.nc")
        with pytest.raises(pl.InputError, match=r"lacking\.nc: the model is damaged"):
            pl.load(tmp_path / "lacking.nc")


def test_a_model_whose_numbers_changed_along_with_its_seal_is_refused(model, tmp_path):
    for name in ("edited.nc", "unfinished.nc"):
        model.save(tmp_path / name)
    with netCDF4.Dataset(tmp_path / "edited.nc", "a") as file:
        file["state.moment"][0, 0] = 7
    # A download that stops early can leave a file of the right size that ends in zeros.
    whole = (tmp_path / "unfinished.nc").read_bytes()
    (tmp_path / "unfinished.nc").write_bytes(whole[:-20_000] + bytes(20_000))
    for name in ("edited.nc", "unfinished.nc"):
        with pytest.raises(pl.InputError, match="damaged"):
            pl.load(tmp_path / name)


@pytest.mark.parametrize("name", ["model.nc", "modèle.nc"])
def test_a_write_that_finds_no_room_names_the_file_and_the_cause(tmp_path, name):
    resource = pytest.importorskip("resource")
    DEVICE.save(tmp_path / "device.nc")
    fit = [sys.executable, "-m", "prismless", "fit", "--response", "device.nc", "-m", "pinv", "-o", name]
    done = subprocess.run(
        fit,
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
    )
    assert done.returncode == 2 and done.stderr.endswith(f"error: {name}: File too large\n"), done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["device.nc"]


def test_files_work_in_a_folder_that_the_netcdf_library_cannot_open(model, tmp_path, monkeypatch):
    folder = tmp_path / "Müller 光"
    folder.mkdir()
    DEVICE.to_dataset().to_netcdf(folder / "classic.nc", engine="scipy")
    shutil.copy(FORMAT_1 / "camera.instrument.nc", folder)
    camera = pl.Instrument.load(FORMAT_1 / "camera.instrument.nc")
    monkeypatch.setattr(netCDF4, "Dataset", None)
    monkeypatch.chdir(folder)

    model.save("model.nc")
    result = pl.load("model.nc").reconstruct(xr.DataArray(READINGS, dims=("y", "channel")).chunk(y=8))
    write_result(result, "result.nc")
    np.testing.assert_allclose(read_netcdf("result.nc")["spectrum"], model.reconstruct(READINGS)["spectrum"])
    assert pl.Instrument.load("classic.nc").matches(DEVICE)
    assert pl.Instrument.load("camera.instrument.nc").to_dataset().identical(camera.to_dataset())
    Job({}, {"folds": "folds.nc"}, folder / "log").write_folds("folds", [DEVICE.to_dataset()])
    assert read_folds("folds.nc")[0].identical(DEVICE.to_dataset())
