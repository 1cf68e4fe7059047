"""`reconstruct` on readings as they come: several files, exposures, and a reference that may be bad."""

from pathlib import Path

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from prismless.files import cubes, read_measurements, writers
from prismless.files.results import read_result

NM = np.linspace(420, 680, 14)
NAMES = [f"F{number}" for number in range(1, 21)]
RESPONSE = 100 * np.exp(-(((NM - np.linspace(400, 700, 20)[:, None]) / 18) ** 2))
LAMP = 1 + 2 * np.exp(-(((NM - 560) / 70) ** 2))
WHITE = RESPONSE @ LAMP
PINV = "--response response.csv -m pinv --snr-db 60 --set cutoff=1e-9"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(RESPONSE.T, pd.Index(NM, name="wavelength (nm)"), NAMES).to_csv("response.csv")


def save(path, rows, **columns):
    pd.DataFrame(np.atleast_2d(rows), columns=NAMES).assign(**columns).to_csv(path, index=False)


def spectra(path="out.csv"):
    return pd.read_csv(path, index_col=0).to_numpy().T


def test_files_that_a_shell_lists_stay_with_their_option(command):
    for name, rows in (("a", WHITE + 5), ("b", 2 * WHITE + 5), ("d1", 0 * WHITE + 4), ("d2", 0 * WHITE + 6)):
        save(f"{name}.csv", rows)
    for dark in ("--dark d1.csv d2.csv", "--dark d1.csv --dark d2.csv", "--dark=d?.csv"):
        command(f"reconstruct a.csv b.csv {dark} {PINV} -o out.csv")
        np.testing.assert_allclose(spectra(), [LAMP, 2 * LAMP])
    assert list(pd.read_csv("out.csv"))[1:] == ["a", "b"]
    command(f"reconstruct --dark d?.csv a.csv {PINV} -o out.csv")
    assert (
        "put the arguments before"
        in command(f"reconstruct --dark d1.csv d2.csv a.csv {PINV} -o out.csv", 2).err
    )


def test_listed_files_are_not_taken_for_readings_that_come_last(command):
    assert "put the arguments before" in command(f"reconstruct --dark d1 d2 {PINV} -o out.csv a.csv", 2).err


def test_one_lamp_at_three_exposures_is_one_spectrum(command):
    times, gains = np.array([10, 12, 100]), np.array([1, 4, 4])
    dark = 50 + 0.1 * (times * gains)[:, None] + 0 * WHITE
    save("y.csv", np.outer(times * gains, WHITE) + dark, exposure_ms=times, gain=gains)
    save("dark.csv", dark[::-1], exposure_ms=times[::-1], gain=gains[::-1])
    save("white.csv", 48 * 2 * WHITE + dark[1], exposure_ms=12, gain=4)
    line = f"reconstruct y.csv {PINV} --dark dark.csv -o out.csv"
    assert "--exposure exposure_ms,gain" in command(line, 2).err
    command(f"{line} --exposure exposure_ms,gain --noise-std 1")
    np.testing.assert_allclose(spectra(), [LAMP] * 3)
    command(f"{line} --exposure exposure_ms,gain --reference white.csv")
    np.testing.assert_allclose(spectra(), 0.5)
    save("one.csv", WHITE, exposure_ms=10, gain=1)
    assert "varies" in command(f"reconstruct one.csv {PINV} --reference white.csv -o out.csv", 2).err


@pytest.mark.parametrize("method", ["pinv --snr-db 60", "gp"])
def test_a_clipped_reference_does_not_distort_a_grey_sample(command, method):
    save("grey.csv", 0.4 * WHITE)
    save("white.csv", WHITE.clip(max=np.sort(WHITE)[-3]))
    line = f"reconstruct grey.csv --response response.csv -m {method} --reference white.csv -o out.csv"
    assert "count as saturated" in command(line).err
    known = np.isfinite(spectra())
    assert known.sum() >= 10
    np.testing.assert_allclose(spectra()[known], 0.4, rtol=1e-4)
    assert pd.read_csv("out.flags.csv")["saturated"].tolist() == [3]


def test_a_reference_without_light_is_refused(command):
    noise = np.random.default_rng(0).normal(size=(2, 20))
    save("off.csv", noise[0])
    for sample, cause in ((0.4 * WHITE, "lamp off"), (noise[1] + 3, "its own error")):
        save("y.csv", sample)
        assert cause in command(f"reconstruct y.csv {PINV} --reference off.csv -o out.csv", 2).err


def test_the_references_error_widens_the_intervals_and_blanks_its_dark_bands(command):
    rng, white = np.random.default_rng(1), RESPONSE @ (LAMP * (NM < 620))
    inside = []
    for _ in range(3):
        save("y.csv", 0.9 * white + rng.normal(size=(8, 20)) * 5)
        save("white.csv", white + rng.normal(size=20) * 5)
        command(
            "reconstruct y.csv --response response.csv -m gp --noise-std 5 --reference white.csv -o out.nc"
        )
        result = xr.load_dataset("out.nc")
        assert result["spectrum"][:, NM > 630].isnull().all()
        inside.append(((result["lower"] < 0.9) & (result["upper"] > 0.9))[:, NM < 610].mean())
    assert np.mean(inside) > 0.9


def test_the_readings_tell_which_way_round_a_bare_matrix_is(command):
    np.savetxt("bare.txt", RESPONSE.T)
    save("y.csv", np.outer(np.arange(14) % 3 + 1, WHITE))
    line = f"reconstruct y.csv {PINV.replace('response.csv', 'bare.txt')} --axis 420:680nm -o out.csv"
    assert "matched by position: F1" in command(line).err
    np.testing.assert_allclose(spectra()[0], LAMP)
    pd.read_csv("y.csv")[sorted(NAMES)].to_csv("y.csv", index=False)
    assert "--ignore-labels" in command(line, 2).err


def test_a_unit_that_no_file_needs_and_one_contradicts_is_refused(command):
    save("y.csv", WHITE, spare=1.5)
    assert "contradicts --unit um" in command(f"reconstruct y.csv {PINV} --unit um -o out.csv", 2).err
    np.savetxt("library.txt", np.c_[NM / 1e3, LAMP, LAMP**2, LAMP**3])
    printed = command(f"reconstruct y.csv {PINV} --spectra library.txt --unit um -o out.csv").err
    assert "warning: y.csv: left out column spare" in printed


def test_flags_go_beside_a_csv_result_and_leave_with_it(command):
    save("y.csv", [WHITE, WHITE * np.nan], name=["good", "=bad"])
    command(f"reconstruct y.csv {PINV} -o out.csv")
    assert Path("out.flags.csv").read_text().split() == ["spectrum,converged", "'=bad,0"]
    save("y.csv", WHITE)
    command(f"reconstruct y.csv {PINV} -o out.csv")
    assert not Path("out.flags.csv").exists()


def test_many_readings_are_read_in_blocks_and_refused_for_csv_before_any_work(command, monkeypatch):
    monkeypatch.setattr(cubes, "BLOCK_PIXELS", 16)
    monkeypatch.setattr(writers, "MAX_TABLE_CELLS", 100)
    np.save("y.npy", np.outer(np.arange(50), WHITE))
    assert read_measurements("y.npy", 20).chunks == ((16, 16, 16, 2), (20,))
    assert "write .nc" in command("reconstruct y.npy --response response.csv -m no_such -o out.csv", 2).err
    command(f"reconstruct y.npy {PINV} -o out.nc")
    result = xr.load_dataset("out.nc")
    np.testing.assert_allclose(result["spectrum"], np.outer(np.arange(50), LAMP))
    assert result.attrs["Conventions"].startswith("CF-")


@pytest.mark.parametrize("kind", ["f4", "i2"])
def test_values_outside_the_valid_range_or_never_written_are_missing(kind):
    with netCDF4.Dataset("y.nc", "w") as file:
        dims = [file.createDimension(name, size) for name, size in (("sample", 4), ("channel", 3))]
        variable = file.createVariable("measurement", kind, dims)
        variable[:3] = [[5, 7, 2], [5, 4095, 2], [0, 4000, 1]]
        variable.setncatts({"scale_factor": 0.1, "valid_range": np.array([0, 4000], kind)})
    with netCDF4.Dataset("y.nc") as file:
        np.testing.assert_allclose(read_measurements("y.nc", 3), file["measurement"][:].filled(np.nan), 1e-6)
        assert file["measurement"][:].mask.sum() == 4


def test_references_that_cover_part_of_the_matrix_cut_it(command):
    lamps = np.random.default_rng(0).uniform(size=(12, 14)) * (NM < 630)
    pd.DataFrame(lamps.T, pd.Index(NM, name="wavelength (nm)")).add_prefix("lamp").iloc[:11].to_csv(
        "lamps.csv"
    )
    save("y.csv", lamps @ RESPONSE.T)
    printed = command(f"reconstruct y.csv {PINV} --spectra lamps.csv --measurements y.csv -o out.csv")
    assert "the matrix was cut" in printed.err
    np.testing.assert_allclose(spectra(), lamps[:, :11], atol=0.02)


def test_a_white_cube_divides_pixel_by_pixel_in_blocks(command, monkeypatch):
    monkeypatch.setattr(cubes, "BLOCK_PIXELS", 4)
    shading = np.random.default_rng(0).uniform(0.5, 1, (3, 5, 1))
    np.save("white.npy", shading * WHITE + 7)
    np.save("y.npy", 0.4 * shading * WHITE + 7)
    save("dark.csv", np.full(20, 7.0))
    line = "reconstruct y.npy --response response.csv -m gp --snr-db 60 --dark dark.csv --reference white.npy"
    command(f"{line} --saturation {0.999 * WHITE.max() * shading.max() + 7} -o out.nc")
    result = xr.load_dataset("out.nc")
    np.testing.assert_allclose(result["spectrum"], 0.4, rtol=1e-6)
    assert (result["saturated"] > 0).sum() == 1


def test_pairs_at_different_exposures_need_no_matrix(command):
    lamps, times = np.random.default_rng(0).uniform(size=(60, 14)), np.arange(60) % 7 + 1
    pd.DataFrame(lamps.T, pd.Index(NM, name="wavelength (nm)")).add_prefix("lamp").to_csv("lamps.csv")
    save("seen.csv", times[:, None] * lamps @ RESPONSE.T + 300, exposure_ms=times)
    save("dark.csv", np.full(20, 300.0))
    save("y.csv", 20 * RESPONSE @ lamps[:2].mean(axis=0) + 300, exposure_ms=20)
    pairs = "--spectra lamps.csv --measurements seen.csv --dark dark.csv --exposure exposure_ms -m wiener"
    command(f"fit {pairs} -o model.nc")
    for source in (pairs, "--model model.nc --exposure exposure_ms"):
        command(f"reconstruct y.csv {source} -o out.csv")
        np.testing.assert_allclose(spectra()[0], lamps[:2].mean(axis=0), atol=0.02)


def test_an_earlier_runs_tables_leave_with_its_result(command):
    save("y.csv", WHITE)
    command(f"reconstruct y.csv {PINV} --colour -o out.csv")
    assert Path("out.colour.csv").exists()
    Path("out.lines.csv").write_text("my own notes")
    command(f"reconstruct y.csv {PINV} -o out.csv")
    assert not Path("out.colour.csv").exists() and Path("out.lines.csv").exists()


def test_colours_that_a_faint_reference_leaves_open_are_explained(command):
    nm = np.arange(400.0, 701, 10)
    response, led = np.exp(-(((nm - nm[:, None]) / 8) ** 2)), 1e-4 + (nm > 430)
    pd.DataFrame(response, pd.Index(nm, name="wavelength (nm)")).add_prefix("F").to_csv("response.csv")
    np.savetxt("white.csv", [response @ (led * nm)], delimiter=",")
    np.savetxt("y.csv", [response @ (led * nm) / 2], delimiter=",")
    printed = command(f"reconstruct y.csv {PINV} --reference white.csv --colour -o out.csv").err
    assert "cie_X, cie_Z" in printed and "only over 440-700 nm" in printed
    assert pd.read_csv("out.colour.csv")["cie_Y"][0] == pytest.approx(50, rel=0.01)


def test_a_result_has_only_units_and_coordinates_that_cf_allows(command):
    cube = xr.DataArray(WHITE * np.ones((2, 3, 1)), {"y": [0.1, 0.2]}, ("y", "x", "channel"), "measurement")
    cube.to_netcdf("y.nc")
    command(f"reconstruct y.nc {PINV} --spectrum-units absorbance -o out.nc")
    with netCDF4.Dataset("out.nc") as file:
        assert file["spectrum"].units == "1" and "_FillValue" not in file["y"].ncattrs()
    assert read_result(Path("out.nc"))["spectrum"].attrs["units"] == "absorbance"


def test_a_given_exposure_does_not_replace_the_one_that_the_reference_states(command):
    save("y.csv", 40 * WHITE / 2)
    save("white.csv", 10 * WHITE, exposure_ms=10)
    command(f"reconstruct y.csv {PINV} --reference white.csv --exposure exposure_ms=40 -o out.csv")
    np.testing.assert_allclose(spectra(), 0.5)
