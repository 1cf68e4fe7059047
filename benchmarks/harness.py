"""What every comparison uses: one row of the table, and the clock."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

Result = TypeVar("Result")


@dataclass(frozen=True)
class Row:
    """ours, theirs: seconds for the same work. quality: the evidence that the results are as good."""

    work: str
    peer: str
    ours: float
    theirs: float
    quality: str
    target: float | None = None  # the least speed-up that we aim for


def timed(work: Callable[[], Result], repeats: int = 1) -> tuple[Result, float]:
    """The result, and the least CPU time of `repeats` runs. Compile and load before calling this."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return result, min(times)
