"""Time methods through Python, the command line and the workflow, on shapes that none was tuned on.

    python benchmarks/scaling.py [--shapes 16x301 ...] [--methods NAME ...] [--through python ...] > times.csv

Times are by the wall clock, so run it on an idle machine. It takes hours without --budget.
"""

import argparse
import csv
import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import numpy as np
import pandas as pd
import xarray as xr
from harness import python_process

import prismless as pl
from prismless.datasets.generic import generic_spectra
from prismless.instruments.noise import simulate
from prismless.methods import registry

SNR_DB = 50
LIBRARY = 480
COLUMNS = ["shape", "method", "through", "spectra", "threads", "seconds", "megabytes"]
# The time to reconstruct does not depend on how long a network or a dictionary was trained.
SHORT_TRAINING = {"epochs": 1, "passes": 2}


def instrument_of(shape: str) -> pl.Instrument:
    """Airy fringes of random period and phase, in the thermal infrared, where every method applies."""
    channels, bands = map(int, shape.split("x"))
    rng, place = np.random.default_rng(0), np.linspace(0, 1, bands)
    phase = np.pi * (rng.uniform(0.5, channels / 2, (channels, 1)) * place + rng.random((channels, 1)))
    return pl.Instrument(1 / (1 + 8 * np.sin(phase) ** 2), wavenumber=650 + 650 * place)


def settings_of(method: str) -> dict[str, int]:
    return {
        key: value
        for key, value in SHORT_TRAINING.items()
        if key in registry.preset(method).method.model_fields
    }


def in_python(model: pl.Model, readings: np.ndarray, threads: int) -> float:
    os.environ["OMP_NUM_THREADS"] = str(threads)
    start = time.perf_counter()
    model.reconstruct(readings)
    return time.perf_counter() - start


def on_command_line(model: pl.Model, readings: np.ndarray, threads: int, folder: Path) -> tuple[float, float]:
    model.save(folder / "model.nc")
    xr.Dataset({"measurement": (("sample", "channel"), readings)}).to_netcdf(folder / "readings.nc")
    command = ["-m", "prismless", "reconstruct", "readings.nc", "--model", "model.nc", "-o", "spectra.nc"]
    used = python_process(command, folder, threads)
    return used.seconds, used.megabytes


def in_workflow(instrument: pl.Instrument, methods: list[str], count: int, folder: Path) -> dict[str, float]:
    """CPU seconds of each method's reconstruction, and under `all` the whole run's wall time."""
    instrument.save(folder / "instrument.nc")
    tested = min(count, 2000)
    # Scenarios that change nothing repeat the test spectra, which a larger library would train on as well.
    repeats = {f"repeat_{number}": {} for number in range(1, count // tested)}
    config = {
        "name": f"n{count}",
        "methods": methods,
        "settings": {method: settings_of(method) for method in methods},
        "snr_db": [SNR_DB],
        "scenario_snr_db": [SNR_DB],
        "max_test": tested,
        "max_validation": 32,
        "instruments": {"own": {"path": "instrument.nc"}},
        "datasets": {"mixed_lines": {"count": max(6 * tested, LIBRARY)}},
        "scenarios": repeats,
        "cases": [{"instruments": ["own"], "datasets": ["mixed_lines"], "scenarios": list(repeats)}],
    }
    (folder / "config.yaml").write_text(json.dumps(config))
    used = python_process(["-m", "prismless", "benchmark", "--config", "config.yaml", "--cores", "2"], folder)
    timings = pd.read_csv(folder / "results" / f"n{count}" / "timings.csv")
    return {"all": used.seconds, **(timings.groupby("method")["ms_per_spectrum"].mean() * count / 1e3)}


def rows(shape: str, options: argparse.Namespace, folder: Path) -> Iterator[list[object]]:
    instrument, rng = instrument_of(shape), np.random.default_rng(1)
    spectra = generic_spectra(instrument.axis, LIBRARY + 2000, rng)
    readings = simulate(
        instrument, np.resize(spectra[LIBRARY:], (max(options.counts), instrument.bands)), SNR_DB, rng
    )
    for method in options.methods if {"python", "command"} & set(options.through) else ():
        model = pl.fit(method, instrument, spectra[:LIBRARY], snr_db=SNR_DB, **settings_of(method))
        model.reconstruct(readings[:1])
        each = in_python(model, readings[:32], 1) / 32
        counts = [count for count in options.counts if count * each <= options.budget or count == 1]
        for count, threads in [*((count, 1) for count in counts), *([(counts[-1], 2)] * (counts[-1] > 1))]:
            if "python" in options.through:
                yield [method, "python", count, threads, in_python(model, readings[:count], threads), ""]
            if "command" in options.through and threads == 1:
                yield [
                    method,
                    "command",
                    count,
                    threads,
                    *on_command_line(model, readings[:count], threads, folder),
                ]
    for count in options.counts if "workflow" in options.through else ():
        for method, seconds in in_workflow(instrument, options.methods, count, folder).items():
            yield [method, "workflow", count, 2 if method == "all" else 1, seconds, ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    interfaces = ["python", "command", "workflow"]
    parser.add_argument("--shapes", nargs="+", default=["16x301", "64x801", "319x451"])
    parser.add_argument(
        "--methods", nargs="+", default=registry.names(), choices=registry.names(), metavar="NAME"
    )
    parser.add_argument("--through", nargs="+", default=interfaces, choices=interfaces)
    parser.add_argument("--counts", nargs="+", type=int, default=[1, 2000, 20000])
    parser.add_argument(
        "--budget", type=float, default=np.inf, help="skip batches that would take more seconds"
    )
    options = parser.parse_args()
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(COLUMNS)
    for shape in options.shapes:
        with tempfile.TemporaryDirectory() as folder:
            for row in rows(shape, options, Path(folder)):
                writer.writerow(
                    [shape, *(f"{cell:.4g}" if isinstance(cell, float) else cell for cell in row)]
                )
                sys.stdout.flush()


if __name__ == "__main__":
    main()
