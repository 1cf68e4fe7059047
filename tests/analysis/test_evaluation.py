import numpy as np
import pandas as pd
import pytest
import xarray as xr

from prismless import InputError
from prismless.analysis.evaluation import evaluate, evaluate_lines
from prismless.arrays.axis import SpectralAxis
from prismless.arrays.profiles import gaussian

NM = np.arange(500.0, 701)


def line(centre, width=10.0, nm=NM):
    return gaussian((nm - centre) / width)


def spectra(rows, nm=NM):
    values = (("sample", "band"), np.array(list(rows.values())))
    return xr.Dataset({"spectrum": values}, {"sample": list(rows), **SpectralAxis(nm).coords()})


def test_a_shifted_and_widened_line_matches_its_closed_forms():
    fine = np.linspace(800, 400, 2001)
    row = evaluate(spectra({"a": line(602.3, 14)}), spectra({"a": line(600, 10, fine)}, fine)).iloc[0]
    cosine = np.sqrt(2 * 10 * 14 / (10**2 + 14**2)) * 2 ** (-4 * 2.3**2 / (10**2 + 14**2))
    assert row["angle_deg"] == pytest.approx(np.degrees(np.arccos(cosine)), rel=0.01)
    assert row["relative_error"] == pytest.approx(np.sqrt(2.4 - 2 * cosine * np.sqrt(1.4)), rel=0.01)
    assert [row["position_error"], row["width_error"]] == pytest.approx([2.3, 4], abs=0.05)
    assert row["resolved"] is pd.NA


def test_a_free_scale_applies_to_the_bounds_too():
    result = spectra({"a": 5 * (1 + line(600))})
    result = result.assign(lower=result.spectrum * np.where(NM < 550, 1.01, 0.9), upper=result.spectrum * 1.1)
    fixed, free = (evaluate(result, 1 + line(600), scale).iloc[0] for scale in ("fixed", "free"))
    assert [fixed["relative_error"], fixed["coverage"]] == pytest.approx([4, 0])
    assert free[["scale", "relative_error", "r2", "coverage"]].tolist() == pytest.approx(
        [0.2, 0, 1, 151 / 201]
    )
    with pytest.raises(InputError, match="did you mean 'free'"):
        evaluate(result, line(600), "fre")


def test_two_lines_are_resolved_or_not_and_a_failure_counts():
    found = {"sharp": line(590) + line(610), "merged": line(600, 30), "failed": np.nan * NM}
    table = evaluate(spectra(found), line(590) + line(610))
    assert table["resolved"].tolist() == [True, False, False]
    assert table.loc["failed", "relative_error"] == 1
    known = evaluate_lines(spectra(found), {"": [590, 610]})
    assert known["resolved"].tolist() == [True, False, False]
    assert known["position_error"].tolist() == pytest.approx([0, 10, 200], abs=1e-3)


def test_references_pair_by_the_names_that_spectra_hold():
    found = {"run_MZI1MZI2_v1": line(550), "run_MZI1_v1": line(600), "run_MZI1_v2": line(600)}
    references = {"MZI1": line(600), "MZI1MZI2": line(550), "spare": line(650)}
    assert evaluate(spectra(found), spectra(references))["rmse"].max() == 0
    frame = pd.DataFrame(references, NM).T
    assert evaluate(spectra(found), frame)["reference"].tolist() == ["MZI1MZI2", "MZI1", "MZI1"]
    with pytest.raises(InputError, match="do not say which is for 'run_MZI1MZI2_v1'"):
        evaluate(spectra(found), frame.iloc[[0, 2]])


def test_only_the_shared_bands_count():
    wrong_ends = np.where(NM < 550, 9, np.where(NM > 680, np.nan, line(600)))
    part = NM[50:]
    assert evaluate(spectra({"a": wrong_ends}), spectra({"b": line(600, nm=part)}, part))["rmse"].item() == 0
    with pytest.raises(InputError, match="share no range"):
        evaluate(spectra({"a": line(600)}), spectra({"a": line(600)}, NM + 300))


def test_a_cube_has_a_row_for_each_pixel():
    cube = np.random.default_rng(100).uniform(size=(2, 3, len(NM)))
    result = xr.DataArray(cube, SpectralAxis(NM).coords(), ("y", "x", "band"))
    for references in (cube, result.transpose("band", "x", "y")):
        table = evaluate(result, references)
        assert (table.index[1], len(table), table["rmse"].max()) == ("y=0 x=1", 6, 0)


@pytest.mark.parametrize("ours", ["1", "%", "absorbance"])
@pytest.mark.parametrize("theirs", ["1", "%", "absorbance"])
def test_ratios_are_compared_in_one_unit(ours, theirs):
    fractions = np.array([0.1, 1, 0.01])
    values = {"1": fractions, "%": 100 * fractions, "absorbance": np.array([1.0, 0, 2])}
    result, reference = (
        xr.DataArray(
            values[units],
            {"wavelength": ("band", [500, 510, 520], {"units": "nm"})},
            "band",
            attrs={"quantity": "ratio", "units": units},
        )
        for units in (ours, theirs)
    )
    assert evaluate(result, reference)["relative_error"].item() < 1e-12
