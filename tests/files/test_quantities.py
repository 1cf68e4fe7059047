import numpy as np
import pytest

from prismless.arrays.units import unit_text
from prismless.files import read_spectra

NM = np.arange(400, 700, 10)


def table(head, columns=1, scale=1.0):
    return head + "".join(f"\n{','.join([f'{nm},{scale * np.sin(nm) ** 2:.4f}'] * columns)}" for nm in NM)


def units_of(path, text):
    path.write_text(text, encoding="utf-8")
    return unit_text(read_spectra(path)["spectrum"].attrs)


@pytest.mark.parametrize(
    ("heading", "scale", "units"),
    [
        ("Absorbance", 1, "absorbance"),
        ("Abs.", 1, "absorbance"),
        ("dye OD", 1, "absorbance"),
        ("log(1/R)", 1, "absorbance"),
        ("Absorbance (mAU)", 1000, "milliabsorbance"),
        ("Absorbance (%)", 100, "%"),
        ("Abs. irradiance (W/m2/nm)", 1, "W/m2/nm"),
        ("wood", 1, None),
        ("Reflectance", 1, "ratio"),
        ("Reflectance", 100, "ratio %"),
        ("%T", 1, "ratio %"),
    ],
)
def test_a_heading_says_what_the_values_are(tmp_path, heading, scale, units):
    assert units_of(tmp_path / "spectrum.csv", table(f"Wavelength (nm),{heading}", 1, scale)) == units


@pytest.mark.parametrize(("heading", "units"), [("Abs", "absorbance"), ("%T", "ratio %")])
def test_a_heading_below_the_names_of_the_samples_counts_too(tmp_path, heading, units):
    head = f"red,,blue,\nWavelength (nm),{heading},Wavelength (nm),{heading}"
    assert units_of(tmp_path / "spectra.csv", table(head, 2)) == units
    assert list(read_spectra(tmp_path / "spectra.csv")["sample"].values) == ["red", "blue"]


@pytest.mark.parametrize(("stated", "units"), [("ABSORBANCE", "absorbance"), ("% TRANSMITTANCE", "ratio %")])
def test_jcamp_states_them_as_its_units(tmp_path, stated, units):
    head = f"##TITLE=dye\n##XUNITS=NANOMETERS\n##YUNITS={stated}\n##NPOINTS={len(NM)}\n##XYPOINTS=(XY..XY)"
    assert units_of(tmp_path / "dye.jdx", table(head) + "\n##END=") == units


def test_a_black_tile_in_per_cent_is_not_taken_for_fractions(tmp_path):
    for name, scale in (("black", 1.5), ("grey", 40), ("white", 90)):
        (tmp_path / f"{name}.csv").write_text(table("Wavelength (nm),Reflectance", 1, scale))
    spectra = read_spectra(tmp_path)["spectrum"]
    assert spectra.units == "%"
    np.testing.assert_allclose(spectra, np.outer([1.5, 40, 90], np.sin(NM) ** 2), atol=1e-4)
