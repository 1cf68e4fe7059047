"""`inspect`, `evaluate` and `export`, and what `reconstruct` adds to its spectra."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import prismless as pl
from prismless.arrays.profiles import gaussian
from prismless.cli import results
from prismless.instruments.noise import simulate
from prismless.report import plots

NM = np.arange(380.0, 781, 5)
RNG = np.random.default_rng(100)
DEVICE = pl.Instrument(gaussian((NM - np.linspace(400, 760, 14)[:, None]) / 40), wavelength=NM)
LAMPS = RNG.uniform(0.5, 1, (40, 5)) @ gaussian((NM - np.linspace(440, 680, 5)[:, None]) / 80)
NAMES = ["=SUM(A1)", "$x^{$", "third"]


def over_bands(rows, names, path):
    pd.DataFrame(rows.T, pd.Index(NM, name="wavelength (nm)"), names).to_csv(path)


@pytest.fixture(scope="module")
def gp():
    return pl.fit("gp", DEVICE, LAMPS[3:], snr_db=50)


@pytest.fixture
def run(command, gp):
    gp.save("gp.nc")
    DEVICE.save("device.nc")
    over_bands(LAMPS[2::-1], NAMES[::-1], "references.csv")
    readings = simulate(DEVICE, LAMPS[:3], 50, np.random.default_rng(101))
    pd.DataFrame(readings, pd.Index(NAMES, name="name"), [f"ch{n}" for n in range(14)]).to_csv("readings.csv")
    return command


def test_inspect_reads_a_model_and_names_its_faults(run):
    assert "independent channels" in run("inspect gp.nc").out
    over_bands(DEVICE.response[[0, 5, 5, 9]] * [[1], [1], [2], [0]], ["a", "$b", "c$", "d"], "faulty.csv")
    printed = run("inspect faulty.csv --snr-db 40 -o table.csv --plot sheet.png").out
    assert "dead channels       d\nduplicate channels  $b = c$" in printed
    assert pd.read_csv("table.csv")["independent_channels"].tolist() == [2]
    assert "between -200 and 200" in run("inspect gp.nc --snr-db nan", 2).err


def test_evaluate_gives_pythons_table_from_either_format(run):
    run("reconstruct readings.csv --model gp.nc -o spectra.nc")
    run("reconstruct readings.csv --model gp.nc -o spectra.csv --intervals")
    expected = pl.evaluate(xr.load_dataset("spectra.nc"), LAMPS[:3]).select_dtypes(float)
    assert expected["relative_error"].max() < 0.02
    for name in ("spectra.nc", "spectra.csv --plot overlay.pdf"):
        run(f"evaluate {name} references.csv -o errors.csv")
        table = pd.read_csv("errors.csv")
        np.testing.assert_allclose(table[expected.columns], expected, atol=1e-6)
        assert table["spectrum"].tolist() == table["reference"].tolist() == ["'=SUM(A1)", *NAMES[1:]]
    over_bands(1000 * LAMPS[:3], NAMES, "other_units.csv")
    assert "give --scale free" in run("evaluate spectra.nc other_units.csv").err
    printed = run("evaluate spectra.nc other_units.csv --scale free")
    assert "--scale" not in printed.err and "<NA>" not in printed.out


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("evaluate references.csv", "either the references' files or --lines"),
        ("evaluate references.csv --lines 0.5,0.6", "must be in nm"),
        ("evaluate references.csv --lines a=b", "give wavelengths in nm"),
        ("evaluate references.csv references.csv -o references.csv", "also an input"),
        ("export gp.nc -o model.txt", "must end in .h or .mat or .csv"),
        ("export device.nc -o model.h", "not a prismless model"),
        ("reconstruct readings.csv --model gp.nc -o out.csv --draws 5", "only in a .nc file"),
        ("reconstruct readings.csv --model gp.nc -o out.csv --spectrum-units lux", "not a spectral power"),
    ],
)
def test_bad_input_gets_its_cause(run, line, cause):
    assert cause in run(line, 2).err


def test_export_states_what_a_matrix_costs(run):
    assert "closest one on 37 examples at 50 dB" in run("export gp.nc -o sensor.h").out
    assert (
        "on 3 examples at 30 dB" in run("export gp.nc -o sensor.csv --spectra references.csv --snr-db 30").out
    )
    run("fit --response device.nc -m tikhonov --snr-db 40 -o linear.nc")
    assert "adds no error" in run("export linear.nc -o sensor.mat").out


def test_colour_values_hold_the_truth_in_every_output_and_in_blocks(run, gp, monkeypatch):
    pytest.importorskip("colour")
    line = "reconstruct readings.csv --model gp.nc --colour --spectrum-units W/m2/nm -o"
    assert "noise found" in run(f"{line} spectra.csv").err
    table = pd.read_csv("spectra.colour.csv", index_col=0)
    truth = pl.colorimetry(
        xr.Dataset({"spectrum": (("n", "band"), LAMPS[:3])}, DEVICE.axis.coords()), "W/m2/nm"
    )
    for name in ("illuminance", "ppfd", "chromaticity_x", "cct", "cri"):
        half_width = (table[f"{name}_upper"] - table[f"{name}_lower"]).values / 2
        assert (np.abs(table[name].values - truth[name].values) < 2 * half_width).all()
        assert (half_width < 0.03 * table[name]).all()
    printed = pd.read_csv(io.StringIO(run(f"{line} -").out))
    np.testing.assert_allclose(printed[table.columns], table, rtol=1e-6)
    monkeypatch.setattr(results, "_DRAWN_AT_ONCE", 1)
    run(f"{line} spectra.nc")
    stored = xr.load_dataset("spectra.nc")
    np.testing.assert_allclose(stored[list(table)].to_dataarray().T, table, rtol=1e-6)
    assert "draws" not in stored
    assert stored.illuminance_upper.units == "lx"


def test_spectra_that_are_absorbances_get_the_colour_of_their_transmittance(run):
    pytest.importorskip("colour")
    run("reconstruct readings.csv --model gp.nc --colour --spectrum-units absorbance -o spectra.nc")
    truth = pl.colorimetry(
        xr.Dataset(
            {"spectrum": (("n", "band"), 10 ** -LAMPS[:3], {"quantity": "ratio"})}, DEVICE.axis.coords()
        )
    )
    np.testing.assert_allclose(xr.load_dataset("spectra.nc").cie_Y, truth.cie_Y, rtol=0.05)


def test_colour_says_what_it_cannot_give(run):
    pytest.importorskip("colour")
    DEVICE.replace(response=DEVICE.response * (NM >= 440)).save("red.nc")
    printed = run("reconstruct readings.csv --response red.nc -m pinv --colour -o spectra.csv").err
    assert "sees 440-780 nm" in printed
    assert "no intervals" in printed
    assert pd.read_csv("spectra.colour.csv").columns.tolist() == ["spectrum", "cie_Y"]


@pytest.mark.parametrize(("units", "white"), [("1", 1), ("%", 100)])
def test_a_device_calibrated_on_reflectances_gives_the_colour_of_a_surface(run, units, white):
    pytest.importorskip("colour")
    tiles = xr.DataArray(LAMPS, DEVICE.axis.coords(), ("sample", "band"), attrs={"quantity": "ratio"})
    readings = simulate(DEVICE, LAMPS, 60, np.random.default_rng(102))
    pl.fit("wiener", DEVICE, tiles.copy(data=white * LAMPS).assign_attrs(units=units), readings).save(
        "tiles.nc"
    )
    run("reconstruct readings.csv --model tiles.nc --colour -o spectra.nc")
    stored, truth = xr.load_dataset("spectra.nc"), pl.colorimetry(tiles[:3].to_dataset(name="spectrum"))
    for found in (stored, pl.colorimetry(stored)):
        assert "cct" not in found
        np.testing.assert_allclose(found["cie_Y"], truth["cie_Y"], rtol=0.01)


def test_peaks_prints_and_writes_its_lines(run):
    light = 2 * gaussian((NM - 480) / 25) + gaussian((NM - 640) / 25)
    np.savetxt("two.csv", DEVICE.measure(light)[None], delimiter=",")
    assert "position (nm)" in run("reconstruct two.csv --response device.nc -m peaks -o spectra.nc").out
    table = pd.read_csv("spectra.lines.csv")
    np.testing.assert_allclose(table.iloc[:, 1:4], [[480, 25, 2], [640, 25, 1]], rtol=0.02)
    run("reconstruct two.csv --response device.nc -m peaks -o spectra.nc")
    Path("lamp.lines.csv").write_text("480,640")
    assert "something else" in run("reconstruct two.csv --response device.nc -m peaks -o lamp.nc", 2).err
    assert Path("lamp.lines.csv").read_text() == "480,640"


def test_each_spectrum_has_its_own_panel(gp, tmp_path):
    readings = xr.DataArray(DEVICE.measure(LAMPS[:3]), {"sample": NAMES}, ("sample", "channel"))
    figure = plots.spectra(gp.reconstruct(readings))
    assert [(len(panel.lines), len(panel.collections)) for panel in figure.axes] == [(1, 1)] * 3
    plots.save(figure, Path(tmp_path, "spectra.png"))


def test_many_lasers_are_one_overlay_with_their_errors_and_widths(command, monkeypatch):
    nm, centres, figures = np.arange(500.0, 700), np.arange(520.0, 690, 40), []
    monkeypatch.setattr(plots, "save", lambda figure, path: figures.append(figure))
    for path, shift, width in (("true.csv", 0, 3), ("found.csv", 0.5, 6)):
        lines = np.exp(-4 * np.log(2) * ((nm[:, None] - centres - shift) / width) ** 2)
        pd.DataFrame(lines, pd.Index(nm, name="wavelength (nm)"), list("abcde")).to_csv(path)
    command("evaluate found.csv true.csv --plot lasers.png")
    command("evaluate found.csv --plot lasers.png " + " ".join(f"--lines {each}" for each in centres))
    assert len(figures) == 2
    for top, errors, widths in (figure.axes for figure in figures):
        assert len(top.lines) == 5
        np.testing.assert_allclose(errors.collections[0].get_offsets(), np.c_[centres, [0.5] * 5], atol=0.01)
        np.testing.assert_allclose(widths.collections[0].get_offsets()[:, 1], 6, rtol=0.03)


def test_a_real_device_is_known_by_its_name(command, data_dir):
    assert "398-800 nm" in command("inspect as7341").out
