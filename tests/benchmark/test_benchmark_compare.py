import pandas as pd
import pytest

from prismless.benchmark.compare import compare
from prismless.errors import InputError

CELL = {"instrument": "a", "dataset": "b", "scenario": "nominal", "snr_db": float("inf"), "n": 40}
ROW = CELL | {"method": "wiener", "rmse": 0.01, "failed": 0, "data_hash": "0012", "coverage": 0.95}


@pytest.fixture
def kinds(tmp_path):
    def between(old, new, **options):
        for name, rows in (("old", old), ("new", new)):
            pd.DataFrame([ROW | row for row in rows]).to_csv(tmp_path / name, index=False)
        return [kind for kind, *_ in compare(tmp_path / "old", tmp_path / "new", **options).differences]

    return between


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"rmse": 0.010005}, []),
        ({"rmse": 0.0101}, ["worse"]),
        ({"rmse": 0.0099}, ["better"]),
        ({"rmse": float("inf")}, ["worse"]),
        ({"rmse": None}, ["worse"]),
        ({"failed": 10}, ["worse"]),
        ({"coverage": 0.7}, ["worse"]),
        ({"data_hash": "12", "rmse": 0.5}, ["different input data"]),
        ({"snr_db": 40}, ["missing", "new"]),
    ],
)
def test_each_kind_of_difference_is_named(kinds, change, expected):
    assert kinds([{}], [change]) == expected


def test_a_network_may_move_further_than_a_linear_method(kinds):
    old = [{"method": "rescnn"}]
    assert kinds(old, [{"method": "rescnn", "rmse": 0.0103}]) == []
    assert kinds(old, [{"method": "rescnn", "rmse": 0.013}]) == ["worse"]
    assert kinds(old, [{"method": "rescnn", "rmse": 0.0103}], tolerance=0) == ["worse"]


def test_a_search_without_noise_has_room_for_rounding_but_not_for_a_regression(kinds):
    old = {"method": "auto", "rmse": 0.001, "rmse_low": 0.0001, "rmse_high": 0.003, "psnr_db": 88}
    assert kinds([old], [old | {"rmse": 0.0012, "psnr_db": 87}]) == []
    assert kinds([old], [old | {"psnr_db": 85}]) == ["worse"]
    assert kinds([old], [old | {"rmse": 0.0005, "psnr_db": 85}]) == ["worse"]
    assert kinds([old], [old | {"rmse": 0.0014}]) == ["worse"]


@pytest.mark.parametrize(
    ("new", "regressed"),
    [
        ([{"rmse": 0.005}, {"snr_db": 40}], False),
        ([{"rmse": 0.02}], True),
        ([{"snr_db": 40}], True),
        ([{"rmse": 0.005, "data_hash": "1"}], True),
    ],
)
def test_only_better_scores_and_new_cells_are_no_regression(kinds, tmp_path, new, regressed):
    assert kinds([{}], new)
    assert compare(tmp_path / "old", tmp_path / "new").regressed == regressed


@pytest.mark.parametrize(
    "text",
    ["", "a,b\n1,2\n", "instrument,dataset,method,rmse\n", "instrument,dataset,method,rmse\na,b,c,x\n"],
)
def test_a_file_that_holds_no_scores_is_refused(tmp_path, text):
    (tmp_path / "scores.csv").write_text(text)
    with pytest.raises(InputError, match=r"scores\.csv"):
        compare(tmp_path, tmp_path)


def test_a_subset_is_compared_on_its_own_cells_only(kinds):
    whole = [{}, {"method": "pinv"}]
    assert kinds(whole, [{}]) == ["missing"]
    assert kinds(whole, [{}], subset=True) == []
    assert kinds(whole, [{"rmse": 0.02}, {"method": "gp"}], subset=True) == ["worse", "new"]
