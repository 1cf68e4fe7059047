"""What a method learns in each fold. Noise levels play no part."""

from typing import Any

from prismless.benchmark.clock import clock
from prismless.benchmark.job import Job, Skipped
from prismless.methods import registry
from prismless.model import storage
from prismless.model.examples import Examples
from prismless.model.fitting import Unsuitable, learn


def run(job: Job, method: str, settings: dict[str, Any], seed: int, device: str) -> None:
    models = []
    method, chosen = registry.chosen(method, settings)
    for fold in job.read_folds("training"):
        started = clock()
        try:
            model = learn(method, chosen, Examples.from_dataset(fold), seed, device, job.progress)
        except Unsuitable as error:
            raise Skipped(error.reason) from None
        models.append(storage.to_dataset(model).assign_attrs(seconds=clock() - started))
    job.write_folds("model", models)
