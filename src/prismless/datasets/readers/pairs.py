"""The form in which readers hand over real readings with their reference spectra."""

import xarray as xr
from numpy.typing import ArrayLike

from prismless.arrays.axis import SpectralAxis


def paired(axis: SpectralAxis, spectra: ArrayLike, readings: ArrayLike, groups: ArrayLike) -> xr.Dataset:
    return xr.Dataset(
        {"spectrum": (("sample", "band"), spectra), "measurement": (("sample", "channel"), readings)},
        coords={"group": ("sample", groups), **axis.coords()},
    )
