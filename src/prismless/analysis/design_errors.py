"""Scoring a designed filter array on spectra that its design did not see."""

import numpy as np
import xarray as xr

from prismless import datasets
from prismless.arrays.axis import SpectralAxis
from prismless.arrays.rows import rms
from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Floats
from prismless.instruments.devices.filter_array import thin_film
from prismless.instruments.instrument import Instrument
from prismless.instruments.scenarios import Scenario
from prismless.model.fitting import fit

_BUILDS = 8


def hold_out(library: xr.Dataset, axis: SpectralAxis, seed: int) -> tuple[Floats, Floats]:
    """The spectra to design for, and a sixth to score on."""
    dataset = datasets.from_user(library, axis, seed=seed)
    (split,) = datasets.split(dataset, seed=seed)
    spectra = dataset["spectrum"].values
    return spectra[np.concatenate([split.train, split.validation])], spectra[split.test]


def errors_beside_search(
    designed: Instrument, training: Floats, held_out: Floats, snr_db: float, tolerance_nm: float, seed: int
) -> dict[str, float]:
    """The errors of a designed array and of one of its size from the search for low coherence."""
    arrays = {"designed": designed, "low coherence": thin_film(seed, designed.channels, axis=designed.axis)}
    return {
        name: _error_as_built(array, training, held_out, snr_db, tolerance_nm, seed)
        for name, array in arrays.items()
    }


def _error_as_built(
    instrument: Instrument, training: Floats, held_out: Floats, snr_db: float, tolerance_nm: float, seed: int
) -> float:
    """Mean RMSE of `wiener` over several builds within the tolerance, each read with the nominal matrix."""
    scenario, rng = Scenario(thickness_tolerance_nm=tolerance_nm), named_rng(seed, "sweep")

    def readings(spectra: Floats) -> Floats:
        parts = np.array_split(spectra, min(_BUILDS, len(spectra)))
        return np.concatenate(
            [scenario.readings(instrument, part, snr_db, rng, "readings") for part in parts]
        )

    model = fit("wiener", instrument, training, readings(training), seed=seed, calibrate=False)
    return float(rms(model.reconstruct(readings(held_out))["spectrum"].values - held_out).mean())
