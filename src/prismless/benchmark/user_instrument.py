"""The benchmark on a user's own instrument and library, without a config file."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from prismless.arrays.axis import axis_of
from prismless.arrays.netcdf import read_netcdf, stamped, write_netcdf
from prismless.benchmark.alone import named
from prismless.benchmark.config import NO_MATRIX
from prismless.benchmark.config_files import claim_inputs, write_config
from prismless.benchmark.launch import run
from prismless.datasets.loading import from_user
from prismless.datasets.splits import tested
from prismless.instruments.instrument import Instrument
from prismless.methods import registry

_METHODS = (
    "auto",
    "gp",
    "peaks",
    "wiener",
    "tikhonov",
    "elastic_d1",
    "l1_gaussian2",
    "nmf_gaussian_smooth",
    "nnls",
    "pinv",
)
_FOR_PAIRS = ("regression", "kernel_regression")
_SNR_DB = (math.inf, 60.0, 50.0, 40.0, 30.0, 20.0)
_MOST_TO_CROSS_VALIDATE = 300
_FOLDS = 6


def run_on(
    instrument: Instrument | None,
    library: xr.Dataset,
    directory: Path = Path(),
    cores: int | None = None,
    snakemake_args: Sequence[str] = (),
    *,
    methods: Sequence[str] | None = None,
    snr_db: Sequence[float] | None = None,
    seed: int = 0,
) -> int:
    """Benchmark methods on a user's library, or pairs. Its config is left in results/own/inputs/."""
    names, variants = named(methods or _METHODS + _FOR_PAIRS * ("measurement" in library))
    for name in set(names) - variants.keys():
        registry.preset(name)
    dataset = from_user(library, instrument.axis if instrument else axis_of(library))
    # One split of a small library would leave the ranking to chance.
    small = dataset.sizes["sample"] <= _MOST_TO_CROSS_VALIDATE
    folds = min(_FOLDS, len(np.unique(dataset["group"]))) if small else 1
    tested(dataset, folds, seed)  # refuses a library that is too small, before anything is written
    config = {
        "name": "own",
        "seeds": [seed],
        "methods": names,
        "variants": variants,
        "snr_db": [float(level) for level in snr_db or _SNR_DB],
        "max_validation": 192 // min(folds, 4),
        "max_test": 500,
        "instruments": {"own": {"path": "instrument.nc"} if instrument else {"kind": NO_MATRIX}},
        "datasets": {"library": {"path": "library.nc", "folds": folds}},
        "cases": [{"instruments": ["own"], "datasets": ["library"], "inspect": True}],
    }
    folder = claim_inputs("own", directory)
    if instrument:
        _snapshot(instrument.to_dataset(), folder / "instrument.nc")
    _snapshot(dataset, folder / "library.nc")
    return run(write_config(config, directory), directory, cores, snakemake_args)


def _snapshot(dataset: xr.Dataset, path: Path) -> None:
    """Write the file unless it holds this already, so that a second run has nothing to do."""
    if not (path.is_file() and read_netcdf(path).identical(stamped(dataset))):
        write_netcdf(dataset, path)
