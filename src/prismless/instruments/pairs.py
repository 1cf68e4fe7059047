"""Reference spectra with their readings, checked, weighted and divided into folds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from prismless.arrays.labels import comparable, order_of
from prismless.arrays.resample import spectra_on
from prismless.arrays.types import Flags, Floats, finite_array, rms
from prismless.errors import InputError
from prismless.instruments.instrument import Instrument

_FOLDS = 8
_MOST_VALUES = 2**21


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
        if not isinstance(instrument, Instrument):
            raise InputError("instrument must be an Instrument: use Instrument(response, wavelength=nm)")
        if groups is None and hasattr(spectra, "coords"):
            groups = getattr(spectra, "variables", spectra.coords).get("group")
        examples, readings = spectra_on(instrument.axis, spectra), _reading_rows(instrument, measurements)
        if len(readings) != len(examples):
            raise InputError(f"there are {len(readings)} measurements for {len(examples)} spectra")
        if max(readings.size, instrument.response.size) > _MOST_VALUES:
            raise InputError(f"calibration takes up to {_MOST_VALUES} readings, and as many matrix entries")
        labels = np.arange(len(examples)) if groups is None else np.asarray(groups).ravel()
        if len(labels) != len(examples):
            raise InputError(f"there are {len(labels)} group labels for {len(examples)} spectra")
        numbers = np.unique(labels.astype(str), return_inverse=True)[1]
        pairs = cls(examples, readings, numbers, instrument.offset)
        if not (examples @ instrument.response.T).any() or not pairs.visible(readings).any():
            raise InputError("the reference spectra or their measurements hold no signal")
        if numbers.max() < 2:
            raise InputError("calibration needs pairs from at least 3 groups, so that it can check itself")
        return pairs

    def __getitem__(self, samples: Flags) -> Pairs:
        return Pairs(self.spectra[samples], self.readings[samples], self.groups[samples], self.offset)

    def visible(self, readings: Floats) -> Floats:
        """`readings` (..., channel) without what an offset could explain."""
        return readings - readings.mean(axis=-1, keepdims=True) if self.offset else readings

    @property
    def weights(self) -> Floats:
        """One over each pair's expected error: a constant part, and one that grows with the signal."""
        size = rms(self.visible(self.readings))
        return 1 / np.hypot(size, 0.7 * np.median(size[size > 0]))

    @property
    def folds(self) -> list[Flags]:
        """The samples that each fold holds out: whole groups, dealt in order of size."""
        _, numbers, sizes = np.unique(self.groups, return_inverse=True, return_counts=True)
        fold = np.argsort(np.argsort(-sizes, kind="stable"))[numbers] % _FOLDS
        return [fold == number for number in np.unique(fold)]

    def error(self, residuals: Floats) -> float:
        """The mean weighted size of residuals (sample, channel)."""
        return float(np.mean(self.weights * rms(self.visible(residuals))))


def _reading_rows(instrument: Instrument, measurements: Any) -> Floats:
    if hasattr(measurements, "data_vars"):
        if "measurement" not in measurements:
            raise InputError("measurements: the dataset has no variable `measurement`")
        measurements = measurements["measurement"]
    if "channel" in getattr(measurements, "dims", ()):
        measurements = measurements.transpose(..., "channel")
        labels = measurements["channel"].values
        if "channel" in measurements.coords and (order := order_of(labels, instrument.channel)) is not None:
            measurements = measurements.isel(channel=order)
        elif comparable(labels, instrument.channel):
            raise InputError("the measurements' channel labels are not those of the instrument")
    readings = finite_array(measurements, "measurements")
    if readings.shape[-1:] != (instrument.channels,):
        raise InputError(
            f"measurements have shape {readings.shape}, but the instrument has {instrument.channels} "
            "channels; samples are rows"
        )
    return readings.reshape(-1, instrument.channels)
