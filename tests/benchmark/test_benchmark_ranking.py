import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy.stats import gmean

from prismless.benchmark.config_files import config_file, load_config, reference_folder
from prismless.benchmark.overview import Overview
from prismless.benchmark.ranking import boards, leaderboard, ranked_tasks, side_studies
from prismless.benchmark.results import Results
from prismless.errors import InputError
from prismless.report.run import Run
from prismless.report.tables.layout import Table
from prismless.report.tables.leaderboard import comparison_table, leaderboard_tables, verdict
from prismless.report.tables.rankings import recommendations_table

CELL = {"dataset": "d", "scenario": "nominal", "snr_db": np.inf, "snr_reference": "readings", "failed": 0}
ERRORS = {
    "first": [1, 1.2, 1, 1.2, 1, 1],
    "close": [1.1, 1, 1.1, 1, 1.1, 1.1],
    "steady": [1.3, 1.5, 1.3, 1.5, 1.3, 1.3],
    "erratic": [1, 1, 1, 9, 1, 9],
    "poor": [2, 3, 4, 2, 3, 5],
    "partial": [1, 1, np.nan, np.nan, np.nan, np.nan],
    "zeros": [10] * 6,
}


def results_of(errors):
    scores = pd.DataFrame(
        CELL
        | {"instrument": f"device{task}", "method": method, "seed": seed, "rmse": value * 10**task * factor}
        for method, values in errors.items()
        for task, value in enumerate(values)
        for seed, factor in enumerate((0.9, 1.1) if method == "poor" else (1, 1))
    )
    timings = scores.assign(fit_seconds=2.0, tune_seconds=1.0, ms_per_spectrum=5.0)
    datasets = scores[["instrument", "dataset", "seed"]].drop_duplicates()
    datasets = datasets.assign(version=1, data_hash="1", readings="real", given="pairs")
    return Results.of({"scores": scores, "timings": timings, "datasets": datasets})


def board_of(errors):
    results = results_of(errors)
    return leaderboard(results.scores, results.timings, "rmse")


def shipped(name):
    path = config_file(name)
    return Run.read(reference_folder(name), Overview.of(load_config(path), path))


def test_the_figures_are_geometric_means():
    poor = board_of(ERRORS).set_index("method").loc["poor"]
    assert poor["ratio"] == pytest.approx(gmean(ERRORS["poor"]))
    assert poor["ratio_low"] < poor["ratio"] < poor["ratio_high"]
    assert poor["ratio_sd"] == pytest.approx(np.std([0.9, 1.1], ddof=1) * poor["ratio"])
    assert (poor["fit_seconds"], poor["ms_per_spectrum"]) == (3, 5)


def test_places_follow_the_scores_and_being_erratic_earns_none():
    board = board_of(ERRORS)
    assert list(board["method"]) == ["first", "close", "steady", "erratic", "poor", "zeros"]
    assert list(board["place"]) == [1, 2, 3, 4, 5, 6]
    assert list(board["behind_best"]) == [False, False, True, False, True, True]
    assert (
        verdict("All", board) == "All: first has the lowest error. Not shown to be behind it: close, erratic."
    )


def test_four_devices_give_an_order_but_no_interval_and_no_verdict():
    board = board_of({method: values[:4] for method, values in ERRORS.items()})
    assert board[["ratio_low", "ratio_high", "behind_best"]].isna().all(axis=None)
    assert "too few" in verdict("All", board)


def test_a_control_in_front_is_the_verdict():
    assert "no method is ahead of the control" in verdict("All", board_of(ERRORS | {"zeros": [0.5] * 6}))


@pytest.mark.parametrize("name", ["measured", "paper", "full"])
def test_every_shipped_board_is_in_the_order_of_its_scores(name):
    run = shipped(name)
    for board in run.boards.values():
        assert board["ratio"].is_monotonic_increasing and board["place"].is_monotonic_increasing
    for view in leaderboard_tables(run)["leaderboard"].views.values():
        assert view["method"].str.startswith("nmf_").sum() <= 1


def test_a_new_method_is_compared_on_the_tasks_that_it_has():
    found = boards(results_of(ERRORS), "rmse", new=["partial"])
    assert list(found) == ["2 tasks"]
    board = found["2 tasks"].set_index("method")
    assert board.loc["partial", "place"] == 1
    assert board.loc["poor", "ratio"] == pytest.approx(gmean([2, 3]))


def test_a_sweep_with_few_methods_is_not_ranked():
    scores = results_of(ERRORS).scores
    scores = scores[(scores["instrument"] != "device0") | scores["method"].isin(["first", "zeros"])]
    lasers = scores[:1].assign(dataset="lasers", rmse=np.nan)  # Only its skipped methods have scores.
    assert side_studies(pd.concat([scores, lasers])) == {("device0", "d")}
    assert ranked_tasks(scores)["instrument"].nunique() == 5


def test_newer_rows_take_the_place_of_old_ones_and_of_their_differences():
    old = results_of({"a": [1, 1], "b": [2, 2]})
    differences = old.scores.query("method == 'b' and seed == 0").assign(versus="a", difference=1)
    old = Results.of(old.tables | {"differences": differences})
    merged = old.updated(results_of({"c": [3], "a": [5]}))
    assert list(merged.scores.query("seed == 0")["rmse"]) == [5, 10, 2, 20, 3]
    assert list(merged.differences["instrument"]) == ["device1"]
    with pytest.raises(InputError, match="no scores for d on device2"):
        old.updated(results_of({"a": [1, 1, 1]}))


@pytest.mark.parametrize(
    ("zeros", "limit", "expected"),
    [
        (9, 0.1, ["a", "50% over b", "none"]),
        (9, -0.1, ["a", "50% over b", "b"]),
        (9, np.nan, ["a", "50% over b", "no verdict"]),
        (0.5, 0.1, ["none", "no method is clearly ahead of the control zeros", "no verdict"]),
        (1.1, 0.1, ["none", "no method is clearly ahead of the control zeros", "zeros"]),
    ],
)
def test_a_tasks_recommendation_shows_what_is_close_and_yields_to_a_control(zeros, limit, expected):
    task = CELL | {"instrument": "i", "rmse_sd": np.nan, "rmse_low": np.nan, "rmse_high": np.nan}
    scores = pd.DataFrame(
        task | {"method": ["a", "b", "zeros"], "rmse": [1, 2, zeros], "error": [1, 2, zeros]}
    )
    differences = pd.DataFrame(
        task | {"method": ["b", "zeros"], "versus": "a", "difference_low": [limit, zeros - 1.2]}
    )
    view = recommendations_table(scores, differences, "rmse").views[""]
    assert list(view.loc[0, ["use", "lead", "not shown to be worse"]]) == expected


def test_an_erratic_control_behind_the_other_does_not_block_a_recommendation():
    task = CELL | {"instrument": "i", "rmse_sd": np.nan, "rmse_low": np.nan, "rmse_high": np.nan}
    methods, errors = ["a", "zeros", "mean_spectrum"], [1, 20, 22]
    scores = pd.DataFrame(task | {"method": methods, "rmse": errors, "error": errors})
    differences = pd.DataFrame(task | {"method": methods[1:], "versus": "a", "difference_low": [18, -5]})
    assert recommendations_table(scores, differences, "rmse").views[""].loc[0, "use"] == "a"


def test_the_table_for_a_paper_has_each_tasks_lowest_error_in_bold():
    run = shipped("measured")
    view = comparison_table(run).views["real readings"]
    (bold,) = [cell for cell in view["textiles/textiles_pairs"] if cell.startswith("**")]
    lowest = run.scores.query("dataset == 'textiles_pairs'")["error"].min()
    assert float(bold.strip("*†")) == pytest.approx(lowest, rel=5e-3)


NAMES = [r"\input{x} 5% & $ # ~ ^ _", "[first]", "*star", "naïve 光 µ ± † –", "a\n\nb"]


def test_names_stay_text_in_latex():
    view = pd.DataFrame({"my_method": NAMES})
    latex = Table("95% of a_b", "", view, {"": view}).latex()
    assert r"\textbackslash{}input\{x\} 5\% \& \$" in latex
    assert r"95\% of a\_b" in latex and r"my\_method" in latex and latex.isascii()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_tables_compile_and_fit_the_page_whatever_the_methods_are_called(tmp_path):
    view = pd.DataFrame({"method": NAMES} | dict.fromkeys(NAMES, "**1**"))
    tables = [Table(NAMES[0], "", view, {"": view}, compact=True), comparison_table(shipped("measured"))]
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "a.tex").write_text("\n".join([start, *(each.latex() for each in tables), r"\end{document}"]))
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "a.tex"], cwd=tmp_path, capture_output=True, input=b""
    )
    assert done.returncode == 0 and b"Overfull" not in done.stdout, done.stdout.decode("latin-1")
