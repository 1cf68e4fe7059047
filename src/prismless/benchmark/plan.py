"""From a config to jobs: for each rule, the files that it reads and the settings that it is given.

A rule reruns when either changes, so each gets no more than it needs.
"""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from prismless.analysis.resolution import SCENARIO as TWO_LINES
from prismless.benchmark.config import CaseSpec, Config
from prismless.benchmark.sources import sources
from prismless.datasets.catalog import CATALOG, DEVICES
from prismless.datasets.download import present_files
from prismless.methods import registry

STEPS = "prismless.benchmark.steps"
Settings = dict[str, Any]


@dataclass(frozen=True)
class Case:
    """An instrument, a dataset and a seed."""

    instrument: str
    dataset: str
    seed: int

    @property
    def folder(self) -> str:
        return f"cases/{self.instrument}/{self.dataset}/seed{self.seed}"


class Plan:
    """Methods that take `wildcards` answer for one job."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.root = f"results/{config.name}"
        self.pairs = [list(pair) for pair in config.pairs]
        self._plugins = entry_points(group=registry.ENTRY_POINT_GROUP)
        self.cases = {
            Case(instrument, dataset, seed): spec
            for spec in map(config.completed, config.cases)
            for instrument in spec.instruments
            for dataset in spec.datasets
            for seed in config.seeds
        }

    def instrument_inputs(self, wildcards: Any) -> dict[str, list[str]]:
        spec = self.config.instrument(wildcards.instrument)
        data = self._data_files(spec.design.dataset) if spec.design else [spec.path] if spec.path else []
        data += present_files(DEVICES[spec.kind]) if spec.kind in DEVICES else []
        return {"files": data, "sources": _step_sources("make_instrument", spec.path)}

    def instrument_settings(self, wildcards: Any) -> Settings:
        spec = self.config.instrument(wildcards.instrument)
        library = self._dataset(spec.design.dataset) if spec.design else None
        return {"spec": spec.model_dump(), "library": library, "seed": int(wildcards.seed)}

    def dataset_inputs(self, wildcards: Any) -> dict[str, list[str]]:
        return {
            "files": self._data_files(wildcards.dataset),
            "sources": _step_sources("make_dataset", self.config.dataset(wildcards.dataset).path),
        }

    def dataset_settings(self, wildcards: Any) -> Settings:
        return {"spec": self._dataset(wildcards.dataset), "seed": int(wildcards.seed)}

    def measure_inputs(self, wildcards: Any) -> dict[str, list[str]]:
        others = self._spec(wildcards).test_on
        files = [path for name in others for path in self._data_files(name)]
        return {
            "files": files,
            "sources": _step_sources("measure", any(self.config.dataset(name).path for name in others)),
        }

    def measure_settings(self, wildcards: Any) -> Settings:
        spec = self._spec(wildcards)
        return self._noise(wildcards) | {
            "snr_db": spec.snr_db,
            "scenarios": {name: self.config.scenarios[name].model_dump() for name in spec.scenarios},
            "test_on": {name: self._dataset(name) for name in spec.test_on if name != wildcards.dataset},
            "scenario_snr_db": spec.scenario_snr_db,
            "read_by": spec.read_by and self.config.scenarios[spec.read_by].model_dump(),
            "probes": spec.resolution and spec.resolution.model_dump(exclude={"methods"}),
            "max_test": spec.max_test,
            "max_scenario_test": spec.max_scenario_test,
        }

    def method_sources(self, step: str, method: str) -> list[str]:
        """Later steps read the model, so they already rerun with everything that `fit` is built on."""
        name = self.config.method(method)
        plugins = [entry.module for entry in self._plugins if entry.name == name]
        fitting = sources(f"{STEPS}.fit", registry.preset(name).method.__module__, *plugins)
        return fitting if step == "fit" else sorted(set(sources(f"{STEPS}.{step}")) - set(fitting))

    def fit_settings(self, wildcards: Any) -> Settings:
        name = self.config.method(wildcards.method)
        # A preset's settings are among these, because it may lie in another module than its class.
        settings = {
            **registry.preset(name).settings,
            **self._spec(wildcards).settings.get(wildcards.method, {}),
        }
        return self._method(wildcards) | {
            "settings": settings,
            "seed": int(wildcards.seed),
            "device": self.config.device,
        }

    def tune_settings(self, wildcards: Any) -> Settings:
        spec = self._spec(wildcards)
        perturbed = (spec.scenarios or spec.test_on) and _among(wildcards.method, spec.scenario_methods)
        levels = {*spec.snr_db, *(spec.scenario_snr_db if perturbed else ())}
        return (
            self._noise(wildcards)
            | self._method(wildcards)
            | {"snr_db": sorted(levels), "state_noise": spec.state_noise, "pairs": spec.max_validation}
        )

    def reconstruct_settings(self, wildcards: Any) -> Settings:
        spec, scenarios = self._spec(wildcards), ["nominal"]
        if _among(wildcards.method, spec.scenario_methods):
            scenarios += [*spec.scenarios, *(f"tested_on_{name}" for name in spec.test_on)]
        if spec.resolution and _among(wildcards.method, spec.resolution.methods):
            scenarios.append(TWO_LINES)
        return self._method(wildcards) | {"scenarios": scenarios, "seed": int(wildcards.seed)}

    def score_inputs(self, wildcards: Any) -> dict[str, list[str]]:
        return {
            "reconstructions": self._method_files(wildcards, "reconstruction.nc"),
            "supplied": list(self._spec(wildcards).supplied.values()),
            "sources": _step_sources("score", self._spec(wildcards).supplied),
        }

    def score_settings(self, wildcards: Any) -> Settings:
        spec = self._spec(wildcards)
        return self._noise(wildcards) | {
            "instrument": wildcards.instrument,
            "methods": self._fitted(wildcards),
            "lacking_examples": [name for name in spec.methods if name not in self._fitted(wildcards)],
            "error": self.config.error,
            "version": self.config.version,
            "supplied": list(spec.supplied),
            "snr_db": spec.snr_db,
            "without": self.config.dataset(wildcards.dataset).without,
            "pairs": self.pairs,
        }

    def inspect_inputs(self, wildcards: Any) -> dict[str, list[str]]:
        return {
            "models": self._method_files(wildcards, "model.nc"),
            "tunings": self._method_files(wildcards, "tuning.nc"),
            "sources": sources(f"{STEPS}.inspect"),
        }

    def inspect_settings(self, wildcards: Any) -> Settings:
        case = asdict(_case(wildcards))
        return case | {
            "methods": {name: self.config.variants.get(name, name) for name in self._fitted(wildcards)}
        }

    def case_files(self, name: str, cases: Iterable[Case] | None = None) -> list[str]:
        return [f"{self.root}/{case.folder}/{name}" for case in (self.cases if cases is None else cases)]

    @property
    def shown(self) -> list[Case]:
        """The cases whose spectra are drawn: those of the first seed."""
        return [case for case in self.cases if case.seed == self.config.seeds[0]]

    @property
    def inspected(self) -> list[Case]:
        return [case for case in self.shown if self.cases[case].inspect]

    def figure_settings(self) -> Settings:
        names = {case.instrument for case in self.cases}
        instruments = {name: self.config.instrument(name) for name in sorted(names)}
        return {
            "shown": [asdict(case) for case in self.shown],
            "inspected": [asdict(case) for case in self.inspected],
            "arrays": {
                name: {"filters": spec.filters, "designed": bool(spec.design)}
                for name, spec in instruments.items()
                if spec.kind == "thin_film"
            },
        }

    def package_sources(self, *more: str) -> list[str]:
        """All the code behind the run's results, and behind the modules `more`."""
        modules = [f"{STEPS}.{path.stem}" for path in sorted(Path(__file__).with_name("steps").glob("*.py"))]
        methods = {method for spec in self.cases.values() for method in spec.methods}
        files = {path for method in methods for path in self.method_sources("fit", method)}
        return sorted(files.union(sources(*modules, *more)))

    def _spec(self, wildcards: Any) -> CaseSpec:
        return self.cases[_case(wildcards)]

    def _noise(self, wildcards: Any) -> Settings:
        return {
            "dataset": wildcards.dataset,
            "reference": self.config.snr_reference,
            "seed": int(wildcards.seed),
        }

    def _method(self, wildcards: Any) -> Settings:
        return {"method": self.config.variants.get(wildcards.method, wildcards.method)}

    def _fitted(self, wildcards: Any) -> list[str]:
        """The case's methods, without those that need examples where it gives none."""
        given, methods = self.config.dataset(wildcards.dataset).examples, self._spec(wildcards).methods
        return [
            name
            for name in methods
            if given or not registry.preset(self.config.method(name)).method.needs_spectra
        ]

    def _method_files(self, wildcards: Any, name: str) -> list[str]:
        folder = f"{self.root}/{_case(wildcards).folder}"
        return [f"{folder}/{method}/{name}" for method in self._fitted(wildcards)]

    def _dataset(self, name: str) -> Settings:
        return self.config.dataset(name).model_dump(exclude={"without"})

    def _data_files(self, name: str) -> list[str]:
        """Users' files and those in PRISMLESS_DATA. A download must not count, or it would cause a rerun."""
        spec = self.config.dataset(name)
        if spec.kind is None:
            return [path for path in (spec.path, spec.measurements) if path]
        return present_files(CATALOG[spec.kind])


def _step_sources(step: str, reads_user_files: object) -> list[str]:
    return sources(f"{STEPS}.{step}", unused=() if reads_user_files else ("prismless.files",))


def _case(wildcards: Any) -> Case:
    return Case(wildcards.instrument, wildcards.dataset, int(wildcards.seed))


def _among(method: str, chosen: list[str] | None) -> bool:
    return chosen is None or method in chosen
