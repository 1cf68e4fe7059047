"""Time methods through Python, the command line and the workflow, on shapes that none was tuned on.

    python benchmarks/scaling.py [--shapes 16x301 ...] [--methods NAME ...] [--through python ...] > times.csv

`--through threads` times one large batch on one core and on two, so it needs an idle machine.
"""

import argparse
import csv
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from harness import python_process, thread_settings

os.environ.update(thread_settings(1))

import numpy as np
import pandas as pd
import xarray as xr
from problems import instrument_of

import prismless as pl
from prismless.datasets.generic import generic_spectra
from prismless.instruments.noise import simulate
from prismless.methods import registry

SNR_DB = 50
LIBRARY, DISTINCT = 480, 2000
INTERFACES = ["python", "threads", "command", "workflow"]
COLUMNS = ["shape", "method", "through", "spectra", "cores", "seconds", "megabytes"]
# The time to reconstruct hardly depends on how long a network or a dictionary was trained.
SHORT_TRAINING = {"epochs": 1, "passes": 2}
Rows = Iterator[list[object]]


def settings_of(method: str) -> dict[str, int]:
    return {
        key: value
        for key, value in SHORT_TRAINING.items()
        if key in registry.preset(method).method.model_fields
    }


def in_python(counts: list[int], folder: Path, threads: int) -> Rows:
    script = str(Path(__file__).resolve().with_name("time_model.py"))
    for line in python_process([script, *map(str, counts)], folder, threads).output.splitlines():
        count, cores, seconds, megabytes = line.split()
        yield [count, cores, float(seconds), float(megabytes)]


def on_command_line(readings: np.ndarray, counts: list[int], folder: Path) -> Rows:
    """From the start of the process to its end, files included."""
    command = ["-m", "prismless", "reconstruct", "readings.nc", "--model", "model.nc", "-o", "spectra.nc"]
    for count in counts:
        xr.Dataset({"measurement": (("sample", "channel"), readings[:count])}).to_netcdf(
            folder / "readings.nc"
        )
        used = python_process(command, folder)
        yield [count, 1, used.seconds, used.megabytes]


def with_models(instrument: pl.Instrument, options: argparse.Namespace, folder: Path) -> Rows:
    rng, counts = np.random.default_rng(1), sorted(options.counts)
    spectra = generic_spectra(instrument.axis, LIBRARY + DISTINCT, rng)
    readings = simulate(instrument, np.resize(spectra[LIBRARY:], (counts[-1], instrument.bands)), SNR_DB, rng)
    np.save(folder / "readings.npy", readings)
    for method in options.methods:
        model = pl.fit(method, instrument, spectra[:LIBRARY], snr_db=SNR_DB, **settings_of(method))
        model.save(folder / "model.nc")
        timers = {
            "python": in_python(counts, folder, 1),
            "threads": in_python([], folder, 2),
            "command": on_command_line(readings, counts, folder),
        }
        for through in filter(options.through.__contains__, timers):
            yield from ([method, through, *row] for row in timers[through])


def in_workflow(instrument: pl.Instrument, options: argparse.Namespace, folder: Path) -> Rows:
    """Each method's CPU time to reconstruct, and under `all` the run from tuning to the scores."""
    instrument.save(folder / "instrument.nc")

    def run(count: int) -> list[object]:
        # Scenarios that change nothing repeat the test spectra; a larger library would slow the training.
        repeats = {f"repeat_{number}": {} for number in range(1, count // DISTINCT)}
        config = {
            "methods": options.methods,
            "settings": {method: settings_of(method) for method in options.methods},
            "snr_db": [SNR_DB],
            "scenario_snr_db": [SNR_DB],
            "max_test": min(count, DISTINCT),
            "max_validation": 32,
            "instruments": {"own": {"path": "instrument.nc"}},
            "datasets": {"mixed_lines": {"count": 6 * DISTINCT}},
            "scenarios": repeats,
            "cases": [{"instruments": ["own"], "datasets": ["mixed_lines"], "scenarios": list(repeats)}],
        }
        (folder / "scaling.yaml").write_text(json.dumps(config))
        command = ["benchmark", "--config", "scaling.yaml", "--cores", str(options.cores), "--", "scores"]
        used = python_process(["-m", "prismless", *command], folder)
        return [options.cores, used.seconds, used.megabytes]

    # A first run fits the methods, which the others then only tune again.
    yield ["fitting", "workflow", 2, *run(2)]
    for count in options.counts:
        yield ["all", "workflow", count, *run(count)]
        timings = pd.read_csv(folder / "results" / "scaling" / "timings.csv")
        for method, milliseconds in timings.groupby("method")["ms_per_spectrum"].mean().items():
            yield [method, "workflow", count, 1, milliseconds * count / 1e3, ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--shapes", nargs="+", default=["16x301", "64x801", "319x451"])
    parser.add_argument(
        "--methods", nargs="+", default=registry.names(), choices=registry.names(), metavar="NAME"
    )
    parser.add_argument("--through", nargs="+", default=INTERFACES, choices=INTERFACES)
    parser.add_argument("--counts", nargs="+", type=int, default=[1, 2000, 20000])
    parser.add_argument("--cores", type=int, default=1, help="for the workflow")
    options = parser.parse_args()
    parts = [with_models] if set(options.through) - {"workflow"} else []
    if "workflow" in options.through:
        parts.append(in_workflow)
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(COLUMNS)
    for shape, part in product(options.shapes, parts):
        with tempfile.TemporaryDirectory() as folder:
            for row in part(instrument_of(shape), options, Path(folder)):
                writer.writerow(
                    [shape, *(f"{cell:.4g}" if isinstance(cell, float) else cell for cell in row)]
                )
                sys.stdout.flush()


if __name__ == "__main__":
    main()
