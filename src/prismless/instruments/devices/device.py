"""The Device contract: how an instrument's response and background change with named parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.types import Floats
from prismless.instruments.instrument import Instrument

Changes = Mapping[str, Any]
_KNOTS = 32


@dataclass(frozen=True)
class Parameter:
    """Its change has the shape (term,), or (channel, term) if each channel has its own. Numbers broadcast.

    typical: a usual size of each term's change, in `unit`.
    drifts: whether it tends to change while the device is in use.
    """

    typical: float
    unit: str = ""
    terms: int = 1
    per_channel: bool = False
    drifts: bool = False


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
            "sensitivity": Parameter(0.03, terms=min(_KNOTS, instrument.bands)),  # a smooth gain over bands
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
        response, emitted, dark = self._parts(changes, oversampling)
        if shift := np.sum(changes.get("shift", 0)):
            response = shifted(response, self.instrument.axis, shift)
        gain = (1 + changes.get("gain", 0)) * self._band_gain(changes)
        background = (dark + np.sum(gain * emitted, axis=-1)) * (1 + changes.get("background", 0))
        return np.column_stack([response * gain * np.exp(changes.get("scale", 0)), background])

    def slopes(self, name: str) -> Floats:
        """(term, channel, band + 1): the derivatives of `matrix`. A channel's own terms move its row only."""
        parameter, unchanged = self.parameters[name], self.matrix({})
        step = 1e-4 * parameter.typical
        return (
            np.array([self.matrix({name: step * one}) - unchanged for one in np.eye(parameter.terms)]) / step
        )

    def _band_gain(self, changes: Changes) -> Floats:
        knots = np.broadcast_to(changes.get("sensitivity", 0), self.parameters["sensitivity"].terms)
        places = np.linspace(0, self.instrument.bands - 1, len(knots))
        return 1 + np.interp(self.instrument.axis.in_steps, places, knots)

    def _parts(self, changes: Changes, oversampling: int) -> tuple[Floats, Floats | float, Floats]:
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
