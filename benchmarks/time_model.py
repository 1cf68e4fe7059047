"""Time `model.nc` on `readings.npy`. For each batch, prints its size, cores, seconds and peak MB.

python time_model.py COUNT ...    batches of these sizes, rising, on one core
python time_model.py              a large batch on one core and on two
"""

import os
import resource
import sys
import time

import numpy as np
from threadpoolctl import threadpool_limits

import prismless as pl

# A large batch is all the readings, or as many as take this long on one core.
LARGE_SECONDS = 2.0
TWO_CHUNKS = 512


def seconds(model: pl.Model, readings: np.ndarray, cores: int) -> float:
    os.environ["OMP_NUM_THREADS"] = str(cores)
    with threadpool_limits(cores):
        start = time.perf_counter()
        model.reconstruct(readings)
        return time.perf_counter() - start


def report(model: pl.Model, readings: np.ndarray, cores: int) -> None:
    """The median of as many runs as fit in a second, and at most five."""
    times = [seconds(model, readings, cores)]
    while sum(times) < 1 and len(times) < 5:
        times.append(seconds(model, readings, cores))
    print(len(readings), cores, np.median(times), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def main() -> None:
    model, readings = pl.load("model.nc"), np.load("readings.npy", mmap_mode="r")
    model.reconstruct(readings[:1])
    for count in map(int, sys.argv[1:]):
        report(model, np.array(readings[:count]), 1)
    if not sys.argv[1:]:
        each = seconds(model, np.array(readings[:64]), 1) / 64
        large = np.array(readings[: TWO_CHUNKS * max(round(LARGE_SECONDS / each / TWO_CHUNKS), 2)])
        for cores in (1, 2):
            report(model, large, cores)


if __name__ == "__main__":
    main()
