"""Tables as labs save them give the numbers that were written, or a message that names the cause."""

import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st

from prismless import InputError
from prismless.arrays.axis import SpectralAxis
from prismless.errors import InputWarning
from prismless.files import Options, read_instrument, read_measurements, read_spectra
from prismless.files.file_checks import MAX_TEXT_BYTES

UNITS = {
    "wavelength (nm)": lambda nm: nm,
    "Wavelength [µm]": lambda nm: nm / 1e3,
    "wavenumber_cm-1": lambda nm: 1e7 / nm,
    "Wavenumber in 1/µm": lambda nm: 1e3 / nm,
}
PREAMBLES = [[], [["Calibration of unit 7"], []], [["Exposure", 100], ["Date", "2024-01-02"], ["[DATA]"]]]
styles = st.fixed_dictionaries(
    {
        "marks": st.sampled_from([",.", ";.", ";,", "\t.", "\t,"]),
        "ending": st.sampled_from(["\n", "\r\n"]),
        "bom": st.booleans(),
        "preamble": st.sampled_from(PREAMBLES),
        "blank": st.booleans(),
        "trailing": st.integers(0, 2),
        "transposed": st.booleans(),
        "workbook": st.sampled_from([False] * 7 + [True]),
    }
)
seeded = settings(max_examples=80, derandomize=True, deadline=None, database=None, phases=[Phase.generate])


def save(folder, rows, marks, ending, bom, preamble, blank, trailing, transposed, workbook):
    rows = [list(row) for row in (zip(*rows, strict=True) if transposed else rows)]
    rows = [*preamble, *rows[:2], *[[]] * blank, *rows[2:], *[[]] * blank]
    if workbook:
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(folder / "table.xlsx")
        return folder / "table.xlsx"
    typed = [[str(c).replace(".", marks[1]) for c in row] + [""] * trailing for row in rows]
    text = "\ufeff" * bom + "".join(marks[0].join(row) + ending for row in typed)
    (folder / "table.csv").write_bytes(text.encode())
    return folder / "table.csv"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


@pytest.fixture
def file(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "lab.csv").write_text(text, encoding)
        return tmp_path / "lab.csv"

    return write


@seeded
@given(
    styles,
    st.integers(2, 12),
    st.integers(3, 30),
    st.sampled_from(list(UNITS)),
    st.booleans(),
    st.integers(0, 99),
)
def test_a_response_survives_any_style(folder, style, channels, bands, title, descending, seed):
    rng = np.random.default_rng(seed)
    nm = 400 + np.cumsum(rng.uniform(1, 5, bands))[:: -1 if descending else 1]
    matrix = rng.normal(size=(channels, bands)) * 10.0 ** rng.integers(-12, 12)
    names = [f"F{number}" for number in range(channels)]
    rows = [
        [title, *UNITS[title](nm).tolist()],
        *([name, *row] for name, row in zip(names, matrix.tolist(), strict=True)),
    ]
    instrument = read_instrument(save(folder, rows, **style), Options(band_widths="included"))
    assert np.all(np.diff(instrument.axis.values) > 0)
    found, wanted = np.argsort(instrument.axis.nm), np.argsort(nm)
    np.testing.assert_allclose(instrument.axis.nm[found], nm[wanted], rtol=1e-12)
    np.testing.assert_allclose(instrument.response[:, found], matrix[:, wanted], rtol=1e-12)
    assert list(instrument.channel) == names


@seeded
@given(
    styles,
    st.integers(1, 12),
    st.sampled_from([None, "names", "numbers", "positions"]),
    st.sampled_from([None, "names", "numbers"]),
    st.integers(0, 99),
)
def test_readings_survive_any_style(folder, style, samples, header, labels, seed):
    assume(samples > 1 or header or not style["transposed"])  # A bare column can be truly ambiguous.
    values = np.random.default_rng(seed).normal(size=(samples, 16)).round(7)
    heads = {
        "names": [f"ch{n}" for n in range(16)],
        "numbers": range(16),
        "positions": [3 + n / 4 for n in range(16)],
    }
    rows = values.tolist()
    if labels:
        rows = [[f"run {n}" if labels == "names" else n + 1, *row] for n, row in enumerate(rows)]
    if header:
        rows = [["sample"] * bool(labels) + list(heads[header]), *rows]
    path = save(folder, rows, **style)
    try:
        found = read_measurements(path, 16)
    except InputError as error:
        # `Exposure,100` above bare numbers can pass for a row of the table. It must not be read as one.
        assert style["preamble"] == PREAMBLES[2], error
        found = read_measurements(path, 16, Options(skip=3))
    np.testing.assert_array_equal(found, values)


@pytest.mark.parametrize(
    "text",
    [
        "# wavelength_nm a b\n500 1.5 4\n510 0.5 5\n# lamp off\n525  2.5   3\n",
        "wavelength (nm)  a  b\n500 1.5 4\n510 0.5 5\n525 2.5 3\n>>>>>End<<<<<\n",
        "λ,a,b\nnm,W,W\n500,1.5,4\n510,0.5,5\n525,2.5,3\n",
        "Wellenlänge (nm);a;b\n500;1,5;4\n510;0,5;5\n525;2,5;3\n",
        'wavelength (nm),a,b\n500,"1,5",4\n510,"0,5",5\n525,"2,5",3\n',
        "Date;2024-01-02\nwavelength (nm);500;510;525\na;1,5;0,5;2,5\nb;4;5;3\n",
        "a,b,wavelength (nm)\n1.5,4,500\n0.5,5,510\n2.5,3,525\n",
        ",wavelength (nm),a,b\n0,500,1.5,4\n1,510,0.5,5\n2,525,2.5,3\n",
        "wavelength (nm),a,wavelength (nm),b\n500,1.5,500,4\n510,0.5,510,5\n525,2.5,525,3\n",
        "wavelength (nm),1,2\n500,1.5,4\n510,0.5,5\n525,2.5,3\n",
        "wavelength (nm),1,lamp\n500,1.5,4\n510,0.5,5\n525,2.5,3\n",
        "name,500 nm,510 nm,525 nm\na,1.5,0.5,2.5\nb,4,5,3\n",
        "500nm,510nm,525nm\n1.5,0.5,2.5\n4,5,3\n",
    ],
)
def test_other_forms_of_one_table(file, text):
    library = read_spectra(file(text))
    np.testing.assert_array_equal(library["wavelength"], [500, 510, 525])
    np.testing.assert_array_equal(library["spectrum"], [[1.5, 0.5, 2.5], [4, 5, 3]])


@pytest.mark.parametrize(
    "text",
    [
        "500,1.5,4\n510,0.5,5\n525,2.5,3\n526,1,7\n540,2,2\n",
        "500,510,525,526,540\n1.5,0.5,2.5,1,2\n4,5,3,7,2\n",
        ",500,510,525,526,540\n0,1.5,0.5,2.5,1,2\n1,4,5,3,7,2\n",
        ",500,510,525,526,540\na,1.5,0.5,2.5,1,2\nb,4,5,3,7,2\n",
        "x,a,b\n500,1.5,4\n510,0.5,5\n525,2.5,3\n526,1,7\n540,2,2\n",
    ],
)
def test_an_axis_without_a_unit_is_in_nm_only_within_silicons_range(file, text):
    with pytest.raises(InputError, match="--unit"):
        read_spectra(file(re.sub(r"\b(5\d\d)\b", r"1\1", text)))
    with pytest.warns(InputWarning, match="to be in nm"):
        library = read_spectra(file(text))
    assert library.identical(read_spectra(file(text), Options(unit="nm")))
    np.testing.assert_array_equal(library["wavelength"], [500, 510, 525, 526, 540])
    np.testing.assert_array_equal(library["spectrum"], [[1.5, 0.5, 2.5, 1, 2], [4, 5, 3, 7, 2]])


@pytest.mark.parametrize(
    ("text", "option", "answer", "expected"),
    [
        ("5,9,2\n7,1,4\n3,8,6\n", "layout", "columns", [[5, 7, 3], [9, 1, 8], [2, 4, 6]]),
        ("1,2,3\n7,1,4\n", "header", True, [[7, 1, 4]]),
        ("1,2,3\n7,1,4\n", "header", False, [[1, 2, 3], [7, 1, 4]]),
        ("1,5\n7,25\n3,75\n", "decimal", "comma", [[1.5, 7.25, 3.75]]),
        ("1,5\n7,25\n3,75\n", "decimal", "point", [[1, 7, 3], [5, 25, 75]]),
        ("a;1,500\nb;2,250\nc;1,125\n", "decimal", "comma", [[1.5, 2.25, 1.125]]),
        ("1,234;5;2,500\n", "decimal", "point", [[1234, 5, 2500]]),
        ("1,234;5;2,500\n", "decimal", "comma", [[1.234, 5, 2.5]]),
        ("1.234;5,5;2\n", "decimal", "comma", [[1234, 5.5, 2]]),
        ("p,q,r\n4,1,7\na,b,c\n3,9,5\n8,2,6\n", "skip", 2, [[3, 9, 5], [8, 2, 6]]),
    ],
)
def test_an_ambiguity_names_the_option_that_settles_it(file, text, option, answer, expected):
    with pytest.raises(InputError, match=f"--{option}"):
        read_measurements(file(text), 3)
    np.testing.assert_array_equal(read_measurements(file(text), 3, Options(**{option: answer})), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("wavelength (nm),a\n", "no numbers"),
        ("wavelength (nm),a,b\n500,1,2\n510,3,4\n520,5", "line 4 has 2 of 3 fields"),
        ("wavelength (nm),a,b\n500,1,2\n510,nan,4\n520,5,6\n", "line 3, column 2 is empty or NaN"),
        ("wavelength (nm),a,b\n500,,2\n510,3,4\n520,5,6\n", "line 2, column 2 is empty or NaN"),
        ("wavelength (nm),500,510\na,1,2\nb,3,inf\n", "line 3, column 3 is infinite"),
        ("wavelength (nm),a\n~500,1\n510,3\n520,5\n", "line 2: '~500'"),
        ("wavelength (nm),a\n500,1\n510,3\n520,sat\n", "line 4, column 2: 'sat'"),
        ("wavelength (nm),~500,510,520\na,1,2,4\nb,3,1,2\n", "column 2: '~500'"),
        ("wavelength (nm),a\n500,1\n510,3\n520,4\n500,5\n510,2\n520,1\n", "line 5: the axis steps back"),
        ("wl (nm),a,wl (nm),b\n500,1,600,2\n510,3,610,4\n", "no range in common"),
        ("wl (nm),a,wl (nm),b\n500,1,nan,nan\n510,3,nan,nan\n", r"no numbers in columns wl \(nm\), b"),
    ],
)
def test_bad_tables_are_refused_with_the_place(file, text, message):
    with pytest.raises(InputError, match=rf"lab\.csv: .*{message}"):
        read_spectra(file(text))


def test_column_numbers_are_not_a_channel_and_a_tall_matrix_is_not_guessed(tmp_path):
    matrix = np.random.default_rng(0).uniform(size=(4, 20))
    np.savetxt(tmp_path / "wide.csv", [np.arange(20), *matrix], delimiter=",")
    np.savetxt(tmp_path / "tall.csv", matrix.T, delimiter=",")
    axis = {"axis": "600:505", "unit": "nm"}
    np.testing.assert_array_equal(
        read_instrument(tmp_path / "wide.csv", Options(**axis)).response, matrix[:, ::-1]
    )
    with pytest.raises(InputError, match="20 x 4 table: give --layout"):
        read_instrument(tmp_path / "tall.csv", Options(**axis))
    counted = read_instrument(tmp_path / "tall.csv", Options(axis="505:600:20", unit="nm"))
    np.testing.assert_array_equal(counted.response, matrix)


def test_monotonic_data_are_not_taken_for_labels(tmp_path):
    bank = np.exp(-np.square((np.linspace(0, 1, 40) - np.linspace(0, 1, 12)[:, None]) / 0.3))
    np.savetxt(tmp_path / "bank.txt", bank)
    np.testing.assert_array_equal(
        read_instrument(tmp_path / "bank.txt", Options(axis="400:700", unit="nm")).response, bank
    )
    long_pass = np.cumsum(bank, axis=1)[:3]
    np.savetxt(tmp_path / "readings.txt", long_pass)
    np.testing.assert_array_equal(read_measurements(tmp_path / "readings.txt", 40), long_pass)


def test_an_index_or_a_spare_channel_does_not_make_readings_fit(file):
    with pytest.raises(InputError, match="does not fit an instrument with 3 channels"):
        read_measurements(file("sample,a,b\n1,5,7\n2,6,3\n"), 3)
    with pytest.raises(InputError, match="does not fit an instrument with 3 channels"):
        read_measurements(file("0.5,7,3,9\n0.7,2,8,1\n"), 3)


def test_columns_are_picked_with_their_axis(file):
    path = file("wavelength (nm),a,b,c\n500,1,2,3\n510,4,5,6\n")
    for column, names in (("c", ["c"]), ("2,4", ["a", "c"]), ("3-4", ["b", "c"])):
        assert list(read_spectra(path, Options(column=column))["sample"]) == names
    with pytest.raises(InputError, match="unknown column"):
        read_spectra(path, Options(column="d"))
    bare = read_spectra(file("500,1,2\n510,4,5\n530,7,3\n"), Options(column=3, unit="nm"))
    np.testing.assert_array_equal(bare["spectrum"], [[2, 5, 3]])


def test_groups_names_and_gaps_are_kept(file):
    library = read_spectra(file("name,group,500 nm,510 nm\n007,1,1,2\nb,1,3,4\n9,2,5,6\n"))
    assert (list(library["sample"]), list(library["group"])) == (["007", "b", "9"], ["1", "1", "2"])
    readings = read_measurements(file("a,b,c\n1,,3\n4,5,n/a\n"), 3)
    np.testing.assert_array_equal(readings, [[1, np.nan, 3], [4, 5, np.nan]])


NM = np.linspace(400, 700, 31)
CENTRES = [415, 445, 480, 515, 555, 590, 630, 680]
CURVES = np.exp(-np.square((NM - np.array(CENTRES)[:, None]) / 80))
COUNTS = np.random.default_rng(0).uniform(100, 4000, (3, 8)).round(2)


def by_wavelength(rows, names, title="wavelength (nm)", axis=NM):
    return pd.DataFrame(np.transpose(rows), pd.Index(axis, name=title), names)


@pytest.mark.parametrize(
    "names",
    [
        CENTRES,
        np.arange(8) / 2 - 1,
        [f"{centre} nm" for centre in CENTRES],
        [f"Filter ({centre} nm)" for centre in CENTRES[:-1]] + ["Clear"],
        [f"LED {centre} (W/nm)" for centre in CENTRES],
        ["Lamp", "Sample", "Filter", "NO", "Scan", "Voltage", "Mean", "Total"],
    ],
)
def test_names_that_look_like_labels_or_bands_still_head_data(file, names):
    instrument = read_instrument(file(by_wavelength(CURVES, names).to_csv()))
    np.testing.assert_allclose(instrument.response, CURVES)


@pytest.mark.parametrize("turn", [False, True])
@pytest.mark.parametrize("axis", [None, "400:700"])
def test_a_bare_matrix_of_smooth_curves_needs_only_its_unit(tmp_path, turn, axis):
    np.savetxt(tmp_path / "bare.txt", np.vstack([NM, CURVES]).T if turn else np.vstack([NM, CURVES]))
    instrument = read_instrument(tmp_path / "bare.txt", Options(unit="nm", axis=axis))
    np.testing.assert_allclose(instrument.response, CURVES)


def test_a_rising_curve_is_not_an_axis(tmp_path):
    np.savetxt(tmp_path / "edges.txt", 1 / (1 + np.exp((np.array(CENTRES)[:, None] - NM) / 200)))
    with pytest.raises(InputError, match="no spectral axis"):
        read_instrument(tmp_path / "edges.txt", Options(unit="nm"))


@pytest.mark.parametrize(
    ("title", "axis", "unit"),
    [
        ("wavelength", NM, None),
        ("Wavelength", NM / 1e3, None),
        ("wavenumber", 1e7 / NM, None),
        ("wavelength (Å)", NM * 10, None),
        ("wavelength [m]", NM / 1e9, None),
    ],
)
def test_a_title_that_leaves_one_unit(file, title, axis, unit):
    path = file(by_wavelength(CURVES[:2], ["a", "b"], title, axis).to_csv())
    np.testing.assert_allclose(
        np.sort(read_instrument(path, Options(unit=unit, band_widths="included")).axis.nm), NM
    )


def test_a_library_takes_the_one_unit_that_reaches_the_instrument(file):
    path = file(by_wavelength(CURVES[:2], ["a", "b"], "x", NM / 1e3).to_csv())
    np.testing.assert_allclose(read_spectra(path, grid=SpectralAxis(NM))["spectrum"], CURVES[:2])
    with pytest.raises(InputError, match="--unit"):
        read_spectra(file(by_wavelength(CURVES[:2], ["a", "b"], "wavelength", NM * 10).to_csv()))
    with pytest.raises(InputError, match="not a wavelength"):
        read_spectra(file(by_wavelength(CURVES[:2], ["a", "b"], "E (eV)").to_csv()), Options(unit="nm"))


def test_a_library_tells_its_bare_axis_from_its_first_spectrum(file):
    grid = SpectralAxis(np.array([500, 510, 525]))
    library = read_spectra(file("500,510,525\n1.5,0.5,2.5\n4,5,3\n"), grid=grid)
    np.testing.assert_array_equal(library["spectrum"], [[1.5, 0.5, 2.5], [4, 5, 3]])
    rising = pd.DataFrame([0.1 + np.linspace(0, 0.9, 31) ** 2, *CURVES[2:4]])
    with pytest.raises(InputError, match="--header"):
        read_spectra(file(rising.to_csv(header=False, index=False)), grid=SpectralAxis(NM))


def test_two_named_channels_of_counts(file):
    np.testing.assert_array_equal(read_measurements(file("red,blue\n512,300\n"), 2), [[512, 300]])


def test_totals_bounds_and_second_axes_are_not_data(file):
    table = by_wavelength(CURVES[:3], ["a", "b", "c"])
    wider = table.assign(Average=table.mean(axis=1), Total=table.sum(axis=1))
    wider.loc["Sum:"] = wider.sum()
    others = {"Nr": range(31), "Energy (eV)": 1240 / NM, "a lower": 0.5, "a upper": 2.5}
    for each in (wider, table.assign(**others)):
        np.testing.assert_allclose(read_spectra(file(each.to_csv()))["spectrum"], CURVES[:3])
    readings = pd.DataFrame(COUNTS, list("abc")).add_prefix("ch")
    readings = pd.concat([readings, readings.agg(["mean", "std"]).round(1)])
    for each in (readings, readings.T):
        np.testing.assert_array_equal(read_measurements(file(each.to_csv()), 8), COUNTS)


def test_the_channels_labels_settle_a_table_of_readings(file):
    centred = file(pd.DataFrame(COUNTS, columns=CENTRES).to_csv(index=False))
    with pytest.raises(InputError, match="--header"):
        read_measurements(centred, 8)
    np.testing.assert_array_equal(read_measurements(centred, 8, labels=np.array(CENTRES)), COUNTS)
    names = np.array(["red", "green", "blue"])
    square = pd.DataFrame(COUNTS[:, :3], columns=names)
    for each in (square, square.T, square.assign(celsius=[21.5, 20.1, 22.7])):
        np.testing.assert_array_equal(read_measurements(file(each.to_csv()), 3, labels=names), square)


def test_encodings(file):
    text = "wavelength (µm)\ta\n0.5\t1\n0.6\t2\n"
    for encoding in ("utf-16", "utf-16-le", "utf-8-sig", "cp1252"):
        for options in (Options(), Options(encoding=encoding)):
            np.testing.assert_allclose(read_spectra(file(text, encoding), options)["wavelength"], [500, 600])
    named = read_spectra(file("波長 (nm),試料\n500,1\n600,2\n", "cp932"), Options(encoding="cp932"))
    assert named["sample"] == "試料"
    with pytest.raises(InputError, match="not text in utf-8"):
        read_spectra(file(text, "cp1252"), Options(encoding="utf8"))


def test_size_limits(file, tmp_path):
    with (tmp_path / "huge.csv").open("wb") as huge:
        huge.truncate(MAX_TEXT_BYTES + 1)
    with pytest.raises(InputError, match="over the limit"):
        read_spectra(tmp_path / "huge.csv")
    with pytest.raises(InputError, match="cells are over the limit"):
        read_spectra(file("1," * 20_000 + "\n" + "1.5,2\n" * 2000))


@pytest.mark.parametrize("missing", ["", "NaN", "NA"])
@pytest.mark.parametrize(("named_rows", "header"), [(True, True), (True, False), (False, True)])
def test_a_missing_first_reading_beside_names_is_no_corner(tmp_path, missing, named_rows, header):
    # The rest of the first row rises and that of the first column falls, as labels would.
    rows = [
        [missing, "1.5", "2.25", "2.5"],
        ["3.5", "1.25", "3", "2"],
        ["2.5", "4", "1", "2.75"],
        ["1.5", "2", "3.5", "1"],
        ["1.25", "3", "1.5", "2"],
    ]
    lines = [["red", "green", "blue", "cyan"]] * header + rows
    if named_rows:
        names = ["sample"] * header + [f"lamp {letter}" for letter in "abcde"]
        lines = [[name, *line] for name, line in zip(names, lines, strict=True)]
    (tmp_path / "y.csv").write_text("\n".join(map(",".join, lines)))
    expected = np.array([["nan", *rows[0][1:]], *rows[1:]], dtype=float)
    np.testing.assert_array_equal(read_measurements(tmp_path / "y.csv", 4), expected)
