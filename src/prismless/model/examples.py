"""What every method is fitted on: an instrument and any examples, checked, calibrated and split."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.groups import Numbers, deal, group_numbers, labels_of
from prismless.arrays.resample import covered, spectra_on
from prismless.arrays.types import Flags, Floats
from prismless.errors import InputError
from prismless.instruments.instrument import Instrument, check_is_instrument
from prismless.instruments.raw import Raw, with_sensor_settings
from prismless.instruments.sensitivity import usable_bands

# One part validates, which with a sixth set aside for testing is the paper's 4:1:1.
_PARTS = 5
_STORED = {
    "scored": ("scored", "band"),
    "spectra": ("spectrum", "sample", "band"),
    "covered": ("covered", "band"),
    "groups": ("group", "sample"),
    "held": ("validation", "sample"),
    "readings": ("measurement", "sample", "channel"),
    "held_out_readings": ("held_out_measurement", "sample", "channel"),
}


@dataclass(frozen=True, eq=False)
class Examples:
    """scored: the bands on which errors count in tuning. held: the spectra that are kept for validation.

    held_out_readings: `readings`, with the errors that the calibration makes on groups that it did not see.
    validation: further spectra, given for tuning only.
    covered: the bands on which the spectra were measured.
    """

    instrument: Instrument
    scored: Flags
    spectra: Floats | None = None
    groups: Numbers = field(default_factory=lambda: np.zeros(0, np.intp))
    held: Flags = field(default_factory=lambda: np.zeros(0, bool))
    readings: Floats | None = None
    held_out_readings: Floats | None = None
    validation: Floats | None = None
    covered: Flags | None = None

    def to_dataset(self) -> xr.Dataset:
        given = {name: (dims, getattr(self, key)) for key, (name, *dims) in _STORED.items()}
        return self.instrument.to_dataset().assign(
            {name: (dims, values) for name, (dims, values) in given.items() if values is not None}
        )

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Examples:
        arrays = {key: dataset[name].values for key, (name, *_) in _STORED.items() if name in dataset}
        return cls(Instrument.from_dataset(dataset), **arrays)


def prepare(
    instrument: Instrument | None,
    spectra: ArrayLike | xr.Dataset | None = None,
    measurements: ArrayLike | xr.Dataset | None = None,
    seed: int = 0,
    groups: ArrayLike | None = None,
    validation: ArrayLike | xr.Dataset | None = None,
    calibrate: bool | Mapping[str, Any] = True,
    dark: ArrayLike | None = None,
    exposure: Any = None,
    saturation: float | None = None,
    **axis: ArrayLike | None,
) -> Examples:
    """The arguments are those of `fit`."""
    pairs, raw = None, Raw(dark, exposure, saturation)
    if spectra is not None and measurements is not None:
        from prismless.calibration.interface import calibrated_pairs

        pairs = calibrated_pairs(instrument, spectra, measurements, groups, raw, calibrate, **axis)
        instrument = pairs.instrument
    elif instrument is None:
        raise InputError("without an instrument, give spectra and their measurements")
    elif any(each is not None for each in (dark, exposure, saturation)):
        instrument = with_sensor_settings(instrument, raw)
    check_is_instrument(instrument)
    further = None if validation is None else spectra_on(instrument.axis, validation, "validation spectra")
    examples = Examples(instrument, scored_bands(instrument.axis, spectra, instrument), validation=further)
    if spectra is None:
        if measurements is not None:
            raise InputError("measurements are readings of the example spectra, so give spectra too")
        return examples
    if pairs is None:
        known, measured = _completed(instrument.axis, spectra)
        numbers = group_numbers(known, labels_of(spectra, groups))
    else:
        known, measured, numbers = pairs.spectra, np.ones(instrument.bands, bool), pairs.groups
    parts = min(numbers.max() + 1, _PARTS)
    # Validation spectra have no real readings, so they cannot stand in for held-out pairs.
    split = parts > 1 and (validation is None or measurements is not None)
    held = (deal(numbers, parts, seed) == parts - 1) & split
    scored = examples.scored & measured if (examples.scored & measured).any() else measured
    examples = replace(examples, spectra=known, groups=numbers, held=held, scored=scored, covered=measured)
    if pairs is None:
        return examples
    return replace(examples, readings=pairs.readings, held_out_readings=pairs.held_out)


def _completed(axis: SpectralAxis, spectra: Any) -> tuple[Floats, Flags]:
    """The spectra on `axis`, and the bands that they cover. Edge values fill the others."""
    own = SpectralAxis.of(spectra) if hasattr(spectra, "coords") else None
    measured = np.ones(len(axis), bool)
    if own is not None and (inside := covered(own, axis)).sum() > 1:
        measured = inside
    known = spectra_on(SpectralAxis(axis.values[measured], axis.kind), spectra)
    beyond = int(measured.argmax()), int(measured[::-1].argmax())
    return np.pad(known, ((0, 0), beyond), mode="edge"), measured


def scored_bands(axis: SpectralAxis, spectra: Any, instrument: Instrument | None) -> Flags:
    """Where errors count: in the spectra's `scored_range`, or else wherever the instrument sees."""
    limits = getattr(spectra, "attrs", {}).get("scored_range")
    if limits is None and instrument is not None:
        # Bands that the instrument hardly sees would pull the tuning away from those that it does.
        return usable_bands(instrument)
    low, high = (0, np.inf) if limits is None else sorted(limits)
    if not (scored := (low <= axis.values) & (axis.values <= high)).any():
        raise InputError(f"scored_range [{low:g}, {high:g}] holds none of the instrument's {axis}")
    return scored
