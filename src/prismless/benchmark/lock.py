"""One run at a time in a results folder. Unlike Snakemake's own lock, this one ends when a run is killed."""

import shutil
from functools import cache
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from prismless.errors import InputError


@cache  # holds the lock for as long as the process lives
def claim(folder: str) -> BaseFileLock:
    """Lock `folder`, and remove what a killed run was still writing."""
    lock = FileLock(Path(folder, ".lock"), thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"another run is writing to {folder}") from None
    for partial in list(Path(folder).rglob(".partial-*")):
        shutil.rmtree(partial)
    return lock
