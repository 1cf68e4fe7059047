"""An instrument that has only axes and labels, for reading data before there is a matrix."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.types import real_array
from prismless.errors import InputError
from prismless.instruments.instrument import Instrument, given_axis


def placeholder(axis: SpectralAxis, readings: Any, what: str = "measurements") -> Instrument:
    """Ones, for the channels of `readings`: their dimension `channel`, or else their last."""
    if isinstance(readings, xr.Dataset):
        readings = readings.get("measurement", np.zeros(1))
    if isinstance(readings, pd.DataFrame | pd.Series):
        labels = readings.axes[-1].to_numpy()
    elif isinstance(readings, xr.DataArray) and readings.ndim:
        others = [name for name in readings.dims if name != "sample"] or ["sample"]
        labels = readings["channel" if "channel" in others else others[-1]].values
    else:
        labels = np.arange(np.atleast_1d(real_array(readings, what)).shape[-1])
    return Instrument(
        xr.DataArray(np.ones((len(labels), len(axis))), axis.coords(), ("channel", "band")), channel=labels
    )


def placeholder_for(
    spectra: Any, measurements: Any, wavelength: Any = None, wavenumber: Any = None
) -> Instrument:
    """The placeholder for pairs, on the bands that are given or else on those of the spectra."""
    if wavelength is None and wavenumber is None and not hasattr(spectra, "coords"):
        raise InputError("without an instrument, give the spectra's wavelength (nm) or wavenumber (cm-1)")
    return placeholder(given_axis(spectra, wavelength, wavenumber), measurements)
