"""Choosing where dask computes a cube's blocks."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prismless.errors import InputError
from prismless.methods.contract import Progress

_CONNECT_SECONDS = 10


@contextmanager
def computing(scheduler: str | None, lazy: bool, progress: Progress) -> Iterator[None]:
    """Where a cube's blocks are computed: on a cluster, or here one at a time, each on all cores."""
    if scheduler is not None:
        try:
            from distributed import Client

            client = Client(scheduler, timeout=_CONNECT_SECONDS)
        except ImportError:
            raise InputError("--scheduler needs dask.distributed: pip install 'prismless[cluster]'") from None
        except (OSError, ValueError) as error:
            raise InputError(f"--scheduler {scheduler}: {error}") from None
        with client:
            yield
    elif lazy:
        import dask.config
        from dask.callbacks import Callback

        def advance(key: Any, result: Any, graph: Any, state: dict[str, Any], worker: Any) -> None:
            left = sum(len(state[part]) for part in ("ready", "waiting", "running"))
            progress("reconstructing", len(state["finished"]) / (len(state["finished"]) + left))

        with dask.config.set(scheduler="synchronous"), Callback(posttask=advance):
            yield
    else:
        yield
