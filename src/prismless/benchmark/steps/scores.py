"""The steps that score a task, look inside its models, and join all tasks' tables."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from prismless.arrays.netcdf import own_dimensions
from prismless.arrays.rows import evenly, rms
from prismless.benchmark.answers import read_supplied
from prismless.benchmark.job import Job, Skipped, read_folds, read_instrument, read_result
from prismless.benchmark.results import COLUMNS, Results, write_table
from prismless.benchmark.scoring import Scorer, describe_dataset, labels, pooled_results
from prismless.benchmark.steps.methods import tuned_model
from prismless.instruments.instrument import Instrument
from prismless.methods import registry
from prismless.methods.dictionaries import DictionaryMethod, dictionary_of, representation_error
from prismless.model import storage
from prismless.model.examples import Examples
from prismless.model.fitting import NEEDS_EXAMPLES
from prismless.model.model import Model

if TYPE_CHECKING:
    from prismless.benchmark.case import Case
    from prismless.benchmark.overview import Overview

_FITTED_SPECTRA = 24


def score(job: Job, case: Case) -> None:
    """Every seed of one instrument and dataset. Examples are kept from the first."""
    seeds = [case.model_copy(update={"seed": seed}) for seed in case.seeds]
    try:
        scorers = [_scored(job, each, number) for number, each in enumerate(seeds)]
    except Skipped as reason:
        cells = [
            labels(each) | {"scenario": "nominal", "snr_db": level, "method": method, "skipped": str(reason)}
            for each in seeds
            for level in case.snr_db
            for method in (*case.methods, *case.lacking_examples, *case.supplied)
        ]
        results = Results.of({"scores": pd.DataFrame(cells)})
        job.write("examples", xr.Dataset(attrs={"skipped": str(reason)}))
    else:
        datasets = list(map(describe_dataset, seeds, map(read_result, job.inputs["test"])))
        results = replace(
            pooled_results(scorers), datasets=pd.DataFrame(datasets, columns=COLUMNS["datasets"])
        )
        job.write("examples", scorers[0].examples())
    for name in COLUMNS.keys() & job.outputs.keys():
        write_table(job.outputs[name], results.tables[name])


def _scored(job: Job, case: Case, number: int) -> Scorer:
    """The inputs of the job list the seeds in order, and this case has the seed at `number`."""
    scorer = Scorer(case, read_result(job.inputs["truth"][number]))
    paths = job.inputs["reconstructions"][number :: len(case.seeds)]
    for method, path in zip(case.methods, paths, strict=True):
        try:
            scorer.add(method, read_result(path))
        except Skipped as reason:
            scorer.skip(method, str(reason))
    for method in case.lacking_examples:
        scorer.skip(method, NEEDS_EXAMPLES)
    for method, path in case.supplied.items():
        scorer.add(method, read_supplied(Path(path), case, scorer.truth))
    scorer.add_controls()
    if instrument := read_instrument(job.inputs["instrument"][number]):
        scorer.add_resolution_bound(instrument)
    return scorer


def inspect(job: Job, case: Case) -> None:
    """What a case's first fold has learned: dictionaries, learning curves and the calibration."""
    try:
        found, fits = _inspected(job, case)
    except Skipped as reason:
        found, fits = xr.Dataset(attrs={"skipped": str(reason)}), []
    job.write("inspection", found)
    rows = [labels(case) | fit for fit in fits]
    write_table(job.outputs["dictionary_fit"], pd.DataFrame(rows, columns=COLUMNS["dictionary_fit"]))


def _inspected(job: Job, case: Case) -> tuple[xr.Dataset, list[dict[str, Any]]]:
    given, test = read_instrument(job.inputs["instrument"]), job.read("test")
    examples = Examples.from_dataset(job.read_folds("training")[0])
    instrument = given or examples.instrument
    unseen = test["spectrum"].values[test["fold"].values == 0]
    unseen = unseen[evenly(len(unseen), _FITTED_SPECTRA)]
    arrays: dict[str, np.ndarray] = {}
    fits = []
    for (name, method), path in zip(case.methods.items(), job.inputs["models"], strict=True):
        registry.resolve(method)
        try:
            model = storage.from_dataset(Model, read_folds(path)[0])
        except Skipped:
            continue
        arrays |= {f"{name}.{key}": each for key, each in model.state.items() if key.startswith("history.")}
        if not isinstance(model.method, DictionaryMethod):
            continue
        # Tuning chooses some dictionaries, such as the width of Gaussians.
        model = tuned_model(case, model, examples, np.inf if "measurement" in test else max(case.snr_db))
        if (atoms := dictionary_of(model)) is not None:
            by_peak = np.abs(atoms).argmax(axis=0).argsort(kind="stable")
            arrays[f"{name}.dictionary"] = atoms.T[by_peak] if model.learned_from_spectra else atoms.T
            error = np.mean(representation_error(model, unseen) / rms(unseen))
            fits.append({"method": name, "atoms": atoms.shape[1], "relative_l2": error, "n": len(unseen)})
    found = instrument.to_dataset().assign(
        {key: (own_dimensions(key, values), values, {"units": "1"}) for key, values in arrays.items()}
    )
    if given and "fitted_response" in test:
        found["fitted_response"] = test["fitted_response"].variable
        found["fitted_matrix"] = (("channel", "band"), _fitted_matrix(given, test), {"units": "1"})
    return found, fits


def _fitted_matrix(instrument: Instrument, test: xr.Dataset) -> np.ndarray:
    from prismless.calibration.interface import calibrate

    pairs = (test[name].values for name in ("spectrum", "measurement", "group"))
    return calibrate(instrument, *pairs, fit="matrix").response


def aggregate(job: Job, overview: Overview) -> None:
    for name, columns in COLUMNS.items():
        # As text, so that no number is rounded twice.
        parts = [pd.read_csv(path, dtype=str, keep_default_na=False) for path in job.inputs[name]]
        write_table(job.outputs[name], pd.concat([pd.DataFrame(columns=columns), *parts]))
