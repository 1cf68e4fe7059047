"""Difference matrices for smoothness penalties."""

import numpy as np

from prismless.arrays.types import Floats


def second_difference(size: int) -> Floats:
    """The square matrix with 2 on its diagonal and -1 beside it. Its corners pull both ends to zero."""
    return 2 * np.eye(size) - np.eye(size, k=1) - np.eye(size, k=-1)


def difference(size: int, order: int) -> Floats:
    """Differences of an order, with free ends. Order 0 is the identity."""
    return np.diff(np.eye(size), order, axis=0)
