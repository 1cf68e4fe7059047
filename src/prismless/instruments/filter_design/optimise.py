"""Designing a filter array for a library of spectra, a noise level and a fabrication tolerance."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.resample import spectra_on
from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Floats
from prismless.errors import InputError
from prismless.instruments.devices.filter_array import (
    MATERIALS,
    PAPER_AXIS,
    THICKEST_NM,
    THINNEST_NM,
    from_layers,
    random_stacks,
    transmission,
)
from prismless.instruments.filter_design.objective import DesignObjective
from prismless.instruments.instrument import Instrument

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

_POOL = 2000
_FIRST_STEP_NM = 8.0
_CLEANEST_DB = 100.0


def design(
    spectra: ArrayLike | xr.Dataset,
    axis: SpectralAxis = PAPER_AXIS,
    filters: int = 36,
    snr_db: float = 50.0,
    tolerance_nm: float = 0.0,
    seed: int = 0,
    progress: Callable[[str, float], None] | None = None,
    steps: int = 1000,
) -> Instrument:
    """Design the Si3N4/SiO2 filter array from whose readings spectra like these are recovered best.

    Parameters
    ----------
    spectra : (sample, band) array or Dataset
        Examples of what the array will measure.
    axis : SpectralAxis
        The array's bands.
    filters : int
        How many filters it has.
    snr_db : float
        The signal-to-noise ratio of its readings.
    tolerance_nm : float
        The standard deviation of each layer's thickness as it is made. The reconstruction is not told of it.
    seed : int
        Seeds the starting stacks.
    progress : callable, optional
        Called with the name of the step and the fraction of it that is done.
    steps : int
        How many gradient steps to take.

    Returns
    -------
    Instrument
        `layer_table` lists its layers.
    """
    import torch

    from prismless.solvers.soap import Soap

    if not (snr_db > -100 and 0 <= tolerance_nm < THINNEST_NM and steps >= 0):
        raise InputError(f"design needs snr_db > -100, 0 <= tolerance_nm < {THINNEST_NM:g} and steps >= 0")
    rng = named_rng(seed, "design")
    thickness = random_stacks(filters, rng)
    objective = DesignObjective(spectra_on(axis, spectra), min(snr_db, _CLEANEST_DB), rng)
    pool = np.vstack([thickness, random_stacks(_POOL, rng)])
    thickness = pool[objective.choose(transmission(pool, axis).transmittance * axis.widths, filters)]

    present = thickness > 0
    adam = Soap(torch.from_numpy(thickness), rotate=False, decay=0)
    scatter = np.zeros(filters)
    for step in range(1, steps + 1):
        response, slopes = _response(thickness, axis)
        if tolerance_nm:
            # One simulated fabrication a step: its misreadings count as noise of each filter.
            made = np.maximum(thickness + tolerance_nm * rng.standard_normal(thickness.shape), 0) * present
            made_response, made_slopes = _response(made, axis)
            weighted_error = (made_response - response) @ objective.moment
            scatter += (np.sum(weighted_error * (made_response - response), axis=1) - scatter) / min(step, 20)
        by_response, by_variance = objective.gradients(response, scatter)
        gradient = np.einsum("flb,fb->fl", slopes, by_response)
        if tolerance_nm:
            gradient += np.einsum(
                "flb,fb->fl", made_slopes - slopes, 2 * by_variance[:, None] * weighted_error
            )
        adam.step(torch.from_numpy(gradient), _FIRST_STEP_NM * (1 - (step - 1) / steps))
        thickness[:] = thickness.clip(THINNEST_NM, THICKEST_NM) * present
        if progress:
            progress("designing", step / steps)
    return from_layers(thickness, axis)


def layer_table(instrument: Instrument) -> pd.DataFrame:
    """List the layers of a thin-film array.

    Parameters
    ----------
    instrument : Instrument
        From `thin_film` or `design`.

    Returns
    -------
    pandas.DataFrame
        One row for each layer of each filter, numbered from the air to the substrate.
    """
    import pandas as pd

    if "thickness" not in instrument.physics:
        raise InputError("only a thin-film array has a layer table")
    thickness = instrument.physics["thickness"].values
    filters, layers = np.nonzero(thickness)
    return pd.DataFrame(
        {
            "filter": instrument.channel[filters],
            "layer": layers + 1,
            "material": np.array(MATERIALS)[layers],
            "thickness_nm": thickness[filters, layers],
        }
    )


def _response(thickness: Floats, axis: SpectralAxis) -> tuple[Floats, Floats]:
    power = transmission(thickness, axis, gradient=True)
    assert power.gradient is not None
    return power.transmittance * axis.widths, power.gradient * axis.widths
