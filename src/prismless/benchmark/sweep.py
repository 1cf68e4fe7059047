"""Scoring a designed filter array on spectra that its design did not see."""

import numpy as np
import xarray as xr

from prismless import datasets
from prismless.arrays.axis import SpectralAxis
from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Floats, rms
from prismless.instruments.instrument import Instrument
from prismless.instruments.scenarios import Scenario
from prismless.methods.fitting import fit

_BUILDS = 8


def hold_out(library: xr.Dataset, axis: SpectralAxis, seed: int) -> tuple[Floats, Floats]:
    """The spectra to design for, and a sixth to score on."""
    dataset = datasets.from_user(library, axis, seed=seed)
    (split,) = datasets.split(dataset, seed=seed)
    spectra = dataset["spectrum"].values
    return spectra[np.concatenate([split.train, split.validation])], spectra[split.test]


def error_as_built(
    instrument: Instrument, training: Floats, held_out: Floats, snr_db: float, tolerance_nm: float, seed: int
) -> float:
    """Mean RMSE of `wiener` over several builds within the tolerance, each read with the nominal matrix."""
    scenario, rng = Scenario(thickness_tolerance_nm=tolerance_nm), named_rng(seed, "sweep")

    def readings(spectra: Floats) -> Floats:
        parts = np.array_split(spectra, min(_BUILDS, len(spectra)))
        return np.concatenate(
            [scenario.readings(instrument, part, snr_db, rng, "readings") for part in parts]
        )

    model = fit("wiener", instrument, training, readings(training), seed=seed)
    return float(rms(model.reconstruct(readings(held_out))["spectrum"].values - held_out).mean())
