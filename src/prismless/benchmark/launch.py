"""Starting the workflow, from a checkout or from an installed wheel."""

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from prismless.benchmark.config import Config, parse_config
from prismless.benchmark.job import write_text
from prismless.benchmark.lock import HOLDER, claim
from prismless.errors import InputError, unknown_name

_SHIPPED_CONFIGS = {"quick": "config.yaml"} | {name: f"{name}.yaml" for name in ("measured", "paper", "full")}
TARGETS = ("scores", "readings", "datasets")
DRY = {"-n", "--dry-run", "--dryrun"}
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
    target: str | None = None,
) -> int:
    """Run a config file, or a shipped one by name, and print its summary. Returns the exit status."""
    path = config_file(config)
    results = Path(directory, "results", load_config(path).name).resolve()
    if not DRY & set(snakemake_args):
        claim(results)
    environment = os.environ | {HOLDER: f"{os.getpid()}:{results}", "PYTHONIOENCODING": "utf-8"}
    command = [sys.executable, "-m", "snakemake", *filter(None, [target])]
    command += ["--snakefile", str(workflow_folder() / "Snakefile")]
    command += ["--configfile", str(path), "--directory", str(directory), "--cores", str(cores or "all")]
    if snakemake_args:
        status = subprocess.call([*command, *snakemake_args], env=environment)
    else:
        status = _quietly(command, environment)
    summary = results / "summary.txt"
    if not (status or target or {*DRY, *TARGETS} & set(snakemake_args)) and summary.is_file():
        print(summary.read_text(encoding="utf-8"))
        print(f"Report:  {results / 'report.html'}\nFigures: {results / 'figures'}")
        print(f"Tables:  {results / 'tables'}\nScores:  {results / 'scores.csv'}")
    return status


def _quietly(command: list[str], environment: dict[str, str]) -> int:
    """Run Snakemake, with a line for each tenth of the jobs in place of five for each job."""
    tenths, command = 0, [*command, "--quiet", "rules", "host"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=environment, encoding="utf-8") as process:
        for line in process.stderr or ():
            if done := re.match(r"\d+ of \d+ steps \((\d+)%\) done", line):
                before, tenths = tenths, int(done[1]) // 10
                if tenths == before:
                    continue
            if not _ROUTINE.match(line):
                print(line, end="", file=sys.stderr, flush=True)
    return process.returncode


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
