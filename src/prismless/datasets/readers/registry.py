"""The reader of each name in the catalog."""

from collections.abc import Callable
from functools import partial

import xarray as xr

from prismless.arrays.axis import SpectralAxis
from prismless.datasets.catalog import Files
from prismless.datasets.readers import as7341, cameras, chip, lights, matrices, reflectances, sfpi
from prismless.datasets.readers.common import Library
from prismless.instruments.instrument import Instrument

LIBRARIES: dict[str, Callable[[Files, SpectralAxis, int], Library]] = {
    "usgs": reflectances.usgs,
    "usgs_thermal": reflectances.usgs_thermal,
    "munsell_glossy": reflectances.munsell,
    "munsell_glossy_5nm": reflectances.munsell_5nm,
    "munsell_matt": reflectances.munsell,
    "sfu": reflectances.sfu,
    "plastics": reflectances.plastics,
    "lamps": lights.lamps,
    "tm30": lights.tm30,
}
PAIRS: dict[str, Callable[[Files], xr.Dataset]] = {
    "sfpi_measured": sfpi.pairs,
    "chip": chip.broadband,
    "chip_lasers": chip.lasers,
    "as7341": as7341.pairs,
    "as7341_diffuser1": partial(as7341.pairs, diffuser="_difo1"),
    "as7341_diffuser2": partial(as7341.pairs, diffuser="_difo2"),
    "textiles": cameras.textiles,
    "rainbow": cameras.rainbow,
}
MATRICES: dict[str, Callable[[Files], Instrument]] = {
    "chip": chip.calibration,
    "as7341": as7341.typical,
    "best_filters": matrices.best_filters,
    "photodiodes": matrices.photodiodes,
    "imec": matrices.imec,
    "nir_filters": matrices.nir_filters,
    "imspoc": matrices.imspoc,
}
