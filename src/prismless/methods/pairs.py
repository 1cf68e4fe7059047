"""What methods that learn from real readings share."""

from collections.abc import Callable

import numpy as np

from prismless.arrays.rows import rms
from prismless.arrays.types import Floats
from prismless.methods.contract import Batch


def size_range(readings: Floats) -> Floats:
    """The root mean squares between which a map that was learned from these readings is trusted."""
    sizes = rms(readings)
    return np.array([sizes.min() / 1.5, sizes.max() * 1.5])


def at_known_sizes(predict: Callable[[Floats], Floats], batch: Batch, sizes: Floats) -> Floats:
    """Spectra for readings at their real size. Beyond `sizes`, the result grows in proportion."""
    size = np.clip(np.ones(len(batch)) if batch.size is None else batch.size, *sizes)[:, None]
    return predict(batch.readings * size) / size
