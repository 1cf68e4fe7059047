"""Matching the labels of channels or samples between two arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Positions that two files round differently still match, within this fraction of the smallest step.
_TOLERANCE = 0.25


def counts(values: NDArray[Any]) -> bool:
    """Whether `values` are 0, 1, 2, ... or 1, 2, 3, ..., in any order."""
    ordered = np.sort(values)
    return values.dtype.kind in "fiu" and ordered[0] in (0, 1) and bool(np.all(np.diff(ordered) == 1))


def order_of(found: NDArray[Any], wanted: NDArray[Any]) -> NDArray[np.intp] | None:
    """The indices that put `found` in the order of `wanted`; None if they are not the same labels."""
    found, wanted = _plain(found), _plain(wanted)
    if found.shape != wanted.shape or found.dtype.kind != wanted.dtype.kind:
        return None
    order = np.argsort(found, kind="stable")[np.argsort(np.argsort(wanted, kind="stable"))]
    if found.dtype.kind == "U":
        return order if (found[order] == wanted).all() else None
    tolerance = _TOLERANCE * np.diff(np.unique(wanted)).min(initial=np.abs(wanted).max())
    same = (counts(found) and counts(wanted)) or (np.abs(found[order] - wanted) <= tolerance).all()
    return order if same else None


def comparable(found: NDArray[Any], wanted: NDArray[Any]) -> bool:
    """Whether both are names or both are positions, so that a difference means something."""
    found, wanted = _plain(found), _plain(wanted)
    return found.dtype.kind == wanted.dtype.kind and not counts(found) and not counts(wanted)


def _plain(labels: NDArray[Any]) -> NDArray[Any]:
    text = np.strings.strip(labels.astype(str))
    try:
        return text.astype(float)
    except ValueError:
        return np.strings.lower(text)
