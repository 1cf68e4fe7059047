"""Training, validation and test parts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.groups import deal
from prismless.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

_PARTS = 6


@dataclass(frozen=True, eq=False)
class Split:
    """Indices along `sample`."""

    train: NDArray[np.intp]
    validation: NDArray[np.intp]
    test: NDArray[np.intp]


def split(dataset: xr.Dataset, folds: int = 1, seed: int = 0) -> list[Split]:
    """Divide a dataset into samples for training, validation and testing.

    Parameters
    ----------
    dataset : xarray.Dataset
        As `load` gives it.
    folds : int
        With 1, there is one random 4:1:1 split. It ignores groups, as the paper does, unless the dataset has
        the attribute `keep_groups`. With more, groups stay whole and every sample is tested once.
    seed : int
        Seeds the division.

    Returns
    -------
    list of Split
        One for each fold.
    """
    if folds != 1 and folds < 3:
        raise InputError(f"folds must be 1, or at least 3 so that each can validate and train; it is {folds}")
    return [
        Split(*map(np.flatnonzero, (role > 1, role == 1, role == 0))) for role in _roles(dataset, folds, seed)
    ]


def tested(dataset: xr.Dataset, folds: int = 1, seed: int = 0) -> list[NDArray[np.intp]]:
    """The test parts of `split`. Two folds are enough here, since `fit` finds its own validation part."""
    return [np.flatnonzero(role == 0) for role in _roles(dataset, folds, seed)]


def _roles(dataset: xr.Dataset, folds: int, seed: int) -> list[NDArray[np.intp]]:
    """For each fold, 0 for its test samples, 1 for its validation samples and more for the others."""
    groups = np.arange(dataset.sizes["sample"])
    if "group" in dataset and (folds > 1 or dataset.attrs.get("keep_groups")):
        groups = np.unique(dataset["group"].values, return_inverse=True)[1]
    count = groups.max() + 1
    parts = folds if folds > 1 else int(np.clip(count, 3, _PARTS))
    if count < parts:
        raise InputError(f"{count} groups of spectra are too few to split into {parts} parts")
    part = deal(groups, parts, seed)
    # Counting back from the last part keeps the largest group in training when there is one split.
    return [(parts - 1 - part - fold) % parts for fold in range(folds)]
