"""The spectral axis: wavelengths in nm or wavenumbers in cm-1."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike

from prismless.arrays.types import Floats, finite_array
from prismless.errors import InputError, unknown_name

if TYPE_CHECKING:
    import xarray as xr

Kind = Literal["wavelength", "wavenumber"]
CANONICAL_UNITS: dict[Kind, str] = {"wavelength": "nm", "wavenumber": "cm-1"}
NM_TIMES_PER_CM = 1e7

_SPELLINGS: dict[tuple[Kind, float], str] = {
    ("wavelength", 1.0): "nm nanometer nanometers nanometre nanometres",
    ("wavelength", 1e3): "um micron microns micrometer micrometers micrometre micrometres",
    ("wavenumber", 1.0): "cm-1 1/cm",
    ("wavenumber", 1e4): "um-1 1/um",
}
_UNITS = {spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in spellings.split()}


def parse_unit(text: str) -> tuple[Kind, float] | None:
    """The kind of axis that a unit measures and its factor to nm or cm-1; None for any other text."""
    plain = unicodedata.normalize("NFKC", text).lower().translate(str.maketrans("μ−", "u-", " ^*{}"))
    return _UNITS.get(plain)


@dataclass(frozen=True, eq=False)
class SpectralAxis:
    """Band centres, strictly rising or falling, in the canonical unit of their kind."""

    values: Floats
    kind: Kind = "wavelength"

    def __post_init__(self) -> None:
        values = finite_array(self.values, self.kind)
        if values.ndim != 1 or len(values) < 2:
            raise InputError(f"{self.kind} must list at least two bands; its shape is {values.shape}")
        if values.min() <= 0:
            raise InputError(f"{self.kind} must be positive; it holds {values.min():g}")
        turns = np.flatnonzero(np.diff(values) * np.sign(values[-1] - values[0]) <= 0)
        if len(turns):
            raise InputError(f"{self.kind} repeats or changes direction at {values[turns[0] + 1]:g}")
        object.__setattr__(self, "values", values)

    @classmethod
    def in_units(cls, values: ArrayLike, units: str) -> SpectralAxis:
        unit = parse_unit(units)
        if unit is None:
            raise unknown_name("spectral unit", units, ["nm", "um", "cm-1", "um-1"])
        return cls(finite_array(values, "the spectral axis") * unit[1], unit[0])

    @classmethod
    def of(cls, data: xr.DataArray | xr.Dataset) -> SpectralAxis | None:
        """The axis in a `wavelength` or `wavenumber` coordinate, if there is one."""
        for kind in CANONICAL_UNITS:
            if kind in data.coords:
                if "units" not in data[kind].attrs:
                    raise InputError(f"the {kind} coordinate has no `units` attribute, such as nm or cm-1")
                return cls.in_units(data[kind].values, str(data[kind].attrs["units"]))
        return None

    def __len__(self) -> int:
        return len(self.values)

    def __str__(self) -> str:
        return f"{len(self)} bands over {self.values.min():g}-{self.values.max():g} {self.units}"

    @property
    def units(self) -> str:
        return CANONICAL_UNITS[self.kind]

    @property
    def nm(self) -> Floats:
        return self.expressed_as("wavelength")

    @property
    def per_cm(self) -> Floats:
        return self.expressed_as("wavenumber")

    @property
    def edges(self) -> Floats:
        """Band boundaries: halfway between centres, and half a step beyond each end."""
        padded = np.pad(self.values, 1, mode="reflect", reflect_type="odd")
        return (padded[1:] + padded[:-1]) / 2

    @property
    def widths(self) -> Floats:
        return np.abs(np.diff(self.edges))

    @property
    def in_steps(self) -> Floats:
        """Distance from the first band in mean band spacings: 0, 1, 2, ... on an even grid."""
        return (self.values - self.values[0]) / (self.values[-1] - self.values[0]) * (len(self) - 1)

    def expressed_as(self, kind: Kind) -> Floats:
        return self.values if kind == self.kind else NM_TIMES_PER_CM / self.values

    def matches(self, other: SpectralAxis) -> bool:
        return (self.kind, len(self)) == (other.kind, len(other)) and bool(
            np.all(np.abs(self.values - other.values) <= 1e-3 * self.widths)
        )

    def coords(self) -> dict[str, tuple[str, Floats, dict[str, str]]]:
        """The axis as xarray coordinates on the dimension `band`."""
        return {self.kind: ("band", self.values, {"units": self.units})}


def bands_last(array: xr.DataArray) -> xr.DataArray:
    """With the dimension of its spectral axis last, or else any that is called `band`."""
    dims = next((array[kind].dims for kind in CANONICAL_UNITS if kind in array.coords), ("band",))
    return array.transpose(..., *dims, missing_dims="ignore")


def axis_of(data: xr.DataArray | xr.Dataset) -> SpectralAxis:
    """The axis of data that must have one."""
    axis = SpectralAxis.of(data)
    if axis is None:
        raise InputError("there is no `wavelength` or `wavenumber` coordinate")
    return axis
