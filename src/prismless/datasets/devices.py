"""Real devices: their published matrices, and their readings with reference spectra."""

import xarray as xr

from prismless.datasets.catalog import CATALOG, DEVICES, has_matrix
from prismless.datasets.download import read
from prismless.datasets.loading import real_pairs
from prismless.datasets.readers import chip
from prismless.datasets.readers.registry import MATRICES
from prismless.errors import unknown_name
from prismless.instruments.devices.fabry_perot import sfpi
from prismless.instruments.instrument import Instrument


def load_device(name: str) -> Instrument | None:
    """Get a real device's matrix, as its owners give it.

    Parameters
    ----------
    name : str
        Such as "as7341" or "imec".

    Returns
    -------
    Instrument or None
        None if the owners give no matrix. A matrix matches its device's readings only up to a factor.
    """
    if name not in DEVICES:
        raise unknown_name("device", name, DEVICES)
    if not has_matrix(name):
        return None
    return sfpi() if name == "sfpi" else read(DEVICES[name], name, MATRICES[name])


def load_pairs(name: str) -> xr.Dataset:
    """Get a real device's readings with their reference spectra.

    Parameters
    ----------
    name : str
        Such as "as7341" or "textiles".

    Returns
    -------
    xarray.Dataset
        In the form that `load` gives, on the device's own bands.
    """
    names = [key for key, entry in CATALOG.items() if entry.instrument]
    if name not in names:
        raise unknown_name("set of pairs", name, names)
    return real_pairs(name, None)


def chip_calibrations() -> list[Instrument]:
    """Three calibrations of the one chip, whose differences show a real matrix's error."""
    return read(DEVICES["chip"], "chip", lambda files: [chip.calibration(files, run) for run in (1, 2, 3)])
