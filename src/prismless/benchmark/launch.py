"""Starting the workflow, from a checkout or from an installed wheel."""

from __future__ import annotations

import math
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prismless.errors import InputError, unknown_name

if TYPE_CHECKING:
    import xarray as xr

    from prismless.instruments.instrument import Instrument

_SHIPPED_CONFIGS = {"quick": "config.yaml", "paper": "paper.yaml", "full": "full.yaml"}
_OWN_METHODS = (
    "auto",
    "gp",
    "peaks",
    "wiener",
    "tikhonov",
    "elastic_d1",
    "l1_gaussian2",
    "nmf_gaussian_smooth",
    "pinv",
)
_OWN_SNR_DB = (math.inf, 60.0, 50.0, 40.0, 30.0, 20.0)
_MOST_TO_CROSS_VALIDATE = 300
_FOLDS = 6
_WITHOUT_SUMMARY = {"-n", "--dry-run", "scores", "readings"}
_ROUTINE = re.compile(r"Select jobs|Execute \d+ jobs|Finished jobid|    input: |\[\w{3} \w{3} [ \d:]+\]$")


def workflow_folder() -> Path:
    """Where the Snakefile lies: inside the package in a wheel, at the top of a checkout."""
    package = Path(__file__).parents[1]
    return package / "shipped" if (package / "shipped").is_dir() else package.parents[1]


def run(
    config: str | Path | None = None,
    directory: Path = Path(),
    cores: int | None = None,
    snakemake_args: Sequence[str] = (),
) -> int:
    """Run a config file, or `quick`, `paper` or `full`, and print its summary. Returns the exit status."""
    from prismless.benchmark.config import parse_config

    path = _config_file(str(config or "quick"))
    summary = Path(directory, "results", parse_config(_read(path), path).name, "summary.txt")
    command = [sys.executable, "-m", "snakemake", "--snakefile", str(workflow_folder() / "Snakefile")]
    command += ["--configfile", str(path), "--directory", str(directory), "--cores", str(cores or "all")]
    status = subprocess.call([*command, *snakemake_args]) if snakemake_args else _quietly(command)
    if status == 0 and summary.is_file() and not _WITHOUT_SUMMARY & set(snakemake_args):
        print(summary.read_text(encoding="utf-8"))
        print(f"Report:  {summary.with_name('report.html')}\nFigures: {summary.with_name('figures')}")
        print(f"Tables:  {summary.with_name('tables')}\nScores:  {summary.with_name('scores.csv')}")
    return status


def run_on(
    instrument: Instrument,
    library: xr.Dataset,
    directory: Path = Path(),
    cores: int | None = None,
    snakemake_args: Sequence[str] = (),
    *,
    methods: Sequence[str] | None = None,
    snr_db: Sequence[float] | None = None,
    seed: int = 0,
) -> int:
    """Benchmark methods on a user's instrument and library. Its config is left in results/own/inputs/."""
    import numpy as np
    import yaml

    from prismless.benchmark.job import write_text
    from prismless.datasets.loading import from_user
    from prismless.datasets.splits import split
    from prismless.methods import registry

    for method in methods or ():
        registry.preset(method)
    dataset = from_user(library, instrument.axis)
    # One split of a small library would leave the ranking to chance.
    small = dataset.sizes["sample"] <= _MOST_TO_CROSS_VALIDATE
    folds = _FOLDS if small and len(np.unique(dataset["group"])) >= _FOLDS else 1
    split(dataset, folds, seed)  # refuses a library that is too small, before anything is written
    config = {
        "name": "own",
        "seeds": [seed],
        "methods": list(methods or _OWN_METHODS),
        "snr_db": [float(level) for level in snr_db or _OWN_SNR_DB],
        "max_validation": 192 // min(folds, 4),
        "max_test": 500,
        "instruments": {"own": {"path": "instrument.nc"}},
        "datasets": {"library": {"path": "library.nc", "folds": folds}},
        "cases": [{"instruments": ["own"], "datasets": ["library"], "inspect": True}],
    }
    folder = Path(directory, "results", "own", "inputs")
    _snapshot(instrument.to_dataset(), folder / "instrument.nc")
    _snapshot(dataset, folder / "library.nc")
    write_text(folder / "own.yaml", yaml.safe_dump(config, sort_keys=False, default_flow_style=None))
    return run(folder / "own.yaml", directory, cores, snakemake_args)


def _quietly(command: list[str]) -> int:
    """Run Snakemake, with a line for each tenth of the jobs in place of five for each job."""
    tenths = 0
    with subprocess.Popen(
        [*command, "--quiet", "rules", "host"], stderr=subprocess.PIPE, text=True
    ) as process:
        for line in process.stderr or ():
            if done := re.match(r"\d+ of \d+ steps \((\d+)%\) done", line):
                before, tenths = tenths, int(done[1]) // 10
                if tenths == before:
                    continue
            if not _ROUTINE.match(line):
                print(line, end="", file=sys.stderr, flush=True)
    return process.returncode


def _snapshot(dataset: xr.Dataset, path: Path) -> None:
    """Write the file unless it holds this already, so that a second run has nothing to do."""
    from prismless.arrays.netcdf import read_netcdf, stamped, write_netcdf

    if not (path.is_file() and read_netcdf(path).identical(stamped(dataset))):
        write_netcdf(dataset, path)


def _config_file(config: str) -> Path:
    if Path(config).is_file():
        return Path(config).absolute()
    if config in _SHIPPED_CONFIGS:
        return workflow_folder() / "config" / _SHIPPED_CONFIGS[config]
    if Path(config).stem == config:
        raise unknown_name("config", config, _SHIPPED_CONFIGS)
    raise InputError(f"{config}: there is no such config file")


def _read(path: Path) -> Any:
    import yaml

    try:
        return yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"{path}: not readable as YAML: {' '.join(str(error).split())}") from None
