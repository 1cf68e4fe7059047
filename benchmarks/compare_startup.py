"""How long a command takes that has nothing to compute, by the wall clock, beside the limit that we set."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import Row, python_process

from prismless.benchmark.config_files import workflow_folder

REPEATS = 5
SNAKEMAKE = ["-m", "snakemake", "--snakefile", str(workflow_folder() / "Snakefile"), "--cores", "2"]
BENCHMARK = ["-m", "prismless", "benchmark", "--cores", "2"]
LIMITS = {
    "`prismless --help`": (["-m", "prismless", "--help"], 0.5),
    "`snakemake`, quick config, nothing to do": (SNAKEMAKE, 3.0),
    "`prismless benchmark`, the same": (BENCHMARK, 3.0),
}


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        python_process(BENCHMARK, Path(folder))
        for work, (arguments, limit) in LIMITS.items():
            seconds = sorted(python_process(arguments, Path(folder)).seconds for _ in range(REPEATS))
            yield Row(work, "our limit", seconds[REPEATS // 2], limit, f"median of {REPEATS}", 1)
