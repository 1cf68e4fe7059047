"""Exports of further instruments and programs, with invented values, give the numbers that were written."""

import numpy as np
import pytest
import xarray as xr

from prismless import InputError
from prismless.arrays.axis import SpectralAxis
from prismless.errors import InputWarning
from prismless.files import Options, read_instrument, read_measurements, read_spectra

pytestmark = pytest.mark.filterwarnings("ignore::prismless.errors.InputWarning")
NM = np.arange(400, 701, 10)
A, B = np.random.default_rng(0).uniform(5, 65, (2, len(NM))).round(2)
NAMES = np.array(["F1", "F2", "F3", "Clear"])
HEADER = ",".join(NAMES)
COUNTS = np.random.default_rng(1).integers(100, 4000, (6, 4))


@pytest.fixture
def file(tmp_path):
    def write(*lines, name="export.txt", encoding="utf-8"):
        (tmp_path / name).write_text("\n".join(lines) + "\n", encoding)
        return tmp_path / name

    return write


def bands(row):
    return [
        row.format(at=at, x=x, a=a, b=b, white=100 * b, counts=a * b, part=a / 100, db=10 * np.log10(a))
        for at, (x, a, b) in enumerate(zip(NM, A, B, strict=True))
    ]


def frames(row, counts=COUNTS):
    return [row.format(*each, at=at, all=",".join(map(str, each))) for at, each in enumerate(counts)]


def assert_spectra(path, *expected):
    for grid in (None, SpectralAxis(NM)):
        library = read_spectra(path, grid=grid)
        np.testing.assert_allclose([library["wavelength"], *library["spectrum"]], [NM, *expected])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Wavelength Range: 400,700\nWvl\tRef.\tTarget\tReflect. %", "{x}\t{white}\t{counts}\t{a}"),
        ("factors= 0.800, 0.844, 1.000 [Overlap]\nerror= 7, 3\ndata=", "{x}  {white}  {counts}  {a}"),
        ("Peak\tStart\tApex\n1\t700\t540\n\nData Points\nnm\t%T", "{x}\t{a}"),
        ("Pixel,Wavelength,Processed,Raw", "{at},{x},{a},{b}"),
        ("Wave;Sample;Dark;Reference;Scope", "{x};{a};0;0;{a}"),
        ("ROI,Frame,Row,Column,Wavelength,Intensity", "1,1,0,{at},{x},{a}"),
        ("Wavelength,after exposure,Integration time (ms),Saturated", "{x},{a},100,0"),
        ("No,Emission wavelength (nm),Value", "{at},{x},{a}"),
        ("Wavelength (nm)   Mean value   Std Dev", "{x}   {a}   {b}"),
        ("Wavelength\tFlux\nÅ\tcounts", "{x}0\t{a}"),
        ("Unnamed: 0,Wavelength,E (eV),Ref (%)", "{at},{x},{b},{a}"),
        ("Level unit: dBm", "{x},{db}"),
        ("WavelengthNm,PowerdBm", "{x},{db}"),
        ("Model\tmeter", "{x}nm(mW/m^2)\t{a}"),
        *(
            (f"wavelength;ERR4012;{name}", "{x};{a};{b}")
            for name in ("SE", "s.d.", "RSD (%)", "+/-", "U (k=2)", "Écart-type", "Standardabweichung")
        ),
        *((f"wavelength;a;{name}", "{x};{a};{b}") for name in ("Dark current", "White reference", "Dunkel")),
    ],
)
def test_one_spectrum_among_other_things(file, header, row):
    assert_spectra(file(header, *bands(row)), A)


@pytest.mark.parametrize(("first", "second"), [",;", ",\t", "\t,", "; ", " ;"])
@pytest.mark.parametrize("at", [3, 20])
def test_no_line_is_lost_where_the_separator_changes(file, first, second, at):
    assert_spectra(file(*bands(f"{{x}}{first}{{a}}")[:at], *bands(f"{{x}}{second}{{a}}")[at:]), A)


@pytest.mark.parametrize("header", ["", "X,Y,X,Y"])
def test_curves_side_by_side_keep_their_own_axes(file, header):
    assert_spectra(file(header, *bands("{x},{a},{x}.000000001,{b}")), A, B)


def test_notes_beside_a_table_and_a_header_of_two_rows(file):
    first, second, *rest = bands("{x},{a},{b}")
    above = ("Wavelength,Transmission,,,Note,Value", ",a,b,,,", f"{first},,FWHM,100.2", f"{second},,,")
    path = file(*above, *(f"{row},,," for row in rest))
    assert_spectra(path, A, B)
    assert list(read_spectra(path)["sample"]) == ["a", "b"]


@pytest.mark.parametrize(
    ("corner", "label"),
    [("XAxis mode: Wavelengths\n,", "12:32:0{0},152465232{0}123"), ("Time (s)", "0:0{0}")],
)
def test_a_series_of_spectra_in_rows(file, corner, label):
    rows = [[label.format(at), *values] for at, values in enumerate((A, B, A))]
    assert_spectra(file(*(",".join(map(str, row)) for row in [[corner, *NM], *rows])), A, B, A)


def test_a_loss_is_less_light_whatever_its_sign(file):
    for sign in ("", "-"):
        path = file("wavelength (nm),Insertion loss (dB)", *bands("{x}," + sign + "{db}"))
        np.testing.assert_allclose(read_instrument(path).response, [1 / A])


def test_decibels_in_netcdf(tmp_path):
    power = xr.DataArray(10 * np.log10(A), {"wavelength": NM}, attrs={"units": "dBm"})
    power.to_dataset(name="power").to_netcdf(tmp_path / "a.nc")
    assert_spectra(tmp_path / "a.nc", A)
    assert read_spectra(tmp_path / "a.nc")["spectrum"].attrs["units"] == "mW"


def test_per_cent_become_fractions_only_beside_fractions(file):
    stated = file("wavelength,R (%)", *bands("{x},{a}"), name="a.csv")
    assert_spectra([stated, file("wavelength,R", *bands("{x},{b}"))], A, B)
    assert_spectra([stated, file("wavelength,R", *bands("{x},{part}"))], A / 100, A / 100)
    paths = [file(f"wavelength,P ({unit})", *bands("{x},{a}"), name=unit) for unit in ("W", "mW")]
    with pytest.warns(InputWarning, match="units differ"):
        read_spectra(paths)


@pytest.mark.parametrize(
    ("header", "encoding"), [("Длина волны, нм;Образец", "cp1251"), ("nm;Å É È", "cp1252")]
)
def test_a_heading_of_odd_letters_does_not_make_a_file_binary(file, header, encoding):
    assert_spectra(file(header, *bands("{x};{a}"), encoding=encoding), A)


@pytest.mark.parametrize(
    ("header", "line", "message"),
    [
        *((f"{title},a", "470,1", "not a wavelength") for title in ("Time (s)", "Frequency (GHz)", "Pixel")),
        ("wavelength,a", "570,1", "line 10: the axis steps back to 480"),
        *(("wavelength,a", f"470,{marker}", "line 9") for marker in ("-32768", "-999.25", "-1e10", ">4095")),
        *(
            (f"{statement}\nwavelength,a", "470,-1", "line 10")
            for statement in ("Missing data = -1", "# -1 = no data", "_FillValue: -1")
        ),
    ],
)
def test_refusals(file, header, line, message):
    rows = bands("{x},{a}")
    with pytest.raises(InputError, match=message):
        read_spectra(file(header, *rows[:7], line, *rows[8:]), grid=SpectralAxis(NM))


def test_symbols_in_utf_8_are_not_read_as_windows_1252(file):
    assert_spectra(file("wavelength;a", *bands("{x};{a}E\u221200")), A)


def test_samples_in_one_long_column_are_not_averaged(file):
    with pytest.raises(InputError, match="line 3: every band repeats"):
        read_spectra(file("wavelength,name,value", *bands("{x},a,{a}\n{x},b,{b}")))


def test_jcamp_with_a_line_for_each_point_keeps_its_uneven_axis(file):
    labels = ("$$ by hand", "##Title=t", "##XUNITS=NANOMETERS", "##FIRSTX=400", "##LASTX=430", "##NPOINTS=4")
    path = file(*labels, "##XYDATA=(X++(Y..Y))", "400 1", "417 2", "425 3", "430 4", "##END=")
    assert list(read_spectra(path)["wavelength"]) == [400, 417, 425, 430]


def test_an_envi_list_may_begin_on_the_next_line(file, tmp_path):
    A.tofile(tmp_path / "a.cube")
    fields = ("ENVI", "samples = 1", "lines = 1", "bands = 31", "data type = 5", "interleave = bip")
    listed = "{" + ",\n".join(map(str, NM)) + "} ; nm"
    assert_spectra(file(*fields, "wavelength =", listed, name="a.hdr"), A)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (f"uptime,{HEADER}", "15{at}7,{all}"),
        ("", "2024-01-02T10:11:0{at}.123Z {all}"),
        ("", "[2024-01-02T10:11:0{at}+01:00] {all}"),
        (HEADER, "2024-01-02 10:11:0{at}\t{all}"),
        ("", "2024-01-02 10:11:0{at},123 - INFO - {all}"),
        (HEADER, "Reading {at}: {all}"),
        ("", "[15{at}0] {all}"),
        ("", "{all};"),
        ("", "F1 {} F2 {} F3 {} Clear {}"),
        ("", "F1 415nm/Violet  {}\nF2 445nm  {}\nF3  {}\nClear  {}"),
        ("time,channel,value", "10{at},F1,{}\n10{at},F2,{}\n10{at},F3,{}\n10{at},Clear,{}"),
        ("", "F1 - 415nm/Violet [{:5}] ==\nF2 - 445nm [{:5}] =\nF3 [{:5}] ===\nClear [{:5}] \n------"),
        ("", "F1: {} uW/cm2\nF2: {} uW/cm2\nF3: {} uW/cm2\nClear: {} uW/cm2"),
        ("", "I (12{at}4) as7341: F1: {} F2: {}\nI (12{at}5) as7341: F3: {} Clear: {}"),
        ("", '{{"t": "2024-01-01T10:00:0{at}", "data": {{"F1": {}, "F2": {}, "F3": {}, "Clear": {}}}}}'),
        ("", "\x1b[0;32m{all}\x1b[0m"),
        ("", "F1: {} F2: {} F3: {} Clear: {} Temp: 21.5 C"),
        ("AS7341 found", "F1 415nm : {}\nF2 445nm : {}\nF3 480nm : {}\nClear    : {}\n"),
        ("boot 1\nboot 2\nv1.2\nGain: 16", "F1:{0} spare:7 F2:{1} F3:{2} Clear:{3}"),
    ],
)
def test_logs(file, header, row):
    np.testing.assert_array_equal(read_measurements(file(header, *frames(row)), 4, labels=NAMES), COUNTS)


def test_a_tag_names_its_reading_and_a_cut_first_line_of_pairs_is_named(file):
    assert read_measurements(file(*frames("lamp {at}: {all}")), 4)["sample"][2] == "lamp 2"
    with pytest.warns(InputWarning, match="left out line 2 "):
        read_measurements(file("boot", "3:12 Clear:7", "", *frames("F1:{} F2:{} F3:{} Clear:{}")), 4)


def test_pairs_that_are_named_for_their_wavelengths(file):
    readings = read_measurements(file(*frames("410nm:{},435nm:{},460nm:{},485nm:{}")), 4)
    np.testing.assert_array_equal(readings, COUNTS)


@pytest.mark.parametrize("marker", ["ERR", "Overload", ">4095"])
def test_a_failed_first_or_last_reading_keeps_its_place(file, marker):
    failed = ",".join([marker] * 4)
    readings = read_measurements(file(HEADER, failed, *frames("{all}"), failed), 4)
    np.testing.assert_array_equal(readings, [[np.nan] * 4, *COUNTS, [np.nan] * 4])


def test_a_setting_below_the_table_is_no_reading(file):
    path = file(f"name,{HEADER}", *frames("s{at},{all}"), "", "Averages,16,,,")
    np.testing.assert_array_equal(read_measurements(path, 4), COUNTS)


def test_a_standard_deviation_is_no_reading(file):
    rows = [f"{name},{mean},{mean / 97:.2f}" for name, mean in zip(NAMES, COUNTS[2], strict=True)]
    np.testing.assert_array_equal(read_measurements(file("Channel,Counts,Std", *rows), 4), COUNTS[2:3])


def test_whole_counts_called_sample_are_not_labels(file):
    rows = [f"{name},{a},{b}" for name, a, b in zip(NAMES, *COUNTS[1:3], strict=True)]
    np.testing.assert_array_equal(read_measurements(file("Channel,Sample,Lamp", *rows), 4), COUNTS[1:3])
    assert_spectra(file("wavelength,Sample,Lamp", *bands("{x},{a:.0f},{b}")), A.round(), B)


@pytest.mark.parametrize("row", ["{all}", "F1:{} F2:{} F3:{} Clear:{}"])
def test_a_message_that_changes_the_gain_is_not_passed_over(file, row):
    first, second = frames(row)[:3], frames(row)[3:]
    np.testing.assert_array_equal(read_measurements(file("Gain: 16", *first, "Gain: 16", *second), 4), COUNTS)
    path = file("Gain: 16", *first, "Gain: 64", *second)
    with pytest.raises(InputError, match=r"Gain varies \(16, 64\)"):
        read_measurements(path, 4)
    np.testing.assert_array_equal(read_measurements(path, 4, Options(exposure="none")), COUNTS)


@pytest.mark.parametrize("name", ["exp_ms", "integ_time", "gain_setting", "Belichtungszeit"])
def test_other_names_for_an_exposure(file, name):
    with pytest.raises(InputError, match=f"{name} varies"):
        read_measurements(file(f"{name},{HEADER}", *frames("1{at},{all}")), 4, labels=NAMES)


def test_exposures_in_different_units_are_divided_in_the_finest(file):
    paths = [file(f"Exposure: {time}", HEADER, *frames("{all}"), name=time) for time in ("500 ms", "2 s")]
    found = read_measurements(paths, 4, Options(exposure="Exposure"))
    np.testing.assert_allclose(found, np.vstack([COUNTS / 500, COUNTS / 2000]))


@pytest.mark.parametrize("separator", ",;\t")
def test_headings_that_wrap_keep_their_names_and_a_stray_quote_swallows_nothing(file, separator):
    header = separator.join(['"Clear\nall light"', '"F3\n480nm"', '"F2\r\n445nm"', '"F1\n415nm"'])
    rows = frames(separator.join(["{3}", "{2}", "{1}", "{0}"]))
    for lines in ([header, *rows], ['"Run of Monday', header, *rows[:3], '"', *rows[3:]]):
        readings = read_measurements(file(*lines), 4, labels=NAMES)
        np.testing.assert_array_equal(readings.sel(channel=NAMES), COUNTS)


@pytest.mark.parametrize("time", ["", "0.{at}5"])
def test_the_fields_of_a_header_are_no_readings_in_any_segment(file, time):
    fields = [
        "Samples\t6\t6\t6\t6",
        "Date" + "\t2020/02/01" * 4,
        "Delta_X" + "\t1.0E-3" * 4,
        "***End_of_Header***",
    ]
    segment = [*fields, "\t".join(["X_Value", *NAMES, "Comment"]), *frames(time + "\t{}\t{}\t{}\t{}"), ""]
    readings = read_measurements(file("LabVIEW Measurement", *segment, *segment), 4, labels=NAMES)
    np.testing.assert_array_equal(readings, [*COUNTS, *COUNTS])


def test_a_row_of_gains_above_readings_in_columns(file):
    rows = [f"{name},{4 * count},{16 * count}" for name, count in zip(NAMES, COUNTS[0], strict=True)]
    for gains in ("4,16", "4x,16x"):
        path = file("channel,a,b", f"gain,{gains}", *rows)
        np.testing.assert_array_equal(read_measurements(path, 4, Options(exposure="gain")), [COUNTS[0]] * 2)


@pytest.mark.parametrize(
    ("heading", "unit"), [("E (W/(m2 nm))", "W/(m2 nm)"), ("E [(mW/m^2)/nm] (lamp)", "mW/m2/nm")]
)
def test_a_unit_with_brackets_of_its_own(file, heading, unit):
    assert read_spectra(file(f"wavelength,{heading}", *bands("{x},{a}")))["spectrum"].attrs["units"] == unit


def test_two_different_scans_in_one_column_are_not_taken_for_two_resolutions(file):
    with pytest.raises(InputError, match="steps back"):
        read_spectra(file("wavelength,a", *bands("{x},{b}")[::2], *bands("{x},{a}")))
