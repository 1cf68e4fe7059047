"""The commands, called in this process."""

import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import prismless as pl
from prismless.cli.main import main
from prismless.files import cubes
from prismless.instruments.response_curve import ResponseCurve

NM = np.linspace(500, 550, 6)
RNG = np.random.default_rng(0)
RESPONSE = RNG.uniform(size=(10, 6))
SPECTRA = RNG.uniform(0.2, 1, (12, 6))
READINGS = SPECTRA @ RESPONSE.T
NAMES = [f"F{number}" for number in range(10)]
EXACT = "--response response.csv -m pinv --snr-db inf --set cutoff=1e-9"


@pytest.fixture
def run(command):
    """Runs a command line in a folder that has a response and readings, and returns all that it printed."""
    over_bands(RESPONSE, NAMES).to_csv("response.csv")
    pd.DataFrame(READINGS, columns=NAMES).to_csv("readings.csv", index=False)
    return lambda line, status=0: "".join(command(line, status))


def over_bands(rows, names=None):
    return pd.DataFrame(
        rows.T, pd.Index(NM, name="wavelength (nm)"), names or [f"s{n}" for n in range(len(rows))]
    )


def spectra_in(path):
    return pd.read_csv(path, index_col=0).to_numpy().T


def test_shuffled_channels_and_a_descending_axis_change_nothing(run):
    over_bands(RESPONSE, NAMES)[::-1].to_csv("down.csv", sep=";", decimal=",")
    np.save("up.npy", SPECTRA)
    np.save("down.npy", SPECTRA[:, ::-1])
    pd.read_csv("readings.csv")[NAMES[::-1]].to_csv("shuffled.csv")
    run("reconstruct readings.csv --response response.csv --spectra up.npy -m wiener --snr-db 30 -o a.csv")
    run("reconstruct shuffled.csv --response down.csv --spectra down.npy -m wiener --snr-db 30 -o b.csv")
    np.testing.assert_allclose(spectra_in("a.csv"), spectra_in("b.csv"), rtol=1e-9)


def test_readings_are_refused_before_a_model_is_learned_from_pairs(run, monkeypatch):
    monkeypatch.setattr("prismless.model.fitting.fit", None)
    over_bands(SPECTRA).to_csv("references.csv")
    np.savetxt("short.txt", READINGS[:3, :7])
    line = "--spectra references.csv --measurements readings.csv -o spectra.csv"
    assert "short.txt" in run(f"reconstruct short.txt {line}", 2)
    monkeypatch.setattr("prismless.files.writers.MAX_TABLE_CELLS", 71)
    assert "over the limit" in run(f"reconstruct readings.csv {line}", 2)


def test_dark_reference_and_saturation(run):
    lamp, dark = np.linspace(1, 3, 6), RNG.uniform(size=10)
    raw = SPECTRA * lamp @ RESPONSE.T + dark
    level = np.sort(RESPONSE @ lamp + dark)[-3] * 1.001
    np.savetxt("raw.txt", np.minimum(raw, level))
    np.savetxt("white.txt", np.minimum(RESPONSE @ lamp + dark, level))
    np.savetxt("dark.txt", [dark - 0.1, dark + 0.1])
    run(f"reconstruct raw.txt {EXACT} --dark dark.txt --reference white.txt --saturation {level} -o out.csv")
    np.testing.assert_allclose(spectra_in("out.csv"), SPECTRA)


def test_one_file_can_hold_the_readings_and_a_stack_of_dark_frames(run):
    dark = RNG.uniform(size=(4, 3, 10))
    np.savez("all.npz", readings=READINGS.reshape(4, 3, 10) + dark, dark_frames=[dark - 0.1, dark + 0.1])
    run(f"reconstruct all.npz {EXACT} --dark all.npz -o out.csv")
    np.testing.assert_allclose(spectra_in("out.csv"), SPECTRA)
    printed = run(f"reconstruct all.npz {EXACT} --dark all.npz --variable readings -o out.csv", 2)
    assert "--variable dark=NAME" in printed


def test_a_bare_dark_beside_shuffled_readings_is_refused(run):
    pd.read_csv("readings.csv")[NAMES[::-1]].to_csv("shuffled.csv")
    np.savetxt("dark.txt", RNG.uniform(size=10))
    assert "label those of dark.txt" in run(f"reconstruct shuffled.csv {EXACT} --dark dark.txt -o out.csv", 2)


def test_clipped_readings_get_a_warning(run):
    np.save("clipped.npy", READINGS.clip(max=2))
    assert "give --saturation 2" in run(f"reconstruct clipped.npy {EXACT} -o out.csv")
    assert "warning" not in run(f"reconstruct readings.csv {EXACT} -o out.csv")


def test_an_offset_and_a_background_for_each_reading(run):
    background = RNG.uniform(size=READINGS.shape)
    np.save("raw.npy", READINGS + background + RNG.normal(size=(12, 1)))
    np.save("background.npy", background)
    run(f"reconstruct raw.npy {EXACT} --offset --background background.npy -o out.csv")
    np.testing.assert_allclose(spectra_in("out.csv"), SPECTRA)


def test_a_bad_reading_is_counted_and_the_others_finish(run):
    table = pd.DataFrame(READINGS.copy(), [f"$r{n}^$" for n in range(12)], NAMES)
    table.iloc[0, 3], table.iloc[2] = np.nan, 0
    table.to_csv("readings.csv")
    printed = run(f"reconstruct readings.csv {EXACT} -o out.csv --plot out.svg")
    assert "1 of 12 spectra failed or did not converge: $r0^$" in printed
    np.testing.assert_allclose(
        spectra_in("out.csv"), [np.full(6, np.nan), SPECTRA[1], np.zeros(6), *SPECTRA[3:]]
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"reconstruct absent.csv {EXACT} -o out.csv", "absent.csv: no such file"),
        (f"reconstruct response.csv {EXACT} --column 2-4 -o out.csv", "response.csv: .* 10 channels"),
        (f"reconstruct readings.csv {EXACT} -o readings.csv", "readings.csv: it is also an input"),
        (f"reconstruct readings.csv {EXACT} -o out.txt", "must end in .nc or .csv"),
        (f"reconstruct readings.csv {EXACT} -o readings.csv/out.csv", "readings.csv"),
        (f"reconstruct readings.csv {EXACT} --set cutof=1 -o out.csv", "did you mean 'cutoff'"),
        (f"reconstruct readings.csv {EXACT} --layout sideways -o out.csv", "--layout sideways"),
        (f"reconstruct readings.csv {EXACT} --saturation 0 -o out.csv", "no reading is usable"),
        (f"reconstruct other.csv {EXACT} -o out.csv", "other.csv: .*another instrument"),
        ("reconstruct readings.csv --response thin_flim -o out.csv", "did you mean 'thin_film'"),
        ("reconstruct readings.csv --response response.csv -m wiener -o out.csv", "give --spectra"),
        ("reconstruct readings.csv --model response.csv -o out.csv", "response.csv: not a readable netCDF"),
        (f"reconstruct readings.csv {EXACT} --background response.csv -o out.csv", "response.csv: .*--dark"),
        ("reconstruct readings.csv -o out.csv", "--response"),
        ("fit --response readings.csv -o model.nc", "--axis response=START:STOP"),
        ("design --spectra gaussian --filters 0 -o array.nc", "--filters"),
        ("benchmark --response response.csv --config quick", "give either --config"),
    ],
)
def test_bad_input_gets_one_line_and_harms_nothing(run, line, message):
    Path("out.csv").write_text("an earlier result")
    Path("other.csv").write_text(Path("readings.csv").read_text().replace("F", "G"))
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert re.fullmatch(f"error: .*{message}.*", run(line, status=2).splitlines()[-1])
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_model_gives_the_same_spectra_and_only_for_its_instrument(run):
    run(f"fit {EXACT} -o model.nc")
    run("reconstruct readings.csv --model model.nc --response response.csv -o out.csv")
    np.testing.assert_allclose(spectra_in("out.csv"), SPECTRA)
    over_bands(RESPONSE**2, NAMES).to_csv("response.csv")
    assert "another instrument" in run(
        "reconstruct readings.csv --model model.nc --response response.csv -o out.csv", 2
    )


def test_a_cube_in_blocks_here_and_on_a_cluster(run, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(cubes, "BLOCK_PIXELS", 4)
    dark = RNG.uniform(size=(10, 4, 3))
    frames = READINGS.T.reshape(10, 4, 3) + dark
    coords = {"y": [0.5, 1, 1.5, 2], "depth": (("y", "x"), RNG.uniform(size=(4, 3)))}
    xr.Dataset({"counts": (("gap", "y", "x"), frames)}, coords).to_netcdf("cube.nc")
    np.save("dark.npy", dark)
    run(f"reconstruct cube.nc {EXACT} --dark dark.npy -o here.nc --plot cube.png")
    with distributed.LocalCluster(
        1, threads_per_worker=1, processes=False, host="127.0.0.1", protocol="tcp", dashboard_address=None
    ) as cluster:
        run(
            f"reconstruct cube.nc {EXACT} --dark dark.npy -o there.nc --scheduler {cluster.scheduler_address}"
        )
        assert cluster.workers[0].state.executed_count > 4
    for name in ("here.nc", "there.nc"):
        result = xr.load_dataset(name)
        np.testing.assert_allclose(result["spectrum"], SPECTRA.reshape(4, 3, 6))
        np.testing.assert_array_equal(result["depth"], coords["depth"][1])


def test_calibrate_recovers_a_gain_with_pairs_in_any_order(run):
    gain = np.linspace(2, 3, 6)
    over_bands(SPECTRA).to_csv("lamps.csv")
    pd.DataFrame(SPECTRA * gain @ RESPONSE.T, over_bands(SPECTRA).columns, NAMES)[::-1].to_csv("seen.csv")
    run(
        "calibrate --response response.csv --spectra lamps.csv --measurements seen.csv "
        "--fit response -o new.nc --plot m.png"
    )
    np.testing.assert_allclose(pl.Instrument.load("new.nc").response, RESPONSE * gain, rtol=0.02)


def test_design_sweeps_the_number_of_filters(run):
    over_bands(RNG.uniform(size=(60, 6))).to_csv("library.csv")
    run("design --spectra library.csv --filters 2,6 --steps 2 -o array.nc --plot sweep.png")
    assert pl.files.read_instrument("array_6.nc").response.shape == (6, 6)
    assert pd.read_csv("array_2_layers.csv")["filter"].nunique() == 2
    errors = pd.read_csv("array_sweep.csv")["designed"]
    assert errors[1] < errors[0]


def test_methods_and_their_settings_are_listed(run):
    listed = run("methods")
    assert all(name in listed for name in pl.methods.presets())
    assert "cutoff" in run("methods pinv")
    assert "steps: the most times that the prior adapts" in run("methods gp")


def test_a_console_that_lacks_a_character_gets_its_code(monkeypatch):
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    with pytest.raises(SystemExit, match="0"):
        main(["methods", "nmf_tmm"])
    console.flush()
    assert b"\\u" in console.buffer.getvalue()


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "prismless", "reconstruct", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "saturation" in done.stdout
    assert not re.search(r"\| +(numpy|rich)$", done.stderr, re.MULTILINE)


@pytest.mark.parametrize(
    ("line", "shape"),
    [
        (
            "'{0}/chip/2laser_dlambda=5.0nm_v1.txt' --response {0}/chip/A1.csv --axis 1550:1570 "
            "--unit nm --spectra {0}/chip/MZI1.CSV",
            (1, 801),
        ),
        (
            "{0}/imspoc/data.npy --response {0}/imspoc/data.npy "
            "--axis {0}/imspoc/central_wavenumbers.npy --unit um-1 --band-widths included",
            (343, 343),
        ),
        ("{0}/sfpi/pairs.nc --response sfpi --spectra {0}/vendor/ammonia.jdx", (66, 256)),
        ("36.npy --response thin_film --spectra {0}/lamps/lamps_and_leds.csv", (1, 350)),
    ],
)
def test_real_files_as_they_are(run, data_dir, line, shape):
    np.save("36.npy", RNG.uniform(size=36))
    run(f"reconstruct {line.format(data_dir)} -m pinv --snr-db 40 -o out.nc")
    result = xr.load_dataset("out.nc")
    assert result["spectrum"].shape == shape
    assert result["converged"].all()


@pytest.mark.parametrize("option", ["--axis 500:550nm", "--variable response=response"])
def test_a_saved_instrument_keeps_its_sensor_whatever_the_reading_options(run, option):
    sensor = pl.Sensor(dark=3, curve=ResponseCurve(terms=(0.3,), full_scale=READINGS.max()))
    device = pl.Instrument(RESPONSE, wavelength=NM, sensor=sensor)
    device.save("device.nc")
    np.save("bent.npy", device.measure(SPECTRA))
    run(f"reconstruct bent.npy {EXACT.replace('response.csv', 'device.nc')} {option} -o out.csv")
    np.testing.assert_allclose(spectra_in("out.csv"), SPECTRA, rtol=1e-6)
    assert "contradicts" in run("inspect device.nc --axis 600:650nm", 2)
    replaced = pl.files.read_instrument("device.nc", pl.files.Options(axis="600:650nm", header=True))
    np.testing.assert_allclose(replaced.axis.values, NM + 100)
    assert replaced.sensor.curve == sensor.curve


@pytest.mark.parametrize("option", ["--offset", "--mosaic 2x5", "--bands 500:540:20"])
@pytest.mark.parametrize(
    "line", ["fit -o out.nc", "calibrate -o out.nc", "reconstruct readings.csv -o out.nc", "benchmark"]
)
def test_an_option_that_changes_the_matrix_is_refused_without_one(run, line, option):
    over_bands(SPECTRA).to_csv("references.csv")
    said = run(f"{line} --spectra references.csv --measurements readings.csv {option}", 2)
    assert f"{option.split()[0]} needs a matrix" in said
