"""From the command line's file names and reading options to instruments, spectra and readings."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from prismless import datasets, instruments
from prismless.arrays.axis import SpectralAxis, axis_of
from prismless.cli.options import Reading, Response
from prismless.cli.terminal import note
from prismless.datasets.catalog import CATALOG
from prismless.errors import InputError, listening, unknown_name, validating, warn
from prismless.files.exposure import EXPOSURE, on_dark_level
from prismless.files.file_checks import naming
from prismless.files.frames import file_means
from prismless.files.instrument import read_responses
from prismless.files.library import cut_to, holds_pairs, read_library, with_readings
from prismless.files.measurements import read_raw
from prismless.files.options import Options
from prismless.files.sources import Source, described, files_in, listed
from prismless.files.stacking import in_order_of, without_channel_labels
from prismless.instruments.dark import with_dark
from prismless.instruments.instrument import BUILT_IN, Instrument
from prismless.instruments.readings import channels_last, check_orders

_ROLES = (
    *("readings", "measurements", "scan", "dark", "background", "reference"),
    *("response", "spectra", "library", "power", "references"),
)
_FOR_ALL_FILES = ("unit", "quantity", "decimal", "encoding", "exposure", "band_widths")


class Inputs:
    """Reads one command's files. An option that names no file is for `main`, or `axis_for` if an axis."""

    def __init__(self, reading: Reading, main: str, axis_for: str = "response") -> None:
        given = asdict(reading)
        self._ignore_labels, with_axes = given.pop("ignore_labels"), given.pop("with_axes")
        axis_for = "spectra" if with_axes == ("spectra",) else axis_for
        self._reversed = False
        self._first: xr.DataArray | None = None
        self._dark: xr.DataArray | None = None
        self._settings: dict[str, set[float]] = {}
        self._as_given: dict[str, xr.DataArray] = {}
        self._options: dict[str, dict[str, Any]] = {
            role: {"unit_is_shared": len(with_axes) > 1} for role in _ROLES
        }
        # Dark and reference readings come from the same software as the readings.
        alike = (main, "dark", "background", "reference") if main in ("readings", "scan") else (main,)
        for name, values in given.items():
            for value in sorted(values or (), key=lambda value: value.partition("=")[0] in _ROLES):
                role, equals, rest = value.partition("=")
                if equals and role in _ROLES:
                    self._options[role] |= {name: rest} | (
                        {"unit_is_shared": False} if name == "unit" else {}
                    )
                    continue
                for role in _ROLES if name in _FOR_ALL_FILES else (axis_for,) if name == "axis" else alike:
                    self._options[role][name] = value

    def options(self, role: str) -> Options:
        with validating("--"):
            return Options(**self._options[role], ignore_labels=self._ignore_labels, role=role)

    def check_apart(self, readings: Source, others: dict[str, Source | None]) -> None:
        """An option that picks the readings in a file must not pick them again as that file's dark."""
        for role, source in others.items():
            picks = self._options[role].keys() & {"variable", "sheet", "column"}
            same = source and [*map(Path, listed(source))] == [*map(Path, listed(readings))]
            if picks and same and self._options[role] == self._options["readings"]:
                flag = self.options(role).flag(min(picks), "NAME")
                raise InputError(
                    f"{described(readings)}: the {role} would be the readings themselves: give {flag}"
                )

    def instruments(self, device: Response, readings: Source | None = None) -> list[Instrument]:
        """Each whole matrix of --response. The `readings` tell which way round a bare one is."""
        if device.response is None:
            raise InputError("give the instrument's matrix with --response")
        if name := _built_in(device.response, BUILT_IN, "instrument"):
            return [getattr(instruments, name)()]
        options, channels = self.options("response"), None
        if options.axis and readings:
            with suppress(InputError), listening(lambda text: None):
                channels = read_raw(files_in(readings)[0], None, self.options("readings"), None).shape[-1]
        found = read_responses(device.response, options, channels)
        self._reversed = found[0][1]
        return [instrument for instrument, _ in found]

    def instrument(
        self, device: Response, with_background: bool = True, readings: Source | None = None
    ) -> Instrument:
        """The response, with the offset; and with the dark frames or the background as its own."""
        found, name = self.instruments(device, readings), described(device.response or "")
        with naming(name):
            instrument = found[0] if len(found) == 1 else instruments.combine(found)
        note(f"{name}: {instrument.channels} channels, {instrument.axis}")
        if device.offset:
            instrument = instrument.replace(offset=True)
        level = self.dark_level(device, instrument) if with_background else None
        return instrument if level is None else with_dark(instrument, level)

    def background(self, device: Response, instrument: Instrument | None) -> xr.DataArray | None:
        """The dark frames or the background. Without an instrument, in the order of the first readings."""
        if device.dark and device.background:
            raise InputError("a dark reading is the background: give --dark or --background, not both")
        source, role = (device.dark, "dark") if device.dark else (device.background, "background")
        if source and self._dark is None:
            self._dark = self.readings(source, role, instrument, finite=True)
        return self._dark

    def dark_level(self, device: Response, instrument: Instrument | None) -> np.ndarray | None:
        """(channel,) the mean of the dark frames, or the one background."""
        frames = self.background(device, instrument)
        if frames is not None and device.background and frames.size > frames.shape[-1]:
            raise InputError(
                f"{described(device.background)}: give one background here, or frames to average as --dark"
            )
        return None if frames is None else mean_frame(frames)

    def readings(
        self, source: Source, role: str, instrument: Instrument | None, finite: bool = False
    ) -> xr.DataArray:
        """(..., channel), in the instrument's order. `finite` refuses NaN, unless they are an image.

        Without an instrument, the first readings that were read give the channels, and keep their labels.
        """
        first, name = self._first, described(source)
        channels = instrument.channels if instrument else None if first is None else first.shape[-1]
        labels = instrument.channel if instrument else None if first is None else first["channel"].values
        readings = read_raw(source, channels, self.options(role), labels, self._settings)
        with naming(name):
            if instrument is not None:
                self._as_given[name] = readings
                readings = channels_last(instrument, readings, "these readings")
            # Files of readings can be matched with each other even where the response has no labels.
            readings = readings if first is None else in_order_of(readings, first)
            if finite and readings.ndim <= 2:
                for row, channel in np.argwhere(~np.isfinite(np.atleast_2d(readings)))[:1]:
                    raise InputError(f"reading {row + 1}, channel {channel + 1} is empty, NaN or infinite")
        if first is None or "channel" not in first.coords:
            self._first = readings
        if instrument is None:
            return readings
        check_orders(instrument, self._as_given)
        return without_channel_labels(readings)

    def scan(self, source: Source, device: Response) -> xr.DataArray:
        """(sample, channel), a row for each step. The frames in a step's own file are averaged."""
        readings = self.at_unit_exposure(self.readings(source, "scan", None, finite=True), device, None)
        with naming(described(source)):
            return file_means(readings) if "file" in readings.coords else readings

    def spectra(
        self,
        source: Source,
        axis: SpectralAxis | None,
        seed: int = 0,
        role: str = "spectra",
        partly: bool = False,
    ) -> xr.Dataset:
        """Spectra on `axis`, or on their file's own. `partly` accepts those that cover only part of it."""
        if (name := _built_in(source, CATALOG, "dataset")) and axis is not None:
            return datasets.load(name, axis, seed=seed)
        library = read_library(source, self.options(role), axis, self._reversed, partly)
        note(
            f"{described(source)}: {library.sizes['sample']:,} "
            f"spectr{'a' if library.sizes['sample'] > 1 else 'um'}"
        )
        return library

    def library(
        self,
        source: Source,
        instrument: Instrument | None,
        measurements: Source | None,
        seed: int = 0,
        device: Response | None = None,
    ) -> xr.Dataset:
        """`spectrum`, and `measurement` too where there are real readings of those spectra.

        The readings keep the dark level, which is the instrument's or else that of `device`. The spectra
        may cover only part of the instrument's bands; pairs then need `covered_by`.
        """
        measurements = measurements or (source if holds_pairs(source) else None)
        library = self.spectra(source, instrument.axis if instrument else None, seed, partly=True)
        if not measurements:
            return library
        readings = self.readings(measurements, "measurements", instrument, finite=True)
        readings = self.at_unit_exposure(readings, device or Response(), instrument)
        return with_readings(library, instrument, readings, measurements)

    def covered_by(self, instrument: Instrument, library: xr.Dataset) -> Instrument:
        """The instrument on the bands that the references of pairs cover."""
        cut = cut_to(instrument, axis_of(library)) if "measurement" in library else instrument
        if cut is not instrument:
            warn(
                f"the matrix was cut to the references' {cut.axis}; light outside them is taken to be absent"
            )
        return cut

    def at_unit_exposure(
        self, readings: xr.DataArray, device: Response, instrument: Instrument | None
    ) -> xr.DataArray:
        """The readings that an exposure of 1 would give, on top of the mean dark level."""
        if EXPOSURE not in readings.coords:
            return readings
        level = instrument.background if instrument else self.dark_level(device, None)
        return on_dark_level(readings, level, self._dark)


def mean_frame(frames: xr.DataArray) -> np.ndarray:
    """(channel,) with 0 for a channel that is missing in all of them."""
    return frames.mean(frames.dims[:-1]).fillna(0).values


def check_pair_options(spectra: Source | None, measurements: Source | None) -> None:
    if measurements and not spectra:
        raise InputError("--measurements are readings of the example spectra: give --spectra too")


def _built_in(source: Source, names: Iterable[str], kind: str) -> str | None:
    """The built-in name that `source` is, if any. A file or folder of that name comes first."""
    name, *others = map(str, listed(source))
    if others or Path(name).exists() or not name.isidentifier():
        return None
    if name not in names:
        raise InputError(f"{name}: no such file, and {unknown_name(kind, name, names)}")
    return name
