"""However a table is saved, it gives the clean result or a refusal, and never other numbers."""

import csv
import io

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from prismless import InputError
from prismless.arrays.axis import SpectralAxis
from prismless.files import Options, read_instrument, read_measurements, read_spectra

pytestmark = pytest.mark.filterwarnings("ignore::prismless.errors.InputWarning")
ABOVE = [
    [],
    [["Run 7 of the blue unit"], []],
    [["Date", "2024-01-02"], ["Pixels", 31], ["Averages", 10], [">>>>>Begin<<<<<"]],
    [["# made by logger 2.1"], ["# Ångström lab, 25 °C"]],
    [["Pixels", 31]],
]
BELOW = [[], [[], ["End of data"]], [[], ["Operator", "none given"], ["Lamp hours", 120]], [["[EndOfFile]"]]]
styles = st.fixed_dictionaries(
    {
        "marks": st.sampled_from([",.", ",,", ";.", ";,", "\t.", "\t,", " .", " ,", "|."]),
        "digits": st.sampled_from(["", ".2f", ".3f", ".5e", ",.2f"]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        "ending": st.sampled_from(["\n", "\r\n", "\r"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL] * 3 + [csv.QUOTE_ALL]),
        "above": st.sampled_from(ABOVE),
        "below": st.sampled_from(BELOW),
        "padded": st.booleans(),
        "transposed": st.booleans(),
    }
)
seeded = settings(max_examples=120, derandomize=True, deadline=None, database=None, phases=[Phase.generate])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("saved") / "table.csv"


def save(path, rows, marks, digits, encoding, ending, quoting, above, below, padded, transposed):
    def typed(cell):
        swap = str.maketrans(".,", ",.") if marks[1] == "," else {}
        return format(cell, digits).translate(swap) if isinstance(cell, float) else cell

    rows = [*above, *(zip(*rows, strict=True) if transposed else rows), *below]
    width = max(map(len, rows)) * (padded and marks[0] != " ")
    text = io.StringIO()
    writer = csv.writer(text, delimiter=marks[0], lineterminator=ending, quoting=quoting)
    writer.writerows([*map(typed, row), *[""] * (width - len(row))] for row in rows)
    path.write_bytes(text.getvalue().encode(encoding))
    return path


def outcome(read, outcomes):
    try:
        found = read()
    except InputError as error:
        assert "\n" not in str(error)
        found = None
    outcomes.append(found is not None)
    return found


def test_spectra_and_responses(path):
    outcomes = []

    @seeded
    @given(
        styles,
        st.integers(1, 9),
        st.sampled_from(["Wavelength (nm)", "λ", "", None]),
        st.booleans(),
        st.integers(0, 999),
    )
    def check(style, count, title, as_response, seed):
        rng = np.random.default_rng(seed)
        nm = (400.5 + 10 * np.arange(rng.integers(10, 30)))[:: rng.choice([1, -1])]
        curves = (
            rng.choice([10, 5000]) * np.exp(-(((nm - rng.uniform(380, 720, (count, 1))) / 150) ** 2))
        ).round(2)
        rows = np.vstack([nm, curves]).T.tolist()
        if title is not None:
            title = title if style["encoding"] != "cp1252" else title.replace("λ", "Wellenlänge")
            rows.insert(0, [title or "x", *(f"lamp_{letter}" for letter in "abcdefghi"[:count])])
        save(path, rows, **style)
        if as_response:
            if found := outcome(lambda: read_instrument(path), outcomes):
                np.testing.assert_allclose(
                    [found.axis.nm, *found.response], np.vstack([nm, curves])[:, np.argsort(nm)]
                )
        elif found := outcome(lambda: read_spectra(path, grid=SpectralAxis(nm)), outcomes):
            np.testing.assert_allclose(found["spectrum"], curves)

    check()
    assert np.mean(outcomes) > 0.9


def test_readings(path):
    outcomes = []

    @seeded
    @given(
        styles,
        st.integers(1, 14),
        st.booleans(),
        st.sampled_from([None, "name", "index", "time"]),
        st.integers(0, 999),
    )
    def check(style, count, headed, labels, seed):
        rng, names = np.random.default_rng(seed), [*(f"F{number}" for number in range(1, 9)), "Clear", "NIR"]
        values = rng.uniform(0, 4000, (count, 10)).round(2)
        values = values.astype(int) if seed % 2 else values
        first = {"name": "run_{}".format, "index": int, "time": lambda at: 1500 + 103 * at + at % 3}
        rows = [[*([first[labels](at)] if labels else []), *row] for at, row in enumerate(values.tolist())]
        save(path, [[*([labels] if labels else []), *names]] * headed + rows, **style)
        found = outcome(lambda: read_measurements(path, 10, labels=np.array(names)), outcomes)
        if found is not None:
            np.testing.assert_allclose(found, values)

    check()
    assert np.mean(outcomes) > 0.75


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("wavelength (nm),a\n500,1\n510,3\n", {"unit": "um"}, "contradicts --unit um"),
        ("wavenumber,a\n500,1\n510,3\n", {"unit": "nm"}, "contradicts --unit nm"),
        ("wavelength (nm),a\n500,1\n510,3\n", {"axis": "600:610"}, "contradicts --axis"),
        ("wavelength (nm),a\n510,1\n500,3\n", {"axis": "600:610", "labels": True}, "contradicts --axis"),
        ("2,1\nwavelength (nm),a\n500,1\n510,3\n", {}, "line 2 heads another table: .* --skip 1"),
        ("Raman shift (cm-1),a\n500,1\n510,3\n", {}, "Raman"),
        ("wavelength (nm),a\n500,1\n510,-9999\n520,2\n", {}, "line 3, column 2: '-9999'"),
        ("No data: -1\nwavelength (nm),a\n500,1\n510,-1\n", {}, "line 4, column 2: '-1'"),
        ("wavelength (nm),a\n500,5,1,25\n510,5,3,75\n", {}, "save it with semicolons"),
        ("\x7fSPC\x01\x02\x00\x00\x10\x03\x04\x00\x05" * 9, {}, "export it"),
    ],
)
def test_refusals(path, text, options, message):
    path.write_text(text)
    with pytest.raises(InputError, match=message):
        read_spectra(path, Options(**options))


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ('"a.spc - RawData"\n"Wavelength nm.","Abs."', "{x}.00,{y}"),
        ("PE UV SUBTECH SPECTRUM\n16\n#GR\nNM\n%T\n1.0\n0.0\n#DATA", "{x}.000000\t{y}"),
        ("Wavelength\tIntensity\nnm\ta.u.", "{x}\t{y}"),
        ("Pixel,Wavelength,Dark,Reference,Raw data #1,Dark Subtracted #1", "{at},{x},10,99,1{y},{y}"),
        ("", "{at},{x},{y}"),
        ('"wl" "a"', '"{at}" {x} {y}'),
        ("| wavelength (nm) | a |\n|---|---|", "| {x} | {y} |"),
        ("wl,a mean,a std\nexposure (ms),10,10", "{x},{y},0.1"),
    ],
)
def test_other_exports_of_one_spectrum(path, header, row):
    nm, values = np.arange(400, 600, 20), np.random.default_rng(0).uniform(1, 9, 10).round(2)
    rows = [row.format(at=at, x=x, y=y) for at, (x, y) in enumerate(zip(nm, values, strict=True))]
    path.write_text("\n".join([header, *rows]))
    library = read_spectra(path)
    np.testing.assert_array_equal([library["wavelength"], *library["spectrum"]], [nm, values])


def test_an_axis_option_does_not_mirror_a_falling_file_and_replaces_only_when_told(path):
    for title in ("wavelength (nm),a\n", ""):
        path.write_text(title + "".join(f"{nm},{nm % 70}\n" for nm in range(848, 499, -4)))
        library = read_spectra(path, Options(axis="500:848nm"))
        np.testing.assert_array_equal(library["spectrum"][0], library["wavelength"] % 70)
        assert read_spectra(path, Options(axis="850:502nm", labels=True))["wavelength"][0] == 850


def test_an_axis_option_does_not_mirror_a_falling_variable(tmp_path):
    np.savez(tmp_path / "a.npz", spectra=[[1, 5, 2, 4]], wavelength=[800, 700, 600, 500])
    assert read_spectra(tmp_path / "a.npz", Options(axis="500:800"))["wavelength"][0] == 800
    with pytest.raises(InputError, match="contradicts --axis"):
        read_spectra(tmp_path / "a.npz", Options(axis="400:700"))


def test_a_column_that_is_mostly_words_is_named(path):
    path.write_text("wavelength (nm),a,b\n500,1,<0.1\n510,3,0.4\n520,2,<0.1\n")
    with pytest.warns(UserWarning, match="left out column 3"):
        assert read_spectra(path).sizes["sample"] == 1


def test_a_ramp_is_a_spectrum_and_not_an_axis(path):
    grid, others = SpectralAxis(np.linspace(400, 700, 31)), np.random.default_rng(0).uniform(0, 0.3, (3, 31))
    np.savetxt(path, spectra := [np.linspace(0.1, 0.9, 31), *others])
    with pytest.raises(InputError, match="--header"):
        read_spectra(path, grid=grid)
    np.testing.assert_array_equal(read_spectra(path, Options(header=False), grid)["spectrum"], spectra)
    for ends in ((0, 1), (3, 4), (0.01, 0.2), (0.002, 0.9)):
        np.savetxt(path, spectra := [np.linspace(*ends, 31), *others])
        np.testing.assert_array_equal(read_spectra(path, grid=grid)["spectrum"], spectra)


@pytest.mark.parametrize("header", ["F1,F2", "sample,red,blue", "time,red,blue"])
def test_readings_are_not_turned_to_make_them_fit(path, header):
    rows = [[at + 1, 7 - at, at % 2][-len(header.split(",")) :] for at in range(3)]
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    with pytest.raises(InputError, match=r"does not fit .* --layout columns"):
        read_measurements(path, 3)
    assert read_measurements(path, 3, Options(layout="columns")).shape == (2, 3)


def test_an_uneven_grid_needs_to_be_told_about_its_widths(path):
    nm = 1e7 / np.linspace(25_000, 13_000, 20)
    np.savetxt(path, np.c_[nm, np.ones(20)], header="wavelength(nm) flat")
    with pytest.raises(InputError, match="--band-widths multiply"):
        read_instrument(path)
    area = read_instrument(path, Options(band_widths="multiply")).response.sum()
    assert area == pytest.approx(np.ptp(nm) + (nm[1] - nm[0] + nm[-1] - nm[-2]) / 2)
    np.savetxt(path, np.c_[np.linspace(400, 410, 31).round(1), np.ones(31)], header="wavelength(nm) flat")
    assert read_instrument(path).response.sum() == 31
