"""The tables that a run writes, and their columns."""

from os import PathLike

import pandas as pd

CELL = ["instrument", "dataset", "scenario", "method", "snr_db", "snr_reference", "seed"]
CONTROLS = ("zeros", "mean_spectrum")


def _with_intervals(*names: str) -> list[str]:
    return [name + end for name in names for end in ("", "_low", "_high")]


COLUMNS = {
    "scores": [
        *CELL,
        *_with_intervals("rmse", "psnr_db", "relative_l2", "angle_deg"),
        *_with_intervals("coverage", "width", "interval_score", "constant_interval_score"),
        *("n", "failed", "misfit", "data_hash", "skipped"),
    ],
    "differences": [*CELL, "versus", *_with_intervals("difference"), "ratio"],
    "timings": [*CELL, "fit_seconds", "tune_seconds", "ms_per_spectrum"],
    "resolution": [
        *(name for name in CELL if name != "scenario"),
        *("resolved_spacing", "cramer_rao_spacing", "line_width", "position_error", "width_error", "units"),
        *("single_lines_found", "false_peaks"),
    ],
    "datasets": [
        *("instrument", "dataset", "seed", "train", "validation", "test", "folds"),
        *("nonzero", "bands", "calibration_error", "data_hash"),
        *("version", "readings", "given", "scale", "summary"),
    ],
}
DICTIONARY_FIT = ["instrument", "dataset", "method", "seed", "atoms", "relative_l2", "n"]
_TEXT = ("instrument", "dataset", "scenario", "method", "versus", "skipped", "data_hash", "units", "summary")


def read_results(path: str | PathLike[str]) -> pd.DataFrame:
    """One of the tables. Names stay text, even `007` or `NA`."""
    types = dict.fromkeys(_TEXT, str) | {"snr_db": float}
    return pd.read_csv(path, dtype=types, keep_default_na=False, na_values="")
