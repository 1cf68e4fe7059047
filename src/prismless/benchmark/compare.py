"""Comparing two runs' scores, cell by cell."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from prismless.benchmark.columns import CELL
from prismless.errors import InputError

# Relative change in RMSE. Training and greedy searches amplify the rounding in which CPUs differ.
_SEARCHES = ("peaks", "auto")
_TRAINED = ("cnn", "rescnn", "unrolled", "l1_ksvd", "l1_mod", "l1_odl", "nmf_learned")
_TOLERANCES = dict.fromkeys(("pinv", "wiener", "tikhonov"), 0.001) | dict.fromkeys(_TRAINED + _SEARCHES, 0.1)
_OTHERWISE = 0.02
_PSNR_TOLERANCE_DB = 5.0
_NUMBERS = ["rmse", "rmse_low", "rmse_high", "psnr_db", "relative_l2", "coverage", "n", "failed"]
_NEEDED = ("instrument", "dataset", "method", "rmse")
_COVERAGE_TOLERANCE = 0.05
_FAILED_SHARE_TOLERANCE = 0.05
# Errors that are this small a share of the spectrum are rounding, whatever their ratio.
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True)
class Comparison:
    """The differences, each as its kind, its cell and its figures, among `cells` cells."""

    cells: int
    differences: tuple[tuple[str, str, str], ...]

    @property
    def changed(self) -> bool:
        return bool(self.differences)

    def __str__(self) -> str:
        lines = [f"{kind}: {cell}{detail and ': '}{detail}" for kind, cell, detail in self.differences]
        if self.changed:
            return "\n".join([*lines, f"{len(lines)} of {self.cells} cells differ"])
        return f"all {self.cells} cells agree within the tolerances"


def compare(old: Path, new: Path, tolerance: float | None = None) -> Comparison:
    """Compare two scores.csv files, or folders that hold one. `tolerance` replaces each method's own."""
    if tolerance is not None and not tolerance >= 0:
        raise InputError(f"the tolerance must be 0 or more; it is {tolerance}")
    tables = _read(Path(old)), _read(Path(new))
    keys = [key for key in CELL if all(key in table for table in tables)]
    before, after = (_by_cell(table, keys, path) for table, path in zip(tables, (old, new), strict=True))
    cells = before | after
    found = [(cell, _difference(before.get(cell), after.get(cell), tolerance)) for cell in cells]
    return Comparison(len(cells), tuple((change[0], cell, change[1]) for cell, change in found if change))


def _read(path: Path) -> pd.DataFrame:
    path = path / "scores.csv" if path.is_dir() else path
    try:
        table = pd.read_csv(
            path, dtype={"data_hash": str, "snr_db": float}, keep_default_na=False, na_values=""
        )
        for column in table.columns.intersection(_NUMBERS):
            table[column] = pd.to_numeric(table[column])
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error).strip()
        raise InputError(f"{path}: not a readable table of scores ({cause})") from None
    if missing := [column for column in _NEEDED if column not in table]:
        raise InputError(f"{path}: not a table of scores: it has no column {missing[0]}")
    if table.empty:
        raise InputError(f"{path}: the table has no rows")
    return table


def _by_cell(table: pd.DataFrame, keys: list[str], path: Path) -> dict[str, dict[Any, Any]]:
    """Each row's values, without the empty ones."""
    formats = {"snr_db": "{:g} dB", "snr_reference": "on {}", "seed": "seed {}"}
    rows: dict[str, dict[Any, Any]] = {}
    for row in table.to_dict("records"):
        cell = ", ".join(formats.get(key, "{}").format(row[key]) for key in keys)
        if cell in rows:
            raise InputError(f"{path}: the cell {cell} appears twice")
        rows[cell] = {key: value for key, value in row.items() if value == value}
    return rows


def _difference(
    old: dict[str, Any] | None, new: dict[str, Any] | None, tolerance: float | None
) -> tuple[str, str] | None:
    if old is None or new is None:
        return ("new" if old is None else "missing"), ""
    if "rmse" not in old or "rmse" not in new:
        states = [
            "scored" if "rmse" in row else f"not scored ({row.get('skipped', 'no RMSE')})"
            for row in (old, new)
        ]
        return ("changed", " -> ".join(states)) if "scored" in states else None
    for key in ("data_hash", "n"):
        if old.get(key) != new.get(key):
            return "different input data", f"{key} {old.get(key)} -> {new.get(key)}"
    allowed = _allowed(old) if tolerance is None else tolerance * old["rmse"]
    if max(row.get("relative_l2", 1) for row in (old, new)) < _NEGLIGIBLE:
        return None
    if not abs(new["rmse"] - old["rmse"]) <= allowed:
        kind = "better" if new["rmse"] < old["rmse"] else "worse"
        return kind, f"rmse {old['rmse']:.6g} -> {new['rmse']:.6g} (tolerance {allowed:.2g})"
    limits = {"failed": _FAILED_SHARE_TOLERANCE * old.get("n", 0), "coverage": _COVERAGE_TOLERANCE}
    if tolerance is None:
        limits["psnr_db"] = _PSNR_TOLERANCE_DB
    for key, limit in limits.items():
        if abs(new.get(key, 0) - old.get(key, 0)) > limit:
            return "changed", f"{key} {old.get(key, 0):g} -> {new.get(key, 0):g} (tolerance {limit:g})"
    return None


def _allowed(old: dict[str, Any]) -> float:
    allowed = _TOLERANCES.get(old["method"], _OTHERWISE) * old["rmse"]
    if old["method"] in _SEARCHES and old.get("snr_db") == math.inf:
        # Most spectra come out exact, and the mean is that of the few on which the search goes astray.
        return max(allowed, (old.get("rmse_high", 0) - old.get("rmse_low", 0)) / 2)
    return allowed
