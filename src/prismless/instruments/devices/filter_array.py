"""An array of thin-film filters, and the search for one with low mutual coherence."""

import numpy as np

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.rows import unit_rows
from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Floats
from prismless.errors import InputError
from prismless.instruments.instrument import MAX_CHANNELS, Instrument
from prismless.optics.materials import indices
from prismless.optics.transfer_matrix import Power, stack_power

MODEL = "thin_film"
THINNEST_NM, THICKEST_NM = 50.0, 300.0
FEWEST_LAYERS, MOST_LAYERS = 19, 24
# From the air to a fused-silica substrate. A filter with fewer layers ends in thicknesses of 0.
MATERIALS = ["Si3N4", "SiO2"] * (MOST_LAYERS // 2)
PAPER_AXIS = SpectralAxis(np.arange(500.0, 850.0))
_TRANSPARENT_NM = (250.0, 5500.0)


def thin_film(
    seed: int = 0, filters: int = 36, *, axis: SpectralAxis = PAPER_AXIS, rounds: int = 100
) -> Instrument:
    """Make an array of thin-film filters, as Kim, Park and Lee do (Sensors 20, 594, 2020).

    Parameters
    ----------
    seed : int
        Seeds the random stacks of Si3N4 and SiO2.
    filters : int
        How many filters the array has.
    axis : SpectralAxis
        The bands. By default they are 500 to 849 nm in steps of 1 nm.
    rounds : int
        Each round offers every filter new thicknesses, and keeps those that make it less like the others.

    Returns
    -------
    Instrument
    """
    rng = named_rng(seed, "thin_film")
    thickness = random_stacks(filters, rng)
    rows = unit_rows(transmission(thickness, axis).transmittance)
    for _ in range(rounds):
        offered = rng.uniform(THINNEST_NM, THICKEST_NM, thickness.shape) * (thickness > 0)
        for number, row in enumerate(unit_rows(transmission(offered, axis).transmittance)):
            others = np.delete(rows, number, axis=0)
            if (others @ row).max(initial=0) < (others @ rows[number]).max(initial=0):
                rows[number], thickness[number] = row, offered[number]
    return from_layers(thickness, axis)


def random_stacks(count: int, rng: np.random.Generator) -> Floats:
    """(filter, layer) thicknesses in nm."""
    if not 1 <= count <= MAX_CHANNELS:
        raise InputError(f"the number of filters must be from 1 to {MAX_CHANNELS}; it is {count}")
    present = np.arange(MOST_LAYERS) < rng.integers(FEWEST_LAYERS, MOST_LAYERS + 1, (count, 1))
    return rng.uniform(THINNEST_NM, THICKEST_NM, present.shape) * present


def transmission(
    thickness: Floats, axis: SpectralAxis, angle_deg: float = 0.0, gradient: bool = False
) -> Power:
    if axis.nm.min() < _TRANSPARENT_NM[0] or axis.nm.max() > _TRANSPARENT_NM[1]:
        raise InputError("Si3N4/SiO2 filters are modelled over {:g}-{:g} nm only".format(*_TRANSPARENT_NM))
    media = indices(["air", *MATERIALS, "SiO2"], axis.nm)
    return stack_power(media, thickness, axis.nm, angle_deg, gradient=gradient)


def from_layers(thickness: Floats, axis: SpectralAxis) -> Instrument:
    """The instrument that these (filter, layer) thicknesses make."""
    import xarray as xr

    physics = xr.Dataset(
        {"thickness": (("channel", "layer"), thickness, {"units": "nm"})}, attrs={"model": MODEL}
    )
    response = transmission(thickness, axis).transmittance * axis.widths
    return Instrument(xr.DataArray(response, axis.coords(), ("channel", "band")), physics=physics)
