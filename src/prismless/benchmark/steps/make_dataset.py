"""Splitting a dataset. Methods read the training file only, and no fold of it holds its own test spectra."""

from typing import Any

import numpy as np

from prismless.benchmark.job import Job
from prismless.benchmark.spectra import load_spectra
from prismless.datasets.splits import split
from prismless.errors import InputError
from prismless.instruments.instrument import Instrument
from prismless.instruments.pairs import prediction_errors
from prismless.model.examples import prepare


def run(job: Job, spec: dict[str, Any], seed: int) -> None:
    instrument = Instrument.from_dataset(job.read("instrument"))
    dataset = load_spectra(spec, instrument, seed)
    if dataset.sizes.get("channel", instrument.channels) != instrument.channels:
        raise InputError(
            f"{spec['path']}: the readings have {dataset.sizes['channel']} channels, "
            f"but the instrument has {instrument.channels}"
        )
    splits = split(dataset, spec["folds"], seed)
    calibrate = spec["calibration"]["fit"] != "none" and spec["calibration"]
    folds = []
    for parts in splits:
        known = dataset.drop_isel(sample=parts.test)
        folds.append(prepare(instrument, known, known.get("measurement"), seed, calibrate=calibrate))
        job.progress("calibrating", len(folds) / len(splits))
    job.write_folds("training", [fold.to_dataset() for fold in folds])

    test = dataset.isel(sample=np.concatenate([parts.test for parts in splits]))
    test["fold"] = ("sample", np.repeat(np.arange(len(splits)), [len(parts.test) for parts in splits]))
    if "measurement" in test:
        devices = [fold.instrument for fold in folds]
        spectra, readings = dataset["spectrum"].values, dataset["measurement"].values
        errors = [
            prediction_errors(device, spectra[parts.test], readings[parts.test])
            for device, parts in zip(devices, splits, strict=True)
        ]
        test["calibration_error"] = ("sample", np.concatenate(errors), {"units": "1"})
        test["fitted_response"] = (("channel", "band"), devices[0].response, {"units": "1"})
    sizes = {"train": np.sum(~folds[0].held), "validation": folds[0].held.sum(), "test": len(splits[0].test)}
    nonzero = float(np.count_nonzero(dataset["spectrum"].values, axis=1).mean())
    job.write("test", test.assign_attrs(sizes, folds=len(splits), nonzero=nonzero))
