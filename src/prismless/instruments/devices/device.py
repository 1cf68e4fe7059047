"""The Device contract: how an instrument's response and background change with named parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.types import Floats
from prismless.instruments.instrument import Instrument

Changes = Mapping[str, Any]
_Parts = tuple[Floats, Floats | float, Floats]
_COSINES = 32


@dataclass(frozen=True)
class Parameter:
    """Its change has the shape (term,), or (channel, term) if each channel has its own. Numbers broadcast.

    typical: a usual size of each term's change, in `unit`.
    drifts: whether it tends to change while the device is in use.
    fitted: whether calibration tries it even if no uncertainty is stated for it.
    """

    typical: float
    unit: str = ""
    terms: int = 1
    per_channel: bool = False
    drifts: bool = False
    fitted: bool = True


class Device:
    """A plain matrix. Physical models add parameters, and say how their optics change with them."""

    kind: ClassVar[str] = "matrix"
    optical: ClassVar[Mapping[str, Parameter]] = {}

    def __init__(self, instrument: Instrument) -> None:
        self.instrument = instrument
        self.parameters = {
            "scale": Parameter(0.1),  # the logarithm of a factor on the whole response
            "gain": Parameter(0.01, per_channel=True, drifts=True),
            "shift": Parameter(float(np.ptp(instrument.axis.nm)) / 700, "nm", drifts=True),
            "sensitivity": Parameter(0.03, terms=min(_COSINES, instrument.bands - 1)),  # see `band_gain`
            "background": Parameter(0.1),
            **self.optical,
        }

    def at(self, changes: Changes, oversampling: int = 1) -> Instrument:
        """The instrument after these changes. Optics are computed at `oversampling` points in each band."""
        matrix = self.matrix(changes, oversampling)
        return self.instrument.replace(
            response=matrix[:, :-1], background=matrix[:, -1], physics=self._physics(changes)
        )

    def matrix(self, changes: Changes, oversampling: int = 1) -> Floats:
        """(channel, band + 1): the changed response, and the background as a last column."""
        return self._amplified(self._moved(changes, oversampling), changes)

    def slopes(self, name: str, changes: Changes | None = None) -> Floats:
        """(term, channel, band + 1): the derivatives of `matrix`. A channel's own terms move its row only."""
        parameter, changes = self.parameters[name], dict(changes or {})
        step, parts = 1e-4 * parameter.typical, self._moved(changes)
        steps = [changes | {name: changes.get(name, 0) + step * one} for one in np.eye(parameter.terms)]
        moves = name == "shift" or name in self.optical
        stepped = [self._amplified(self._moved(each) if moves else parts, each) for each in steps]
        return (np.array(stepped) - self._amplified(parts, changes)) / step

    def band_gain(self, changes: Changes) -> Floats:
        """(band,) the factor that `sensitivity` stands for. Its logarithm is a sum of ever weaker cosines."""
        orders, axis = np.arange(1, self.parameters["sensitivity"].terms + 1), self.instrument.axis
        cosines = np.cos(np.pi * np.outer((axis.in_steps + 0.5) / len(axis), orders)) / orders**1.5
        return np.exp(np.sum(cosines * changes.get("sensitivity", 0), axis=1))

    def _moved(self, changes: Changes, oversampling: int = 1) -> _Parts:
        response, emitted, dark = self._parts(changes, oversampling)
        if shift := np.sum(changes.get("shift", 0)):
            response = shifted(response, self.instrument.axis, shift)
        return response, emitted, dark

    def _amplified(self, parts: _Parts, changes: Changes) -> Floats:
        response, emitted, dark = parts
        gain = (1 + changes.get("gain", 0)) * self.band_gain(changes)
        emission = np.sum(gain * emitted, axis=-1) * (1 + changes.get("emission", 0))
        background = (dark + emission) * (1 + changes.get("background", 0))
        return np.column_stack([response * (gain * np.exp(changes.get("scale", 0))), background])

    def _parts(self, changes: Changes, oversampling: int) -> _Parts:
        """The response, each band's part in the device's own emission, and the rest of the background."""
        return self.instrument.response, 0.0, self.instrument.background

    def _physics(self, changes: Changes) -> Any:
        return self.instrument.physics


def shifted(response: Floats, axis: SpectralAxis, shift_nm: float) -> Floats:
    """Each row moved towards longer wavelengths. The band at the edge that it leaves keeps its value."""
    origins = np.clip(axis.nm - shift_nm, axis.nm.min(), axis.nm.max())
    return spline(axis.nm, response / axis.widths, origins) * axis.widths


def spline(known: Floats, rows: Floats, wanted: Floats) -> Floats:
    from scipy.interpolate import CubicSpline

    order = np.argsort(known)
    return CubicSpline(known[order], rows[:, order], axis=1)(wanted)
