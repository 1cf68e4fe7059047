"""What a case's first fold has learned: dictionaries, learning curves and the calibration."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from prismless.arrays.netcdf import own_dimensions
from prismless.arrays.rows import evenly, rms
from prismless.benchmark.columns import DICTIONARY_FIT
from prismless.benchmark.job import Job, Skipped, read_folds, read_result
from prismless.benchmark.spectra import instrument_of
from prismless.instruments.instrument import Instrument
from prismless.methods import registry
from prismless.methods.dictionaries import dictionary_of, representation_error
from prismless.model import storage
from prismless.model.fitted import read_levels
from prismless.model.model import Model

_FITTED_SPECTRA = 24


def run(job: Job, methods: dict[str, str], **case: Any) -> None:
    fits: list[dict[str, Any]] = []
    for method in methods.values():
        registry.resolve(method)
    try:
        found = _inspect(job, methods, fits)
    except Skipped as reason:
        found = xr.Dataset(attrs={"skipped": str(reason)})
    job.write("inspection", found)
    job.write_table("dictionary_fit", pd.DataFrame([case | fit for fit in fits], columns=DICTIONARY_FIT))


def _inspect(job: Job, methods: dict[str, str], fits: list[dict[str, Any]]) -> xr.Dataset:
    given, test = instrument_of(job.read("instrument")), job.read("test")
    instrument = given or Instrument.from_dataset(job.read_folds("training")[0])
    unseen = test["spectrum"].values[test["fold"].values == 0]
    unseen = unseen[evenly(len(unseen), _FITTED_SPECTRA)]
    arrays: dict[str, np.ndarray] = {}
    for method, model_file, tuning_file in zip(
        methods, job.inputs["models"], job.inputs["tunings"], strict=True
    ):
        try:
            model = storage.from_dataset(Model, read_folds(model_file)[0])
        except Skipped:
            continue
        model = replace(model, levels=read_levels(read_result(tuning_file)["levels"].values[0, -1]))
        arrays |= {
            f"{method}.{key}": values for key, values in model.state.items() if key.startswith("history.")
        }
        if (atoms := dictionary_of(model)) is not None:
            by_peak = np.abs(atoms).argmax(axis=0).argsort(kind="stable")
            arrays[f"{method}.dictionary"] = atoms.T[by_peak] if model.learned_from_spectra else atoms.T
            error = np.mean(representation_error(model, unseen) / rms(unseen))
            fits.append({"method": method, "atoms": atoms.shape[1], "relative_l2": error, "n": len(unseen)})
    found = instrument.to_dataset().assign(
        {key: (own_dimensions(key, values), values, {"units": "1"}) for key, values in arrays.items()}
    )
    if given and "fitted_response" in test:
        from prismless.instruments.calibration.interface import calibrate

        pairs = (test[name].values for name in ("spectrum", "measurement", "group"))
        whole = calibrate(instrument, *pairs, fit="matrix")
        found["fitted_response"] = test["fitted_response"].variable
        found["fitted_matrix"] = (("channel", "band"), whole.response, {"units": "1"})
    return found
