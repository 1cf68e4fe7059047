import numpy as np
import pandas as pd
import pytest
from scipy.stats import gmean

from prismless.benchmark.ranking import leaderboard, ranked_tasks, side_studies
from prismless.report.tables.layout import Table
from prismless.report.tables.leaderboard import verdict
from prismless.report.tables.recommendations import recommendations_table

CELL = {"dataset": "d", "scenario": "nominal", "snr_db": np.inf, "failed": 0}
SCALES = 10.0 ** np.arange(6)
ERRORS = {
    "first": [1, 1.2, 1, 1.2, 1, 1],
    "close": [1.1, 1, 1.1, 1, 1.1, 1.1],
    "poor": [2, 3, 4, 2, 3, 20],
    "partial": [1, 1, np.nan, np.nan, np.nan, np.nan],
    "zeros": [10] * 6,
}


def scores_of(errors):
    return pd.DataFrame(
        CELL | {"instrument": f"device{task}", "method": method, "seed": seed, "rmse": value * factor}
        for method, values in errors.items()
        for task, value in enumerate(values * SCALES)
        for seed, factor in enumerate((0.9, 1.1) if method == "poor" else (1, 1))
    )


def board_of(errors):
    scores = scores_of(errors)
    times = scores.drop(columns="rmse").assign(fit_seconds=2.0, tune_seconds=1.0, ms_per_spectrum=5.0)
    return leaderboard(scores, times, "rmse")


def test_the_figures_are_geometric_means_and_mean_ranks():
    board = board_of(ERRORS).set_index("method")
    poor = board.loc["poor"]
    assert poor["ratio"] == pytest.approx(gmean(ERRORS["poor"]))
    assert poor["ratio_low"] < poor["ratio"] < poor["ratio_high"]
    assert poor["ratio_sd"] == pytest.approx(np.std([0.9, 1.1], ddof=1) * poor["ratio"])
    assert poor["rank"] == pytest.approx(np.mean([4, 4, 3, 3, 3, 4]))
    assert (poor["behind_control"], poor["fit_seconds"], poor["ms_per_spectrum"]) == (1, 3, 5)


def test_a_lead_inside_its_interval_is_a_tie_and_a_partial_method_gets_no_place():
    board = board_of(ERRORS)
    assert list(board["method"]) == ["first", "close", "poor", "zeros", "partial"]
    np.testing.assert_array_equal(board["place"], [1, 1, 3, 3, np.nan])  # poor loses to zeros once
    assert list(board["recommended"]) == [True, True, False, False, False]


def test_nothing_is_recommended_unless_it_is_ahead_of_the_controls():
    board = board_of(ERRORS | {"mean_spectrum": ERRORS["close"]})
    assert not board["recommended"].any()
    assert verdict("All", board) == (
        "All: first is first, tied with close, mean_spectrum. Clearly ahead of the controls: none."
    )


def test_the_interval_covers_the_true_ratio_with_only_six_devices():
    rng, covered = np.random.default_rng(0), []
    for _ in range(40):
        row = board_of({"best": [1] * 6, "other": np.exp(rng.normal(2, 0.3, 6))}).iloc[1]
        covered.append(row["ratio_low"] < np.exp(2) < row["ratio_high"])
    assert np.mean(covered) >= 0.875


def test_a_sweep_with_few_methods_is_not_ranked():
    scores = scores_of(ERRORS)
    scores = scores[(scores["instrument"] != "device0") | scores["method"].isin(["first", "zeros"])]
    lasers = scores[:1].assign(dataset="lasers", rmse=np.nan)  # Only its skipped methods have scores.
    assert side_studies(pd.concat([scores, lasers])) == {("device0", "d")}
    assert ranked_tasks(scores)["instrument"].nunique() == 5


@pytest.mark.parametrize(
    ("zeros", "difference_low", "use", "lead"),
    [
        (9, 0.1, "a", "50% over b"),
        (9, -0.1, "a", "tied with b"),
        (0.5, 0.1, "none", "no method is ahead of the control zeros"),
        (1.1, 0.1, "none", "no method is ahead of the control zeros"),
    ],
)
def test_a_tasks_recommendation_shows_ties_and_yields_to_a_control(zeros, difference_low, use, lead):
    task = CELL | {"instrument": "i", "seed": 0}
    scores = pd.DataFrame(task | {"method": ["a", "b", "zeros"], "rmse": [1, 2, zeros], "rmse_sd": np.nan})
    scores = scores.assign(
        error=scores["rmse"], rmse_low=scores["rmse"] - 0.2, rmse_high=scores["rmse"] + 0.2
    )
    differences = pd.DataFrame(
        task | {"method": ["a", "b", "zeros"], "difference_low": [-2, difference_low, zeros - 1.2]}
    )
    view = recommendations_table(scores, differences, "rmse").views[""]
    assert (view.loc[0, "use"], view.loc[0, "lead"]) == (use, lead)


def test_names_stay_text_in_latex():
    view = pd.DataFrame({"my_method": [r"\input{x} 5% & $"]})
    latex = Table("95% of a_b", "", view, {"": view}).latex()
    assert r"\textbackslash{}input\{x\} 5\% \& \$" in latex
    assert r"95\% of a\_b" in latex and r"my\_method" in latex
