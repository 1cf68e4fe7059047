"""Which spectra belong together, and the one way in which groups are divided into parts."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from prismless.arrays.rows import unit_rows
from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Floats
from prismless.errors import InputError

Numbers = NDArray[np.intp]
# A reference spectrometer repeats a shape to better than this. Different samples seldom come as close.
_REPEAT = 0.01
_IDENTICAL = 1e-6
# A random projection onto this many directions keeps distances to about an eighth.
_DIRECTIONS = 32


def labels_of(spectra: Any, groups: ArrayLike | None = None) -> ArrayLike | None:
    """`groups`, or else the `group` of xarray spectra."""
    if groups is None and hasattr(spectra, "coords"):
        return getattr(spectra, "variables", spectra.coords).get("group")
    return groups


def group_numbers(spectra: Floats, labels: ArrayLike | None = None) -> Numbers:
    """0, 1, 2, ... in order of first appearance. Spectra of one label or of one shape share a number.

    Without labels, shapes that agree within 1% are taken for repeats of one sample.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first = _first_alike(spectra, _REPEAT if labels is None else _IDENTICAL)
    names = first if labels is None else np.asarray(labels).ravel().astype(str)
    if len(names) != len(spectra):
        raise InputError(f"there are {len(names)} group labels for {len(spectra)} spectra")
    _, starts, members = np.unique(names, return_index=True, return_inverse=True)
    ends = np.tile(np.arange(len(first)), 2), np.concatenate([first, starts[members]])
    links = coo_array((np.ones(2 * len(first)), ends), shape=(len(first),) * 2)
    return connected_components(links, directed=False)[1].astype(np.intp)


def deal(groups: Numbers, parts: int, seed: int = 0) -> Numbers:
    """Each sample's part. The largest groups go first, each whole to the part that is smallest so far."""
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    shuffled = named_rng(seed, "split").permutation(len(sizes))
    part_of, filled = np.empty_like(sizes), np.zeros(parts)
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        part_of[group] = filled.argmin()
        filled[part_of[group]] += sizes[group]
    return part_of[groups]


def _first_alike(spectra: Floats, distance: float) -> Numbers:
    """Each spectrum's leader: the first one of nearly its shape. So a gradual series forms no chain."""
    from scipy.spatial import KDTree

    directions = named_rng("groups").standard_normal((spectra.shape[1], _DIRECTIONS))
    shapes = unit_rows(spectra / (np.abs(spectra).max() or 1)) @ directions / _DIRECTIONS**0.5
    tree, first = KDTree(shapes), np.full(len(shapes), len(shapes))
    for row, shape in enumerate(shapes):
        if first[row] > row:
            np.minimum.at(first, tree.query_ball_point(shape, distance), row)
    return first
