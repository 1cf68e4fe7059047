"""Small operations on the rows of an array."""

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.types import Floats


def rms(values: Floats) -> Floats:
    """Root mean square along the last axis."""
    return np.sqrt(dots(values, values) / np.shape(values)[-1])


def dots(left: Floats, right: Floats) -> Floats:
    """The inner product of each pair of rows."""
    return np.einsum("...i,...i", left, right)


def unit_rows(rows: Floats) -> Floats:
    """Rows of unit norm. Empty ones stay empty."""
    norms = np.linalg.norm(rows, axis=-1, keepdims=True)
    return rows / np.where(norms > 0, norms, 1)


def second_moment(rows: Floats) -> Floats:
    return rows.T @ rows / len(rows)


def zeroed(rows: Floats) -> Floats:
    """`rows`, with zeros for each one that is not finite."""
    return np.where(np.isfinite(rows).all(axis=1, keepdims=True), rows, 0.0)


def evenly(count: int, most: int | None, down: bool = False) -> NDArray[np.intp]:
    """At most `most` of `count` indices, evenly spread. They are rounded to the nearest, or `down`."""
    places = np.linspace(0, count - 1, min(count, most or count))
    return (places if down else places.round()).astype(np.intp)
