"""Matching readings with their reference spectra, and how well an instrument predicts them."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from prismless.arrays.axis import bands_last
from prismless.arrays.labels import comparable, paired_by_name, pairing
from prismless.arrays.rows import rms
from prismless.arrays.types import Floats
from prismless.errors import InputError, warn
from prismless.instruments.instrument import Instrument
from prismless.instruments.raw import LinearReadings, Raw, linear_readings


def linear_pairs(instrument: Instrument, spectra: Any, measurements: Any, raw: Raw) -> LinearReadings:
    """The raw readings of `spectra` after the Sensor, in the order of the spectra.

    They pair by name if both name their samples. One spectrum may have any number of readings.
    """
    count = _count_of(spectra, instrument.bands)
    linear = linear_readings(instrument, measurements, raw, count)
    order = np.arange(len(linear.readings)) if count == 1 else _order(spectra, linear.readings, count)
    readings = linear.readings.drop_vars("sample", errors="ignore")[order]
    return LinearReadings(linear.instrument, readings, linear.clipped[order], linear.exposure[order])


def _count_of(spectra: Any, bands: int) -> int:
    values = spectra.get("spectrum", 0) if isinstance(spectra, xr.Dataset) else spectra
    if isinstance(values, pd.DataFrame) and values.shape[1] != bands:
        return values.shape[1]
    return math.prod(np.shape(bands_last(values) if isinstance(values, xr.DataArray) else values)[:-1])


def _order(spectra: Any, readings: xr.DataArray, count: int) -> NDArray[np.intp]:
    found = _sample_names(readings, readings.dims[0]) if readings.ndim == 2 else None
    wanted = _sample_names(spectra, readings.dims[0])
    if (rows := readings.size // readings.shape[-1]) != count:
        files = {str(name).partition(" ")[0] for name in ([] if wanted is None else wanted)}
        hint = "; each file holds several spectra, so pick one with --column spectra=NAME"
        raise InputError(
            f"there are {rows} measurements for {count} spectra{hint * (1 < len(files) < count)}"
        )
    if found is None or wanted is None or not found.shape == wanted.shape == (count,):
        return np.arange(count)
    order = pairing(found, wanted, "the measurements")
    if count > 1 and comparable(found, wanted) and paired_by_name(found, wanted) is None:
        warn(f"the names differ, so the pairs follow their order: {found[0]} with {wanted[0]}, ...")
    return order


def _sample_names(rows: Any, dimension: Hashable) -> NDArray[Any] | None:
    if isinstance(rows, pd.DataFrame):
        return rows.index.to_numpy()
    coords = getattr(rows, "coords", {})
    return next((coords[name].values for name in ("sample", dimension) if name in coords), None)


def prediction_errors(instrument: Instrument, spectra: Floats, readings: Floats) -> Floats:
    """(sample,) the relative error with which the instrument predicts readings, apart from any offset."""
    size = rms(_visible(readings, instrument.offset))
    error = rms(_visible(instrument.predict(spectra) - readings, instrument.offset))
    return error / np.where(size > 0, size, np.nan)


def _visible(readings: Floats, offset: bool) -> Floats:
    return readings - readings.mean(axis=-1, keepdims=True) if offset else readings
