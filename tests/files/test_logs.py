"""Serial logs, as files and a line at a time, and the exposure of their readings."""

import warnings
from pathlib import Path

import numpy as np
import pytest

from prismless import InputError
from prismless.errors import InputWarning
from prismless.files import Options, read_measurements
from prismless.files.logs import LogReader, as_readings
from prismless.files.measurements import read_raw
from prismless.instruments.exposure import settings_of
from prismless.instruments.readings import channel_order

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
    ("", "Reading: F1[{}] F2[{}] F3[{}] Clear[{}] tempF[82.4]"),
]


def entries_of(lines, channels=4, labels=NAMES, **options):
    reader = LogReader(channels, labels, Options(**options))
    return [entry for line in lines for entry in reader.read(line)] + reader.close()


def streamed(*arguments, **options):
    return as_readings([entry for entry in entries_of(*arguments, **options) if not entry.fault])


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
        for line in (
            "Sensor found",
            header,
            *rows[:2],
            "Restarting",
            header,
            rows[2],
            rows[0][: 9 + 6 * ("[" in form)],
        )
    ]
    (tmp_path / "log.txt").write_text("\r\n".join(lines), newline="")
    with pytest.warns(InputWarning, match="left out line 8"):
        np.testing.assert_array_equal(
            ordered(read_measurements(tmp_path / "log.txt", 4, labels=NAMES)), READINGS
        )
    np.testing.assert_array_equal(streamed(lines), READINGS)


def test_a_stream_gives_what_the_file_gives():
    for path in (Path(__file__).parent / "lab_files").glob("log_[anprs][!a]*"):
        np.testing.assert_array_equal(
            streamed(path.read_text().splitlines(), 10, None), read_measurements(path, 10)
        )


def listed(rows, form="{},{},{},{}"):
    return [form.format(*row, time=1000 + 103 * at + at % 3) for at, row in enumerate(rows)]


@pytest.mark.filterwarnings("ignore::prismless.errors.InputWarning")
def test_a_stream_recovers_from_a_cut_first_line_and_holds_back_only_what_is_unclear():
    reader, lines = LogReader(4, NAMES), listed(READINGS * 3, "{time},{},{},{},{}")
    assert reader.read("Ready to read four channels") == []
    assert list(reader.read("167,102,389,23")[0].values) == READINGS[0]
    answers = [reader.read(line) for line in lines]
    assert list(map(len, answers)) == [0] * 7 + [8, 1]
    assert [entry.name for entry in answers[7][:2]] == ["1000", "1104"]
    assert reader.read("busy,busy,busy,busy,busy")[0].fault
    assert np.isnan(reader.read("2500,ERR,ERR,ERR,ERR")[0].values).all()
    assert [bool(reader.read(line)[0].fault) for line in ["87,734,51,145"] * 3 + lines[:1]] == [1, 1, 1, 0]


@pytest.mark.parametrize("count", [3, 6, 40])
@pytest.mark.parametrize("warming", [False, True])
def test_a_trailing_temperature_without_a_header_is_refused(tmp_path, count, warming):
    rng = np.random.default_rng(0)
    rows = rng.integers(100, 4000, (count, 4))
    rows = np.sort(rows, axis=0) if warming else rows
    lines = [f"{line},{21.5 + at % 3}" for at, line in enumerate(listed(rows))]
    (tmp_path / "log.txt").write_text("\n".join(lines))
    with pytest.raises(InputError, match="does not fit an instrument with 4 channels"):
        read_measurements(tmp_path / "log.txt", 4)
    with pytest.raises(InputError, match="does not fit an instrument with 4 channels"):
        entries_of(lines)
    np.testing.assert_array_equal(streamed(lines, column="1-4"), rows)


@pytest.mark.parametrize(
    ("message", "name", "value"),
    [
        ("Gain: 16x", "Gain", 16),
        ("Gain set to 16x", "Gain", 16),
        ("Setting the gain to x16", "gain", 16),
        ("[auto] Gain changed from 4x to 16x.", "Gain", 16),
        ("gain = AS7341_GAIN_0_5X", "gain", 0.5),
        ("# integration time: 40 ms", "integration time (ms)", 40),
        ("Integration Time (usec): 1,5E4", "Integration Time (usec)", 15000),
        ("Exposure 1/100 s", "Exposure (s)", 0.01),
        ("Switching to 16x gain", "gain", 16),
        ("Now using a 40 ms exposure", "exposure (ms)", 40),
        ("Auto gain took 3 steps", "gain", 0),
        ("shutter=1/25", "shutter (s)", 0.04),
        ("Exposure: 2 min", "Exposure (min)", 2),
        ("Gain: 6 dB", "Gain (dB)", 6),
    ],
)
@pytest.mark.parametrize("form", ["{},{},{},{}", "{} {} {} {}", "F1:{} F2:{} F3:{} Clear:{}"])
def test_a_message_states_a_setting_for_the_readings_after_it(tmp_path, message, name, value, form):
    first, *others = listed(READINGS, form)
    lines = [first, message, *others]
    (tmp_path / "log.txt").write_text("\n".join(lines))
    for readings in (read_raw(tmp_path / "log.txt", 4, Options(), NAMES), streamed(lines)):
        np.testing.assert_array_equal(readings, READINGS)
        np.testing.assert_equal(
            {key: each.values for key, each in settings_of(readings).items()}, {name: [np.nan, value, value]}
        )


def test_a_stream_that_was_joined_late_accepts_only_a_header_in_its_own_order():
    first, *others = listed(READINGS)
    np.testing.assert_array_equal(streamed([first, "F1,F2,F3,Clear", *others]), READINGS)
    for lines in ([first, "F2,F1,F3,Clear", *others], ["F1,F2,F3,Clear", first, "a,b,c,d", *others]):
        assert ["another table" in (entry.fault or "") for entry in entries_of(lines)] == [False, True, True]


@pytest.mark.filterwarnings("ignore::prismless.errors.InputWarning")
def test_a_list_in_the_opening_messages_is_no_reading():
    np.testing.assert_array_equal(
        streamed(["Offsets: 1,2,3,4", "F1,F2,F3,Clear", *listed(READINGS)]), READINGS
    )


def test_a_stream_may_open_with_its_settings():
    entries = entries_of(["Gain: 4", "Gain test 2", "Exposure: 10", "ATIME: 100", *listed(READINGS)])
    assert [entry.settings for entry in entries] == [{"Gain": 4, "Exposure": 10, "ATIME": 100}] * 3


def test_the_pairs_in_a_header_do_not_make_a_table_a_log(tmp_path):
    rows = [f"{name}\t{value}" for name, value in zip(NAMES, READINGS[0], strict=True)]
    fields = [f"{name}: 3" for name in ("Averages", "Boxcar", "Pixels", "Trigger")]
    (tmp_path / "y.txt").write_text("\n".join([*fields, ">>>>>Begin<<<<<", *rows]))
    np.testing.assert_array_equal(read_measurements(tmp_path / "y.txt", 4), READINGS[:1])


def test_a_gain_in_words_is_refused_only_if_it_changes(tmp_path):
    first, *others = listed(READINGS)
    (path := tmp_path / "log.txt").write_text("\n".join(["Gain: low", first, "Try again 3", *others]))
    np.testing.assert_array_equal(read_measurements(path, 4), READINGS)
    path.write_text("\n".join(["Gain: low", first, "Gain: high", *others]))
    with pytest.raises(InputError, match="Gain varies"):
        read_measurements(path, 4)


@pytest.mark.filterwarnings("ignore::prismless.errors.InputWarning")
@pytest.mark.parametrize("start", [1, 2, 3])
@pytest.mark.parametrize(
    "form", ["{name}: {value}{blank}", "[09:10:{at}0][D][sensor:094]: '{name}' >> {value} lx"]
)
def test_a_log_that_begins_within_a_reading_does_not_mix_readings(tmp_path, start, form):
    lines = [
        form.format(name=name, value=value, at=at, blank="\n" * (name == "Clear"))
        for at, row in enumerate([READINGS[2], *READINGS])
        for name, value in zip(NAMES, row, strict=True)
    ]
    (path := tmp_path / "log.txt").write_text("\n".join(lines[start:]))
    np.testing.assert_array_equal(read_measurements(path, 4, labels=NAMES), READINGS)
    np.testing.assert_array_equal(streamed(path.read_text().splitlines()), READINGS)


def random_log(rng):
    """A log in a random style, with its whole readings and their exposure times in ms and gains."""
    names = [*(f"F{number}" for number in range(1, rng.integers(3, 9))), "Clear", "NIR"]
    style, separator = (
        str(rng.choice(["bare", "header", "pairs", "lines"])),
        rng.choice([",", ";", "\t", " ", ", "]),
    )
    stated = str(rng.choice(["never", "messages", "columns"][: 2 + (style in ("header", "pairs"))]))
    stamp, pair = (
        rng.choice(["", "10:00:01.120 -> ", "[  1.250] "]),
        rng.choice(["{}:{}", "{} = {}", "{}[{}]"]),
    )
    timed, warm = (rng.random(2) < [0.3 * (style != "lines"), 0.3]).tolist()
    order = np.arange(len(names)) if style in ("bare", "lines") else rng.permutation(len(names))
    columns = (
        ["millis"] * timed
        + [names[at] for at in order]
        + ["gain", "tint"] * (stated == "columns")
        + ["temp"] * warm
    )
    opening = ["Sensor found", *[separator.join(columns)] * (style == "header")]
    lines, truth = opening.copy(), []
    for at in range(rng.integers(20, 30)):
        if at == 0 or rng.random() < 0.15:
            gain, ms = rng.choice([0.5, 4, 16]), rng.choice([40, 500, 2000])
            time = f"{ms} ms" if at == 0 or ms < 1000 else f"{ms // 1000} s"
            lines += [rng.choice(["Gain: {:g}x", "gain set to {:g}"]).format(gain), f"# tint: {time}"] * (
                stated == "messages"
            )
        values = rng.integers(100, 4000, len(names))
        cells = dict(zip(names, values, strict=True)) | {"millis": 1000 + 103 * at + at % 3, "temp": 21.5}
        cells |= {"gain": f"{gain:g}x", "tint": time.replace(" ", "")}
        parts = [
            pair.format(name, cells[name]) if style in ("pairs", "lines") else str(cells[name])
            for name in columns
        ]
        if at > 1 and rng.random() < 0.15:
            del parts[columns.index(rng.choice(names))]
        else:
            truth.append([*values, *[gain, ms] * (stated != "never")])
        lines += parts if style == "lines" else [separator.join(parts)]
        lines += [[], [], [], [], [], [""], opening, ["# lamp on"]][rng.integers(8)]
    return [stamp + line for line in lines], np.array(names), None if style == "bare" and warm else truth


def outcome(read, names):
    """The whole readings with their settings, or None for a refusal."""
    try:
        with warnings.catch_warnings(action="ignore"):
            readings = read()
    except InputError as error:
        assert "does not fit" in str(error)
        return None
    order = (
        channel_order(readings["channel"].values, names, "") if "channel" in readings.coords else slice(None)
    )
    settings = {name.lower(): each.values for name, each in settings_of(readings).items()}
    assert sorted(settings) in ([], ["gain", "tint (ms)"])
    rows = np.column_stack([readings.values[:, order], *(settings[name] for name in sorted(settings))])
    return rows[np.isfinite(rows).all(axis=1)].tolist()


@pytest.mark.parametrize("block", range(4))
def test_a_file_and_a_stream_of_the_same_lines_give_the_truth_or_the_same_refusal(tmp_path, block):
    path = tmp_path / "log.txt"

    def check(seed):
        lines, names, truth = random_log(np.random.default_rng(seed))
        path.write_text("\n".join(lines))
        assert outcome(lambda: read_raw(path, len(names), Options(), names), names) == truth, seed
        assert outcome(lambda: streamed(lines, len(names), names), names) == truth, seed

    for seed in range(block, 160, 4):
        check(seed)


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
    assert read_measurements(path, 3, Options(exposure="none"))[2, 0] == 1205
    settings = [entry.settings for entry in entries_of(text.splitlines(), 3, None)]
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
