"""Serial logs, as files and a line at a time, and the exposure of their readings."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from prismless import InputError
from prismless.errors import InputWarning
from prismless.files import Options, read_measurements
from prismless.files.logs import LogReader

NAMES = np.array(["F1", "F2", "F3", "Clear"])
READINGS = [[167, 102, 389, 23], [87, 734, 51, 145], [118, 229, 21, 363]]
FORMS = [
    ("F1,F2,F3,Clear", "{},{},{},{}"),
    ("F1\tF2\tF3\tClear\t", "{}\t{}\t{}\t{}\t"),
    ("F1 | F2 | F3 | Clear", "{} | {} | {} | {}"),
    ("Clear F1 F2 F3", "{3} {0} {1} {2}"),
    ("millis,F1,F2,F3,Clear,temp", "1{0},{0},{1},{2},{3},21.5"),
    ("", "F1:{},F2:{},F3:{},Clear:{}"),
    ("", "F1 415nm: {} F2 445nm: {} F3 480nm: {} Clear: {}"),
    ("", "5{0} F1={0}\tF2={1}\tF3={2}\tClear={3}"),
    ("", '{{"F1": {}, "F2": {}, "F3": {}, "Clear": {}}}'),
    ("", "({}, {}, {}, {})"),
    ("", "${} {} {} {};"),
]


def ordered(readings):
    if "channel" not in readings.coords:
        return readings.values
    return readings.values[
        :, np.argsort([list(NAMES).index(name.split()[0]) for name in readings["channel"].values])
    ]


@pytest.mark.filterwarnings("ignore::prismless.errors.InputWarning")
@pytest.mark.parametrize(("header", "form"), FORMS)
@pytest.mark.parametrize("stamp", ["", "10:00:01.120 -> ", "[2024-01-02 10:00:01] ", "[  1.250] "])
def test_a_log_with_a_restart_and_a_cut_end(tmp_path, header, form, stamp):
    rows = [form.format(*row) for row in READINGS]
    lines = [
        stamp + line
        for line in ("Sensor found", header, *rows[:2], "Restarting", header, rows[2], rows[0][:9])
    ]
    (tmp_path / "log.txt").write_text("\r\n".join(lines), newline="")
    with pytest.warns(InputWarning, match="left out line 8"):
        np.testing.assert_array_equal(
            ordered(read_measurements(tmp_path / "log.txt", 4, labels=NAMES)), READINGS
        )
    reader, entries = LogReader(4, NAMES), []
    for line in lines:
        with suppress(InputError):
            entries.append(reader.read(line))
    np.testing.assert_array_equal([entry.values for entry in entries if entry], READINGS)


def test_a_stream_gives_what_the_file_gives():
    for path in (Path(__file__).parent / "lab_files").glob("log_[anprs][!a]*"):
        reader = LogReader(10)
        entries = filter(None, map(reader.read, path.read_text().splitlines()))
        np.testing.assert_array_equal([entry.values for entry in entries], read_measurements(path, 10))


@pytest.mark.filterwarnings("ignore::prismless.errors.InputWarning")
def test_a_stream_recovers_from_a_misleading_start_and_from_errors():
    reader = LogReader(4, NAMES)
    assert reader.read("Ready to read four channels") is None
    assert reader.read("167,102,389,23").name is None
    with pytest.raises(InputError, match="5 fields"):
        reader.read("1000,87,734,51,145")
    assert reader.read("2000,87,734,51,145").name == "2000"
    assert reader.read("busy,busy,busy,busy,busy") is None
    assert np.isnan(reader.read("2500,ERR,ERR,ERR,ERR").values).all()
    assert list(reader.read("3000,118,229,21,363").values) == READINGS[2]


@pytest.mark.parametrize("damaged", ["87,51,145", "87,734,51,145118,229,21,363"])
def test_a_line_whose_fields_slipped_is_flagged(tmp_path, damaged):
    (tmp_path / "log.txt").write_text(f"F1,F2,F3,Clear\n167,102,389,23\n{damaged}\n118,229,21,363\n5,9,2,7\n")
    with pytest.warns(InputWarning, match="line 3"):
        assert list(read_measurements(tmp_path / "log.txt", 4).isnull().all("channel")) == [0, 1, 0, 0]


def test_exposure_divides_after_the_dark_and_is_never_passed_over(tmp_path):
    text = "exposure_ms,gain,a,b,c\n10,1,35,15,25\n12,4,149,53,101\n100,4,1205,405,805\n"
    (path := tmp_path / "y.csv").write_text(text)
    with pytest.raises(InputError, match=r"exposure_ms varies .* --exposure exposure_ms,gain "):
        read_measurements(path, 3)
    options = Options(exposure="exposure_ms,gain")
    np.testing.assert_allclose(read_measurements(path, 3, options, dark=[5, 5, 5]), [[3, 1, 2]] * 3)
    with pytest.warns(InputWarning, match="left out columns exposure_ms, gain"):
        assert read_measurements(path, 3, Options(exposure="none"))[2, 0] == 1205
    reader = LogReader(3, options=options)
    settings = [entry.settings for entry in map(reader.read, text.splitlines()) if entry]
    assert settings == [{"exposure_ms": time, "gain": gain} for time, gain in ((10, 1), (12, 4), (100, 4))]


def test_a_gain_that_is_typed_with_its_unit_and_a_reading_that_is_named_like_one(tmp_path):
    (path := tmp_path / "y.csv").write_text(
        "name,sensor_gain,a,b,c\nlong exposure,16x,48,16,32\nlamp,0.5x,1.5,0.5,1\n"
    )
    np.testing.assert_array_equal(
        read_measurements(path, 3, Options(exposure="sensor_gain")), [[3, 1, 2]] * 2
    )


def test_an_exposure_in_each_files_header(tmp_path):
    for name, seconds in (("a", 0.5), ("b", 2)):
        rows = "".join(
            f"{channel}\t{seconds * level}\n" for channel, level in zip("rgb", (6, 2, 4), strict=True)
        )
        (tmp_path / f"{name}.txt").write_text(f"Integration Time (sec): {seconds}\n>>>>>Begin<<<<<\n{rows}")
    with pytest.raises(InputError, match=r'--exposure "Integration Time \(sec\)"'):
        read_measurements(tmp_path, 3)
    readings = read_measurements(tmp_path, 3, Options(exposure="Integration Time (sec)"))
    np.testing.assert_array_equal(readings, [[6, 2, 4]] * 2)
