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


@contextmanager
def thread_pool(libraries: ThreadpoolController) -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count() or 1))
    with _lock:
        if not _pools:
            _limits.enter_context(libraries.select(user_api="blas").limit(limits=1))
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
