"""Running some methods alone on a config's tasks, to rank them against its reference scores."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from prismless.arrays.netcdf import open_netcdf
from prismless.benchmark.columns import CONTROLS, read_results
from prismless.benchmark.config import Config, parse_config
from prismless.benchmark.config_files import config_file, is_shipped, load_config, write_config
from prismless.benchmark.launch import DRY, TARGETS, run
from prismless.benchmark.plan import Plan
from prismless.benchmark.ranking import side_studies
from prismless.benchmark.reference import check_same_tasks, check_version, reference_files
from prismless.errors import InputError
from prismless.methods import registry

_STUDIES = {"methods", "scenario_methods", "scenarios", "test_on", "resolution", "supplied", "inspect"}


def run_alone(
    config: str | None, methods: Sequence[str], directory: Path, cores: int | None, arguments: Sequence[str]
) -> int:
    """Run only `methods` on a config's tasks. With a shipped config, they are ranked among its reference."""
    path = config_file(config)
    whole = load_config(path)
    against = whole.name if is_shipped(path) else None
    path = write_config(only(whole, methods, against), directory)
    if against and not DRY & set(arguments):
        # Before any method is fitted, which may take hours.
        options = [argument for argument in arguments if argument not in (*TARGETS, "all")]
        if status := run(path, directory, cores, options, target="datasets"):
            return status
        check_same_tasks(_prepared(Plan(load_config(path)), directory), against)
    return run(path, directory, cores, arguments)


def only(config: Config, methods: Sequence[str], against: str | None) -> dict[str, Any]:
    """The config with `methods` in place of its own, and without its side studies."""
    names, variants = named(methods)
    values = config.model_dump(exclude_unset=True, mode="json", exclude={"pairs", "scenario_methods"})
    values |= {"name": "-".join([config.name, *names]), "methods": names, "against": against}
    values["variants"] = config.variants | variants
    studies = set()
    if against:
        tables = reference_files(against)
        check_version(config.version, read_results(tables["reference_datasets"]), against)
        studies = side_studies(read_results(tables["reference_scores"]))
    values["cases"] = [
        {key: case[key] for key in case if key not in _STUDIES} | {"instruments": [i], "datasets": [d]}
        for case in values["cases"]
        for i in case["instruments"]
        for d in case["datasets"]
        if (i, d) not in studies
    ]
    parse_config(values)
    return values


def named(methods: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The methods' names, and the variants that give each `module:Class` the name of its class."""
    names = [method.rpartition(":")[2] for method in methods]
    variants = {
        name: registry.located(spec) for name, spec in zip(names, methods, strict=True) if ":" in spec
    }
    for name, spec in variants.items():
        if name in (*registry.names(), *CONTROLS):
            raise InputError(f"{spec}: there is a method called {name} already; rename the class")
        registry.resolve(spec)
    return names, variants


def _prepared(plan: Plan, directory: Path) -> pd.DataFrame:
    rows = []
    for case, path in zip(plan.cases, plan.case_files("test.nc"), strict=True):
        with open_netcdf(directory / path) as test:
            rows.append(vars(case) | {"data_hash": test.attrs.get("data_hash")})
    return pd.DataFrame(rows).dropna().assign(version=plan.config.version)
