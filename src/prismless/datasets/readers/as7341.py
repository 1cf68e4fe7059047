"""The ams AS7341 in an integrating sphere."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.io import loadmat

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.resample import resample
from prismless.datasets.catalog import Files
from prismless.datasets.readers.common import paired
from prismless.instruments.instrument import Instrument

# The steps of the maker's curves, over the range of the references.
_AXIS = SpectralAxis(np.arange(380.0, 801.0, 2.0))
# The gain at which each curve was taken. The sensor's tenth channel, NIR, has no curve.
_GAINS = {
    "F1": 512,
    "F2": 512,
    "F3": 512,
    "F4": 512,
    "F5": 512,
    "F6": 512,
    "F7": 256,
    "F8": 256,
    "Clear": 256,
}
# Each filter is specified within this of its nominal centre: F1 at 405-425 nm, F2 at 435-455 nm, and so on
# (https://wiki.dfrobot.com/AS7341_Visible_Light_Sensor_SKU_SEN0365). Any value within it is taken to be as
# likely as any other. That page gives no tolerance for the channels' gains.
_CENTRE_TOLERANCE_NM = 10.0
_SETTINGS = ("R", "G", "B", "W", "RB", "RG", "GB", "GW", "RGB", "RGBW")
_FILLED_FRAMES = 99


def typical(files: Files) -> Instrument:
    table = pd.read_excel(files["Typical_AS7341_filters.xlsx"], header=1, index_col=0)
    curves = [table.loc[_AXIS.values, f"{name.upper()} - {gain}x"] / gain for name, gain in _GAINS.items()]
    response, stated = np.array(curves) * _AXIS.widths, {"channel_shift": _CENTRE_TOLERANCE_NM / 3**0.5}
    return Instrument(response, wavelength=_AXIS.values, channel=list(_GAINS), uncertainty=stated)


def pairs(files: Files, diffuser: str = "") -> xr.Dataset:
    spectra, readings = [], []
    for setting in _SETTINGS:
        nm, _, power = np.loadtxt(files[f"{setting}_100{diffuser}_S.txt"], skiprows=1, unpack=True)
        spectra.append(resample(power, SpectralAxis(nm), _AXIS))
        frames = loadmat(files[f"{setting}_100{diffuser}-100_amostras.mat"])["buffer_sensor_values"]
        readings.append(frames[:_FILLED_FRAMES, : len(_GAINS)].mean(axis=0))
    result = paired(_AXIS, spectra, readings, list(_SETTINGS))
    result["spectrum"].attrs["units"] = "mW nm-1"
    return result
