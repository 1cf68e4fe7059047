"""A method's answers to a case's readings. In every scenario it is tuned for the nominal instrument."""

import json
import time
from dataclasses import replace

import numpy as np
import xarray as xr

from prismless.benchmark.job import Job
from prismless.methods.contract import no_progress
from prismless.model import storage
from prismless.model.fitted import Level
from prismless.model.fitting import absorb
from prismless.model.model import Model

_KEPT = ("spectrum", "lower", "upper", "converged", "misfit")


def run(job: Job, scenarios: list[str], seed: int) -> None:
    models, tuning, readings = job.read_folds("model"), job.read("tuning"), job.read("readings")
    cell, measurements = readings["cell_index"].values, readings["measurement"].values
    wanted = np.isin(readings["scenario"].values, scenarios)[cell]
    snr_db, seconds = readings["snr_db"].values[cell], np.zeros(len(cell))
    outputs: dict[str, np.ndarray] = {}
    for number, (stored, fold) in enumerate(zip(models, job.read_folds("training"), strict=True)):
        model = absorb(
            storage.from_dataset(Model, stored), fold["spectrum"].values[fold["validation"].values]
        )
        signal = measurements - model.instrument.background
        members = wanted & (readings["fold"].values == number)
        for level in np.unique(snr_db[members]):
            tuned = replace(
                model, levels=(Level(**json.loads(tuning["level"].sel(snr_db=level)[number].item())),)
            )
            here = members & (snr_db == level)
            # Compiling and factorising are done once for any number of spectra, so they are not timed.
            tuned.engine.run(signal[here][:1], None, None, no_progress)
            for index in np.unique(cell[here]):
                rows, started = here & (cell == index), time.process_time()
                answer = tuned.engine.run(signal[rows], None, None, no_progress)
                seconds[rows] = (time.process_time() - started) / rows.sum()
                for name in filter(answer.__contains__, _KEPT):
                    values = answer[name].values
                    outputs.setdefault(name, np.zeros((len(cell), *values.shape[1:]), values.dtype))[rows] = (
                        values
                    )
                job.progress("reconstructing", np.count_nonzero(seconds) / wanted.sum())
    variables = {
        name: (("sample", "band")[: values.ndim], values[wanted], {"units": "1"})
        for name, values in outputs.items()
    }
    result = xr.Dataset(
        {**variables, "seconds": ("sample", seconds[wanted], {"units": "s"})},
        coords={"row": ("sample", np.flatnonzero(wanted)), **model.instrument.axis.coords()},
        attrs={
            "fit_seconds": np.mean([stored.attrs["seconds"] for stored in models]),
            "tune_seconds": tuning.attrs["seconds"],
        },
    )
    job.write("reconstruction", result)
