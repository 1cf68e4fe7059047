"""Long-lived processes that run the workflow's steps, so that a core pays for its imports only once."""

import faulthandler
import importlib
import multiprocessing
import os
import queue
import re
import sys
import time
import traceback
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, TextIO

from prismless.benchmark.job import Job, Skipped
from prismless.benchmark.lock import end_with
from prismless.errors import InputError

# Results depend on the thread count, so the workflow is parallel across jobs only.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_idle: queue.LifoQueue[ProcessPoolExecutor] = queue.LifoQueue()


def run_step(module: str, inputs: Any, outputs: Any, settings: dict[str, Any], log: Any) -> None:
    """Call `run(job, **settings)` of `module` in a worker, with the files of a Snakemake rule."""
    job = Job(_plain(inputs), _plain(outputs), settings, Path(log[0]))
    try:
        worker = _idle.get_nowait()
    except queue.Empty:
        os.environ.update(_ONE_THREAD)
        worker = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), end_with, (os.getpid(),))
    try:
        failure = worker.submit(_execute, module, job).result()
    except BrokenExecutor:
        text = job.log.read_text("utf-8", "replace") if job.log.is_file() else ""
        crash = re.search("(?:Fatal Python error|Windows fatal exception): (.*)", text)
        cause = f"crashed: {crash[1]}" if crash else "exited or was killed, as when memory runs out"
        raise RuntimeError(f"the job's process {cause} (see {job.log})") from None
    _idle.put(worker)
    if failure:
        raise RuntimeError(failure)


def _plain(files: Any) -> dict[str, Any]:
    return {
        name: str(paths) if isinstance(paths, str) else [str(path) for path in paths]
        for name, paths in files.items()
    }


@cache
def _terminal() -> TextIO:
    """Kept aside before the first log takes its place."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", line_buffering=True)  # type: ignore[union-attr]
    faulthandler.enable()
    return os.fdopen(os.dup(2), "w")


def _execute(module: str, job: Job) -> str | None:
    """Run the step with all output in the log, that of compiled code too. Returns one line if it failed."""
    job.terminal, started = _terminal(), time.perf_counter()
    with job.log.open("wb") as log:
        for descriptor in (1, 2):
            os.dup2(log.fileno(), descriptor)
    read = {name: paths for name, paths in job.inputs.items() if paths and name != "sources"}
    print(f"step: {module}\nsettings: {job.params}\nreads: {read}")
    try:
        importlib.import_module(module).run(job, **job.params)
    except Skipped as reason:
        print(f"skipped: {reason}")
        job.skip(str(reason))
    except InputError as error:
        print(error)
        return str(error)
    except Exception as error:
        traceback.print_exc()
        return f"{type(error).__name__}: {error} (see {job.log})"
    print(f"wrote: {job.outputs}\ntook: {time.perf_counter() - started:.3f} s")
    return None
