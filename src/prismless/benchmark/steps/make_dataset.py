"""Splitting a dataset. Methods read the training file only, and no fold of it holds its own test spectra."""

import hashlib
from typing import Any

import numpy as np
import xarray as xr

from prismless.benchmark.job import Job
from prismless.benchmark.spectra import instrument_of, load_spectra
from prismless.datasets.catalog import CATALOG, DEVICES
from prismless.datasets.loading import fingerprints
from prismless.datasets.splits import tested
from prismless.errors import InputError
from prismless.instruments.instrument import BUILT_IN
from prismless.instruments.pairs import prediction_errors
from prismless.model.examples import Examples, prepare


def run(job: Job, spec: dict[str, Any], seed: int) -> None:
    stored = job.read("instrument")
    instrument = instrument_of(stored)
    dataset = load_spectra(spec, instrument, seed, stored.attrs["device"])
    if instrument and dataset.sizes.get("channel", instrument.channels) != instrument.channels:
        raise InputError(
            f"{spec['path']}: the readings have {dataset.sizes['channel']} channels, "
            f"but the instrument has {instrument.channels}"
        )
    if real := "measurement" in dataset:
        dataset["measurement"] = dataset["measurement"] / spec["readings_per_unit"]
    parts = tested(dataset, spec["folds"], seed)
    known = [dataset.drop_isel(sample=rows) for rows in parts]
    calibrate = spec["calibration"]["fit"] != "none" and spec["calibration"]
    folds = []
    for examples in known if spec["examples"] else [None]:
        readings = None if examples is None else examples.get("measurement")
        folds.append(prepare(instrument, examples, readings, seed, calibrate=calibrate))
        job.progress("calibrating", len(folds) / len(parts))
    job.write_folds("training", [fold.to_dataset() for fold in folds])

    test = dataset.isel(sample=np.concatenate(parts)).assign(
        fold=("sample", np.repeat(np.arange(len(parts)), [len(rows) for rows in parts])),
        mean_spectrum=(("split", "band"), [each["spectrum"].values.mean(axis=0) for each in known]),
    )
    if real and spec["examples"]:
        test = _with_calibration(test, folds)
    about = {
        "train": np.sum(~folds[0].held),
        "validation": folds[0].held.sum(),
        "test": len(parts[0]),
        "folds": len(parts),
        "nonzero": np.count_nonzero(dataset["spectrum"].values, axis=1).mean(),
        "readings": "real" if real else "simulated",
        "given": "matrix" if not spec["examples"] else "pairs" if real else "examples",
        "summary": CATALOG[spec["kind"]].summary if spec["kind"] else "",
    }
    if instrument and stored.attrs["device"] in DEVICES.keys() - set(BUILT_IN):
        # A published matrix is input data too. A computed one follows from the code.
        both = b"".join([test.attrs["data_hash"].encode(), *fingerprints(instrument.response)])
        about["data_hash"] = hashlib.sha256(both).hexdigest()[:16]
    job.write("test", test.assign_attrs(about))


def _with_calibration(test: xr.Dataset, folds: list[Examples]) -> xr.Dataset:
    """With the first fold's matrix, and the error with which each fold's predicts its test readings."""
    test["fitted_response"] = (("channel", "band"), folds[0].instrument.response, {"units": "1"})
    if test.attrs["scale"] == "free":
        return test
    errors = [
        prediction_errors(fold.instrument, part["spectrum"].values, part["measurement"].values)
        for fold, (_, part) in zip(
            folds, test[["spectrum", "measurement", "fold"]].groupby("fold"), strict=True
        )
    ]
    return test.assign(calibration_error=("sample", np.concatenate(errors), {"units": "1"}))
