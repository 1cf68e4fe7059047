"""The processes of a run: the lock on its folder, and the long-lived workers that run its steps.

Workers stay, so that a core pays for its imports only once.
"""

import faulthandler
import importlib
import os
import pickle
import queue
import re
import shutil
import subprocess
import sys
import threading
import time
import traceback
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import psutil
from filelock import BaseFileLock, FileLock, Timeout

from prismless.benchmark.job import Job, Skipped
from prismless.errors import InputError

# Set by the command that holds the lock for the Snakemake that it starts: "PROCESS:FOLDER".
HOLDER = "PRISMLESS_LOCK_HOLDER"
# Results depend on the thread count, so the workflow is parallel across jobs only.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# Our own search path comes last, so a conda environment gives the libraries and we give prismless.
_START = f"import sys; sys.path += sys.argv[2:]; from {__name__} import serve; serve(int(sys.argv[1]))"
_idle: queue.LifoQueue[subprocess.Popen[bytes]] = queue.LifoQueue()


@cache  # holds the lock for as long as the process lives
def claim(folder: Path) -> BaseFileLock:
    """Lock `folder`, and remove what a killed run was still writing. This lock does not outlive a kill."""
    lock = FileLock(folder / ".lock", thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"another run is writing to {folder}") from None
    for partial in list(folder.rglob(".partial-*")):
        shutil.rmtree(partial)
    return lock


def end_with(process: int) -> None:
    """End this process as soon as that one ends, even by SIGKILL."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(process).wait()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def run_step(step: str, job: Job, settings: Any, conda_env: str | None = None) -> None:
    """Call the function `module:name` with `job` and `settings`, in a worker.

    conda_env: the folder of the environment whose Python is to run it. All steps of a run share one.
    """
    try:
        worker = _idle.get_nowait()
    except queue.Empty:
        worker = _started(conda_env)
    assert worker.stdin and worker.stdout
    try:
        pickle.dump((step, job, settings), worker.stdin)
        worker.stdin.flush()
        failure = pickle.load(worker.stdout)
    except (EOFError, OSError):
        worker.communicate()
        text = job.log.read_text("utf-8", "replace") if job.log.is_file() else ""
        crash = re.search("(?:Fatal Python error|Windows fatal exception): (.*)", text)
        cause = f"crashed: {crash[1]}" if crash else "exited or was killed, as when memory runs out"
        raise RuntimeError(f"the job's process {cause} (see {job.log})") from None
    _idle.put(worker)
    if failure:
        raise RuntimeError(failure)


def _started(conda_env: str | None) -> subprocess.Popen[bytes]:
    python = (
        Path(conda_env, "python.exe" if os.name == "nt" else "bin/python") if conda_env else sys.executable
    )
    command = [python, "-P", "-c", _START, str(os.getpid()), *sys.path]
    environment = os.environ | _ONE_THREAD | ({"PYTHONPATH": ""} if conda_env else {})
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)


def serve(parent: int) -> None:
    """A worker's life: take a step from the parent, run it, and reply with its failure or None."""
    end_with(parent)
    # The pipes and the terminal are kept aside, because each job's log takes the place of the output.
    requests, replies, terminal = (
        os.fdopen(os.dup(0), "rb"),
        os.fdopen(os.dup(1), "wb"),
        os.fdopen(os.dup(2), "w"),
    )
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", line_buffering=True)  # type: ignore[union-attr]
    faulthandler.enable()
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            step, job, settings = pickle.load(requests)
            job.terminal = terminal
            pickle.dump(_execute(step, job, settings), replies)
            replies.flush()


def _execute(step: str, job: Job, settings: Any) -> str | None:
    """Run the step with all output in the log, that of compiled code too. Returns one line if it failed."""
    started = time.perf_counter()
    with job.log.open("wb") as log:
        for descriptor in (1, 2):
            os.dup2(log.fileno(), descriptor)
    read = {name: paths for name, paths in job.inputs.items() if paths}
    print(f"step: {step}\npython: {sys.executable}\nsettings: {job.settings}\nreads: {read}")
    module, _, name = step.partition(":")
    try:
        getattr(importlib.import_module(module), name)(job, settings)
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
