"""The Instrument: a response matrix with its axes, its Sensor, its noise and what is known of its error."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from prismless.arrays.atomic import PathLike
from prismless.arrays.axis import CANONICAL_UNITS, SpectralAxis, bands_last
from prismless.arrays.labels import matching, order_of
from prismless.arrays.netcdf import read_netcdf, write_netcdf
from prismless.arrays.resample import by_band
from prismless.arrays.types import Floats, finite_array
from prismless.errors import InputError
from prismless.instruments.entry_error import EntryError
from prismless.instruments.sensor import Sensor

if TYPE_CHECKING:
    import xarray as xr

BUILT_IN = ("thin_film", "sfpi")
MAX_CHANNELS = 4096
MAX_BANDS = 8192
_PHYSICS = "physics_"
_KEPT = (
    *("response", "channel", "background", "offset", "noise_covariance", "uncertainty", "sensor", "physics"),
    *("spectrum_units", "intercept", "holds_dark", "calibration", "origin", "file_turned", "mosaic"),
)
# These fields are stored beside the physics, where format 2 has them.
_STORED_ATTRIBUTES = ("spectrum_units", "calibration", "file_turned")
_ERROR_DIMENSIONS = {
    "size": ("channel",),
    "modes": ("error_mode", "error_column"),
    "shared": ("error_term", "channel", "error_column"),
    "own": ("error_own_term", "channel", "error_column"),
}


class Instrument:
    """A device that reads `response @ spectrum + background + offset + noise`.

    Parameters
    ----------
    response : (channel, band) array
        What each channel reads for a unit of light in each band, so it includes the bands' widths.
        A DataArray brings its own axes.
    wavelength, wavenumber : (band,) array, optional
        The bands, in nm or in cm-1, rising or falling. Give one of them.
    channel : (channel,) array, optional
        A label or position for each channel.
    background : (channel,) array, optional
        The reading without any light. It is the sensor's dark level plus `intercept`.
    offset : bool
        Whether each measurement has an unknown constant added to all its channels.
    noise_covariance : (channel, channel) array, optional
        How noise is shared between channels. Its size comes from the SNR or the readings.
    uncertainty : dict, optional
        Standard deviations of the device's parameters, such as ``{"gain": 0.01, "shift": 0.3}``.
        "entries" is a relative error that each entry of the response has by itself.
    mosaic : (row, column) array of int, optional
        For a camera whose pixels each see one channel: the number of that channel, from 0, for the tile at
        the frame's top left corner, which repeats. A channel may occur more than once.
    sensor : Sensor, optional
        The dark level, exposure, clipping level and response curve.
    spectrum_units : str, optional
        The unit in which spectra come out, if a calibration's references stated one.
    physics : xarray.Dataset, optional
        The parameters of a physical model of the device.

    Other Parameters
    ----------------
    entry_error : EntryError, optional
        The error that a calibration left in the entries.
    intercept : (channel,) array, optional
        A constant that a calibration found in the signal, such as a baseline of its reference spectra.
    holds_dark : bool
        Whether that calibration had no dark reading. The intercept then stands for the dark level, and
        ends when a dark reading is given.
    calibration : str, optional
        The calibration's report, as JSON.
    origin : (channel,) array, optional
        The `fingerprint` of the matrix that the calibration started from.
    file_turned : bool
        Whether the response's file lists the bands in the other order, as spectra without an axis then do.

    Examples
    --------
    >>> import prismless as pl
    >>> instrument = pl.Instrument([[1.0, 0.5, 0.0], [0.0, 0.5, 1.0]], wavelength=[500, 550, 600])
    >>> instrument.measure([2.0, 2.0, 0.0])
    array([3., 1.])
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
        mosaic: ArrayLike | None = None,
        sensor: Sensor | None = None,
        spectrum_units: str | None = None,
        physics: xr.Dataset | None = None,
        entry_error: EntryError | None = None,
        intercept: ArrayLike | None = None,
        holds_dark: bool = False,
        calibration: str | None = None,
        origin: Floats | None = None,
        file_turned: bool = False,
    ) -> None:
        import pandas as pd
        import xarray as xr

        labels = None
        if isinstance(response, pd.DataFrame):
            labels = response.index.to_numpy()
            response = by_band(response, given_axis(response, wavelength, wavenumber), "response")
        if isinstance(response, xr.DataArray):
            response = bands_last(response)
            if labels is None and response.dims[0] in response.coords:
                labels = response[response.dims[0]].values
        self.axis = given_axis(response, wavelength, wavenumber)
        self.response = _checked_response(response, self.axis)
        if _runs_against(response, self.axis):
            self.response = self.response[:, ::-1].copy()
        count = len(self.response)
        channel = labels if channel is None else channel
        self.channel = np.arange(count) if channel is None else np.asarray(channel)
        if self.channel.shape != (count,):
            raise InputError(f"channel has shape {self.channel.shape}, but the response has {count} channels")
        named = labels is not None and labels.tolist() != list(range(count))
        if named and (order := order_of(np.asarray(labels), self.channel)) is not None:
            self.response = self.response[order]
        self.intercept, self.holds_dark = self._by_channel(intercept, "intercept"), bool(holds_dark)
        sensor = sensor or Sensor()
        dark = self._by_channel(sensor.dark.mean(axis=0).squeeze(), "the dark level")
        stated = dark + self.intercept if background is None else background
        self.background = self._by_channel(stated, "background")
        self.sensor = replace(sensor, dark=(sensor.dark - dark) + (self.background - self.intercept))
        self.offset = bool(offset)
        if self.offset and not np.ptp(self.response, axis=0).any():
            raise InputError("every channel has the same response, so the offset hides the whole signal")
        self.noise_covariance = (
            None if noise_covariance is None else _checked_covariance(noise_covariance, count)
        )
        self.mosaic = None if mosaic is None else _checked_mosaic(mosaic, count)
        self.uncertainty = {name: _checked_std(std, name) for name, std in (uncertainty or {}).items()}
        self.entry_error, self.spectrum_units = entry_error, spectrum_units
        self.calibration, self.origin, self.file_turned = calibration, origin, bool(file_turned)
        self.physics = xr.Dataset() if physics is None else physics.copy()
        self.physics.attrs.pop("calibration", None)
        if calibration:
            self.physics.attrs["calibration"] = calibration  # where programs for release 0.1 read it

    def _by_channel(self, values: Any, what: str) -> Floats:
        """(channel,) from one number or one for each channel, in the order that any labels show."""
        if hasattr(values, "to_series") and values.ndim == 1:
            values = values.to_series()
        if hasattr(values, "iloc") and values.ndim == 1:
            complaint = f"the {what}'s labels are not those of the channels"
            values = values.iloc[matching(values.index.to_numpy(), self.channel, complaint)]
        array = finite_array(0 if values is None else values, what)
        if array.shape not in ((), (self.channels,)):
            raise InputError(f"{what} has shape {array.shape}, but there are {self.channels} channels")
        return array + np.zeros(self.channels)

    def __repr__(self) -> str:
        return f"<Instrument: {self.channels} channels, {self.axis}>"

    @property
    def channels(self) -> int:
        return len(self.response)

    @property
    def bands(self) -> int:
        return len(self.axis)

    def measure(self, spectra: Floats) -> Floats:
        """The readings of `spectra` (..., band) at the nominal exposure, without noise or offset."""
        linear = self.predict(spectra)
        if self.sensor.curve is None:
            return linear
        dark = self.background - self.intercept
        return dark + self.sensor.curve.counts(linear - dark)

    def predict(self, spectra: Floats) -> Floats:
        """`response @ spectrum + background`: the readings that a linear sensor would give."""
        return spectra @ self.response.T + self.background

    @property
    def lasting_intercept(self) -> Floats:
        """The part of the background that outlasts a new dark reading."""
        return self.intercept * (not self.holds_dark)

    def with_dark(self, frames: xr.DataArray) -> Instrument:
        """A copy whose dark level comes from `frames` (..., channel), with the channels in order."""
        return self.replace(
            sensor=self.sensor.with_dark(frames), intercept=self.lasting_intercept, holds_dark=False
        )

    def with_ideal_sensor(self) -> Instrument:
        """A copy for readings that have been through the Sensor already."""
        return self.replace(sensor=Sensor(saturation=np.inf), background=self.background)

    def on_basis(self, basis: Floats, places: Floats) -> Instrument:
        """A copy with bands at `places`. Row b of `basis` is the spectrum that band b stands for."""
        error = self.entry_error and self.entry_error.on_basis(self.response, basis)
        return self.replace(response=self.response @ basis.T, entry_error=error, **{self.axis.kind: places})

    def matches(self, other: Instrument) -> bool:
        """Whether `other` has this response, or the one it was calibrated from, but for a file's rounding."""
        if not other.axis.matches(self.axis) or other.channels != self.channels:
            return False
        tolerance = 1e-6 * np.abs(other.response).max()
        origin = np.inf if self.origin is None else self.origin
        differences = (other.response - self.response, other.fingerprint - origin)
        return any(np.abs(each).max() <= tolerance for each in differences)

    @property
    def fingerprint(self) -> Floats:
        """(channel,) a mean of each row with irregular weights. Unlike a hash, it survives rounding."""
        return np.average(self.response, axis=1, weights=np.sin(np.arange(1, self.bands + 1) ** 2) ** 2)

    def replace(self, **changes: Any) -> Instrument:
        """A copy with some of the constructor's arguments changed."""
        arguments = {name: getattr(self, name) for name in _KEPT}
        response = changes.get("response", self.response)
        axis = _own_axis(response)
        same_bands = axis is None or axis.matches(self.axis) or _runs_against(response, self.axis)
        if same_bands and not changes.keys() & {"wavelength", "wavenumber"}:
            arguments[self.axis.kind] = self.axis.values
        if same_bands and np.size(response) == self.response.size:
            arguments["entry_error"] = self.entry_error
        if self.channels not in np.shape(response):
            arguments |= {"sensor": replace(self.sensor, dark=Sensor().dark, dark_settings={})}
            arguments |= {"intercept": None, "origin": None, "mosaic": None}
        if changes.keys() & {"sensor", "intercept"}:
            del arguments["background"]  # It is their sum.
        return Instrument(**arguments | changes)

    def to_dataset(self) -> xr.Dataset:
        import xarray as xr

        dataset = xr.Dataset(
            {
                "response": (("channel", "band"), self.response, {"units": "1"}),
                "background": ("channel", self.background, {"units": "1"}),
            },
            coords={"channel": self.channel, **self.axis.coords()},
            attrs={"offset": int(self.offset), "sensor": self.sensor.to_json()},
        )
        if len(self.sensor.dark) > 1:
            dataset["sensor_dark"] = (("dark_level", "channel"), self.sensor.dark, {"units": "1"})
        if self.noise_covariance is not None:
            dataset["noise_covariance"] = (
                ("channel", "other_channel"),
                self.noise_covariance,
                {"units": "1"},
            )
        if self.mosaic is not None:
            dataset["mosaic"] = (("mosaic_row", "mosaic_column"), self.mosaic, {"units": "1"})
        if self.uncertainty:
            dataset.attrs["uncertainty"] = json.dumps(self.uncertainty)
        for name, dims in _ERROR_DIMENSIONS.items():
            if (values := getattr(self.entry_error, name, None)) is not None and values.size:
                dataset[f"error_{name}"] = (dims, values, {"units": "1"})
        physics = self.physics.copy()
        if self.intercept.any():
            attrs = {"units": "1", "holds_dark": int(self.holds_dark)}
            physics["intercept"] = ("channel", self.intercept, attrs)
        if self.origin is not None:
            physics["origin"] = ("channel", self.origin, {"units": "1"})
        for name in _STORED_ATTRIBUTES:
            if value := getattr(self, name):
                physics.attrs[name] = 1 if value is True else value
        dataset.update({f"{_PHYSICS}{name}": value.variable for name, value in physics.items()})
        return dataset.assign_attrs({f"{_PHYSICS}{name}": value for name, value in physics.attrs.items()})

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
        variables, attrs = physical(dataset.variables), physical(dataset.attrs)
        fields = {name: attrs.pop(name) for name in _STORED_ATTRIBUTES if name in attrs}
        if "intercept" in variables:
            fields["holds_dark"] = variables["intercept"].attrs["holds_dark"]
        fields |= {name: variables.pop(name).values for name in ("intercept", "origin") if name in variables}
        dark = np.asarray(dataset.get("sensor_dark", np.zeros((1, 1))))
        return cls(
            dataset["response"],
            background=dataset.get("background"),
            offset=bool(dataset.attrs.get("offset", 0)),
            noise_covariance=dataset.get("noise_covariance"),
            uncertainty=json.loads(dataset.attrs.get("uncertainty", "{}")),
            mosaic=dataset.get("mosaic"),
            entry_error=EntryError(**none | error) if error else None,
            sensor=Sensor.from_json(dataset.attrs.get("sensor", "{}"), dark),
            physics=xr.Dataset(variables, attrs=attrs),
            **fields,
        )

    def save(self, path: PathLike) -> None:
        """Write the instrument to a netCDF file."""
        write_netcdf(self.to_dataset(), path)

    @classmethod
    def load(cls, path: PathLike) -> Instrument:
        """The instrument in a file that `save` or `Model.save` wrote."""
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


def _own_axis(response: Any) -> SpectralAxis | None:
    """The axis of a DataArray. One without units is taken to be in those of its kind."""
    kinds = [kind for kind in CANONICAL_UNITS if kind in getattr(response, "coords", ())]
    if not kinds:
        return None
    bands = response[kinds[0]]
    return SpectralAxis.in_units(bands.values, bands.attrs.get("units", CANONICAL_UNITS[kinds[0]]))


def _runs_against(response: Any, axis: SpectralAxis) -> bool:
    """Whether the response has the bands of `axis` as its own, in the opposite order."""
    own = _own_axis(response)
    return own is not None and SpectralAxis(own.expressed_as(axis.kind)[::-1], axis.kind).matches(axis)


def _checked_response(response: ArrayLike, axis: SpectralAxis) -> Floats:
    matrix = finite_array(response, "response")
    if matrix.ndim != 2 or matrix.shape[1] != len(axis):
        raise InputError(f"response has shape {matrix.shape}, but must be (channel, band) with {axis}")
    if len(matrix) > MAX_CHANNELS or len(axis) > MAX_BANDS:
        raise InputError(f"response has shape {matrix.shape}; the limit is {MAX_CHANNELS} x {MAX_BANDS}")
    if not matrix.any():
        raise InputError("response is zero everywhere")
    return matrix


def _checked_mosaic(mosaic: ArrayLike, channels: int) -> NDArray[np.intp]:
    tile = finite_array(mosaic, "mosaic")
    if tile.ndim != 2 or not np.array_equal(np.unique(tile), np.arange(channels)):
        raise InputError(
            f"mosaic must be a table (row, column) that holds each of the channels 0 to {channels - 1}"
        )
    return tile.astype(np.intp)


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
