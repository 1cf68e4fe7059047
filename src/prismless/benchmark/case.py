"""A case: one instrument, dataset and seed of a config, with every name in it looked up."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, Self

from pydantic import Field

from prismless.analysis.resolution import SCENARIO as TWO_LINES
from prismless.benchmark.config import CaseSpec, Config, DatasetSpec, InstrumentSpec, Resolution, Section
from prismless.instruments.noise import SnrReference
from prismless.instruments.scenarios import Scenario
from prismless.methods import registry


class Case(Section):
    """What a step of the benchmark is told. Fields have the meaning of the config's keys of the same name."""

    instrument: str
    instrument_spec: InstrumentSpec
    design_library: DatasetSpec | None
    dataset: str
    dataset_spec: DatasetSpec
    seed: int

    # How the test readings are made.
    snr_reference: SnrReference
    snr_db: list[float]
    read_by: Scenario
    scenarios: dict[str, Scenario]
    test_on: dict[str, DatasetSpec]
    scenario_snr_db: list[float]
    resolution: Resolution | None
    max_test: int | None
    max_scenario_test: int | None

    # How methods are fitted. `methods` maps each one's name in the tables to a preset or `module:Class`.
    methods: dict[str, str]
    state_noise: bool
    max_validation: int
    device: str
    spatial: dict[str, str]

    # How answers are scored.
    seeds: list[int]
    lacking_examples: list[str]
    supplied: dict[str, str]
    without: dict[str, list[str]]
    error: str
    pairs: list[tuple[str, str]]
    version: int

    # For the steps of one method: its preset or class, its settings, and the scenarios that it answers.
    method: str = ""
    baseline: str | None = None
    settings: dict[str, Any] = Field(default_factory=dict)
    method_scenarios: list[str] = Field(default_factory=list)

    @classmethod
    def of(cls, config: Config, spec: CaseSpec, instrument: str, dataset: str, seed: int) -> Self:
        """`spec` is the completed entry of the config's `cases` that holds this instrument and dataset."""

        def dataset_spec(name: str) -> DatasetSpec:
            return config.dataset(name).model_copy(update={"without": {}})

        design = config.instrument(instrument).design
        lacking = [
            name
            for name in spec.methods
            if not config.dataset(dataset).examples
            and registry.preset(config.method(name)).method.needs_spectra
        ]
        return cls.model_construct(
            instrument=instrument,
            instrument_spec=config.instrument(instrument),
            design_library=dataset_spec(design.dataset) if design else None,
            dataset=dataset,
            dataset_spec=dataset_spec(dataset),
            seed=seed,
            snr_reference=config.snr_reference,  # type: ignore[arg-type]
            snr_db=spec.snr_db,
            read_by=config.scenarios[spec.read_by] if spec.read_by else Scenario(),
            scenarios={name: config.scenarios[name] for name in spec.scenarios},
            test_on={name: dataset_spec(name) for name in spec.test_on if name != dataset},
            scenario_snr_db=spec.scenario_snr_db,
            resolution=spec.resolution and spec.resolution.model_copy(update={"methods": None}),
            max_test=spec.max_test,
            max_scenario_test=spec.max_scenario_test,
            methods={name: config.variants.get(name, name) for name in spec.methods if name not in lacking},
            state_noise=spec.state_noise,
            max_validation=spec.max_validation,
            device=config.device,
            spatial=config.spatial,
            seeds=config.seeds,
            lacking_examples=lacking,
            supplied=spec.supplied,
            without=config.dataset(dataset).without,
            error=config.error,
            pairs=config.pairs,
            version=config.version,
        )

    def for_method(self, name: str, spec: CaseSpec) -> Self:
        method, scenarios = self.methods[name], ["nominal"]
        if spec.scenario_methods is None or name in spec.scenario_methods:
            scenarios += [*self.scenarios, *(f"tested_on_{other}" for other in self.test_on)]
        if spec.resolution and (spec.resolution.methods is None or name in spec.resolution.methods):
            scenarios.append(TWO_LINES)
        # A preset may lie in another module than its class, so an edit to it shows only in these settings.
        settings = {**registry.preset(registry.resolve(method)).settings, **spec.settings.get(name, {})}
        own = {"method": method, "settings": settings, "method_scenarios": scenarios}
        return self.model_copy(update=own | {"baseline": self.spatial.get(name)})

    def with_only(self, fields: Iterable[str]) -> Self:
        """A copy in which reading any other field is an error.

        A step reruns only when its own fields change. This makes sure that it depends on no others.
        """
        copy = self.model_copy()
        for name in type(self).model_fields.keys() - set(fields):
            del copy.__dict__[name]
        return copy

    @property
    def key(self) -> tuple[str, str, int]:
        return self.instrument, self.dataset, self.seed


def cases_of(config: Config) -> Iterator[tuple[Case, CaseSpec]]:
    """Each case, with the completed entry of the config that it comes from."""
    for spec in map(config.completed, config.cases):
        for instrument in spec.instruments:
            for dataset in spec.datasets:
                for seed in config.seeds:
                    yield Case.of(config, spec, instrument, dataset, seed), spec
