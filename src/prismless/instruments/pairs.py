"""Reference spectra with their readings, checked, weighted and divided into folds."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from prismless.arrays.groups import deal, group_numbers, labels_of
from prismless.arrays.labels import pairing
from prismless.arrays.resample import spectra_on
from prismless.arrays.rows import rms
from prismless.arrays.types import Flags, Floats, finite_array
from prismless.errors import InputError
from prismless.instruments.instrument import Instrument, check_is_instrument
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


def paired_readings(instrument: Instrument, spectra: Any, measurements: Any, count: int) -> Floats:
    """(sample, channel), in the order of the `count` spectra: by name if both name their samples."""
    labelled = channels_last(instrument, measurements)
    readings = finite_array(labelled, "measurements").reshape(-1, instrument.channels)
    if len(readings) != count:
        raise InputError(f"there are {len(readings)} measurements for {count} spectra")
    found = _sample_names(labelled, labelled.dims[0]) if labelled.ndim == 2 else None
    wanted = _sample_names(spectra, labelled.dims[0])
    if found is None or wanted is None or not found.shape == wanted.shape == (count,):
        return readings
    return readings[pairing(found, wanted, "the measurements")]


def _sample_names(rows: Any, dimension: Hashable) -> NDArray[Any] | None:
    if isinstance(rows, pd.DataFrame):
        return rows.index.to_numpy()
    coords = getattr(rows, "coords", {})
    return next((coords[name].values for name in ("sample", dimension) if name in coords), None)


def prediction_errors(instrument: Instrument, spectra: Floats, readings: Floats) -> Floats:
    """(sample,) the relative error with which the instrument predicts readings, apart from any offset."""
    size = rms(_visible(readings, instrument.offset))
    error = rms(_visible(instrument.measure(spectra) - readings, instrument.offset))
    return error / np.where(size > 0, size, np.nan)


def _visible(readings: Floats, offset: bool) -> Floats:
    return readings - readings.mean(axis=-1, keepdims=True) if offset else readings
