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
# The parameters that move a row along the wavelengths.
_WARPS = ("shift", "channel_shift", "width")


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
        usual_shift = float(np.ptp(instrument.axis.nm)) / 700  # half a nanometre in the visible
        self.parameters = {
            "scale": Parameter(0.1),  # the logarithm of a factor on the whole response
            "gain": Parameter(0.01, per_channel=True, drifts=True),
            "shift": Parameter(usual_shift, "nm", drifts=True),
            "channel_shift": Parameter(usual_shift, "nm", per_channel=True),
            "width": Parameter(0.02, per_channel=True),  # the logarithm of a stretch
            "sensitivity": Parameter(0.03, terms=min(_COSINES, instrument.bands - 1)),  # see `band_gain`
            "leak": Parameter(0.01),  # stray light: this share of the mean row is added to every row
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
        moves = name in (*_WARPS, "leak") or name in self.optical
        stepped = [self._amplified(self._moved(each) if moves else parts, each) for each in steps]
        return (np.array(stepped) - self._amplified(parts, changes)) / step

    def band_gain(self, changes: Changes) -> Floats:
        """(band,) the factor that `sensitivity` stands for. Its logarithm is a sum of ever weaker cosines."""
        orders, axis = np.arange(1, self.parameters["sensitivity"].terms + 1), self.instrument.axis
        cosines = np.cos(np.pi * np.outer((axis.in_steps + 0.5) / len(axis), orders)) / orders**1.5
        return np.exp(np.sum(cosines * changes.get("sensitivity", 0), axis=1))

    def _moved(self, changes: Changes, oversampling: int = 1) -> _Parts:
        response, emitted, dark = self._parts(changes, oversampling)
        shift, channel_shift, width = (changes.get(name, 0) for name in _WARPS)
        if np.any(shift) or np.any(channel_shift) or np.any(width):
            response = shifted(response, self.instrument.axis, np.add(shift, channel_shift), np.exp(width))
        if leak := np.sum(changes.get("leak", 0)):
            response = response + leak * response.mean(axis=0)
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


def shifted(
    response: Floats, axis: SpectralAxis, shift_nm: Floats | float, stretch: Floats | float = 1.0
) -> Floats:
    """Each row moved towards longer wavelengths, and stretched about its centroid at the same height.

    `shift_nm` and `stretch` are numbers, or (row, 1). The band at the edge that a row leaves keeps its value.
    """
    from scipy.interpolate import CubicSpline

    order = np.argsort(axis.nm)
    nm, density = axis.nm[order], response / axis.widths
    # Weighting by the square keeps leaks far from a filter's peak from pulling its centroid away.
    weights = (density / (np.abs(density).max() or 1)) ** 2 + np.finfo(float).tiny
    centres = (weights @ axis.nm / weights.sum(axis=1))[:, None]
    origins = np.clip(centres + (axis.nm - shift_nm - centres) / stretch, nm[0], nm[-1])
    # A CubicSpline reads all rows at the same places, so its pieces are evaluated here.
    piece = np.clip(np.searchsorted(nm, origins) - 1, 0, len(nm) - 2)
    cubics = CubicSpline(nm, density[:, order], axis=1).c[:, piece, np.arange(len(response))[:, None]]
    return np.polynomial.polynomial.polyval(origins - nm[piece], cubics[::-1], tensor=False) * axis.widths


def spline(known: Floats, rows: Floats, wanted: Floats) -> Floats:
    from scipy.interpolate import CubicSpline

    order = np.argsort(known)
    return CubicSpline(known[order], rows[:, order], axis=1)(wanted)
