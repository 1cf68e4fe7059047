"""A method's settings for each noise level and fold, chosen on validation pairs."""

import json
import time
from dataclasses import asdict

import numpy as np
import xarray as xr

from prismless.arrays.seeds import named_rng
from prismless.benchmark.job import Job
from prismless.instruments.noise import SnrReference, simulate
from prismless.model import storage
from prismless.model.fitting import tune
from prismless.model.model import Model


def run(job: Job, dataset: str, reference: SnrReference, seed: int, snr_db: list[float], pairs: int) -> None:
    models, folds = job.read_folds("model"), job.read_folds("training")
    snr_db = [np.inf] if "measurement" in folds[0] else snr_db
    levels, started = [], time.process_time()
    for number, (stored, fold) in enumerate(zip(models, folds, strict=True)):
        model = storage.from_dataset(Model, stored)
        for level in snr_db:
            if "measurement" in fold:
                spectra, readings = _real_pairs(model, fold)
            else:
                spectra = _validation(fold, named_rng(seed, dataset, "order"), pairs, repeat=level < np.inf)
                noise = named_rng(seed, dataset, "validation", number, level)
                readings = simulate(model.instrument, spectra, level, noise, reference)
            levels.append(json.dumps(asdict(tune(model, spectra, readings, fold["scored"].values).levels[0])))
            job.progress("tuning", len(levels) / len(folds) / len(snr_db))
    tuning = xr.Dataset(
        {"level": (("fold", "snr_db"), np.reshape(levels, (len(folds), -1)))},
        coords={"snr_db": ("snr_db", snr_db, {"units": "dB"})},
        attrs={"seconds": (time.process_time() - started) / len(levels)},
    )
    job.write("tuning", tuning)


def _real_pairs(model: Model, fold: xr.Dataset) -> tuple[np.ndarray, np.ndarray]:
    """A method that learned nothing from the training spectra can be tuned on them too."""
    rows = fold["validation"].values | (not model.learned_from_spectra)
    return fold["spectrum"].values[rows], fold["measurement"].values[rows]


def _validation(fold: xr.Dataset, rng: np.random.Generator, pairs: int, repeat: bool) -> np.ndarray:
    """Up to `pairs` validation spectra. A few are repeated if each repeat will get other noise."""
    rows = rng.permutation(np.flatnonzero(fold["validation"].values))
    return fold["spectrum"].values[np.resize(rows, pairs) if repeat else rows[:pairs]]
