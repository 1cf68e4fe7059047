"""The two cameras that come with pairs and no matrix."""

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy.io import loadmat
from scipy.optimize import nnls

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.rows import unit_rows
from prismless.arrays.types import Floats
from prismless.datasets.catalog import Files
from prismless.datasets.readers.common import paired

_MATERIALS = {"cotton": "cotton", "nylon": "nylon", "paper": "paper", "poly": "polyester"}
_LEDS_NM = np.array([438, 458, 479, 508, 533, 596, 628, 657, 778])
_DARK_NM = (685, 715)  # no LED shines here
_LED_CORE_NM = 8  # under half the least spacing
_LIT_SHARE = 0.15


def textiles(files: Files) -> xr.Dataset:
    spectra = [np.loadtxt(files[f"{stem}.txt"]) for stem in _MATERIALS]
    readings = [np.loadtxt(files[f"{stem}_resp.txt"], delimiter=",") for stem in _MATERIALS]
    groups = np.repeat(list(_MATERIALS.values()), [len(rows) for rows in spectra])
    return paired(
        SpectralAxis(np.arange(400.0, 701.0, 10.0)), np.vstack(spectra), np.vstack(readings), groups
    )


def rainbow(files: Files) -> xr.Dataset:
    nm = loadmat(files["waven.mat"])["waven"].ravel()
    spectra = loadmat(files["train_label.mat"])["train_label"]
    readings = loadmat(files["train_data.mat"])["train_data"].mean(axis=2)
    # Besides whole pairs that repeat, one image has a copy of its neighbour's reference.
    first = np.sort(np.unique(spectra, axis=0, return_index=True)[1])
    spectra, readings = spectra[first], readings[first]
    spectra = spectra - np.median(
        spectra[:, (_DARK_NM[0] <= nm) & (nm <= _DARK_NM[1])], axis=1, keepdims=True
    )
    lit = ["+".join(map(str, _LEDS_NM[row])) for row in _lit(nm, spectra)]
    return paired(SpectralAxis(nm), spectra, readings, lit)


def _lit(nm: Floats, spectra: Floats) -> NDArray[np.bool_]:
    """(sample, LED). The LEDs overlap, so each spectrum is unmixed into the purest example of each."""
    near = np.abs(nm - _LEDS_NM[:, None]) < _LED_CORE_NM
    purest = spectra[(near @ unit_rows(spectra).T ** 2).argmax(axis=1)]
    shapes = purest / purest.max(axis=1, keepdims=True)
    levels = np.array([nnls(shapes.T, spectrum)[0] for spectrum in spectra])
    return levels >= _LIT_SHARE * levels.max(axis=1, keepdims=True)
