"""What a method learns in each fold. Noise levels play no part."""

import time
from typing import Any

from prismless.benchmark.job import Job, Skipped
from prismless.instruments.instrument import Instrument
from prismless.methods import registry
from prismless.model import storage
from prismless.model.fitting import learn


def run(job: Job, method: str, settings: dict[str, Any], seed: int, device: str) -> None:
    models = []
    for fold in job.read_folds("training"):
        instrument = Instrument.from_dataset(fold)
        if reason := registry.create(method, **settings).unsuitable(instrument):
            raise Skipped(reason)
        spectra, held = fold["spectrum"].values, fold["validation"].values
        groups, started = fold["group"].values[~held], time.process_time()
        model = learn(
            method, instrument, spectra[~held], spectra[held], groups, seed, device, job.progress, settings
        )
        models.append(storage.to_dataset(model).assign_attrs(seconds=time.process_time() - started))
    job.write_folds("model", models)
