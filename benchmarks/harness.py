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


def python_process(arguments: list[str], folder: Path, threads: int = 1) -> Usage:
    """What `python ARGUMENTS` costs. A go-between starts it, or it would inherit our peak memory."""
    go_between = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(time.perf_counter() - start, used[0] + used[1], used[2] / 1024)"
    )
    command = [sys.executable, "-c", go_between, sys.executable, *arguments]
    environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
    return Usage(*map(float, subprocess.check_output(command, cwd=folder, env=environment).split()))
