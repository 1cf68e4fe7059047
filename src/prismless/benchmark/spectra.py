"""A config's datasets, named or from a user's files, on an instrument's axis."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from prismless.arrays.axis import axis_of
from prismless.arrays.netcdf import open_netcdf
from prismless.benchmark.job import Skipped
from prismless.datasets.catalog import CATALOG
from prismless.datasets.download import MissingData
from prismless.datasets.loading import from_user, load, real_pairs
from prismless.errors import InputError
from prismless.instruments.devices.physical import device_of
from prismless.instruments.instrument import Instrument
from prismless.model.examples import scored_bands


def instrument_of(stored: xr.Dataset) -> Instrument | None:
    """The instrument in a file of `make_instrument`, or None for a device without a matrix."""
    return Instrument.from_dataset(stored) if "response" in stored else None


def load_spectra(
    spec: dict[str, Any], instrument: Instrument | None, seed: int, device: str = ""
) -> xr.Dataset:
    """The dataset with `scored(band)`. Raises Skipped if it does not suit, or is optional and missing."""
    dataset = _named(spec, instrument, seed, device) if spec["kind"] else _from_files(spec, instrument, seed)
    axis = axis_of(dataset)
    # A matrix that is learned from the pairs has no say in which bands count.
    limits = spec["scored_range"] or dataset.attrs.get("scored_range", None if instrument else (0, np.inf))
    dataset.attrs |= {} if limits is None else {"scored_range": np.array(limits)}
    dataset.attrs |= {"keep_groups": 1} if spec["keep_groups"] else {}
    dataset.attrs["scale"] = spec["scale"] or dataset.attrs.get("scale", "fixed")
    return dataset.assign(scored=("band", scored_bands(axis, dataset, instrument)))


def _named(spec: dict[str, Any], instrument: Instrument | None, seed: int, device: str) -> xr.Dataset:
    name, entry = spec["kind"], CATALOG[spec["kind"]]
    if entry.instrument and entry.instrument not in (device, instrument and device_of(instrument).kind):
        raise Skipped(f"{name} holds real readings of the {entry.instrument} instrument")
    if instrument is None and not entry.instrument:
        raise Skipped(f"readings of {name} cannot be simulated without a matrix")
    if instrument and (reason := entry.unsuitable(instrument.axis)):
        raise Skipped(f"{name} does not apply: {reason}")
    try:
        if instrument is None:
            return real_pairs(name, None, spec["count"], seed)
        return load(name, instrument.axis, spec["count"], seed)
    except MissingData as missing:
        if spec["optional"]:
            raise Skipped(missing.reason) from None
        raise


def _from_files(spec: dict[str, Any], instrument: Instrument | None, seed: int) -> xr.Dataset:
    from prismless.files.formats import NETCDF
    from prismless.files.library import holds_pairs, read_library, with_readings
    from prismless.files.measurements import read_raw
    from prismless.files.options import Options

    axis, channels, labels = (
        (instrument.axis, instrument.channels, instrument.channel) if instrument else (None,) * 3
    )
    path, turned = Path(spec["path"]), bool(instrument and instrument.physics.attrs.get("file_turned"))
    dataset = read_library(path, Options(**spec["reading"]), axis, turned)
    if path.suffix.lower() in NETCDF:
        with open_netcdf(path) as whole:
            dataset.attrs |= whole.attrs
    if paired := spec["measurements"] or (holds_pairs(path) and path):
        options = Options(**spec["measurements_reading"])
        readings = read_raw(paired, channels, options, labels)
        dataset = with_readings(dataset, instrument, readings, paired)
    try:
        return from_user(dataset, axis_of(dataset), spec["count"], seed)
    except InputError as error:
        raise InputError(f"{spec['path']}: {error}") from None
