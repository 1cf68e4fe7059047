"""Measured matrices that come without readings."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
from scipy.io import loadmat

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.types import Floats
from prismless.datasets.catalog import Files
from prismless.files.formats.imec import imec_calibration
from prismless.instruments.instrument import Instrument

_VISIBLE_NM = np.arange(400.0, 701.0)


def best_filters(files: Files) -> Instrument:
    def curves(part: str) -> Floats:
        nm, *columns = pd.read_excel(files[f"Spec_{part}.xlsx"], header=None).to_numpy(float).T
        return np.array([np.interp(_VISIBLE_NM, nm, column) for column in columns])

    # The camera's curve is a quantum efficiency, and photons per unit of energy grow with the wavelength.
    camera = curves("VH310G2")[0] * _VISIBLE_NM * curves("Lens")[0] * curves("BPFilter")[0]
    return Instrument(curves("Filters16") / 100 * camera, wavelength=_VISIBLE_NM)


def photodiodes(files: Files) -> Instrument:
    """The file has no axis: steps of 1 nm from 400 nm are assumed."""
    return Instrument(np.loadtxt(files["response_matrix.txt"]), wavelength=_VISIBLE_NM)


def imec(files: Files) -> Instrument:
    (path,) = files.values()
    response = imec_calibration(ElementTree.parse(path).getroot())["response"]
    return Instrument(response[:, (response["wavelength"] >= 600) & (response["wavelength"] <= 875)])


def nir_filters(files: Files) -> Instrument:
    return Instrument(loadmat(files["newF.mat"])["newF"], wavelength=np.arange(1000.0, 1657.0))


def imspoc(files: Files) -> Instrument:
    axis = SpectralAxis.in_units(np.load(files["central_wavenumbers.npy"]), "um-1")
    return Instrument(np.load(files["data.npy"]), wavenumber=axis.values)
