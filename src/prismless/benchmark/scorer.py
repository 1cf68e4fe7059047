"""Scoring a case: each method's errors in each cell, paired differences, timings and resolution."""

import json
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatch
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from prismless.analysis import metrics, resolution
from prismless.arrays.rows import zeroed
from prismless.arrays.seeds import named_rng
from prismless.benchmark.columns import CONTROLS
from prismless.benchmark.examples import examples_of
from prismless.benchmark.line_scores import band_spacing, real_lasers, simulated_lines
from prismless.instruments.instrument import Instrument
from prismless.instruments.noise import SnrReference

Row = dict[str, Any]


class Scorer:
    """Takes one method at a time, so that memory does not grow with their number."""

    def __init__(self, truth: xr.Dataset, without: dict[str, list[str]], seed: int, error: str) -> None:
        self.truth, self._error = truth, error
        self.tables: dict[str, list[Row]] = defaultdict(list)
        self._scored = truth["scored"].values
        self._cells = list(_cells(truth, without))
        self._bootstraps = {
            index: metrics.Bootstrap(truth["group"].values[rows], named_rng(seed, "bootstrap"))
            for index, (cell, rows) in enumerate(self._cells)
            if len(rows)
        }
        self._errors: dict[int, dict[str, np.ndarray]] = defaultdict(dict)
        self._examples: dict[str, xr.Dataset] = {}

    def skip(self, method: str, reason: str) -> None:
        cells = [cell for cell, _ in self._cells if cell["scenario"] != resolution.SCENARIO]
        self.tables["scores"] += [cell | {"method": method, "skipped": reason} for cell in cells]

    def add(self, method: str, result: xr.Dataset) -> None:
        for index, (cell, rows) in enumerate(self._cells):
            key = cell | {"method": method}
            if not len(rows):
                self.tables["scores"].append(key)
            elif np.isin(rows, result["row"].values).all():
                answer = result.isel(sample=np.searchsorted(result["row"].values, rows))
                truth = self.truth.isel(sample=rows)
                answer = self._scaled(truth, answer)
                if index == 0 and method not in CONTROLS:
                    rmse = metrics.errors(self._scored_part(truth), self._scored_part(answer))["rmse"]
                    self._examples[method] = examples_of(truth, answer, rmse)
                if "line_position" in truth:
                    self.tables["resolution"].append(key | real_lasers(truth, answer["spectrum"].values))
                    continue
                if cell["scenario"] == resolution.SCENARIO:
                    self.tables["resolution"].append(key | simulated_lines(truth, answer["spectrum"].values))
                    continue
                self.tables["scores"].append(key | self._scores(index, method, truth, answer))
                if "seconds" in answer:
                    seconds = {name: result.attrs[name] for name in ("fit_seconds", "tune_seconds")}
                    milliseconds = 1e3 * float(answer["seconds"].mean())
                    self.tables["timings"].append(key | seconds | {"ms_per_spectrum": milliseconds})

    def add_controls(self) -> None:
        """What can be had without any reading: zeros, and the mean spectrum of the other folds."""
        lines = self.truth["width"].values > 0
        if "line_position" not in self.truth:
            mean = self.truth["mean_spectrum"].values[self.truth["fold"].values]
            for name, spectra in zip(CONTROLS, (0 * mean, mean), strict=True):
                self.add(name, answers(spectra).isel(sample=~lines))

    def _scored_part(self, spectra: xr.Dataset) -> np.ndarray:
        """The bands that count. A spectrum that is not finite counts as zeros."""
        return zeroed(spectra["spectrum"].values)[:, self._scored]

    def _scaled(self, truth: xr.Dataset, answer: xr.Dataset) -> xr.Dataset:
        """Where the readings have no scale, each answer gets the factor that fits its reference best."""
        if truth.attrs["scale"] != "free":
            return answer
        factor = xr.Variable(
            "sample", metrics.free_scale(self._scored_part(truth), self._scored_part(answer))
        )
        return answer.assign(
            {name: answer[name] * factor for name in ("spectrum", "lower", "upper") if name in answer}
        )

    def _scores(self, index: int, method: str, truth: xr.Dataset, answer: xr.Dataset) -> Row:
        true, estimate = self._scored_part(truth), self._scored_part(answer)
        sound = answer["converged"].values & np.isfinite(answer["spectrum"].values).all(axis=1)
        values = metrics.errors(true, estimate)
        if "lower" in answer:
            limits = (answer[name].values[:, self._scored] for name in ("lower", "upper"))
            values |= metrics.interval_quality(true, estimate, *limits)
        self._errors[index][method] = values[self._error]
        row: Row = {"n": len(true), "failed": int(np.sum(~sound))}
        if "misfit" in answer:
            row["misfit"] = int(answer["misfit"].sum())
        for name, each in values.items():
            row |= self._bootstraps[index].summary(name, each)
        return row

    def add_differences(self, pairs: list[list[str]]) -> None:
        """Each method against the best of the others, and the pairs that the config names."""
        for index, errors in self._errors.items():
            ranked = sorted(errors, key=lambda method: errors[method].mean())
            rivals = [(method, ranked[method == ranked[0]]) for method in errors] if len(errors) > 1 else []
            named = [(first, second) for first, second in pairs if first in errors and second in errors]
            for method, versus in dict.fromkeys(rivals + named):
                row = self._cells[index][0] | {"method": method, "versus": versus}
                row["ratio"] = errors[method].mean() / max(errors[versus].mean(), np.finfo(float).tiny)
                difference = self._bootstraps[index].summary("difference", errors[method] - errors[versus])
                self.tables["differences"].append(row | difference)

    def add_bound(self, instrument: Instrument, reference: SnrReference) -> None:
        lines = self.truth.isel(sample=self.truth["spacing"].values > 0)
        limits: dict[float, float] = {}
        for row in self.tables["resolution"] if lines.sizes["sample"] else ():
            level = row["snr_db"]
            if level not in limits:
                centres, width = np.unique(lines["centre"]), float(lines["width"][0])
                limits[level] = resolution.cramer_rao_limit(instrument, centres, width, level, reference)
            row["cramer_rao_spacing"] = limits[level] * band_spacing(self.truth)

    def examples(self) -> xr.Dataset:
        if not self._examples:
            return xr.Dataset(attrs={"skipped": "no method applies"})
        stacked = xr.concat(
            list(self._examples.values()), pd.Index(list(self._examples), name="method", dtype=object)
        )
        return stacked.assign(scored=self.truth["scored"]).assign_attrs(snr_db=self._cells[0][0]["snr_db"])


def answers(spectra: np.ndarray) -> xr.Dataset:
    """Bare spectra, one for each row of a case's readings, in the form of a method's reconstruction."""
    variables = {
        "spectrum": (("sample", "band"), spectra),
        "converged": ("sample", np.ones(len(spectra), bool)),
    }
    return xr.Dataset(variables, coords={"row": ("sample", np.arange(len(spectra)))})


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
