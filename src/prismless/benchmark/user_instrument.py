"""The benchmark on a user's own instrument and library, without a config file."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from prismless.arrays.axis import axis_of
from prismless.arrays.netcdf import read_netcdf, stamped, write_netcdf
from prismless.benchmark.config import NO_MATRIX
from prismless.benchmark.launch import claim_inputs, run, write_config
from prismless.benchmark.selection import named_methods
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
_GENERIC_SPECTRA = 600  # of which a sixth is tested


def run_on(
    instrument: Instrument | None,
    library: xr.Dataset | None,
    directory: Path = Path(),
    cores: int | None = None,
    snakemake_args: Sequence[str] = (),
    *,
    methods: Sequence[str] | None = None,
    snr_db: Sequence[float] | None = None,
    seed: int = 0,
) -> int:
    """Benchmark methods on a user's library, or pairs. Its config is left in results/own/inputs/.

    Without a library, methods get the matrix alone and are tested on generic spectra.
    """
    paired = library is not None and "measurement" in library
    names, variants = named_methods(methods or _METHODS + _FOR_PAIRS * paired)
    for name in set(names) - variants.keys():
        registry.preset(name)
    datasets: dict[str, Any] = {"generic_light": {"count": _GENERIC_SPECTRA, "examples": False}}
    folds = 1
    if library is not None:
        library = from_user(library, instrument.axis if instrument else axis_of(library))
        # One split of a small library would leave the ranking to chance.
        if library.sizes["sample"] <= _MOST_TO_CROSS_VALIDATE:
            folds = min(_FOLDS, len(np.unique(library["group"])))
        tested(library, folds, seed)  # refuses a library that is too small, before anything is written
        datasets = {"library": {"path": "library.nc", "folds": folds}}
    config = {
        "name": "own",
        "seeds": [seed],
        "methods": names,
        "variants": variants,
        "snr_db": [float(level) for level in snr_db or _SNR_DB],
        "max_validation": 192 // min(folds, 4),
        "max_test": 500,
        "instruments": {"own": {"path": "instrument.nc"} if instrument else {"kind": NO_MATRIX}},
        "datasets": datasets,
        "cases": [{"instruments": ["own"], "datasets": list(datasets), "inspect": True}],
        "made_by": "prismless benchmark --config results/own/inputs/own.yaml",
    }
    folder = claim_inputs("own", directory)
    if instrument:
        _snapshot(instrument.to_dataset(), folder / "instrument.nc")
    if library is not None:
        _snapshot(library, folder / "library.nc")
    return run(write_config(config, directory), directory, cores, snakemake_args)


def _snapshot(dataset: xr.Dataset, path: Path) -> None:
    """Write the file unless it holds this already, so that a second run has nothing to do."""
    if not (path.is_file() and read_netcdf(path).identical(stamped(dataset))):
        write_netcdf(dataset, path)
