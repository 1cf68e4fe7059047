"""A config's datasets, named or from a user's files, on an instrument's axis."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from prismless.arrays.netcdf import open_netcdf
from prismless.benchmark.job import Skipped
from prismless.datasets.catalog import CATALOG
from prismless.datasets.download import MissingData
from prismless.datasets.loading import from_user, load
from prismless.errors import InputError
from prismless.instruments.instrument import Instrument


def load_spectra(spec: dict[str, Any], instrument: Instrument, seed: int) -> xr.Dataset:
    """The dataset with `scored(band)`. Raises Skipped if it does not suit, or is optional and missing."""
    dataset = _named(spec, instrument, seed) if spec["kind"] else _from_files(spec, instrument, seed)
    limits = spec["scored_range"] or dataset.attrs.get("scored_range", (0, np.inf))
    scored = (min(limits) <= instrument.axis.values) & (instrument.axis.values <= max(limits))
    if not scored.any():
        raise InputError(f"scored_range {list(limits)} holds none of the instrument's {instrument.axis}")
    stated = {"scored_range": np.array(limits)} if spec["scored_range"] else {}
    return dataset.assign(scored=("band", scored)).assign_attrs(stated)


def _named(spec: dict[str, Any], instrument: Instrument, seed: int) -> xr.Dataset:
    entry = CATALOG[spec["kind"]]
    if entry.instrument and entry.instrument != instrument.physics.attrs.get("model"):
        raise Skipped(f"{spec['kind']} holds real readings of the {entry.instrument} instrument")
    if reason := entry.unsuitable(instrument.axis):
        raise Skipped(f"{spec['kind']} does not apply: {reason}")
    try:
        return load(spec["kind"], instrument.axis, spec["count"], seed)
    except MissingData:
        if spec["optional"]:
            # The error names a folder of this machine, which has no place in a table.
            raise Skipped(f"the file {entry.sources[-1].path} is missing") from None
        raise


def _from_files(spec: dict[str, Any], instrument: Instrument, seed: int) -> xr.Dataset:
    from prismless.files.formats import NETCDF
    from prismless.files.library import holds_pairs, read_library, with_readings
    from prismless.files.measurements import read_measurements
    from prismless.files.options import Options

    path, turned = Path(spec["path"]), bool(instrument.physics.attrs.get("file_turned"))
    dataset = read_library(path, Options(**spec["reading"]), instrument.axis, turned)
    if path.suffix.lower() in NETCDF:
        with open_netcdf(path) as whole:
            dataset.attrs |= whole.attrs
    if paired := spec["measurements"] or (holds_pairs(path) and path):
        options = Options(**spec["measurements_reading"])
        readings = read_measurements(paired, instrument.channels, options, instrument.channel)
        dataset = with_readings(dataset, instrument, readings, paired)
    try:
        return from_user(dataset, instrument.axis, spec["count"], seed)
    except InputError as error:
        raise InputError(f"{spec['path']}: {error}") from None
