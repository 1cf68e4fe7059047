"""Scans, logs, meters' files and images have the outcomes that their `expected.csv` lists."""

import csv
import io
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import prismless as pl
from prismless.files import Options, read_instrument, read_measurements, read_spectra
from prismless.files.scan import scan_steps

FILES = Path(__file__).parent / "more_lab_files"
RESPONSE = FILES.parent / "lab_files" / "response.csv"
EXPECTED = {row["file"]: row for row in csv.DictReader((FILES / "expected.csv").read_text().splitlines())}
# Each refusal, and any options with which the file is then read.
REFUSALS = {
    "matrix_metres.csv": ("--unit", {"unit": "m"}),
    "response_blank_tail.csv": ("line 11, column 4 is empty.*--missing 0", {"missing": 0}),
    "log_twelve_named.csv": (
        "Clear and NIR more than once: --column 1,2,3,4,7,8,9,10,11,12",
        {"column": "1-4,7-12"},
    ),
    "esri.hdr": ("not an ENVI header", None),
}
WARNINGS = {
    "scan_monitor.txt": "Monitor, Ibias (not data; --column keeps any column); took Sample as the channel",
    "stray_zero_row.txt": "left out line 3",
    "scan_sweeps": "Index, Time",
    "cgats_rgb_then_bands.txt": "RGB_R, RGB_G, RGB_B",
    "labels_listed_above.txt": "U [A/W]",
    "meter_two_resolutions.csv": "line 11 to line 26 (the same spectrum in coarser steps)",
    "repeated_heading_suffix.csv": "averaged repeated bands",
    "field_counts.sed": "Norm. DN (Ref.), Norm. DN (Target)",
}


def read(row, **given):
    """The values as (row, column), and any wavelengths."""
    path, options = FILES / row["file"], Options(**given)
    if row["role"] == "readings":
        channels = int(row["columns"])
        labels = read_instrument(RESPONSE).channel if channels == 10 else None
        readings = read_measurements(path, channels, options, labels)
        if labels is not None and "channel" in readings.coords:
            assert [name.split()[0] for name in readings["channel"].values] == list(labels)
        return readings.values.reshape(-1, channels), None
    if row["role"] == "scan":
        readings = read_measurements(path, None, Options(role="scan"))
        return readings.values.T, scan_steps(readings, options)["wavelength"]
    if row["role"] == "response":
        instrument = read_instrument(path, options)
        return instrument.response, instrument.axis.nm
    library = read_spectra(path, options)
    return library["spectrum"].values, library["wavelength"].values


@pytest.mark.parametrize("name", EXPECTED)
def test_each_file_has_its_outcome(name):
    row, (refusal, options) = EXPECTED[name], REFUSALS.get(name, (None, {}))
    with warnings.catch_warnings(record=True, action="always", category=pl.errors.InputWarning) as said:
        if refusal:
            assert "refuse" in row["outcome"] or "with --" in row["outcome"]
            with pytest.raises(pl.InputError, match=refusal):
                read(row)
        if options is None:
            return
        values, nm = read(row, **options)
    assert WARNINGS.get(name, "") in " ".join(str(each.message) for each in said)
    assert values.shape == (int(row["rows"]), int(row["columns"]))
    assert values[0, 0] == pytest.approx(float(row["first_value"]), rel=1e-6, abs=0)
    if row["first_nm"]:
        assert list(nm[[0, -1]]) == [float(row["first_nm"]), float(row["last_nm"])]


@pytest.mark.filterwarnings("ignore::prismless.errors.InputWarning")
def test_units_and_names():
    assert read_spectra(FILES / "unit_nested_brackets.csv")["spectrum"].attrs["units"] == "uW/cm2/nm"
    assert "sample" not in read_spectra(FILES / "comment_as_names.dat").coords
    assert list(read_spectra(FILES / "cgats_rgb_then_bands.txt")["sample"]) == ["P1", "P2", "P3", "P4"]
    assert list(read_instrument(FILES / "labels_listed_above.txt").channel) == ["resp [A/W]"]
    assert list(read_instrument(FILES / "camera.json").channel) == ["R", "G", "B"]
    assert list(read_instrument(FILES / "origin_numeric_comments.dat").channel) == ["-5", "0", "5"]


@pytest.mark.parametrize("name", [name for name, row in EXPECTED.items() if row["role"] == "scan"])
def test_calibrate_reads_each_scan(command, name):
    command(f"calibrate --scan '{FILES / name}' -o device.nc")
    device, row = pl.Instrument.load("device.nc"), EXPECTED[name]
    assert device.response.shape == (int(row["rows"]), int(row["columns"]))
    assert list(device.axis.nm[[0, -1]]) == [float(row["first_nm"]), float(row["last_nm"])]


def test_a_cube_and_its_white_at_other_exposures(command):
    scene, white = FILES / "envi_tint_scene.hdr", FILES / "envi_tint_white.hdr"
    line = (
        f"reconstruct '{scene}' --reference '{white}' --response '{RESPONSE}' -m pinv --snr-db 60 -o out.csv"
    )
    assert "--exposure tint" in command(line, 2).err
    command(f"{line} --exposure tint")
    assert np.nanmedian(pd.read_csv("out.csv", index_col=0)) == pytest.approx(0.5, rel=1e-4)


@pytest.mark.parametrize(
    "name", ["log_adafruit.txt", "log_adafruit_adc.txt", "log_esphome.txt", "log_long_history.csv"]
)
def test_a_log_gives_the_same_spectra_as_a_file_and_as_a_stream(command, monkeypatch, name):
    line = f"--response '{RESPONSE}' -m pinv --snr-db 60 -o -"
    whole = pd.read_csv(io.StringIO(command(f"reconstruct '{FILES / name}' {line}").out))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO((FILES / name).read_bytes())))
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(command(f"reconstruct - {line}").out)), whole)
    assert len(whole) == int(EXPECTED[name]["rows"])


def test_the_option_that_keeps_a_channel_with_an_empty_tail(command):
    np.savetxt("y.csv", [[5, 9, 2]], delimiter=",")
    line = (
        f"reconstruct y.csv --response '{FILES / 'response_blank_tail.csv'}' -m pinv --snr-db 60 -o out.csv"
    )
    assert "3 channels, 16 bands" in command(f"{line} --missing 0").err


def test_a_sweep_under_an_unknown_name_is_not_averaged(command):
    Path("scan").mkdir()
    for path in (FILES / "scan_sweeps").iterdir():
        Path("scan", path.name).write_text(path.read_text().replace("GateV", "SMU1"))
    assert "SMU1 runs through the same values" in command("calibrate --scan scan -o device.nc", 2).err
    command("calibrate --scan scan --column DrainI --layout columns -o device.nc")
    assert pl.Instrument.load("device.nc").response.shape == (10, 8)
