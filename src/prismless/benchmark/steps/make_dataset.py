"""Splitting a dataset. Methods read the training file only, and no fold of it holds its own test spectra."""

from typing import Any

import numpy as np
import xarray as xr

from prismless.benchmark.job import Job
from prismless.benchmark.spectra import load_spectra
from prismless.datasets.splits import Split, split
from prismless.errors import InputError
from prismless.instruments.instrument import Instrument
from prismless.instruments.pairs import prediction_errors


def run(job: Job, spec: dict[str, Any], seed: int) -> None:
    instrument = Instrument.from_dataset(job.read("instrument"))
    dataset = load_spectra(spec, instrument, seed)
    if dataset.sizes.get("channel", instrument.channels) != instrument.channels:
        raise InputError(
            f"{spec['path']}: the readings have {dataset.sizes['channel']} channels, "
            f"but the instrument has {instrument.channels}"
        )
    splits = split(dataset, spec["folds"], seed)
    folds = []
    for parts in splits:
        folds.append(_training(instrument, dataset, parts, spec["calibration"]))
        job.progress("calibrating", len(folds) / len(splits))
    job.write_folds("training", folds)

    test = dataset.isel(sample=np.concatenate([parts.test for parts in splits]))
    test["fold"] = ("sample", np.repeat(np.arange(len(splits)), [len(parts.test) for parts in splits]))
    if "measurement" in test:
        devices = [Instrument.from_dataset(fold) for fold in folds]
        spectra, readings = dataset["spectrum"].values, dataset["measurement"].values
        errors = [
            prediction_errors(device, spectra[parts.test], readings[parts.test])
            for device, parts in zip(devices, splits, strict=True)
        ]
        test["calibration_error"] = ("sample", np.concatenate(errors), {"units": "1"})
        test["fitted_response"] = (("channel", "band"), devices[0].response, {"units": "1"})
    sizes = {part: len(getattr(splits[0], part)) for part in ("train", "validation", "test")}
    nonzero = float(np.count_nonzero(dataset["spectrum"].values, axis=1).mean())
    job.write("test", test.assign_attrs(sizes, folds=len(splits), nonzero=nonzero))


def _training(
    instrument: Instrument, dataset: xr.Dataset, parts: Split, options: dict[str, Any]
) -> xr.Dataset:
    known = dataset.isel(sample=np.concatenate([parts.train, parts.validation]))
    spectra, groups = known["spectrum"].values, np.unique(known["group"].values, return_inverse=True)[1]
    variables: dict[str, Any] = {
        "spectrum": known["spectrum"].variable,
        "scored": known["scored"].variable,
        "group": ("sample", groups),
        "validation": ("sample", np.arange(len(spectra)) >= len(parts.train)),
    }
    if "measurement" in known:
        readings = known["measurement"].values
        if options["fit"] != "none":
            from prismless.instruments.calibration.from_pairs import calibrate, held_out_readings

            calibrated = calibrate(instrument, spectra, readings, groups, **options)
            instrument, readings = (
                calibrated,
                held_out_readings(instrument, calibrated, spectra, readings, groups),
            )
        variables["measurement"] = (("sample", "channel"), readings, known["measurement"].attrs)
    return instrument.to_dataset().assign(variables)
