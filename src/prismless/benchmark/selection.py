"""A config for part of another: some of its tasks, some methods, or answers that were made elsewhere."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from prismless.benchmark.answers import answer_files, key_prefix
from prismless.benchmark.config import CaseSpec, Config, parse_config
from prismless.benchmark.config_files import reference_folder
from prismless.benchmark.ranking import side_studies
from prismless.benchmark.results import CONTROLS, Results
from prismless.errors import InputError, unknown_name
from prismless.methods import registry


def matching_tasks(tasks: list[tuple[str, str]], patterns: Sequence[str]) -> list[tuple[str, str]]:
    """The (instrument, dataset) pairs whose dataset, or `instrument/dataset`, matches any pattern."""
    names = {task: (task[1], "/".join(task)) for task in tasks}
    chosen = set()
    for pattern in patterns:
        found = {task for task in names if any(fnmatchcase(name, pattern) for name in names[task])}
        if not found:
            raise unknown_name("task", pattern, {both["/" in pattern] for both in names.values()})
        chosen |= found
    return [task for task in names if task in chosen]


def named_methods(methods: Sequence[str]) -> tuple[list[str], dict[str, str]]:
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


def selected(
    config: Config, tasks: Sequence[str], methods: Sequence[str], answers: Path | None, against: str | None
) -> dict[str, Any]:
    """The values of the smaller config. Without `methods` or `answers`, the tasks keep all their methods.

    against: the reference that `methods` and `answers` are ranked against.
    """
    values = config.model_dump(exclude_unset=True, mode="json")
    entries = {
        (instrument, dataset): (entry | {"instruments": [instrument], "datasets": [dataset]}, spec)
        for entry, spec in zip(values["cases"], map(config.completed, config.cases), strict=True)
        for instrument in spec.instruments
        for dataset in spec.datasets
    }
    entries = {task: entries[task] for task in matching_tasks(list(entries), tasks or ["*"])}
    if not (methods or answers):
        return values | {"name": f"{config.name}-tasks", "cases": [entry for entry, _ in entries.values()]}

    names, variants = named_methods(methods)
    listed = {name for spec in map(config.completed, config.cases) for name in spec.methods}
    new = [name for name in names if name not in listed]
    studies = side_studies(Results.read(reference_folder(against)).scores) if against else set()
    supplied = {answers.resolve().name: str(answers.resolve())} if answers else {}
    if taken := supplied.keys() & listed:
        raise InputError(f"there is a method called {taken.pop()} already; rename the folder of answers")
    keys = answer_files(answers) if answers else {}
    cases = []
    for task, (entry, spec) in entries.items():
        answered = any(key.startswith(key_prefix(*task, seed)) for key in keys for seed in config.seeds)
        rerun = [name for name in names if name in spec.methods]
        entered = rerun + ([] if task in studies else new)
        if answered or (entered and not answers):
            entry = _with_studies_for(rerun, entry, spec)
            cases.append(entry | {"methods": entered, "supplied": supplied, "inspect": False})
    if not cases:
        lacking = f"{answers} holds no answers" if answers else f"{', '.join(names)} has no place"
        raise InputError(f"{lacking} for these tasks of {config.name}")
    values |= {
        "name": "-".join([config.name, *names, *supplied]),
        "methods": names,
        "against": against,
        "variants": config.variants | variants,
        "pairs": [list(pair) for pair in config.pairs if set(pair) <= set(names)],
        "cases": cases,
    }
    parse_config(values)
    return values


def _with_studies_for(methods: list[str], entry: dict[str, Any], spec: CaseSpec) -> dict[str, Any]:
    """A case with its scenarios and its resolution study kept for those of `methods` that it ran them with.

    So a method that the config lists gives all of its rows again, and a new one only those that are ranked.
    """
    entry = dict(entry)
    perturbed = [name for name in methods if spec.scenario_methods is None or name in spec.scenario_methods]
    entry |= {"scenario_methods": perturbed} if perturbed else {"scenarios": [], "test_on": []}
    if study := spec.resolution:
        resolving = [name for name in methods if study.methods is None or name in study.methods]
        entry["resolution"] = study.model_dump() | {"methods": resolving} if resolving else None
    return entry
