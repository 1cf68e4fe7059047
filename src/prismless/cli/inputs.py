"""From the command line's file names and reading options to instruments, spectra and readings."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from prismless import datasets, instruments
from prismless.arrays.axis import SpectralAxis
from prismless.arrays.labels import order_of
from prismless.cli.options import Reading, Response
from prismless.cli.terminal import note
from prismless.datasets.catalog import CATALOG
from prismless.errors import InputError, unknown_name, validating
from prismless.files.file_checks import reading as naming
from prismless.files.instrument import read_response
from prismless.files.library import holds_pairs, read_library, with_readings
from prismless.files.measurements import read_measurements, without_channel_labels
from prismless.files.options import Options
from prismless.files.writers import check_outputs
from prismless.instruments.instrument import BUILT_IN, Instrument
from prismless.instruments.readings import channels_last, check_orders

_ROLES = ("readings", "response", "spectra", "measurements", "dark", "background", "reference")
_FOR_ALL_FILES = ("unit", "quantity", "decimal", "encoding")
_PLOTS = (".png", ".pdf", ".svg")


class Inputs:
    """Reads one command's files. An option that names no file is for `main`, or `axis_for` if an axis."""

    def __init__(self, reading: Reading, main: str, axis_for: str = "response") -> None:
        given = asdict(reading)
        self._ignore_labels = given.pop("ignore_labels")
        self._reversed = False
        self._first_labels: Any = None
        self._as_given: dict[str, xr.DataArray] = {}
        self._options: dict[str, dict[str, str]] = {role: {} for role in _ROLES}
        # Dark and reference readings come from the same software as the readings.
        alike = (main, "dark", "background", "reference") if main == "readings" else (main,)
        for name, values in given.items():
            for value in sorted(values or (), key=lambda value: value.partition("=")[0] in _ROLES):
                role, equals, rest = value.partition("=")
                if equals and role in _ROLES:
                    self._options[role][name] = rest
                    continue
                for role in _ROLES if name in _FOR_ALL_FILES else (axis_for,) if name == "axis" else alike:
                    self._options[role][name] = value

    def options(self, role: str) -> Options:
        values: dict[str, Any] = self._options[role]
        with validating("--"):
            return Options(**values, ignore_labels=self._ignore_labels, role=role)

    def check_apart(self, readings: Path, others: dict[str, Path | None]) -> None:
        """An option that picks the readings in a file must not pick them again as that file's dark."""
        for role, path in others.items():
            picks = self._options[role].keys() & {"variable", "sheet", "column"}
            if picks and path == readings and self._options[role] == self._options["readings"]:
                flag = self.options(role).flag(min(picks), "NAME")
                raise InputError(f"{path}: the {role} would be the readings themselves: give {flag}")

    def instrument(self, device: Response, with_background: bool = True) -> Instrument:
        """The response, with the offset; and with the dark frames or the background as its own."""
        if device.response is None:
            raise InputError("give the instrument's matrix with --response")
        if _is_name(device.response, BUILT_IN, "instrument"):
            instrument = getattr(instruments, device.response)()
        else:
            instrument, self._reversed = read_response(device.response, self.options("response"))
        note(f"{device.response}: {instrument.channels} channels, {instrument.axis}")
        if device.offset:
            instrument = instrument.replace(offset=True)
        frames = self.background(device, instrument) if with_background else None
        if frames is None:
            return instrument
        if device.background and frames.size > instrument.channels:
            raise InputError(f"{device.background}: give one background here, or frames to average as --dark")
        return instrument.replace(background=frames.mean(frames.dims[:-1]).values)

    def background(self, device: Response, instrument: Instrument) -> xr.DataArray | None:
        if device.dark and device.background:
            raise InputError("a dark reading is the background: give --dark or --background, not both")
        path, role = (device.dark, "dark") if device.dark else (device.background, "background")
        return None if path is None else self.readings(path, role, instrument, finite=True)

    def readings(self, path: Path, role: str, instrument: Instrument, finite: bool = False) -> xr.DataArray:
        """(..., channel), in the instrument's order. `finite` refuses NaN, unless they are an image."""
        readings = read_measurements(path, instrument.channels, self.options(role), instrument.channel)
        with naming(path):
            self._as_given[str(path)] = readings
            readings = self._like_the_first(channels_last(instrument, readings, "these readings"))
            if finite and readings.ndim <= 2:
                for row, channel in np.argwhere(~np.isfinite(np.atleast_2d(readings)))[:1]:
                    raise InputError(f"reading {row + 1}, channel {channel + 1} is empty, NaN or infinite")
        check_orders(instrument, self._as_given)
        return without_channel_labels(readings)

    def _like_the_first(self, readings: xr.DataArray) -> xr.DataArray:
        """Files of readings can be matched with each other even where the response has no labels."""
        if "channel" not in readings.coords:
            return readings
        if self._first_labels is None:
            self._first_labels = readings["channel"].values
            return readings
        order = order_of(readings["channel"].values, self._first_labels)
        return readings if order is None else readings.isel(channel=order)

    def spectra(self, source: str, axis: SpectralAxis | None, seed: int = 0) -> xr.Dataset:
        """Spectra on `axis`, or on their file's own."""
        if axis is not None and _is_name(source, CATALOG, "dataset"):
            return datasets.load(source, axis, seed=seed)
        library = read_library(source, self.options("spectra"), axis, self._reversed)
        note(f"{source}: {library.sizes['sample']:,} spectra")
        return library

    def library(
        self, source: str, instrument: Instrument, measurements: Path | None, seed: int = 0
    ) -> xr.Dataset:
        """`spectrum`, and `measurement` too where there are real readings of those spectra."""
        library = self.spectra(source, instrument.axis, seed)
        if measurements is None and holds_pairs(Path(source)):
            measurements = Path(source)
        if measurements is None:
            return library
        readings = self.readings(measurements, "measurements", instrument, finite=True)
        return with_readings(library, instrument, readings, measurements)


def check_files(
    output: Path,
    endings: tuple[str, ...],
    plot: Path | None,
    sources: Iterable[Any],
    reading: Reading,
    *more: Path,
) -> None:
    """Refuse outputs that cannot be written, or that would replace an input, before any work is done."""
    for path, allowed in ((output, endings), (plot, _PLOTS)):
        if path is not None and path.suffix.lower() not in allowed:
            raise InputError(f"{path}: the name must end in {' or '.join(allowed)}")
    axes = [part for value in reading.axis or () for part in (value, value.partition("=")[2]) if part]
    check_outputs([output, plot, *more], [*sources, *axes])


def _is_name(source: str, names: Iterable[str], kind: str) -> bool:
    """Whether `source` is a built-in name. A file of that name comes first."""
    if Path(source).is_file() or not source.isidentifier():
        return False
    if source not in names:
        raise InputError(f"{source}: no such file, and {unknown_name(kind, source, names)}")
    return True
