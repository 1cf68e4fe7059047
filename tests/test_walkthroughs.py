"""The commands of the page on two real devices, run on their raw files."""

import io
import re
import sys
from glob import glob
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat

import prismless as pl

PAGE = (Path(__file__).parents[1] / "docs" / "walkthroughs.md").read_text("utf-8")
CHIP, AS7341 = (
    block.replace("\\\n", "").splitlines() for block in re.findall(r"```sh\n(.*?)```", PAGE, re.S)
)


def as_a_shell_would(line):
    words = line.removeprefix("prismless ").partition("<")[0].split()
    return " ".join(" ".join(sorted(glob(word))) or word for word in words)  # noqa: PTH207


def test_the_chip_gives_its_datasheet_errors_and_resolution(command, data_dir):
    Path("chip").symlink_to(data_dir / "chip")
    datasheet, *_, lasers = (command(as_a_shell_would(line)).out for line in CHIP)
    assert re.search(r"\n +40 +64 +0\.21\d", datasheet)
    sources = pd.read_csv("sources.csv")
    assert sorted(sources["reference"]) == ["MZI1", "MZI1", "MZI1MZI2", "MZI1MZI2"]
    assert sources["r2"].mean() > 0.92
    assert pd.read_csv("lasers.csv").query("spacing >= 0.2")["position_error"].max() < 0.03
    assert re.search(r"resolved from a spacing of 0\.[12] nm", lasers)
    assert all(Path(name).stat().st_size > 10_000 for name in ("datasheet.png", "overlay.pdf", "lasers.pdf"))


def test_the_as7341_goes_from_pairs_to_a_stream_and_to_c(command, data_dir, monkeypatch, run_header):
    pytest.importorskip("colour")
    folder = data_dir / "github/as7341/matlab_code"
    Path("Typical_AS7341_filters.xlsx").symlink_to(folder / "Typical_AS7341_filters.xlsx")
    Path("sensor").symlink_to(folder / "calibration_tests/sensor_measurements")
    Path("sphere").symlink_to(folder / "calibration_tests/sphere_measurements/spectrum")
    frames = loadmat("sensor/W_100_difo1-100_amostras.mat")["buffer_sensor_values"][:5]
    log = "".join(",".join(map(str, frame)) + "\r\n" for frame in frames)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(log.encode())))
    _, streamed, exported = (command(as_a_shell_would(line)).out for line in AS7341)

    live = pd.read_csv(io.StringIO(streamed))
    assert live["flags"].tolist() == ["ok"] * 5
    for name, sphere, tolerance in (("cct", 6320, 0.1), ("luminous_flux", 4297, 0.15)):
        np.testing.assert_allclose(live[name], sphere, rtol=tolerance)
        assert ((live[f"{name}_lower"] < sphere) & ~(live[f"{name}_upper"] < sphere)).all()

    assert "which adds" in exported
    in_python = pl.export(pl.load("as7341.nc"), "again.csv")(frames[:, :9])
    in_c = run_header("as7341.h", "as7341", frames[:, :9])
    assert np.abs(in_c - in_python).max() <= 1e-5 * in_python.max()
    power = np.loadtxt("sphere/W_100_difo1_S.txt", skiprows=1, usecols=2)
    assert np.linalg.norm(in_c[0] - power[::2]) < 0.35 * np.linalg.norm(power[::2])
