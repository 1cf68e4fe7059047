"""Files laid out as instruments and people save them have the outcomes that `expected.csv` lists."""

import csv
import re
import warnings
from pathlib import Path

import numpy as np
import pytest

import prismless as pl
from prismless.arrays.axis import axis_of
from prismless.files import Options, read_instrument, read_measurements, read_spectra

FILES = Path(__file__).parent / "lab_files"
EXPECTED = {row["file"]: row for row in csv.DictReader((FILES / "expected.csv").read_text().splitlines())}
REFUSALS = {
    "raman_through_zero.txt": "Raman shifts",
    "jcamp_npoints.jdx": "NPOINTS",
    "jcamp_missing_value.jdx": "a value is missing",
    "no_data_value.csv": r"line 7, column 3: '-1\.23e\+34'",
}
WARNINGS = {
    "repeated_wavelength.csv": "averaged repeated bands at line 8",
    "notes_beside_table.xlsx": "Optical Density",
    "std_dev_column.csv": "Std.Dev.",
    "avantes_counts.txt": "Sample, Dark, Reference",
    "jaz_counts.jaz": "D, R, S",
    "folder": "390-690 nm",
    "cary_unequal_lengths.csv": "420-700 nm",
    "svc_overlap.sig": "overlap of the axis at line 14, line 15",
    "li180.txt": "lines 2, 3, 20, 21, 22",
    "wavelength_and_wavenumber.csv": "Pixel, Wavenumber",
    "rows_with_settings.csv": "IntegrationTime(ms), Smoothing",
    "map_with_xy.txt": "column 2",
    "envi_no_byte_order.hdr": "byte order",
    "log_partial_first_line.csv": "line 1 (cut",
    "log_partial_last_line.csv": "line 13 (cut",
    "over_range.csv": "line 5, column 2: 'OVER'",
    "envi_gains.hdr": "bad: 2",
}
FLAGGED = {
    "empty_first_and_last.csv": [0, 3],
    "over_range.csv": [3],
    "envi_ignore.hdr": [0],
    "default_fill.nc": [0],
}


@pytest.fixture(scope="module")
def model():
    return pl.fit("pinv", read_instrument(FILES / "response.csv"), snr_db=40, cutoff=1e-6)


@pytest.mark.parametrize("name", EXPECTED)
def test_each_file_has_its_outcome(model, name):
    row, path = EXPECTED[name], FILES / name
    assert row["outcome"].startswith("refuse") == (name in REFUSALS)
    if name in REFUSALS:
        with pytest.raises(pl.InputError, match=REFUSALS[name]):
            read_spectra(path)
        return
    with warnings.catch_warnings(record=True, action="always", category=pl.errors.InputWarning) as said:
        if row["role"] == "readings":
            readings = read_measurements(path, 10, labels=model.instrument.channel)
            values = readings.values.reshape(-1, 10)
            failed = np.flatnonzero(~model.reconstruct(readings)["converged"].values)
            assert list(failed) == FLAGGED.get(name, [])
        elif row["role"] == "response":
            values, axis = model.instrument.response, model.instrument.axis
        else:
            library = read_spectra(path, Options(unit="cm-1" if "--unit cm-1" in row["outcome"] else None))
            values, axis = library["spectrum"].values, axis_of(library)
    said = " ".join(str(each.message) for each in said if each.category is pl.errors.InputWarning)
    assert WARNINGS[name] in said if name in WARNINGS else not said
    assert values.shape == (int(row["rows"]), int(row["columns"] or values.shape[1]))
    if row["first_value"]:
        assert values[0, 0] == pytest.approx(
            float(row["first_value"]) / (100 if "per_cent" in name else 1), 1e-5
        )
    if row["first_nm"]:
        # The files of a folder share the first one's bands, which are within half a step of those listed.
        ends = [float(row["first_nm"]), float(row["last_nm"])]
        assert axis.nm[[0, -1]] == pytest.approx(ends, abs=10 if name == "folder" else 0.01)


def test_what_the_table_of_outcomes_says_in_words():
    assert list(read_spectra(FILES / "windows_1252.csv")["sample"]) == ["5 µM", "25°C", "Résine"]
    assert list(read_spectra(FILES / "jcamp_dif_then_sqz.jdx")["spectrum"][0]) == [10, 11, 12, 20, 21]
    assert read_spectra(FILES / "thorlabs_dbm.csv")["spectrum"].attrs["units"] == "mW"
    assert list(read_spectra(FILES / "cary_same_axes.csv")["sample"]) == ["a", "b"]
    with pytest.warns(pl.errors.InputWarning):
        assert list(read_measurements(FILES / "envi_gains.hdr", 10)["bad"][:3]) == [False, True, False]
    with pytest.raises(pl.InputError, match="--unit"):
        read_spectra(FILES / "envi_wavenumbers.hdr")


def test_every_form_of_a_log_gives_the_same_readings():
    clean = read_measurements(FILES / "log_restarted.csv", 10)
    for name in ("log_arduino_time.txt", "log_serial_studio.txt", "log_plotter.txt"):
        found = read_measurements(FILES / name, 10)
        np.testing.assert_array_equal(found, clean)
        assert list(found["channel"]) == list(clean["channel"])


def test_the_public_jcamp_files_match_their_own_headers(data_dir):
    paths = sorted((data_dir / "jcamp").iterdir())
    assert len(paths) == 7
    for path in paths:
        text = path.read_text("latin-1")
        blocks = [block for block in text.split("##TITLE") if "##XYDATA" in block]
        for number, block in enumerate(blocks, 1):
            stated = {name: float(value) for name, value in re.findall(r"##(\w+)= *([-+\d.eE]+)\s", block)}
            library = read_spectra(path, Options(variable=f"block{number}" if len(blocks) > 1 else None))
            x, y = library["wavenumber"].values, library["spectrum"].values[0]
            assert (len(y), x[0], x[-1]) == (stated["NPOINTS"], stated["FIRSTX"], stated["LASTX"])
            assert y[0] == pytest.approx(stated["FIRSTY"], abs=1.5 * stated["YFACTOR"])
            # compound.jdx states its extremes roughly and in per cent; dupinc2.jdx, those of a plot.
            scale, slack = (
                100 if len(blocks) > 1 else 1,
                {"dupinc2.jdx": 0.75, "compound.jdx": 0.2}.get(path.name, 0),
            )
            for name, found in (("MINY", y.min()), ("MAXY", y.max())):
                if name in stated:
                    assert found * scale == pytest.approx(
                        stated[name], abs=slack + 1.5 * stated["YFACTOR"] * scale
                    )
