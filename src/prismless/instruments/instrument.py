"""The Instrument: a response matrix with its axes, background, offset, noise and known error."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from prismless.arrays.atomic import PathLike
from prismless.arrays.axis import SpectralAxis, bands_last
from prismless.arrays.labels import matching
from prismless.arrays.netcdf import read_netcdf, write_netcdf
from prismless.arrays.resample import by_band
from prismless.arrays.types import Floats, finite_array
from prismless.errors import InputError
from prismless.instruments.entry_error import EntryError

if TYPE_CHECKING:
    import xarray as xr

BUILT_IN = ("thin_film", "sfpi")
MAX_CHANNELS = 4096
MAX_BANDS = 8192
_PHYSICS = "physics_"
_ERROR_DIMENSIONS = {
    "size": ("channel",),
    "modes": ("error_mode", "error_column"),
    "shared": ("error_term", "channel", "error_column"),
}


class Instrument:
    """A device that reads `response @ spectrum + background + offset + noise`.

    response: (channel, band), including each band's width. A DataArray brings its own axes.
    wavelength, wavenumber: the bands, in nm or in cm-1.
    channel: a label or position for each channel.
    background: a known reading that is present without any light.
    offset: whether each measurement has an unknown constant added to all its channels.
    noise_covariance: how noise is shared between channels. Its size comes from the SNR or the readings.
    uncertainty: standard deviations of the device's parameters, such as {"gain": 0.01, "shift": 0.3}.
        "entries" is a relative error that each entry of the response has by itself.
    entry_error: the error that a calibration left in the entries.
    physics: what is known of the device beyond its matrix, as variables of a Dataset.
    """

    def __init__(
        self,
        response: ArrayLike,
        *,
        wavelength: ArrayLike | None = None,
        wavenumber: ArrayLike | None = None,
        channel: ArrayLike | None = None,
        background: ArrayLike | None = None,
        offset: bool = False,
        noise_covariance: ArrayLike | None = None,
        uncertainty: Mapping[str, float] | None = None,
        entry_error: EntryError | None = None,
        physics: xr.Dataset | None = None,
    ) -> None:
        import pandas as pd
        import xarray as xr

        if isinstance(response, pd.DataFrame):
            channel = response.index.to_numpy() if channel is None else channel
            response = by_band(response, given_axis(response, wavelength, wavenumber), "response")
        if isinstance(response, xr.DataArray):
            response = bands_last(response)
            if channel is None and response.dims[0] in response.coords:
                channel = response[response.dims[0]].values
        self.axis = given_axis(response, wavelength, wavenumber)
        self.response = _checked_response(response, self.axis)
        count = len(self.response)
        self.channel = np.arange(count) if channel is None else np.asarray(channel)
        if self.channel.shape != (count,):
            raise InputError(f"channel has shape {self.channel.shape}, but the response has {count} channels")
        if isinstance(background, xr.DataArray) and background.ndim == 1:
            background = background.to_series()
        if isinstance(background, pd.Series):
            complaint = "the background's labels are not those of the channels"
            background = background.iloc[matching(background.index.to_numpy(), self.channel, complaint)]
        self.background = np.zeros(count) if background is None else finite_array(background, "background")
        if self.background.shape not in ((), (count,)):
            raise InputError(f"background has shape {self.background.shape}, but there are {count} channels")
        self.background = self.background + np.zeros(count)
        self.offset = bool(offset)
        if self.offset and not np.ptp(self.response, axis=0).any():
            raise InputError("every channel has the same response, so the offset hides the whole signal")
        self.noise_covariance = (
            None if noise_covariance is None else _checked_covariance(noise_covariance, count)
        )
        self.uncertainty = {name: _checked_std(std, name) for name, std in (uncertainty or {}).items()}
        self.entry_error = entry_error
        self.physics = xr.Dataset() if physics is None else physics

    def __repr__(self) -> str:
        return f"<Instrument: {self.channels} channels, {self.axis}>"

    @property
    def channels(self) -> int:
        return len(self.response)

    @property
    def bands(self) -> int:
        return len(self.axis)

    def measure(self, spectra: Floats) -> Floats:
        """Readings of `spectra` (..., band) without noise or offset."""
        return spectra @ self.response.T + self.background

    def matches(self, other: Instrument) -> bool:
        """Whether `other` has this response, or the one it was calibrated from, but for a file's rounding."""
        if not other.axis.matches(self.axis) or other.channels != self.channels:
            return False
        tolerance = 1e-6 * np.abs(other.response).max()
        origin = np.asarray(self.physics.get("origin", np.inf))
        misses = (other.response - self.response, other.fingerprint - origin)
        return any(np.abs(miss).max() <= tolerance for miss in misses)

    @property
    def fingerprint(self) -> Floats:
        """(channel,) a mean of each row with irregular weights. Unlike a hash, it survives rounding."""
        return np.average(self.response, axis=1, weights=np.sin(np.arange(1, self.bands + 1) ** 2) ** 2)

    def replace(self, **changes: Any) -> Instrument:
        """A copy with some of the constructor's arguments changed."""
        kept = ["response", "channel", "background", "offset", "noise_covariance", "uncertainty", "physics"]
        if np.shape(changes.get("response", self.response)) == self.response.shape:
            kept.append("entry_error")
        arguments = {name: getattr(self, name) for name in kept}
        if not changes.keys() & {"wavelength", "wavenumber"}:
            arguments[self.axis.kind] = self.axis.values
        return Instrument(**arguments | changes)

    def to_dataset(self) -> xr.Dataset:
        import xarray as xr

        dataset = xr.Dataset(
            {
                "response": (("channel", "band"), self.response, {"units": "1"}),
                "background": ("channel", self.background, {"units": "1"}),
            },
            coords={"channel": self.channel, **self.axis.coords()},
            attrs={"offset": int(self.offset)},
        )
        if self.noise_covariance is not None:
            dataset["noise_covariance"] = (
                ("channel", "other_channel"),
                self.noise_covariance,
                {"units": "1"},
            )
        if self.uncertainty:
            dataset.attrs["uncertainty"] = json.dumps(self.uncertainty)
        for name, dims in _ERROR_DIMENSIONS.items():
            if (values := getattr(self.entry_error, name, None)) is not None and values.size:
                dataset[f"error_{name}"] = (dims, values, {"units": "1"})
        dataset.update({f"{_PHYSICS}{name}": value.variable for name, value in self.physics.items()})
        return dataset.assign_attrs(
            {f"{_PHYSICS}{name}": value for name, value in self.physics.attrs.items()}
        )

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Instrument:
        import xarray as xr

        def physical(entries: Any) -> dict[str, Any]:
            return {key.removeprefix(_PHYSICS): entries[key] for key in entries if key.startswith(_PHYSICS)}

        if "response" not in dataset:
            raise InputError("there is no variable `response`")
        error = {
            name: dataset[f"error_{name}"].values for name in _ERROR_DIMENSIONS if f"error_{name}" in dataset
        }
        none = {"modes": np.zeros((0, dataset.sizes.get("error_column", 0)))}
        return cls(
            dataset["response"],
            background=dataset.get("background"),
            offset=bool(dataset.attrs.get("offset", 0)),
            noise_covariance=dataset.get("noise_covariance"),
            uncertainty=json.loads(dataset.attrs.get("uncertainty", "{}")),
            entry_error=EntryError(**none | error) if error else None,
            physics=xr.Dataset(physical(dataset.variables), attrs=physical(dataset.attrs)),
        )

    def save(self, path: PathLike) -> None:
        write_netcdf(self.to_dataset(), path)

    @classmethod
    def load(cls, path: PathLike) -> Instrument:
        return cls.from_dataset(read_netcdf(path))


def given_axis(response: Any, wavelength: Any, wavenumber: Any) -> SpectralAxis:
    if wavelength is not None and wavenumber is not None:
        raise InputError("give wavelength or wavenumber, not both")
    for values, units in ((wavelength, "nm"), (wavenumber, "cm-1")):
        if values is not None:
            return SpectralAxis.in_units(values, getattr(values, "attrs", {}).get("units", units))
    axis = SpectralAxis.of(response) if hasattr(response, "coords") else None
    if axis is None:
        raise InputError("the response needs its bands: give wavelength (nm) or wavenumber (cm-1)")
    return axis


def _checked_response(response: ArrayLike, axis: SpectralAxis) -> Floats:
    matrix = finite_array(response, "response")
    if matrix.ndim != 2 or matrix.shape[1] != len(axis):
        raise InputError(f"response has shape {matrix.shape}, but must be (channel, band) with {axis}")
    if len(matrix) > MAX_CHANNELS or len(axis) > MAX_BANDS:
        raise InputError(f"response has shape {matrix.shape}; the limit is {MAX_CHANNELS} x {MAX_BANDS}")
    if not matrix.any():
        raise InputError("response is zero everywhere")
    return matrix


def _checked_std(std: float, name: str) -> float:
    value = finite_array(std, f"the uncertainty of {name}")
    if value.ndim or value < 0:
        raise InputError(f"the uncertainty of {name} must be one standard deviation, which is not negative")
    return float(value)


def _checked_covariance(covariance: ArrayLike, channels: int) -> Floats:
    matrix = finite_array(covariance, "noise_covariance")
    if matrix.shape != (channels, channels):
        raise InputError(f"noise_covariance has shape {matrix.shape}, but there are {channels} channels")
    tolerance = 1e-6 * np.abs(matrix).max()
    if (
        not tolerance
        or np.abs(matrix - matrix.T).max() > tolerance
        or np.linalg.eigvalsh(matrix)[0] < -tolerance
    ):
        raise InputError("noise_covariance must be symmetric, positive semi-definite and not zero")
    return matrix


def check_is_instrument(value: object) -> None:
    if not isinstance(value, Instrument):
        raise InputError("instrument must be an Instrument: use Instrument(response, wavelength=nm)")
