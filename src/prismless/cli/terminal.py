"""Notes and progress bars. Both go to stderr."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from prismless.errors import listening


def note(text: str) -> None:
    print(text, file=sys.stderr)


@contextmanager
def showing_warnings() -> Iterator[None]:
    """Each warning about an input as one line, once."""
    shown: list[str] = []

    def show(text: str) -> None:
        if not any(line.endswith(text) for line in shown[-100:]):
            shown.append(text)
            note(f"warning: {' '.join(text.splitlines())}")

    with listening(show):
        yield


@contextmanager
def progress_bars() -> Iterator[Callable[[str, float], None]]:
    """A Progress that draws a bar for each step, on a terminal."""
    if not sys.stderr.isatty():
        yield lambda step, fraction: None
        return
    from rich.console import Console
    from rich.progress import Progress, TaskID

    tasks: dict[str, TaskID] = {}
    with Progress(console=Console(stderr=True), transient=True) as bars:

        def advance(step: str, fraction: float) -> None:
            if step not in tasks:
                tasks[step] = bars.add_task(step, total=1)
            bars.update(tasks[step], completed=fraction)

        yield advance
