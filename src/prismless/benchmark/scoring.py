"""Scoring answers: each method's errors in each cell of a case, and what the seeds of a task say together."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatch
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from prismless.analysis import metrics, resolution
from prismless.arrays.axis import axis_of
from prismless.arrays.rows import evenly, zeroed
from prismless.arrays.types import Floats
from prismless.benchmark.intervals import Groups
from prismless.benchmark.results import CONTROLS, ERROR_NAMES, Results
from prismless.instruments.instrument import Instrument

if TYPE_CHECKING:
    from prismless.benchmark.case import Case

Row = dict[str, Any]
_SHARED_EXAMPLES = 48


class Scorer:
    """Scores one case. It takes one method at a time, so that memory does not grow with their number."""

    def __init__(self, case: Case, truth: xr.Dataset) -> None:
        self.case, self.truth = case, truth
        self.rows: dict[str, list[Row]] = defaultdict(list)
        # By scenario and noise level: each spectrum's group, and each method's errors on them.
        self.groups: dict[tuple[str, float], np.ndarray] = {}
        self.errors: dict[tuple[str, float], dict[str, dict[str, Floats]]] = defaultdict(dict)
        self._scored = truth["scored"].values
        self._cells = list(_cells(truth, case.without))
        self._examples: dict[str, xr.Dataset] = {}

    def skip(self, method: str, reason: str) -> None:
        cells = [cell for cell, _ in self._cells if cell["scenario"] != resolution.SCENARIO]
        self.rows["scores"] += [cell | {"method": method, "skipped": reason} for cell in cells]

    def add(self, method: str, result: xr.Dataset) -> None:
        """Score each cell whose rows are all in `result`."""
        for index, (cell, rows) in enumerate(self._cells):
            key = cell | {"method": method}
            if not len(rows):
                self.rows["scores"].append(key)
            elif np.isin(rows, result["row"].values).all():
                truth = self.truth.isel(sample=rows)
                answer = self._scaled(truth, result.isel(sample=np.searchsorted(result["row"].values, rows)))
                if index == 0 and method not in CONTROLS:
                    self._examples[method] = self._examples_of(truth, answer)
                if "line_position" in truth:
                    self.rows["resolution"].append(key | _real_lasers(truth, answer["spectrum"].values))
                elif cell["scenario"] == resolution.SCENARIO:
                    self.rows["resolution"].append(key | _simulated_lines(truth, answer["spectrum"].values))
                else:
                    self.rows["scores"].append(key | self._scores(key, truth, answer))
                    if "seconds" in answer:
                        seconds = {name: result.attrs[name] for name in ("fit_seconds", "tune_seconds")}
                        milliseconds = 1e3 * float(answer["seconds"].mean())
                        self.rows["timings"].append(key | seconds | {"ms_per_spectrum": milliseconds})

    def add_controls(self) -> None:
        """What can be had without any reading: zeros, and the mean spectrum of the other folds."""
        if "line_position" not in self.truth:
            rows = np.flatnonzero(self.truth["width"].values == 0)  # all but the resolution study
            mean = self.truth["mean_spectrum"].values[self.truth["fold"].values[rows]]
            for name, spectra in zip(CONTROLS, (0 * mean, mean), strict=True):
                self.add(name, as_result(spectra, rows))

    def add_resolution_bound(self, instrument: Instrument) -> None:
        lines = self.truth.isel(sample=self.truth["spacing"].values > 0)
        limits: dict[float, float] = {}
        for row in self.rows["resolution"] if lines.sizes["sample"] else ():
            level, reference = row["snr_db"], self.case.snr_reference
            if level not in limits:
                centres, width = np.unique(lines["centre"]), float(lines["width"][0])
                limits[level] = resolution.cramer_rao_limit(instrument, centres, width, level, reference)
            row["cramer_rao_spacing"] = limits[level] * _band_spacing(self.truth)

    def examples(self) -> xr.Dataset:
        """The reconstructions that are kept for figures."""
        if not self._examples:
            return xr.Dataset(attrs={"skipped": "no method applies"})
        methods = pd.Index(list(self._examples), name="method", dtype=object)
        together = xr.concat(list(self._examples.values()), methods)
        return together.assign(scored=self.truth["scored"]).assign_attrs(snr_db=self._cells[0][0]["snr_db"])

    def _scored_part(self, spectra: xr.Dataset) -> Floats:
        """The bands that count. A spectrum that is not finite counts as zeros."""
        return zeroed(spectra["spectrum"].values)[:, self._scored]

    def _scaled(self, truth: xr.Dataset, answer: xr.Dataset) -> xr.Dataset:
        """Where the readings have no scale, each answer gets the factor that fits its reference best."""
        if truth.attrs["scale"] != "free":
            return answer
        factors = metrics.free_scale(self._scored_part(truth), self._scored_part(answer))
        curves = [name for name in ("spectrum", "lower", "upper") if name in answer]
        return answer.assign({name: answer[name] * xr.Variable("sample", factors) for name in curves})

    def _scores(self, key: Row, truth: xr.Dataset, answer: xr.Dataset) -> Row:
        true, estimate = self._scored_part(truth), self._scored_part(answer)
        errors, groups = metrics.errors(true, estimate), Groups(truth["group"].values)
        cell = key["scenario"], key["snr_db"]
        self.groups[cell] = np.array(json.loads(truth.attrs["group_names"]))[truth["group"].values]
        self.errors[cell][key["method"]] = errors
        sound = answer["converged"].values & np.isfinite(answer["spectrum"].values).all(axis=1)
        row: Row = {"n": len(true), "groups": groups.count, "failed": int(np.sum(~sound))}
        for name, values in errors.items():
            row |= groups.interval(values, positive=name != "psnr_db").named(name)
        if side := truth.attrs.get("image_side"):
            scenes = (each.reshape(-1, side, side, true.shape[1]) for each in (true, estimate))
            row["ssim"] = np.mean(list(map(metrics.structural_similarity, *scenes)))
        if "lower" in answer:
            limits = (answer[name].values[:, self._scored] for name in ("lower", "upper"))
            row |= {
                name: each.mean() for name, each in metrics.interval_quality(true, estimate, *limits).items()
            }
        return row | ({"misfit": int(answer["misfit"].sum())} if "misfit" in answer else {})

    def _examples_of(self, truth: xr.Dataset, answer: xr.Dataset) -> xr.Dataset:
        """The method's best, median and worst spectrum, then spectra that are the same for all methods."""
        rmse = metrics.errors(self._scored_part(truth), self._scored_part(answer))["rmse"]
        extremes = np.argsort(rmse, kind="stable")[[0, len(rmse) // 2, -1]]
        rows = np.concatenate([extremes, evenly(len(rmse), _SHARED_EXAMPLES)])
        blank = np.full(answer["spectrum"].shape, np.nan)
        curves = {"truth": truth["spectrum"].values}
        curves |= {name: np.asarray(answer.get(name, blank)) for name in ("spectrum", "lower", "upper")}
        variables: dict[str, Any] = {
            name: (("example", "band"), values[rows], {"units": "1"}) for name, values in curves.items()
        }
        variables["rmse"] = ("example", rmse[rows], {"units": "1"})
        variables["group"] = ("example", truth["group"].values[rows])
        return xr.Dataset(variables, axis_of(truth).coords(), {"group_names": truth.group_names})


def as_result(spectra: Floats, rows: np.ndarray) -> xr.Dataset:
    """Bare spectra for these rows of a case's readings, in the form of a method's reconstruction."""
    variables = {"spectrum": (("sample", "band"), spectra), "converged": ("sample", np.ones(len(rows), bool))}
    return xr.Dataset(variables, coords={"row": ("sample", rows)}).sortby("row")


def describe_dataset(case: Case, test: xr.Dataset) -> Row:
    """The case's row in the table of datasets."""
    row = (
        labels(case) | test.attrs | {"seed": case.seed, "bands": test.sizes["band"], "version": case.version}
    )
    if "calibration_error" in test:
        row["calibration_error"] = float(test["calibration_error"].median())
    return row


def labels(case: Case) -> Row:
    return {name: getattr(case, name) for name in ("instrument", "dataset", "snr_reference", "seed")}


def pooled_results(scorers: list[Scorer]) -> Results:
    """The tables of one instrument and dataset, from the Scorer of each seed.

    Seeds test many of the same groups, so they are not independent. Intervals over all seeds therefore come
    from their spectra together, with a group counted once however many seeds test it.
    """
    case = scorers[0].case
    rows: dict[str, list[Row]] = defaultdict(list)
    for scorer in scorers:
        for name, found in scorer.rows.items():
            rows[name] += [labels(scorer.case) | row for row in found]
    pooled: dict[tuple[str, float, str], Row] = defaultdict(dict)
    for cell in dict.fromkeys(cell for scorer in scorers for cell in scorer.errors):
        seeds = [scorer for scorer in scorers if cell in scorer.errors]
        names = [scorer.groups[cell] for scorer in seeds]
        weights = np.concatenate([np.full(len(each), 1 / len(each)) for each in names])
        groups = Groups(np.concatenate(names), weights)
        methods = [m for m in seeds[0].errors[cell] if all(m in scorer.errors[cell] for scorer in seeds)]
        for error in ERROR_NAMES:
            errors = {m: np.concatenate([scorer.errors[cell][m][error] for scorer in seeds]) for m in methods}
            for method, values in errors.items():
                pooled[*cell, method] |= groups.interval(values, positive=True).named(f"pooled_{error}")
            if error == case.error:
                key = labels(case) | {"scenario": cell[0], "snr_db": cell[1]}
                rows["differences"] += [key | row for row in _differences(errors, groups, case.pairs)]
    rows["scores"] = [row | pooled[row["scenario"], row["snr_db"], row["method"]] for row in rows["scores"]]
    return Results.of({name: pd.DataFrame(found) for name, found in rows.items()})


def _differences(errors: dict[str, Floats], groups: Groups, pairs: list[tuple[str, str]]) -> Iterator[Row]:
    """Each method less the best of the others, and the pairs that the config names."""
    means = {method: groups.interval(values).mean for method, values in errors.items()}
    best, *others = sorted(means, key=means.__getitem__)
    wanted = [(method, others[0] if method == best else best) for method in errors] if others else []
    wanted += [(first, second) for first, second in pairs if first in errors and second in errors]
    for method, versus in dict.fromkeys(wanted):
        ratio = means[method] / max(means[versus], np.finfo(float).tiny)
        difference = groups.interval(errors[method] - errors[versus]).named("difference")
        yield {"method": method, "versus": versus, "ratio": ratio} | difference


def _cells(truth: xr.Dataset, without: dict[str, list[str]]) -> Iterator[tuple[Row, np.ndarray]]:
    """Each cell with its rows. A nominal cell is also scored without each set of groups in `without`."""
    names = json.loads(truth.attrs["group_names"])
    for index in range(truth.sizes["cell"]):
        cell = {name: truth[name].values[index] for name in ("scenario", "snr_db", "data_hash")}
        rows = np.flatnonzero(truth["cell_index"].values == index)
        yield cell | {"skipped": truth["reason"].values[index]}, rows
        for label, patterns in without.items() if cell["scenario"] == "nominal" else ():
            dropped = np.array([any(fnmatch(name, pattern) for pattern in patterns) for name in names])
            kept = rows[~dropped[truth["group"].values[rows]]]
            if len(kept) in (0, len(rows)):
                reason = f"{'every' if not len(kept) else 'no'} tested group matches {' or '.join(patterns)}"
                yield cell | {"scenario": f"without_{label}", "skipped": reason}, rows[:0]
            else:
                yield cell | {"scenario": f"without_{label}"}, kept


def _simulated_lines(truth: xr.Dataset, spectra: np.ndarray) -> Row:
    lines = [truth[name].values for name in ("centre", "spacing", "width")]
    found = pd.DataFrame(map(resolution.examine, zeroed(spectra), *lines))
    errors = found.reindex(columns=["position_error", "width_error"]).mean() * _band_spacing(truth)
    return {
        "resolved_spacing": resolution.smallest_resolved(lines[1], found["resolved"].to_numpy() > 0)
        * _band_spacing(truth),
        "line_width": lines[2][0] * _band_spacing(truth),
        "single_lines_found": found["resolved"][lines[1] == 0].mean(),
        "false_peaks": found["false_peaks"].mean(),
        "units": axis_of(truth).units,
    } | errors.to_dict()


def _real_lasers(truth: xr.Dataset, spectra: np.ndarray) -> Row:
    """Real lasers have no reference spectrum, only their known places."""
    lines, axis = truth["line_position"].values, axis_of(truth)
    found = pd.DataFrame(
        resolution.examine_lines(row, axis, nm) for row, nm in zip(zeroed(spectra), lines, strict=True)
    )
    return {
        "resolved_spacing": resolution.smallest_resolved(
            np.ptp(lines, axis=1), found["resolved"].to_numpy() > 0
        ),
        "position_error": found["position_error"].mean(),
        "units": "nm",
    }


def _band_spacing(dataset: xr.Dataset) -> float:
    return float(np.abs(np.diff(axis_of(dataset).values)).mean())
