"""Writing a file or a folder so that it appears only once it is complete."""

import errno
import os
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only once the block has finished."""
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with (
        _unwinding_on_signals(),
        tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as folder,
    ):
        partial = Path(folder) / target.name
        try:
            yield partial
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise OSError(error.errno, os.strerror(error.errno), str(path)) from None
            raise
        partial.replace(target)


class _Terminated(BaseException):
    """Its argument is the signal's number."""


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """Lets a block clean up before a signal ends the program. Python's default is to end it at once."""

    def unwind(number: int, frame: object) -> None:
        raise _Terminated(number)

    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    in_main_thread = threading.current_thread() is threading.main_thread()
    ours = [number for number in numbers if in_main_thread and signal.getsignal(number) is signal.SIG_DFL]
    for number in ours:
        signal.signal(number, unwind)
    try:
        yield
    except _Terminated as stop:
        if ours:
            signal.signal(stop.args[0], signal.SIG_DFL)
            signal.raise_signal(stop.args[0])
        raise
    finally:
        for number in ours:
            signal.signal(number, signal.SIG_DFL)
