"""A task's instrument, dataset and folds. The workflow and `Benchmark` both get them from here."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from prismless.arrays.axis import axis_of
from prismless.arrays.netcdf import open_netcdf
from prismless.benchmark.job import Skipped
from prismless.benchmark.scenes import scene_pixels
from prismless.datasets.catalog import CATALOG, DEVICES
from prismless.datasets.devices import load_device
from prismless.datasets.download import MissingData
from prismless.datasets.loading import fingerprints, from_user, load, real_pairs
from prismless.datasets.splits import split, tested
from prismless.errors import InputError
from prismless.instruments.devices.filter_array import PAPER_AXIS, thin_film
from prismless.instruments.devices.physical import device_of
from prismless.instruments.instrument import BUILT_IN, Instrument
from prismless.methods.contract import Progress, no_progress
from prismless.model.examples import Examples, prepare, scored_bands

if TYPE_CHECKING:
    from prismless.benchmark.case import Case
    from prismless.benchmark.config import DatasetSpec


@dataclass(frozen=True)
class Task:
    """A case's data, split.

    instrument: the matrix as it is given, or None for a device that is known by its pairs alone.
    known: what each fold may learn from. A task without examples has the one fold None.
    test: the test spectra with the `fold` of each, and each fold's `mean_spectrum` of the others.
    """

    case: Case
    instrument: Instrument | None
    known: list[xr.Dataset | None]
    test: xr.Dataset

    def examples(self, fold: int) -> Examples:
        """The fold as methods are fitted on it. Real pairs calibrate the instrument anew in each."""
        known, calibration = self.known[fold], self.case.dataset_spec.calibration
        readings = None if known is None else known.get("measurement")
        calibrate = calibration.fit != "none" and calibration.model_dump()
        return prepare(self.instrument, known, readings, self.case.seed, calibrate=calibrate)


def make_instrument(case: Case, progress: Progress = no_progress) -> Instrument | None:
    """The instrument from a file, a design, its physics or its owners. None if it has no matrix."""
    instrument, spec = _as_published(case, progress), case.instrument_spec
    if instrument is None or not (spec.bands or spec.mosaic):
        return instrument
    from prismless.files.cameras import on_bands, with_mosaic

    return with_mosaic(on_bands(instrument, spec.bands), spec.mosaic)


def _as_published(case: Case, progress: Progress) -> Instrument | None:
    spec, seed = case.instrument_spec, case.seed
    if spec.path:
        from prismless.files.instrument import read_instrument

        return read_instrument(spec.path, spec.reading)
    if spec.design and case.design_library:
        from prismless.instruments.filter_design.optimise import design

        library = load_spectra(case.design_library, thin_film(seed, 1, rounds=0), seed)
        training = library["spectrum"].values[split(library, 1, seed)[0].train]
        options = spec.design.model_dump(exclude={"dataset"}, exclude_none=True)
        return design(training, PAPER_AXIS, spec.filters, seed=seed, progress=progress, **options)
    if spec.kind == "thin_film":
        return thin_film(seed, spec.filters, **spec.model_dump(include={"rounds"}, exclude_none=True))
    return load_device(spec.kind) if spec.kind in DEVICES else None


def make_task(case: Case, instrument: Instrument | None) -> Task:
    """Raises Skipped if the dataset does not suit the instrument."""
    spec, device = case.dataset_spec, case.instrument_spec.kind
    dataset = load_spectra(spec, instrument, case.seed, device)
    if instrument and dataset.sizes.get("channel", instrument.channels) != instrument.channels:
        raise InputError(
            f"{spec.path}: the readings have {dataset.sizes['channel']} channels, "
            f"but the instrument has {instrument.channels}"
        )
    if "measurement" in dataset:
        dataset["measurement"] = dataset["measurement"] / spec.readings_per_unit
    given = "matrix" if not spec.examples else "pairs" if "measurement" in dataset else "examples"
    if spec.scenes:
        if instrument is None or given != "examples":
            raise InputError("scenes need a matrix, and example spectra without readings")
        known, given = [dataset], "cubes" if instrument.mosaic is None else "mosaics"
        dataset = scene_pixels(spec.scenes, spec.side, dataset, instrument, case.seed)
        parts = [np.arange(dataset.sizes["sample"])]
    else:
        parts = tested(dataset, spec.folds, case.seed)
        known = [dataset.drop_isel(sample=rows) for rows in parts]
    test = dataset.isel(sample=np.concatenate(parts)).assign(
        fold=("sample", np.repeat(np.arange(len(parts)), [len(rows) for rows in parts])),
        mean_spectrum=(("split", "band"), [each["spectrum"].values.mean(axis=0) for each in known]),
    )
    about: dict[str, Any] = {
        "test": len(parts[0]),
        "folds": len(parts),
        "nonzero": np.count_nonzero(dataset["spectrum"].values, axis=1).mean(),
        "readings": "real" if "measurement" in dataset else "simulated",
        "given": given,
        "summary": ", ".join(spec.scenes) or (CATALOG[spec.kind].summary if spec.kind else ""),
    }
    if instrument and device in DEVICES.keys() - set(BUILT_IN):
        # A published matrix is input data too. A computed one follows from the code.
        both = b"".join([test.attrs["data_hash"].encode(), *fingerprints(instrument.response)])
        about["data_hash"] = hashlib.sha256(both).hexdigest()[:16]
    # Any sensor that came with the instrument has done its work, when the pairs were read.
    instrument = instrument and instrument.with_ideal_sensor()
    return Task(case, instrument, [*known] if spec.examples else [None], test.assign_attrs(about))


def load_spectra(
    spec: DatasetSpec, instrument: Instrument | None, seed: int, device: str | None = None
) -> xr.Dataset:
    """The dataset with `scored(band)`. Raises Skipped if it does not suit, or is optional and missing."""
    if spec.kind:
        dataset = _named(spec, spec.kind, instrument, seed, device)
    else:
        dataset = _from_files(spec, instrument, seed)
    # A matrix that is learned from the pairs has no say in which bands count.
    limits = spec.scored_range or dataset.attrs.get("scored_range", None if instrument else (0, np.inf))
    dataset.attrs |= {} if limits is None else {"scored_range": np.array(limits)}
    dataset.attrs |= {"keep_groups": 1} if spec.keep_groups else {}
    dataset.attrs["scale"] = spec.scale or dataset.attrs.get("scale", "fixed")
    return dataset.assign(scored=("band", scored_bands(axis_of(dataset), dataset, instrument)))


def _named(
    spec: DatasetSpec, name: str, instrument: Instrument | None, seed: int, device: str | None
) -> xr.Dataset:
    entry = CATALOG[name]
    if entry.instrument and entry.instrument not in (device, instrument and device_of(instrument).kind):
        raise Skipped(f"{name} holds real readings of the {entry.instrument} instrument")
    if instrument is None and not entry.instrument:
        raise Skipped(f"readings of {name} cannot be simulated without a matrix")
    if instrument and (reason := entry.unsuitable(instrument.axis)):
        raise Skipped(f"{name} does not apply: {reason}")
    try:
        if instrument is None:
            return real_pairs(name, None, spec.count, seed)
        return load(name, instrument.axis, spec.count, seed)
    except MissingData as missing:
        if spec.optional:
            raise Skipped(missing.reason) from None
        raise


def _from_files(spec: DatasetSpec, instrument: Instrument | None, seed: int) -> xr.Dataset:
    from prismless.files.formats import NETCDF
    from prismless.files.library import holds_pairs, read_library, with_readings
    from prismless.files.measurements import read_raw

    axis, channels, labels = (
        (instrument.axis, instrument.channels, instrument.channel) if instrument else (None,) * 3
    )
    path, turned = Path(str(spec.path)), bool(instrument and instrument.file_turned)
    dataset = read_library(path, spec.reading, axis, turned)
    if path.suffix.lower() in NETCDF:
        with open_netcdf(path) as whole:
            dataset.attrs |= whole.attrs
    if paired := spec.measurements or (holds_pairs(path) and path):
        readings = read_raw(paired, channels, spec.measurements_reading, labels)
        dataset = with_readings(dataset, instrument, readings, paired)
    try:
        return from_user(dataset, axis_of(dataset), spec.count, seed)
    except InputError as error:
        raise InputError(f"{spec.path}: {error}") from None
