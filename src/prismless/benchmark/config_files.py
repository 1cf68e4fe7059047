"""Finding, reading and writing config files, in a checkout or an installed wheel."""

from pathlib import Path
from typing import Any

import yaml

from prismless.benchmark.config import Config, parse_config
from prismless.benchmark.job import write_text
from prismless.benchmark.lock import claim
from prismless.errors import InputError, unknown_name

_SHIPPED_CONFIGS = {"quick": "config.yaml"} | {name: f"{name}.yaml" for name in ("measured", "paper", "full")}


def workflow_folder() -> Path:
    """Where the Snakefile lies: inside the package in a wheel, at the top of a checkout."""
    package = Path(__file__).parents[1]
    return package / "shipped" if (package / "shipped").is_dir() else package.parents[1]


def config_file(given: str | Path | None) -> Path:
    config = str(given or "quick")
    if Path(config).is_file():
        return Path(config).absolute()
    if config in _SHIPPED_CONFIGS:
        return workflow_folder() / "config" / _SHIPPED_CONFIGS[config]
    if Path(config).stem == config:
        raise unknown_name("config", config, _SHIPPED_CONFIGS)
    raise InputError(f"{config}: there is no such config file")


def is_shipped(path: Path) -> bool:
    return (
        path.resolve().parent == (workflow_folder() / "config").resolve()
        and path.name in _SHIPPED_CONFIGS.values()
    )


def load_config(path: Path) -> Config:
    return parse_config(read_config(path), path)


def claim_inputs(name: str, directory: Path) -> Path:
    """The folder for what the command writes before a run, which no other run may then use."""
    claim(Path(directory, "results", name).resolve())
    return Path(directory, "results", name, "inputs")


def write_config(values: dict[str, Any], directory: Path) -> Path:
    path = claim_inputs(values["name"], directory) / f"{values['name']}.yaml"
    write_text(path, yaml.safe_dump(values, sort_keys=False, default_flow_style=None))
    return path


def read_config(path: Path) -> Any:
    try:
        return yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"{path}: not readable as YAML: {' '.join(str(error).split())}") from None
