"""What twice the default training gains for each network, and how `mlp` compares with scikit-learn's.

Usage: python benchmarks/training_length.py [DATASET ...], with datasets of `measured` that have examples.
Add `_alone` to a library's name to learn without its examples.

No test spectrum is used. A quarter of the groups that the first fold may learn from is set aside to validate.
"""

import sys
import time
from dataclasses import replace
from itertools import product

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from prismless.arrays.groups import deal
from prismless.arrays.rows import rms
from prismless.arrays.types import Floats
from prismless.benchmark.case import Case, cases_of
from prismless.benchmark.config_files import config_file, load_config
from prismless.benchmark.tasks import make_instrument, make_task
from prismless.methods import registry
from prismless.model.examples import Examples, prepare
from prismless.model.fitting import fit

NETWORKS = ("mlp", "cnn", "rescnn", "unrolled")
DATASETS = ("sfu", "textiles_pairs", "lamps", "sfpi_pairs", "sfu_alone")
SIMULATED_READINGS = 300


class Validation:
    """The examples to learn from, and other spectra with their readings to judge by."""

    def __init__(self, case: Case, alone: bool) -> None:
        self._case, task = case, make_task(case, make_instrument(case))
        known = task.known[0]
        groups = np.unique(known["group"], return_inverse=True)[1]
        aside = deal(groups, min(4, groups.max() + 1), seed=7) == 0
        inner = replace(task, known=[known.isel(sample=~aside)])
        self.examples: Examples = prepare(task.instrument) if alone else inner.examples(0)
        self._scored, self._spectra = known["scored"].values, known["spectrum"].values[aside]
        if "measurement" in known:
            self.readings = known["measurement"].values[aside]
        else:
            self._spectra, self.readings = self.simulated(self._spectra, SIMULATED_READINGS, seed=1)

    def simulated(self, spectra: Floats, count: int, seed: int) -> tuple[Floats, Floats]:
        """The spectra, repeated to `count` rows, and their readings by six of the config's faulty devices."""
        spectra, rng = np.resize(spectra, (count, spectra.shape[1])), np.random.default_rng(seed)
        read = self._case.read_by.readings
        parts = [read(self.examples.instrument, part, np.inf, rng) for part in np.array_split(spectra, 6)]
        return spectra, np.concatenate(parts)

    def error(self, found: Floats) -> float:
        truth = self._spectra[:, self._scored]
        return float(np.mean(rms(found[:, self._scored] - truth) / rms(truth)))


def ours(name: str, validation: Validation, factor: int) -> tuple[float, float]:
    """The error and the CPU seconds, with `factor` times the default number of steps."""
    start, examples = time.process_time(), validation.examples
    model = fit(name, examples.instrument, examples, min_steps=factor * registry.create(name).min_steps)
    found = model.reconstruct(validation.readings)["spectrum"].values
    return validation.error(found), time.process_time() - start


def scikit_learn(validation: Validation) -> float:
    """The error of MLPRegressor with our layer sizes. Its simulated readings have the true noise."""
    spectra, readings = validation.examples.spectra, validation.examples.readings
    unit = np.ones((1, 1))
    if readings is None:
        spectra, readings = validation.simulated(spectra, 4096, seed=2)
        # Simulated readings are in proportion to the light, so only shapes need to be learned.
        unit, size = rms(validation.readings)[:, None], rms(readings)[:, None]
        spectra, readings = spectra / size, readings / size
    passes = max(100, 100_000 // len(spectra))
    network = MLPRegressor(
        hidden_layer_sizes=(128, 128), max_iter=passes, n_iter_no_change=passes, random_state=0
    )
    peer = TransformedTargetRegressor(make_pipeline(StandardScaler(), network), transformer=StandardScaler())
    found = peer.fit(readings, spectra).predict(validation.readings / unit) * unit
    return validation.error(np.maximum(found, 0))


def main(datasets: list[str]) -> None:
    cases = [case for case, _ in cases_of(load_config(config_file("measured"))) if case.seed == 0]
    for dataset, case in product(datasets, cases):
        if case.dataset != dataset.removesuffix("_alone"):
            continue
        validation = Validation(case, alone=dataset.endswith("_alone"))
        for name in NETWORKS:
            (once, seconds), (twice, _) = (ours(name, validation, factor) for factor in (1, 2))
            gain = f"doubled {twice:.4f}, gain {1 - twice / once:+.1%}"
            print(f"{case.instrument}/{dataset} {name}: {once:.4f} in {seconds:.1f} s; {gain}", flush=True)
        if validation.examples.spectra is not None:
            print(f"{case.instrument}/{dataset} MLPRegressor: {scikit_learn(validation):.4f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(DATASETS))
