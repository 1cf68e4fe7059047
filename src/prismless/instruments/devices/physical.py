"""Devices whose optics can be computed, and `device_of`, which alone looks at an instrument's kind."""

from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.types import Floats
from prismless.instruments.devices import fabry_perot, filter_array
from prismless.instruments.devices.device import Changes, Device, Parameter, spline
from prismless.instruments.instrument import Instrument

# The square of the angle of incidence, since the angle itself has no slope at 0.
_TILT = Parameter(9.0, "deg²", drifts=True)


class _Physical(Device):
    """Adds the change that the optics predict to the response, which leaves a calibration in place."""

    def __init__(self, instrument: Instrument) -> None:
        super().__init__(instrument)
        # A row of interference fringes has no one peak to widen.
        self.parameters["width"] = replace(self.parameters["width"], fitted=False)
        self._computed: dict[tuple[bytes, ...], Floats] = {}

    def _optics(self, changes: Changes, axis: SpectralAxis) -> Floats:
        """(2, channel, band) transmittance, and the device's own emission as the sensor gets it."""
        raise NotImplementedError

    def _angle(self, changes: Changes) -> float:
        square = self.instrument.physics.attrs.get("angle_deg", 0) ** 2 + np.sum(changes.get("tilt", 0))
        return float(np.sqrt(max(square, 0)))

    @cached_property
    def _nominal(self) -> Floats:
        return self._optics({}, self.instrument.axis) * self.instrument.axis.widths

    @cached_property
    def _throughput(self) -> Floats:
        """From transmittance to the response: a gain for each channel times one for each band."""
        overlap, power = self.instrument.response * self._nominal[0], self._nominal[0] ** 2 + 1e-300
        channels = np.ones(len(power))
        for _ in range(200):
            bands = channels @ overlap / (channels**2 @ power)
            channels = overlap @ bands / (power @ bands**2)
        return np.outer(channels, bands)

    def _parts(self, changes: Changes, oversampling: int) -> tuple[Floats, Floats, Floats]:
        axis, optics, physics = self.instrument.axis, self._nominal, self.instrument.physics
        if oversampling > 1:
            places = (np.arange(oversampling * len(axis)) + 0.5) / oversampling
            fine = SpectralAxis(np.interp(places, np.arange(len(axis) + 1), axis.edges), axis.kind)
            # A spectrum is known at the bands only; between them it is taken to be a cubic spline.
            to_bands = spline(axis.values, np.eye(len(axis)), fine.values).T
            optics = self._optics(changes, fine) * fine.widths @ to_bands
        elif changes.keys() & self.optical.keys():
            key = tuple(np.asarray(changes.get(name, 0), float).tobytes() for name in self.optical)
            if key not in self._computed:
                self._computed[key] = self._optics(changes, axis) * axis.widths
            # Derivatives return again and again to the point that they start from.
            optics = self._computed[key] = self._computed.pop(key)
            if len(self._computed) > 8:
                del self._computed[next(iter(self._computed))]
        emission = physics.attrs.get("emission", 0) * np.asarray(physics.get("sensor_response", 1))
        return (
            self.instrument.response + (optics[0] - self._nominal[0]) * self._throughput,
            optics[1] * emission,
            self.instrument.background - np.sum(self._nominal[1] * emission, axis=1),
        )


class ThinFilmArray(_Physical):
    kind = filter_array.MODEL
    optical: ClassVar = {
        "tilt": _TILT,
        "thickness": Parameter(1.0, "nm", len(filter_array.MATERIALS), per_channel=True),
    }

    def _thickness(self, changes: Changes) -> Floats:
        design = self.instrument.physics["thickness"].values
        return np.maximum(design + changes.get("thickness", 0), 0) * (design > 0)

    def _optics(self, changes: Changes, axis: SpectralAxis) -> Floats:
        power = filter_array.transmission(self._thickness(changes), axis, self._angle(changes))
        return np.array([power.transmittance, 0 * power.transmittance])

    def _physics(self, changes: Changes) -> Any:
        physics = self.instrument.physics.assign_attrs(angle_deg=self._angle(changes))
        return physics.assign(thickness=physics["thickness"].copy(data=self._thickness(changes)))


class FabryPerotCamera(_Physical):
    kind = fabry_perot.MODEL
    optical: ClassVar = {
        "tilt": _TILT,
        "thickness": Parameter(2.0, "nm", fabry_perot.LAYERS, fitted=False),  # the other terms can mimic it
        "gap": Parameter(20.0, "nm", drifts=True),
        "gap_shape": Parameter(20.0, "nm", 3),  # Legendre polynomials of degree 1 to 3 along the scan
        "bow": Parameter(50.0, "nm"),
    }

    def __init__(self, instrument: Instrument) -> None:
        super().__init__(instrument)
        # Its channels are one filter at many gaps, so they move together.
        self.parameters["channel_shift"] = replace(self.parameters["channel_shift"], fitted=False)
        self.parameters["emission"] = Parameter(0.02, drifts=True)

    def _geometry(self, changes: Changes) -> dict[str, Any]:
        physics = self.instrument.physics
        shapes = np.polynomial.legendre.legvander(np.linspace(-1, 1, self.instrument.channels), 3)[:, 1:]
        gaps = physics["gap"].values + changes.get("gap", 0) + np.sum(shapes * changes.get("gap_shape", 0), 1)
        return {
            "gap_nm": gaps,
            "angle_deg": self._angle(changes),
            "bow_nm": float(physics.attrs["bow_nm"] + np.sum(changes.get("bow", 0))),
            "layer_error_nm": physics.attrs.get("layer_error_nm", 0.0) + changes.get("thickness", 0),
        }

    def _optics(self, changes: Changes, axis: SpectralAxis) -> Floats:
        power = fabry_perot.interferometer(axis=axis, **self._geometry(changes))
        return np.array([power.transmittance, fabry_perot.self_emission(power, axis)])

    def _physics(self, changes: Changes) -> Any:
        physics, scale = self.instrument.physics, np.exp(np.sum(changes.get("scale", 0)))
        sensor = physics["sensor_response"].values * self.band_gain(changes) * scale
        brighter = np.prod([1 + np.sum(changes.get(name, 0)) for name in ("background", "emission")])
        emission = float(physics.attrs["emission"] * brighter / scale)
        moved = fabry_perot.camera(
            self.instrument.axis, sensor=sensor, emission=emission, **self._geometry(changes)
        ).physics
        return physics.assign(moved).assign_attrs(moved.attrs)


def device_of(instrument: Instrument) -> Device:
    """Get the model of how an instrument changes with named parameters, such as a shift or a gain.

    Parameters
    ----------
    instrument : Instrument

    Returns
    -------
    Device
        Its `parameters` lists the names. `at({"shift": 0.5})` gives the changed instrument, and
        `slopes("shift")` the derivatives.
    """
    kinds = {device.kind: device for device in (ThinFilmArray, FabryPerotCamera)}
    return kinds.get(instrument.physics.attrs.get("model", ""), Device)(instrument)
