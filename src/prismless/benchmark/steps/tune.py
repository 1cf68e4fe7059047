"""A method's settings for each noise level and fold, chosen on validation pairs."""

import json
from dataclasses import asdict
from functools import cache
from typing import Any

import numpy as np
import xarray as xr

from prismless.benchmark.clock import clock
from prismless.benchmark.job import Job
from prismless.instruments.noise import SnrReference
from prismless.methods import registry
from prismless.model import storage
from prismless.model.examples import Examples
from prismless.model.model import Model
from prismless.model.tuning import Tuner


def run(
    job: Job,
    method: str,
    reference: SnrReference,
    snr_db: list[float],
    state_noise: bool,
    pairs: int,
    **case: Any,
) -> None:
    registry.resolve(method)
    models, folds = job.read_folds("model"), job.read_folds("training")
    snr_db = [np.inf] if "measurement" in folds[0] else snr_db
    found, started = [], clock()
    for stored, fold in zip(models, folds, strict=True):
        tuner = Tuner(storage.from_dataset(Model, stored), Examples.from_dataset(fold), pairs, reference)
        levels = cache(tuner.levels)
        for level in snr_db:
            found.append(json.dumps([asdict(each) for each in levels(level if state_noise else None)]))
            job.progress("tuning", len(found) / len(folds) / len(snr_db))
    tuning = xr.Dataset(
        {"levels": (("fold", "snr_db"), np.reshape(found, (len(folds), -1)))},
        coords={"snr_db": ("snr_db", snr_db, {"units": "dB"})},
        attrs={"seconds": (clock() - started) / len(found)},
    )
    job.write("tuning", tuning)
