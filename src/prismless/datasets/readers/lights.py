"""Libraries of light sources."""

import re
import warnings

import numpy as np
import pandas as pd

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.resample import resample
from prismless.arrays.types import Floats
from prismless.datasets.catalog import Files
from prismless.datasets.readers.common import Library, covering, csv_columns, merged_groups
from prismless.datasets.synthetic import min_to_max

_LAMP_NM = np.arange(380.0, 896.0)
_LEAST_PEAK_IN_RANGE = 0.5  # below it, a lamp is an ultraviolet one
_FAINTEST_ON_AXIS = 0.01
_SAME_LIGHT = 0.05  # any further, and chains of neighbours join dozens of different white LEDs


def lamps(files: Files, axis: SpectralAxis, seed: int) -> Library:
    table = files.get("lamps_and_leds.csv")
    nm, everywhere, names = csv_columns(table) if table else _from_r_packages(files)
    # Names run maker, series, details, and one series shares its phosphors or its dies.
    series = [".".join(re.split("[._]", name)[:2]) for name in names]
    groups = merged_groups(series, everywhere, _SAME_LIGHT)
    bands = covering(SpectralAxis(nm), axis)
    inside = everywhere[:, bands]
    lit = (np.ptp(inside, axis=1) > 0) & (inside.max(axis=1) >= _FAINTEST_ON_AXIS * everywhere.max(axis=1))
    return min_to_max(resample(inside[lit], SpectralAxis(nm[bands]), axis, "density")), groups[lit]


def tm30(files: Files, axis: SpectralAxis, seed: int) -> Library:
    sources = pd.read_csv(files["IESTM30_15_Sinfo.txt"], skipinitialspace=True)
    table = np.loadtxt(files["IESTM30_15_Sspds.dat"], delimiter=",", unpack=True)
    measured = ~sources["category"].isin(["Model", "Theoretical"])
    spectra = table[1:][measured]
    # One product's samples are numbered (1), (2), ..., and one LED engine's settings follow its wavelengths.
    # The numbers of the anonymous LEDs, though, stand for different products.
    products = [
        name if name.startswith("LED") else re.sub(r" \(\d\)|(?<=\d{3}\)).*", "", name)
        for name in sources["name"][measured]
    ]
    on_axis = resample(spectra, SpectralAxis(table[0]), axis, "density")
    peaks = on_axis.max(axis=1, keepdims=True)
    return on_axis / np.where(peaks > 0, peaks, 1), merged_groups(products, spectra, _SAME_LIGHT)


def _from_r_packages(files: Files) -> tuple[Floats, Floats, list[str]]:
    import rdata

    spectra = {}
    for kind in ("lamp", "led"):
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about unknown R classes
            collection = rdata.read_rda(files[f"{kind}s-mspct.rda"])[f"{kind}s.mspct"]
        for name, lamp in collection.items():
            nm, power = (np.asarray(lamp[column], float) for column in ("w.length", "s.e.irrad"))
            spectrum = np.interp(_LAMP_NM, nm, power).clip(0) / power.max()
            if nm[0] <= _LAMP_NM[0] and _LAMP_NM[-1] <= nm[-1] and spectrum.max() >= _LEAST_PEAK_IN_RANGE:
                spectra[f"{kind}:{name}"] = spectrum
    return _LAMP_NM, np.array(list(spectra.values())), list(spectra)
