"""Array aliases, and the checked conversion of users' numbers."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from prismless.errors import InputError

Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]


def real_array(values: ArrayLike, what: str) -> Floats:
    """`values` as floats. Single precision is kept, and masked entries become NaN."""
    try:
        array: Any = np.ma.asarray(values)
        if np.iscomplexobj(array):
            raise TypeError("it is complex")
        precision = np.float32 if array.dtype == np.float32 else np.float64
        return array.astype(precision, copy=False).filled(np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be an array of real numbers: {error}") from None


def finite_array(values: ArrayLike, what: str) -> Floats:
    """A float64 copy of `values`, refused if it is empty or holds NaN or infinity."""
    array = np.array(real_array(values, what), dtype=np.float64, order="C")
    if array.size == 0:
        raise InputError(f"{what} is empty")
    if not np.isfinite(array).all():
        place = [int(index) for index in np.argwhere(~np.isfinite(array))[0]]
        raise InputError(f"{what} has {array[tuple(place)]} at index {place}")
    return array
