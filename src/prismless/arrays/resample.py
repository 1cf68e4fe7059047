"""Moving spectra between axes, keeping the area of fine lines and extrapolating nothing."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike

from prismless.arrays.axis import NM_TIMES_PER_CM, SpectralAxis, bands_last
from prismless.arrays.labels import matching
from prismless.arrays.types import Flags, Floats, finite_array
from prismless.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

Quantity = Literal["density", "ratio"]


def resample(
    values: Floats, source: SpectralAxis, target: SpectralAxis, quantity: Quantity | None = None
) -> Floats:
    """The mean of each row of `values` over each band of `target`.

    Between nm and cm-1 a density takes the Jacobian and a ratio does not, so `quantity` is needed there.
    """
    from scipy.interpolate import PchipInterpolator

    if source.matches(target):
        return values
    if source.kind != target.kind:
        if quantity not in ("density", "ratio"):
            raise InputError(
                f"converting {source.units} to {target.units} depends on whether the spectra are a "
                "'density' (such as radiance) or a 'ratio' (such as reflectance): give their quantity"
            )
        if quantity == "density":
            values = values * source.values**2 / NM_TIMES_PER_CM
        source = SpectralAxis(source.expressed_as(target.kind), target.kind)
    order = slice(None, None, 1 if source.values[0] < source.values[-1] else -1)
    edges = source.edges[order]
    if not covered(source, target).all():
        raise InputError(f"the spectra have {source}, which does not cover the instrument's {target}")
    area = np.cumulative_sum((values * source.widths)[..., order], axis=-1, include_initial=True)
    limits = np.clip(target.edges, edges[0], edges[-1])
    # A monotone interpolant of the running area cannot ring below zero beside a sharp line.
    with np.errstate(over="ignore"):  # its slopes are harmonic means, and far tails are nearly zero
        return np.diff(PchipInterpolator(edges, area, axis=-1)(limits), axis=-1) / np.diff(limits)


def covered(source: SpectralAxis, target: SpectralAxis) -> Flags:
    """Which bands of `target` have their centres within the bands of `source`."""
    edges = SpectralAxis(source.expressed_as(target.kind), target.kind).edges
    return (edges.min() < target.values) & (target.values < edges.max())


def by_band(frame: pd.DataFrame, axis: SpectralAxis, what: str) -> pd.DataFrame:
    """The frame with its columns in the order of `axis`, if they are headed by numbers."""
    complaint = f"{what}: the columns are headed by other numbers than the instrument's {axis}"
    return frame.iloc[:, matching(frame.columns.to_numpy(), axis.values, complaint)]


def spectra_on(axis: SpectralAxis, spectra: ArrayLike | xr.Dataset, what: str = "spectra") -> Floats:
    """Users' spectra as (sample, band) on `axis`. xarray objects are resampled; arrays must match."""
    import pandas as pd
    import xarray as xr

    if isinstance(spectra, pd.Series):
        spectra = spectra.to_frame().T
    if isinstance(spectra, pd.DataFrame):
        spectra = by_band(spectra, axis, what)
    if isinstance(spectra, xr.Dataset):
        if "spectrum" not in spectra:
            raise InputError(f"{what}: the dataset has no variable `spectrum`")
        spectra = spectra["spectrum"]
    if isinstance(spectra, xr.DataArray):
        spectra = bands_last(spectra)
        if (source := SpectralAxis.of(spectra)) is not None:
            spectra = resample(finite_array(spectra, what), source, axis, spectra.attrs.get("quantity"))
    values = finite_array(spectra, what)
    if values.shape[-1:] != (len(axis),):
        raise InputError(f"{what} have shape {values.shape}, but the instrument has {axis}; samples are rows")
    return values.reshape(-1, len(axis))
