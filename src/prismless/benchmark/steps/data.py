"""The steps that store a case's instrument, folds and readings.

Methods read only the training file and the readings. No fold of the first holds its own test spectra.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from prismless.benchmark import readings, tasks
from prismless.benchmark.job import Job, read_instrument
from prismless.instruments.pairs import prediction_errors
from prismless.model.examples import Examples

if TYPE_CHECKING:
    from prismless.benchmark.case import Case


def make_instrument(job: Job, case: Case) -> None:
    instrument = tasks.make_instrument(case, job.progress)
    job.write("instrument", xr.Dataset() if instrument is None else instrument.to_dataset())


def make_dataset(job: Job, case: Case) -> None:
    task, folds = tasks.make_task(case, read_instrument(job.inputs["instrument"])), []
    for number in range(len(task.known)):
        folds.append(task.examples(number))
        job.progress("calibrating", len(folds) / len(task.known))
    job.write_folds("training", [fold.to_dataset() for fold in folds])
    test = task.test.assign_attrs(train=np.sum(~folds[0].held), validation=folds[0].held.sum())
    job.write("test", _with_calibration(test, folds) if test.attrs["given"] == "pairs" else test)


def measure(job: Job, case: Case) -> None:
    measured, truth = readings.measure(case, read_instrument(job.inputs["instrument"]), job.read("test"))
    job.write("readings", measured)
    job.write("truth", truth)


def _with_calibration(test: xr.Dataset, folds: list[Examples]) -> xr.Dataset:
    """With the first fold's matrix, and the error with which each fold's predicts its test readings."""
    test["fitted_response"] = (("channel", "band"), folds[0].instrument.response, {"units": "1"})
    if test.attrs["scale"] == "free":
        return test
    errors = [
        prediction_errors(fold.instrument, part["spectrum"].values, part["measurement"].values)
        for fold, (_, part) in zip(
            folds, test[["spectrum", "measurement", "fold"]].groupby("fold"), strict=True
        )
    ]
    return test.assign(calibration_error=("sample", np.concatenate(errors), {"units": "1"}))
