"""What the report says of a config: its values, its methods, and the command that runs it.

Files go by their names alone, since a report is passed on and a folder's name is private.
"""

import shlex
from pathlib import Path
from typing import Any

from prismless.benchmark.config import Config
from prismless.benchmark.config_files import is_shipped
from prismless.methods import registry


def description(config: Config, source: Path | None) -> dict[str, Any]:
    cases = list(map(config.completed, config.cases))
    specs = {name: config.variants.get(name, name) for case in cases for name in case.methods}
    methods = {name: registry.preset(config.method(name)).summary for name in specs}
    methods |= {name: "Reconstructions made elsewhere" for case in cases for name in case.supplied}
    if config.against:
        arguments = [config.against, *(part for spec in specs.values() for part in ("-m", Path(spec).name))]
    elif source and source.parent.name == "inputs":
        arguments = [f"results/{config.name}/inputs/{source.name}"]
    else:
        arguments = [config.name if source and is_shipped(source) else Path(source or "config.yaml").name]
    return {
        "config": _without_folders(config.model_dump(exclude_unset=True, mode="json")),
        "methods": methods,
        "command": shlex.join(["prismless", "benchmark", "--config", *arguments]),
    }


def _without_folders(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_folders(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_without_folders, value))
    return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value
