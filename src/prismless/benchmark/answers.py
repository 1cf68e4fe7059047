"""Answers that were made outside the workflow, as arrays or as files."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from prismless.arrays.axis import SpectralAxis, axis_of
from prismless.arrays.types import Floats
from prismless.benchmark.scoring import as_result
from prismless.errors import InputError

if TYPE_CHECKING:
    from prismless.benchmark.case import Case


def fold_rows(case: Case, layout: xr.Dataset) -> Iterator[tuple[str, int, float, np.ndarray]]:
    """The key, number, noise level and rows of each fold's nominal cells, from readings or truth."""
    # Without examples all folds would learn the same, so they are one.
    folds = layout["fold"].values * case.dataset_spec.examples
    for number in np.unique(folds):
        for cell in np.flatnonzero(layout["scenario"].values == "nominal"):
            snr_db = float(layout["snr_db"][cell])
            rows = np.flatnonzero((layout["cell_index"].values == cell) & (folds == number))
            level = f"{snr_db:g}dB-" if np.isfinite(snr_db) else ""
            if len(rows):
                yield f"{key_prefix(*case.key)}{level}fold{number}", int(number), snr_db, rows


def key_prefix(instrument: str, dataset: str, seed: int) -> str:
    return f"{instrument}-{dataset}-seed{seed}-"


def answer_files(folder: Path) -> dict[str, Path]:
    """The files in a folder of answers, by key."""
    if not folder.is_dir():
        raise InputError(f"there is no folder {folder}")
    files: dict[str, Path] = {}
    for path in sorted(folder.glob("*-seed*fold*.*")):
        if files.setdefault(path.stem, path) != path:
            raise InputError(f"{folder}: {files[path.stem].name} and {path.name} answer the same fold")
    return files


def gathered(answers: Mapping[str, Any], case: Case, truth: xr.Dataset) -> xr.Dataset:
    """The case's answers, each an array or a file under its fold's key, in the form that a Scorer takes."""
    spectra, rows = [], []
    for key, _, _, members in fold_rows(case, truth):
        if key not in answers:
            raise InputError(f"there is no answer for {key}; a task needs one for each seed and fold")
        spectra.append(_checked(key, answers[key], len(members), axis_of(truth)))
        rows.append(members)
    return as_result(np.concatenate(spectra), np.concatenate(rows))


def read_supplied(path: Path, case: Case, truth: xr.Dataset) -> xr.Dataset:
    """A folder with a file for each fold, or one file with a spectrum for each row of readings.nc."""
    if path.is_dir():
        return gathered(answer_files(path), case, truth)
    count = truth.sizes["sample"]
    return as_result(_checked(str(path), path, count, axis_of(truth)), np.arange(count))


def _checked(name: str, answer: Any, count: int, axis: SpectralAxis) -> Floats:
    if isinstance(answer, str | Path):
        from prismless.files.spectra import read_spectra

        answer = read_spectra(answer, grid=axis)["spectrum"]
    try:
        spectra = np.asarray(answer).astype(float, casting="same_kind")
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name}: the answer is not an array of real numbers ({error})") from None
    if spectra.ndim == 4 and spectra.shape[1] == spectra.shape[2]:  # scenes
        spectra = spectra.reshape(-1, spectra.shape[-1])
    if spectra.shape != (count, len(axis)):
        raise InputError(
            f"{name}: the answer has the shape {spectra.shape}, but {count} spectra of {len(axis)} bands "
            "are needed"
        )
    return spectra
