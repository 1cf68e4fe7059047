"""Ways in which a real device differs from the instrument that a method is given."""

from __future__ import annotations

from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from prismless.arrays.types import Floats
from prismless.errors import InputError
from prismless.instruments.devices.physical import device_of
from prismless.instruments.instrument import Instrument
from prismless.instruments.matrix_error import entry_deviations
from prismless.instruments.noise import SnrReference, simulate

# Settings that need the optics computed again, and a parameter that the device must have for each.
_OPTICAL = {
    "thickness_tolerance_nm": "thickness",
    "angle_deg": "tilt",
    "oversampling": "tilt",
    "gap_drift_nm": "gap",
}


class Scenario(BaseModel):
    """Faults and further noise. They combine, and the default has none."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    calibration_error: NonNegativeFloat = 0.0
    """Each entry of the response is multiplied by 1 + this × N(0, 1)."""
    gain_error: NonNegativeFloat = 0.0
    """Each channel is multiplied by 1 + this × N(0, 1)."""
    thickness_tolerance_nm: NonNegativeFloat = 0.0
    """The standard deviation of each layer's thickness."""
    angle_deg: Annotated[float, Field(ge=0, lt=90)] = 0.0
    """The angle of incidence of unpolarised light."""
    wavelength_shift_nm: float = 0.0
    """Every feature of the response moves this far towards longer wavelengths."""
    gap_drift_nm: float = 0.0
    """Every mirror gap is this much wider."""
    dead_channels: NonNegativeInt = 0
    """This many channels, drawn at random, respond to no light."""
    oversampling: Annotated[int, Field(ge=1, le=16)] = 1
    """Readings are simulated on a grid with this many points a band."""
    photons: Annotated[float, Field(gt=0, le=1e15)] | None = None
    """Shot noise: the mean count in a channel, with each spectrum exposed to reach it."""
    read_noise: PositiveFloat | None = None
    """White noise, as a fraction of each measurement's brightest channel."""
    bits: Annotated[int, Field(ge=1, le=32)] | None = None
    """Readings are rounded to this many bits, with each measurement exposed to full scale."""

    @property
    def uncertainty(self) -> dict[str, float]:
        """The random errors of the matrix, as an instrument states them. Methods can be told them."""
        errors = {
            "entries": self.calibration_error,
            "gain": self.gain_error,
            "thickness": self.thickness_tolerance_nm,
        }
        return {name: std for name, std in errors.items() if std}

    def unsuitable(self, instrument: Instrument) -> str | None:
        """Why the scenario has no meaning on this instrument, if so."""
        given = self.model_dump(exclude_defaults=True)
        for name, parameter in _OPTICAL.items():
            if name in given and parameter not in device_of(instrument).parameters:
                models = "sfpi" if parameter == "gap" else "thin_film or sfpi"
                return f"{name} needs the physical model of {models}"
        if self.dead_channels >= instrument.channels:
            return f"{self.dead_channels} dead channels leave none of the {instrument.channels}"
        if abs(self.wavelength_shift_nm) >= min(np.ptp(instrument.axis.nm), instrument.axis.nm.min()):
            return f"a shift of {self.wavelength_shift_nm:g} nm is beyond the instrument's range"
        return None

    def device(self, instrument: Instrument, rng: np.random.Generator) -> Instrument:
        """One faulty device, on the bands of `instrument`. Its matrix is exact, so it states no error."""
        if reason := self.unsuitable(instrument):
            raise InputError(reason)
        # A stream for each fault, so that adding one to a scenario leaves the others as they were.
        layers, entries, channels, dead = rng.spawn(4)
        device = device_of(instrument)
        changes: dict[str, Any] = {"shift": self.wavelength_shift_nm}
        if self.model_dump(exclude_defaults=True).keys() & _OPTICAL.keys():
            stack = device.parameters["thickness"]
            errors = layers.normal(
                0, self.thickness_tolerance_nm, (instrument.channels,) * stack.per_channel + (stack.terms,)
            )
            changes |= {"thickness": errors, "tilt": self.angle_deg**2, "gap": self.gap_drift_nm}
        matrix = device.matrix(changes, self.oversampling)
        response = matrix[:, :-1]
        response = response + entry_deviations(response, self.uncertainty) * entries.standard_normal(
            response.shape
        )
        gain = 1 + self.gain_error * channels.standard_normal(instrument.channels)
        gain[dead.permutation(instrument.channels)[: self.dead_channels]] = 0
        return instrument.replace(
            response=gain[:, None] * response,
            background=gain * matrix[:, -1],
            uncertainty=None,
            entry_error=None,
        )

    def readings(
        self,
        instrument: Instrument,
        spectra: Floats,
        snr_db: float,
        rng: np.random.Generator,
        reference: SnrReference = "readings",
        device_rng: np.random.Generator | None = None,
    ) -> Floats:
        """Readings of `spectra` (sample, band) by one faulty device, with noise at `snr_db` as well.

        device_rng: draws the faults, in place of `rng`. An equally seeded one gives the same device again.
        """
        device = self.device(instrument, device_rng or rng)
        readings = simulate(device, spectra, snr_db, rng, reference)
        light = np.maximum(spectra @ device.response.T, 0)
        if self.photons:
            photon = light.mean(axis=1, keepdims=True) / self.photons
            readings += photon * rng.poisson(light / np.where(photon > 0, photon, 1)) - light
        if self.read_noise:
            readings += self.read_noise * light.max(axis=1, keepdims=True) * rng.standard_normal(light.shape)
        if self.bits:
            zero = readings.min(axis=1, keepdims=True) if device.offset else 0
            step = np.abs(readings - zero).max(axis=1, keepdims=True) / (2**self.bits - 1)
            readings = zero + step * np.rint((readings - zero) / np.where(step > 0, step, 1))
        return readings
