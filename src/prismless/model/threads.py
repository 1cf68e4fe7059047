"""The threads that share a batch. While they run, BLAS and torch start none of their own."""

import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from threading import Lock

from threadpoolctl import ThreadpoolController

# The limits hold for the whole process, so the first open pool sets them and the last lifts them.
_lock, _limits = Lock(), ExitStack()
_pools: set[ThreadPoolExecutor] = set()


def thread_count() -> int:
    """OMP_NUM_THREADS, whose further numbers are for nested threads, or else all cores."""
    first = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return (int(first) if first.isdecimal() else 0) or os.cpu_count() or 1


@contextmanager
def thread_pool(libraries: ThreadpoolController) -> Iterator[ThreadPoolExecutor]:
    """A pool of threads. While it is open, BLAS and torch are limited to one thread each."""
    blas = libraries.select(user_api="blas")
    # A BLAS built on OpenMP has a limit for each thread.
    pool = ThreadPoolExecutor(thread_count(), initializer=lambda: blas.limit(limits=1))
    with _lock:
        if not _pools:
            _limits.callback(_let_go, blas)
            _limits.callback(blas.limit(limits=1).restore_original_limits)
            _let_go(blas)
            if torch := sys.modules.get("torch"):
                _limits.callback(torch.set_num_threads, torch.get_num_threads())
                torch.set_num_threads(1)
        _pools.add(pool)
    try:
        yield pool
    finally:
        # After an error or Ctrl-C, the chunks that have not started are dropped.
        pool.shutdown(cancel_futures=True)
        with _lock:
            _pools.remove(pool)
            if not _pools:
                _limits.close()


def _let_go(blas: ThreadpoolController) -> None:
    """threadpoolctl ignores every other thread until the one that set a limit has left a `with` block."""
    with blas.limit():
        pass
