"""What every comparison uses: one row of the table, and the clocks."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

Result = TypeVar("Result")


@dataclass(frozen=True)
class Row:
    """ours, theirs: seconds for the same work. quality: the evidence that the results are as good."""

    work: str
    peer: str
    ours: float
    theirs: float
    quality: str
    target: float | None = None  # the least speed-up that we aim for


def timed(work: Callable[[], Result], repeats: int = 1) -> tuple[Result, float]:
    """The result, and the least CPU time of `repeats` runs. Compile and load before calling this."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return result, min(times)


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str


def thread_settings(threads: int) -> dict[str, str]:
    """Environment variables, which must be set before anything loads BLAS."""
    return dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), str(threads))


def python_process(arguments: list[str], folder: Path, threads: int = 1) -> Usage:
    """What `python ARGUMENTS` costs. A go-between starts it, or it would inherit our peak memory."""
    go_between = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "status = subprocess.call(sys.argv[1:]);"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(time.perf_counter() - start, used[0] + used[1], used[2] / 1024); sys.exit(status)"
    )
    command = [sys.executable, "-c", go_between, sys.executable, *arguments]
    environment = os.environ | thread_settings(threads)
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"python {' '.join(arguments)} failed:\n{done.stderr}")
    output, _, figures = done.stdout.rstrip().rpartition("\n")
    return Usage(*map(float, figures.split()), output)
