"""From a config to jobs: for each rule, its function, its files and the settings that it is given.

A job reruns when any of them changes, so each gets no more than it needs.
"""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from prismless.benchmark.answers import answer_files, key_prefix
from prismless.benchmark.case import Case, cases_of
from prismless.benchmark.config import Config, DatasetSpec
from prismless.benchmark.config_files import reference_folder
from prismless.benchmark.job import Job
from prismless.benchmark.overview import Overview
from prismless.benchmark.sources import code_hash, content_hash, imports, sources
from prismless.benchmark.workers import run_step
from prismless.datasets.catalog import CATALOG, DEVICES, SCENES
from prismless.datasets.download import present_files
from prismless.methods import registry

_DATA, _METHODS, _SCORES = (f"prismless.benchmark.steps.{name}" for name in ("data", "methods", "scores"))
_PAGE = "prismless.report.page"
_LABELS = ("instrument", "dataset", "snr_reference", "seed")
_TUNING = ("state_noise", "max_validation", "snr_reference")


@dataclass(frozen=True)
class Step:
    """The module whose function of the rule's name does the work, and the fields of Case that it reads.

    A step without fields is about the whole run, and gets its Overview in place of a Case.
    """

    module: str
    fields: tuple[str, ...] = ()


STEPS = {
    "make_instrument": Step(_DATA, ("instrument_spec", "design_library", "seed")),
    "make_dataset": Step(_DATA, ("instrument_spec", "dataset_spec", "seed")),
    "measure": Step(
        _DATA,
        (
            *("dataset", "seed", "snr_reference", "snr_db", "read_by", "max_test"),
            *("scenarios", "test_on", "scenario_snr_db", "max_scenario_test", "resolution"),
        ),
    ),
    "fit": Step(_METHODS, ("method", "settings", "seed", "device")),
    "reconstruct": Step(_METHODS, ("method", "baseline", "method_scenarios", "seed", *_TUNING)),
    "score": Step(
        _SCORES,
        (
            *(*_LABELS, "seeds", "snr_db", "dataset_spec", "methods", "lacking_examples", "supplied"),
            *("without", "error", "pairs", "version"),
        ),
    ),
    "inspect": Step(_SCORES, (*_LABELS, "methods", "snr_db", *_TUNING)),
    "aggregate": Step(_SCORES),
    "write_tables": Step("prismless.report.tables.writing"),
    "draw_figures": Step("prismless.report.figures.drawing"),
    "write_page": Step(_PAGE),
}


class Plan:
    """What the rules ask for. Most of its methods return a function of a job's wildcards."""

    def __init__(self, config: Config, source: Path | None = None) -> None:
        self.config, self.root = config, f"results/{config.name}"
        self.overview = Overview.of(config, source)
        self.cases = {case.key: case for case, _ in cases_of(config)}
        self._specs = {case.key: spec for case, spec in cases_of(config)}
        self._plugins = entry_points(group=registry.ENTRY_POINT_GROUP)

    def files(self, rule: str) -> Callable[[Any], list[str]]:
        """The job's input files from outside the workflow."""
        return lambda wildcards: self._files(rule, wildcards)

    def settings(self, rule: str) -> Callable[[Any], str]:
        """The job's settings, as JSON."""
        return lambda wildcards: self._settings(rule, wildcards)

    def contents(self, rule: str) -> Callable[[Any], str]:
        """Hashes that change with the job's code and with the content of its outside files."""
        return lambda wildcards: " ".join(
            [code_hash(self.code(rule, wildcards)), content_hash(self._files(rule, wildcards))]
        )

    def run(self, rule: str, wildcards: Any, inputs: Any, outputs: Any, log: Any, conda_env: Any) -> None:
        """Run a job of a rule. The arguments after `rule` are Snakemake's own."""
        step, source_hash = STEPS[rule], code_hash(self.code(rule, wildcards))
        job = Job(_paths(inputs), _paths(outputs), Path(log[0]), self._settings(rule, wildcards), source_hash)
        told = self._case(wildcards).with_only(step.fields) if step.fields else self.overview
        run_step(f"{step.module}:{rule}", job, told, conda_env)

    def gpus(self, wildcards: Any) -> int:
        """A method whose code never imports torch would only keep a GPU from others."""
        return int(self.config.device != "cpu" and imports(self.code("fit", wildcards), "torch"))

    def code(self, rule: str, wildcards: Any) -> dict[str, Path]:
        """The modules that a job is built on. Those behind its inputs make it rerun by changing them."""
        module = STEPS[rule].module
        if rule in ("fit", "reconstruct"):
            # A job reads only models that this run has made, so it never migrates one.
            unused = ("prismless.model.migration",)
            return sources(module, *self.method_modules(wildcards.method), unused=unused)
        if rule == "write_page":  # It prints one hash for all the code behind the run.
            methods = {name for case in self.cases.values() for name in case.methods}
            modules = [each for name in sorted(methods) for each in self.method_modules(name)]
            return sources(_DATA, _SCORES, _PAGE, *modules)
        user_files = not STEPS[rule].fields or _reads_user_files(self._case(wildcards))
        return sources(module, unused=() if user_files else ("prismless.files",))

    def method_modules(self, method: str) -> list[str]:
        name = self.config.method(method)
        plugins = [entry.module for entry in self._plugins if entry.name == name]
        return [registry.preset(name).method.__module__, *plugins]

    def of_each_seed(self, pattern: str) -> Callable[[Any], list[str]]:
        """The file `pattern` for each seed of a job's task. With {method} in it, for each method in turn."""
        return partial(self._expanded, pattern, self.config.seeds)

    def of_each_method(self, pattern: str) -> Callable[[Any], list[str]]:
        return lambda wildcards: self._expanded(pattern, [wildcards.seed], wildcards)

    def of_cases(self, pattern: str, keys: Iterable[tuple[Any, ...]] | None = None) -> list[str]:
        """The file `pattern` for these (instrument, dataset) pairs at the first seed, or for all cases."""
        wanted = self.cases if keys is None else [(*key, self.config.seeds[0]) for key in keys]
        return list(dict.fromkeys(pattern.format(instrument=i, dataset=d, seed=s) for i, d, s in wanted))

    def _expanded(self, pattern: str, seeds: list[int], wildcards: Any) -> list[str]:
        case = self._case(wildcards)
        return [
            pattern.format(instrument=case.instrument, dataset=case.dataset, seed=seed, method=method)
            for method in (case.methods if "{method}" in pattern else [""])
            for seed in seeds
        ]

    def _case(self, wildcards: Any) -> Case:
        """The job's case. A job without a seed or a dataset among its wildcards gets the first."""
        instrument, seed = wildcards.instrument, int(getattr(wildcards, "seed", self.config.seeds[0]))
        dataset = getattr(wildcards, "dataset", None) or next(d for i, d, _ in self.cases if i == instrument)
        case, method = self.cases[instrument, dataset, seed], getattr(wildcards, "method", None)
        return case.for_method(method, self._specs[case.key]) if method else case

    def _settings(self, rule: str, wildcards: Any) -> str:
        step = STEPS[rule]
        if step.fields:
            return json.dumps(self._case(wildcards).model_dump(include=set(step.fields)), default=str)
        return self.overview.model_dump_json()

    def _files(self, rule: str, wildcards: Any) -> list[str]:
        if not STEPS[rule].fields:
            against = self.config.against
            reference = sorted(reference_folder(against).glob("*.csv")) if against else []
            template = [sources(_PAGE)[_PAGE].with_name("page.html")] if rule == "write_page" else []
            return list(map(str, reference + template))
        if rule not in ("make_instrument", "make_dataset", "measure", "score"):
            return []
        case = self._case(wildcards)
        if rule == "make_dataset":
            return _data_files(case.dataset_spec)
        if rule == "measure":
            return [path for spec in case.test_on.values() for path in _data_files(spec)]
        if rule == "score":
            return [path for supplied in case.supplied.values() for path in _answer_files(case, supplied)]
        spec = case.instrument_spec
        if case.design_library:
            return _data_files(case.design_library)
        return present_files(DEVICES[spec.kind]) if spec.kind in DEVICES else [*filter(None, [spec.path])]


def _data_files(spec: DatasetSpec) -> list[str]:
    """Users' files and those in PRISMLESS_DATA. A download must not count, or it would cause a rerun."""
    scenes = [path for name in spec.scenes for path in present_files(SCENES[name])]
    if spec.kind is None:
        return [path for path in (spec.path, spec.measurements) if path] + scenes
    return present_files(CATALOG[spec.kind]) + scenes


def _answer_files(case: Case, supplied: str) -> list[str]:
    if Path(supplied).is_file():
        return [supplied]
    prefixes = tuple(key_prefix(case.instrument, case.dataset, seed) for seed in case.seeds)
    return [str(path) for key, path in answer_files(Path(supplied)).items() if key.startswith(prefixes)]


def _reads_user_files(case: Case) -> bool:
    datasets = [case.dataset_spec, *case.test_on.values(), *filter(None, [case.design_library])]
    camera = case.instrument_spec
    return bool(
        camera.path or camera.bands or camera.mosaic or case.supplied or any(spec.path for spec in datasets)
    )


def _paths(files: Any) -> dict[str, Any]:
    return {
        name: str(paths) if isinstance(paths, str) else [str(path) for path in paths]
        for name, paths in files.items()
    }
