import numpy as np
import pytest
import xarray as xr

from prismless import InputError
from prismless.analysis.colour.colorimetry import Colorimeter, colorimetry
from prismless.analysis.colour.tables import power_unit
from prismless.arrays.axis import SpectralAxis
from prismless.arrays.profiles import gaussian

with np.printoptions():
    colour = pytest.importorskip("colour")

NM = np.arange(380.0, 781, 5)
# Chromaticity, colour temperature and rendering index, as in the tables of CIE 15.
PUBLISHED = {
    "A": (0.44757, 0.40745, 2856, 100),
    "D50": (0.34567, 0.35851, 5003, 100),
    "D65": (0.31272, 0.32903, 6504, 100),
    "FL2": (0.3721, 0.3751, 4230, 64),
    "FL4": (0.4402, 0.4031, 2940, 51),
    "FL7": (0.3129, 0.3292, 6500, 90),
    "FL11": (0.3805, 0.3769, 4000, 83),
}


def illuminant(name, nm=NM):
    found = colour.SDS_ILLUMINANTS[name]
    return np.interp(nm, found.wavelengths, found.values)


def result(spectrum, nm=NM, **attrs):
    return xr.Dataset({"spectrum": ("band", spectrum, attrs)}, SpectralAxis(nm).coords())


@pytest.mark.parametrize("name", PUBLISHED)
def test_illuminants_match_the_cie(name):
    found, (x, y, cct, cri) = colorimetry(result(illuminant(name))), PUBLISHED[name]
    assert [found.chromaticity_x, found.chromaticity_y] == pytest.approx([x, y], abs=3e-4)
    assert found.cct == pytest.approx(cct, abs=12)
    assert found.cri == pytest.approx(cri, abs=0.7)


def test_the_batched_rendering_index_matches_colour_science():
    nm, names = np.arange(360.0, 781), ["LED-B1", "LED-B5", "LED-RGB1", "HP1", "FL3.15"]
    lights = np.array([illuminant(name, nm) for name in names])
    expected = [colour.colour_rendering_index(colour.SpectralDistribution(row, nm)) for row in lights]
    np.testing.assert_allclose(Colorimeter(SpectralAxis(nm))(lights)["cri"], expected, atol=0.15)


def test_a_density_has_one_colour_on_either_axis():
    per_cm = np.linspace(1e7 / 780, 1e7 / 380, 900)
    density = illuminant("A", 1e7 / per_cm) * 1e7 / per_cm**2
    found = Colorimeter(SpectralAxis(per_cm, "wavenumber"))(density)
    for name, value in Colorimeter(SpectralAxis(NM))(illuminant("A")).items():
        assert found[name] == pytest.approx(value, rel=1e-3, abs=1e-4)


def test_a_watt_at_555_nm_has_its_defined_lumens_and_photons():
    nm = np.arange(380.0, 781)
    found = colorimetry(result(100.0 * (nm == 555), nm, units="µW/cm²/nm"))
    assert found.illuminance == pytest.approx(683, rel=1e-4)
    assert found.ppfd == pytest.approx(555 / 119.627, rel=1e-4)
    assert np.isnan([found.cct, found.cri]).all()
    assert colorimetry(result(1.0 * (nm == 555), nm), "mW/nm").luminous_flux == pytest.approx(0.683, rel=1e-4)
    assert "illuminance" not in colorimetry(result(illuminant("A"), units="counts"))
    with pytest.raises(InputError, match="spectral power"):
        colorimetry(result(illuminant("A")), "W/m2")


@pytest.mark.parametrize(
    ("text", "factor", "level"),
    [
        ("W m-2 nm-1", 1, "illuminance"),
        ("mW/(m^2·nm)", 1e-3, "illuminance"),
        ("W⋅m⁻²⋅nm⁻¹", 1, "illuminance"),
        ("W/sr/m2/nm", 1, "luminance"),
        ("uW/nm", 1e-6, "luminous_flux"),
    ],
)
def test_units_are_read_as_people_spell_them(text, factor, level):
    assert power_unit(text)[0] == factor
    assert level in power_unit(text)[1]
    assert not any(map(power_unit, ["W/m2/um", "W nm", "MW/nm", "umol/m2/s/nm", "W/sr/nm", None]))


def test_white_paper_has_the_colour_of_daylight():
    found = colorimetry(result(np.where(NM < 730, 1, np.nan), quantity="ratio"))
    assert [found.cie_X, found.cie_Y, found.cie_Z] == pytest.approx([95.04, 100, 108.88], abs=0.05)
    assert "cct" not in found
    assert np.isnan(colorimetry(result(np.where(NM < 600, 1, np.nan), quantity="ratio")).cie_Y)


def test_what_the_range_does_not_cover_is_left_out():
    nm = np.arange(440.0, 800)
    with pytest.warns(UserWarning, match="do not cover cie_X, cie_Z, chromaticity_x.*ppfd"):
        assert list(colorimetry(result(1 + 0 * nm, nm), "W/m2/nm")) == ["cie_Y", "illuminance"]
    assert "cct" in Colorimeter(SpectralAxis(NM), usable=(500, 780)).uncovered


def test_the_interval_of_a_sum_is_that_of_its_gaussian_draws():
    bump = gaussian((NM - 550) / 60)
    draws = illuminant("D65") + np.random.default_rng(100).standard_normal((20_000, 1)) * bump
    data = result(illuminant("D65")).assign(draws=(("draw", "band"), draws))
    found, std = colorimetry(data.chunk()).compute(), colorimetry(result(bump)).cie_Y.item()
    assert found.cie_Y_upper - found.cie_Y == pytest.approx(1.96 * std, rel=0.03)
    assert found.cie_Y - found.cie_Y_lower == pytest.approx(1.96 * std, rel=0.03)
    assert found.cct_lower < found.cct < found.cct_upper


def test_darkness_and_failure_have_no_colour():
    found = Colorimeter(SpectralAxis(NM))(np.array([0 * NM, np.nan * NM]))
    assert np.isnan([found[name] for name in ("chromaticity_x", "cct", "duv", "cri")]).all()
    np.testing.assert_array_equal(found["cie_Y"], [0, np.nan])


@pytest.mark.parametrize(("units", "value"), [("%", 10), ("absorbance", 1), ("milliabsorbance", 1000)])
def test_a_filter_that_passes_a_tenth_is_dark_grey_in_any_unit(units, value):
    found = colorimetry(result(value + 0 * NM, units=units, quantity="ratio"))
    assert [found.cie_X, found.cie_Y, found.cie_Z] == pytest.approx([9.504, 10, 10.888], abs=0.01)


def test_a_dye_that_absorbs_blue_is_yellow():
    absorbance = 2 * gaussian((NM - 440) / 80)
    found, passed = (
        colorimetry(result(absorbance), "absorbance"),
        colorimetry(result(10**-absorbance), "ratio"),
    )
    xr.testing.assert_allclose(found, passed)
    assert found.chromaticity_x > 0.4 and found.chromaticity_y > 0.45
