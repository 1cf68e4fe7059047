"""What the readers share. A library is spectra (sample, band) on an axis, with their groups."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.rows import unit_rows
from prismless.arrays.types import Floats

Library = tuple[Floats, NDArray[np.str_]]


def covering(source: SpectralAxis, target: SpectralAxis) -> slice:
    """The bands of `source` that overlap `target`. If none do, all, which `resample` then refuses."""
    edges = SpectralAxis(target.edges, target.kind).expressed_as(source.kind)
    reach = 0.499 * source.widths
    inside = np.flatnonzero((source.values + reach > edges.min()) & (source.values - reach < edges.max()))
    return slice(inside[0], inside[-1] + 1) if len(inside) else slice(None)


def csv_columns(path: Path) -> tuple[Floats, Floats, list[str]]:
    import pandas as pd

    table = pd.read_csv(path, index_col=0)
    return table.index.to_numpy(float), table.to_numpy(float).T, list(table.columns)


def merged_groups(names: Sequence[str], spectra: Floats, within: float) -> NDArray[np.str_]:
    """Groups that join spectra of one name, and any two that at unit norm are less than `within` apart."""
    from scipy.sparse.csgraph import connected_components

    labels, shapes = np.array(names), unit_rows(spectra)
    joined = (shapes @ shapes.T > 1 - within**2 / 2) | (labels[:, None] == labels)
    components = connected_components(joined, directed=False)[1]
    return labels[np.unique(components, return_index=True)[1]][components]


def paired(axis: SpectralAxis, spectra: ArrayLike, readings: ArrayLike, groups: ArrayLike) -> xr.Dataset:
    """Real readings with their reference spectra."""
    return xr.Dataset(
        {"spectrum": (("sample", "band"), spectra), "measurement": (("sample", "channel"), readings)},
        coords={"group": ("sample", groups), **axis.coords()},
    )
