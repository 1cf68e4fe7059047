"""What the report is told about a run, beside its results.

Files go by their names alone, since a report is passed on and a folder's name is private.
"""

import shlex
from pathlib import Path
from typing import Any, Self

from prismless.benchmark.config import Config, Section
from prismless.benchmark.config_files import is_shipped
from prismless.methods import registry


class Overview(Section):
    """The fields up to `pairs` are the config's own.

    command: runs it again. config: the values that the config sets. methods: a line about each.
    tasks: each instrument and dataset. inspected: those whose models are drawn.
    arrays: for each thin-film instrument, its number of filters and whether they were designed.
    """

    name: str
    error: str
    against: str | None
    smoke_test: bool
    pairs: list[tuple[str, str]]
    command: str
    config: dict[str, Any]
    methods: dict[str, str]
    tasks: list[tuple[str, str]]
    inspected: list[tuple[str, str]]
    arrays: dict[str, tuple[int, bool]]

    @classmethod
    def of(cls, config: Config, source: Path | None) -> Self:
        specs = list(map(config.completed, config.cases))
        tasks = {(i, d): spec.inspect for spec in specs for i in spec.instruments for d in spec.datasets}
        instruments = {name: config.instrument(name) for name, _ in tasks}
        methods = {name: registry.preset(config.method(name)).summary for s in specs for name in s.methods}
        for name in methods.keys() & config.spatial.keys():
            way = (
                "Each pixel alone"
                if config.spatial[name] == "per_pixel"
                else f"The baseline {config.spatial[name]}"
            )
            methods[name] = f"{way}, with {config.method(name)} for the spectra"
        file = config.name if source and is_shipped(source) else Path(source or "config.yaml").name
        return cls(
            **config.model_dump(include={"name", "error", "against", "smoke_test", "pairs"}),
            command=config.made_by or shlex.join(["prismless", "benchmark", "--config", file]),
            config=_without_folders(config.model_dump(exclude_unset=True, mode="json")),
            methods=methods | {name: "Reconstructions made elsewhere" for s in specs for name in s.supplied},
            tasks=list(tasks),
            inspected=[task for task, inspect in tasks.items() if inspect],
            arrays={
                name: (spec.filters, bool(spec.design))
                for name, spec in instruments.items()
                if spec.kind == "thin_film"
            },
        )

    @property
    def new(self) -> list[str]:
        """The methods that this run ranks against a reference. Tables and figures mark them."""
        return list(self.methods) if self.against else []


def _without_folders(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_folders(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_without_folders, value))
    return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value
