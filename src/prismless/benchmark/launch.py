"""Starting the workflow, and printing its summary."""

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from prismless.benchmark.config_files import config_file, load_config, workflow_folder
from prismless.benchmark.lock import HOLDER, claim

TARGETS = ("scores", "readings", "datasets")
DRY = {"-n", "--dry-run", "--dryrun"}
_ROUTINE = re.compile(r"Select jobs|Execute \d+ jobs|Finished jobid|    input: |\[\w{3} \w{3} [ \d:]+\]$")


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
            if done := re.match(r"\d+ of \d+ steps \((\d+)[.\d]*%\) done", line):
                before, tenths = tenths, int(done[1]) // 10
                if tenths == before:
                    continue
            if not _ROUTINE.match(line):
                print(line, end="", file=sys.stderr, flush=True)
    return process.returncode
