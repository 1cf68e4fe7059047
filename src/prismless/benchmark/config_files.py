"""Finding and reading configs and their reference results, in a checkout or an installed wheel."""

from pathlib import Path
from typing import Any

import yaml

from prismless.benchmark.config import Config, parse_config
from prismless.errors import InputError, unknown_name

_SHIPPED_CONFIGS = {"quick": "config.yaml"} | {
    name: f"{name}.yaml" for name in ("measured", "paper", "full", "imaging")
}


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


def reference_folder(name: str) -> Path:
    folder = workflow_folder() / "results" / "reference" / name
    if not all((folder / f"{table}.csv").is_file() for table in ("scores", "datasets")):
        raise InputError(f"this installation has no reference scores for {name}")
    return folder


def reference_name(config: Config, path: Path) -> str | None:
    """The shipped results that new methods on this config's tasks are ranked against, if any."""
    return config.name if is_shipped(path) else config.against


def read_config(path: Path) -> Any:
    try:
        return yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"{path}: not readable as YAML: {' '.join(str(error).split())}") from None
