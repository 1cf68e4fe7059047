"""Starting the workflow on a config or on a part of one, and printing its summary."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from prismless.benchmark.case import cases_of
from prismless.benchmark.config import Config
from prismless.benchmark.config_files import (
    config_file,
    load_config,
    reference_folder,
    reference_name,
    workflow_folder,
)
from prismless.benchmark.job import Skipped, read_result, write_text
from prismless.benchmark.results import Results, check_same_tasks
from prismless.benchmark.scoring import describe_dataset
from prismless.benchmark.selection import selected
from prismless.benchmark.workers import HOLDER, claim

TARGETS = ("scores", "readings", "datasets")
DRY = {"-n", "--dry-run", "--dryrun"}
_ROUTINE = re.compile(
    r"Select jobs|Conda environments: ignored|Execute \d+ jobs|Finished jobid"
    r"|    input: |\[\w{3} \w{3} [ \d:]+\]$"
)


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


def run_part(
    config: str | None,
    directory: Path = Path(),
    cores: int | None = None,
    snakemake_args: Sequence[str] = (),
    *,
    tasks: Sequence[str] = (),
    methods: Sequence[str] = (),
    answers: Path | None = None,
) -> int:
    """Run some tasks of a config, or some methods or a folder of answers on them. Returns the exit status.

    With a shipped config, the methods and answers are ranked among its reference scores.
    """
    path = config_file(config)
    whole = load_config(path)
    values = selected(whole, tasks, methods, answers, reference_name(whole, path))
    options = [("--config", _short(config or "quick")), *(("--task", pattern) for pattern in tasks)]
    options += [("-m", _short(method)) for method in methods]
    options += [("--answers", _short(answers))] if answers else []
    command = shlex.join(["prismless", "benchmark", *(word for option in options for word in option)])
    path = write_config(values | {"made_by": command}, directory)
    part = load_config(path)
    if part.against and not DRY & set(snakemake_args):
        # The data are checked before any method is fitted, which may take hours.
        flags = [argument for argument in snakemake_args if argument not in (*TARGETS, "all")]
        if status := run(path, directory, cores, flags, target="datasets"):
            return status
        check_same_tasks(_datasets(part, directory), Results.read(reference_folder(part.against)).datasets)
    return run(path, directory, cores, snakemake_args)


def claim_inputs(name: str, directory: Path) -> Path:
    """The folder for what the command writes before a run, which no other run may then use."""
    claim(Path(directory, "results", name).resolve())
    return Path(directory, "results", name, "inputs")


def write_config(values: dict[str, Any], directory: Path) -> Path:
    path = claim_inputs(values["name"], directory) / f"{values['name']}.yaml"
    write_text(path, yaml.safe_dump(values, sort_keys=False, default_flow_style=None))
    return path


def _short(path: str | Path) -> str:
    """A path as it was typed, unless it is absolute: a report is passed on, and folders are private."""
    return Path(path).name if Path(path).is_absolute() else str(path)


def _datasets(config: Config, directory: Path) -> pd.DataFrame:
    rows = []
    for case, _ in cases_of(config):
        folder = directory / "results" / config.name / "cases" / case.instrument / case.dataset
        with suppress(Skipped):
            rows.append(describe_dataset(case, read_result(str(folder / f"seed{case.seed}" / "test.nc"))))
    return Results.of({"datasets": pd.DataFrame(rows)}).datasets


def _quietly(command: list[str], environment: dict[str, str]) -> int:
    """Run Snakemake, with a line for each tenth of the jobs in place of five for each job."""
    tenths, command = 0, [*command, "--quiet", "rules", "host"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=environment, encoding="utf-8") as process:
        for line in process.stderr or ():
            if done := re.match(r"\d+ of \d+ steps \((\d+)[.\d]*%\) done", line):
                before, tenths = tenths, int(done[1]) // 10
                if tenths == before:
                    continue
            if not _ROUTINE.match(line):
                print(line, end="", file=sys.stderr, flush=True)
    return process.returncode
