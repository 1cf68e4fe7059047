"""A method's answers to a case's readings. In every scenario it is tuned for the nominal instrument."""

import numpy as np
import xarray as xr

from prismless.benchmark.clock import clock
from prismless.benchmark.job import Job
from prismless.methods import registry
from prismless.model import storage
from prismless.model.examples import Examples
from prismless.model.fitted import read_levels
from prismless.model.fitting import finish
from prismless.model.model import Model

_KEPT = ("spectrum", "lower", "upper", "converged", "misfit")


def run(job: Job, method: str, scenarios: list[str], seed: int) -> None:
    registry.resolve(method)
    models, tuning, readings = job.read_folds("model"), job.read("tuning"), job.read("readings")
    cell, measurements = readings["cell_index"].values, readings["measurement"].values
    wanted = np.isin(readings["scenario"].values, scenarios)[cell]
    snr_db, seconds = readings["snr_db"].values[cell], np.zeros(len(cell))
    outputs: dict[str, np.ndarray] = {}
    for number, (stored, fold) in enumerate(zip(models, job.read_folds("training"), strict=True)):
        model, examples = storage.from_dataset(Model, stored), Examples.from_dataset(fold)
        members = wanted & (readings["fold"].values % len(models) == number)
        for level in np.unique(snr_db[members]):
            tuned = finish(model, examples, read_levels(tuning["levels"].sel(snr_db=level)[number].item()))
            here = members & (snr_db == level)
            # Compiling and factorising are done once for any number of spectra, so they are not timed.
            tuned.reconstruct(measurements[here][:1])
            for index in np.unique(cell[here]):
                rows, started = here & (cell == index), clock()
                answer = tuned.reconstruct(measurements[rows])
                seconds[rows] = (clock() - started) / rows.sum()
                for name in filter(answer.__contains__, _KEPT):
                    blank = np.zeros((len(cell), *answer[name].shape[1:]), answer[name].dtype)
                    outputs.setdefault(name, blank)[rows] = answer[name].values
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
