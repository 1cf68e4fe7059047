"""The steps of one method. They call `fit` as a user does, in two halves, so that it learns only once."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from prismless.arrays.seeds import named_rng
from prismless.benchmark.job import Job, Skipped
from prismless.benchmark.scenes import answering
from prismless.methods import registry
from prismless.model import fitting, storage
from prismless.model.examples import Examples
from prismless.model.model import Model

if TYPE_CHECKING:
    from prismless.benchmark.case import Case

_KEPT = ("spectrum", "lower", "upper", "converged", "misfit")
# CPU time does not count other jobs' turns, but on Windows it ticks only every 16 ms.
_clock = time.perf_counter if os.name == "nt" else time.process_time


def fit(job: Job, case: Case) -> None:
    """What the method learns in each fold. Noise levels play no part."""
    models: list[xr.Dataset] = []
    folds = job.read_folds("training")
    for fold in folds:
        if models and fold.identical(folds[0]):  # as on a task that gives only the matrix
            models.append(models[0])
            continue
        examples, started = Examples.from_dataset(fold), _clock()
        try:
            model = fitting.fit(
                case.method,
                examples.instrument,
                examples,
                seed=case.seed,
                tune=False,
                device=case.device,
                progress=job.progress,
                **case.settings,
            )
        except fitting.Unsuitable as error:
            raise Skipped(error.reason) from None
        seconds = _clock() - started
        models.append(storage.to_dataset(model).assign_attrs(seconds=seconds))
    job.write_folds("model", models)


def tuned_model(case: Case, learned: Model, examples: Examples, snr_db: float) -> Model:
    """The model that answers a fold at one noise level, which it is told only if the config says so."""
    return fitting.tuned(
        learned,
        examples,
        snr_db if case.state_noise else None,
        pairs=case.max_validation,
        reference=case.snr_reference,
        spare_levels=False,  # No test reading comes with a noise level of its own.
    )


def reconstruct(job: Job, case: Case) -> None:
    """The method's answers. In every scenario it is tuned for the nominal instrument."""
    registry.resolve(case.method)
    stored, readings = job.read_folds("model"), job.read("readings")
    cell, measurements = readings["cell_index"].values, readings["measurement"].values
    wanted = np.isin(readings["scenario"].values, case.method_scenarios)[cell]
    seconds, tune_seconds = np.zeros(len(cell)), []
    outputs: dict[str, np.ndarray] = {}
    for model, members, tuning_time in _models(job, case, stored, readings, wanted):
        tune_seconds.append(tuning_time)
        # Compiling and factorising are done once for any number of spectra, so they are not timed.
        model.reconstruct(np.nan_to_num(measurements[members][:1]))
        for index in np.unique(cell[members]):
            rows, reconstruct = members & (cell == index), model.reconstruct
            if "image_side" in readings.attrs:
                started = _clock()
                side, snr_db = readings.attrs["image_side"], readings["snr_db"].values[index]
                images = measurements[rows].reshape(-1, side, side, measurements.shape[1])
                reconstruct = _on_scenes(job, case, model, images, snr_db)
                tune_seconds[-1] += (_clock() - started) / len(np.unique(cell[members]))
            started = _clock()
            answer = reconstruct(measurements[rows])
            seconds[rows] = (_clock() - started) / rows.sum()
            for name in filter(answer.__contains__, _KEPT):
                blank = np.zeros((len(cell), *answer[name].shape[1:]), answer[name].dtype)
                outputs.setdefault(name, blank)[rows] = answer[name].values
            job.progress("reconstructing", np.count_nonzero(seconds) / wanted.sum())
    variables = {
        name: (("sample", "band")[: values.ndim], values[wanted], {"units": "1"})
        for name, values in outputs.items()
    }
    result = xr.Dataset(
        {**variables, "seconds": ("sample", seconds[wanted], {"units": "s"})},
        coords={"row": ("sample", np.flatnonzero(wanted)), **model.instrument.axis.coords()},
        attrs={
            "fit_seconds": np.mean([fold.attrs["seconds"] for fold in stored]),
            "tune_seconds": np.mean(tune_seconds),
        },
    )
    job.write("reconstruction", result)


def _on_scenes(job: Job, case: Case, model: Model, images: np.ndarray, snr_db: float) -> Any:
    """Like `model.reconstruct`, for the pixels of these images as rows. Baselines are tuned here."""
    examples, rng = (
        Examples.from_dataset(job.read_folds("training")[0]).spectra,
        named_rng(case.seed, "tuning"),
    )
    assert examples is not None
    answers = [answering(model, case.baseline, examples, image, snr_db, rng) for image in images]

    def reconstruct(rows: np.ndarray) -> xr.Dataset:
        results = [answer(image) for answer, image in zip(answers, rows.reshape(images.shape), strict=True)]
        # A baseline may take the model for one scene, and a linear map without its flags for another.
        names = [name for name in _KEPT if all(name in result for result in results)]
        kept = [result[names].reset_coords(drop=True) for result in results]
        return xr.concat(kept, "y").stack(sample=("y", "x"), create_index=False).transpose("sample", ...)

    return reconstruct


def _models(
    job: Job, case: Case, stored: list[xr.Dataset], readings: xr.Dataset, wanted: np.ndarray
) -> Iterator[tuple[Model, np.ndarray, float]]:
    """Each tuned model, with the rows of `readings` that it answers and the time that tuning took."""
    snr_db = readings["snr_db"].values[readings["cell_index"].values]
    tuned_for = snr_db if case.state_noise else np.full(len(snr_db), np.inf)
    for number, (fold, training) in enumerate(zip(stored, job.read_folds("training"), strict=True)):
        learned, examples = storage.from_dataset(Model, fold), Examples.from_dataset(training)
        members = wanted & (readings["fold"].values % len(stored) == number)
        for level in np.unique(tuned_for[members]):
            started = _clock()
            model = tuned_model(case, learned, examples, float(level))
            yield model, members & (tuned_for == level), _clock() - started
