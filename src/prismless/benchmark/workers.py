"""Long-lived processes that run the workflow's steps, so that a core pays for its imports only once."""

import importlib
import multiprocessing
import os
import queue
import threading
import traceback
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

from prismless.benchmark.job import Job, Skipped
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
        worker = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _stop_with_parent)
    try:
        failure = worker.submit(_execute, module, job).result()
    except BrokenExecutor:
        raise RuntimeError("the job's process died; it may have run out of memory") from None
    _idle.put(worker)
    if failure:
        raise RuntimeError(failure)


def _plain(files: Any) -> dict[str, Any]:
    return {
        name: str(paths) if isinstance(paths, str) else [str(path) for path in paths]
        for name, paths in files.items()
    }


def _stop_with_parent() -> None:
    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _execute(module: str, job: Job) -> str | None:
    """Run the step with its output in the log. Returns one line if it failed."""
    with job.log.open("w", buffering=1, encoding="utf-8") as log, redirect_stdout(log), redirect_stderr(log):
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
    return None
