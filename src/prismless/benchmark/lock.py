"""One run at a time in a results folder. Unlike Snakemake's own lock, this one ends when a run is killed."""

import os
import shutil
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil
from filelock import BaseFileLock, FileLock, Timeout

from prismless.errors import InputError

# Set by the command that holds the lock for the Snakemake that it starts: "PROCESS:FOLDER".
HOLDER = "PRISMLESS_LOCK_HOLDER"


@cache  # holds the lock for as long as the process lives
def claim(folder: Path) -> BaseFileLock:
    """Lock `folder`, and remove what a killed run was still writing."""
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
