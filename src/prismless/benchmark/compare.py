"""Comparing two runs' scores, cell by cell."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from prismless.benchmark.results import CELL, read_table
from prismless.errors import InputError
from prismless.methods import registry
from prismless.methods.contract import Method

# Without noise a search recovers most spectra exactly, and its mean RMSE is that of the few that go astray.
# Rounding moves that mean further, so its tolerance is wider, and the mean PSNR checks the typical spectrum.
_MOSTLY_EXACT_DB = 70.0
_WIDER_IF_MOSTLY_EXACT = 3
_PSNR_TOLERANCE_DB = 2.0
_NUMBERS = ["rmse", "rmse_low", "rmse_high", "psnr_db", "relative_l2", "coverage", "n", "failed"]
_NEEDED = ("instrument", "dataset", "method", "rmse")
_COVERAGE_TOLERANCE = 0.05
_FAILED_SHARE_TOLERANCE = 0.05
# Rounding decides which searches are cut short, so a small count of them scatters as a Poisson count does.
_COUNT_DEVIATIONS = 1.5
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

    @property
    def regressed(self) -> bool:
        """Whether any cell is worse or missing, or cannot be compared."""
        return any(kind not in ("better", "new") for kind, _, _ in self.differences)

    def __str__(self) -> str:
        lines = [f"{kind}: {cell}{detail and ': '}{detail}" for kind, cell, detail in self.differences]
        if self.changed:
            return "\n".join([*lines, f"{len(lines)} of {self.cells} cells differ"])
        return f"all {self.cells} cells agree within the tolerances"


def compare(old: Path, new: Path, tolerance: float | None = None, subset: bool = False) -> Comparison:
    """Compare two scores.csv files, or folders that hold one.

    tolerance: replaces each method's own. subset: whether to compare only the cells that `new` has.
    """
    if tolerance is not None and not tolerance >= 0:
        raise InputError(f"the tolerance must be 0 or more; it is {tolerance}")
    tables = _read(Path(old)), _read(Path(new))
    keys = [key for key in CELL if all(key in table for table in tables)]
    before, after = (_by_cell(table, keys, path) for table, path in zip(tables, (old, new), strict=True))
    cells = after if subset else before | after
    found = [(cell, _difference(before.get(cell), after.get(cell), tolerance)) for cell in cells]
    return Comparison(len(cells), tuple((change[0], cell, change[1]) for cell, change in found if change))


def _read(path: Path) -> pd.DataFrame:
    path = path / "scores.csv" if path.is_dir() else path
    try:
        table = read_table(path)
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
        return ("better" if "rmse" in new else "worse", " -> ".join(states)) if "scored" in states else None
    for key in ("data_hash", "n"):
        if old.get(key) != new.get(key):
            return "different input data", f"{key} {old.get(key)} -> {new.get(key)}"
    if max(row.get("relative_l2", 1) for row in (old, new)) < _NEGLIGIBLE:
        return None
    failures = old.get("failed", 0) + new.get("failed", 0)
    limits = {
        "rmse": old["rmse"] * (_tolerance(old) if tolerance is None else tolerance),
        "failed": max(_FAILED_SHARE_TOLERANCE * old.get("n", 0), _COUNT_DEVIATIONS * failures**0.5),
        "coverage": _COVERAGE_TOLERANCE,
    } | ({"psnr_db": _PSNR_TOLERANCE_DB} if tolerance is None else {})
    changes: dict[str, str] = {}
    for key, limit in limits.items():
        before, after = old.get(key, 0), new.get(key, 0)
        if not abs(after - before) <= limit:
            kind = "better" if _loss(key, after) < _loss(key, before) else "worse"
            changes.setdefault(kind, f"{key} {before:.6g} -> {after:.6g} (tolerance {limit:.2g})")
    # A cell that gains in one figure and loses in another is a regression.
    return max(changes.items(), key=lambda change: change[0] == "worse", default=None)


def _loss(key: str, value: float) -> float:
    return {"psnr_db": -value, "coverage": abs(value - 0.95)}.get(key, value)


def _tolerance(row: dict[str, Any]) -> float:
    mostly_exact = row.get("snr_db") == float("inf") and row.get("psnr_db", 0) > _MOSTLY_EXACT_DB
    return _declared(row["method"]) * (_WIDER_IF_MOSTLY_EXACT if mostly_exact else 1)


@cache
def _declared(name: str) -> float:
    return (registry.preset(name).method if name in registry.names() else Method).score_tolerance
