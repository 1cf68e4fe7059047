"""Reference spectra with their readings, checked, weighted and divided into folds."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from prismless.arrays.axis import bands_last
from prismless.arrays.groups import deal, group_numbers, labels_of
from prismless.arrays.labels import comparable, paired_by_name, pairing
from prismless.arrays.resample import spectra_on
from prismless.arrays.rows import rms
from prismless.arrays.types import Flags, Floats, finite_array
from prismless.errors import InputError, warn
from prismless.instruments.instrument import Instrument, check_is_instrument
from prismless.instruments.raw import LinearReadings, Raw, linear_readings
from prismless.instruments.readings import channels_last

_FOLDS = 8


@dataclass(frozen=True, eq=False)
class Pairs:
    """spectra (sample, band) and readings (sample, channel), with a group number for each sample."""

    spectra: Floats
    readings: Floats
    groups: NDArray[np.intp]
    offset: bool

    @classmethod
    def checked(
        cls, instrument: Instrument, spectra: Any, measurements: Any, groups: ArrayLike | None
    ) -> Pairs:
        check_is_instrument(instrument)
        examples = spectra_on(instrument.axis, spectra)
        if len(examples) == 1:
            # Several readings of one lamp.
            readings = finite_array(channels_last(instrument, measurements), "measurements")
            readings = readings.reshape(-1, instrument.channels)
            examples, spectra = examples.repeat(len(readings), axis=0), None
        else:
            readings = paired_readings(instrument, spectra, measurements, len(examples))
        numbers = group_numbers(examples, labels_of(spectra, groups))
        pairs = cls(examples, readings, numbers, instrument.offset)
        if not (examples @ instrument.response.T).any() or not pairs.visible(readings).any():
            raise InputError("the reference spectra or their measurements hold no signal")
        return pairs

    def __getitem__(self, samples: Flags) -> Pairs:
        return Pairs(self.spectra[samples], self.readings[samples], self.groups[samples], self.offset)

    def visible(self, readings: Floats) -> Floats:
        """`readings` (..., channel) without what an offset could explain."""
        return _visible(readings, self.offset)

    @cached_property
    def weights(self) -> Floats:
        """One over each pair's expected error: a constant part, and one that grows with the signal."""
        size = rms(self.visible(self.readings))
        return 1 / np.hypot(size, 0.7 * np.median(size[size > 0]))

    @property
    def folds(self) -> list[Flags]:
        """The samples that each fold holds out: whole groups, dealt in order of size."""
        fold = deal(self.groups, _FOLDS)
        return [fold == number for number in np.unique(fold)]

    def misses(self, matrix: Floats) -> Floats:
        """The residuals under a response that has its background as a last column."""
        return self.readings - self.spectra @ matrix[:, :-1].T - matrix[:, -1]

    def error(self, residuals: Floats) -> float:
        """The mean weighted size of residuals (sample, channel), relative to that of the readings."""
        weights = self.weights
        return float(weights @ rms(self.visible(residuals)) / (weights @ rms(self.visible(self.readings))))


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


def paired_readings(instrument: Instrument, spectra: Any, measurements: Any, count: int) -> Floats:
    """(sample, channel), in the order of the `count` spectra: by name if both name their samples."""
    labelled = channels_last(instrument, measurements)
    readings = finite_array(labelled, "measurements").reshape(-1, instrument.channels)
    return readings[_order(spectra, labelled, count)]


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
