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
from prismless.cli.output import note
from prismless.datasets.catalog import CATALOG, DEVICES
from prismless.errors import InputError, listening, unknown_name, validating, warn
from prismless.files.cameras import on_bands, read_frames, with_mosaic
from prismless.files.file_checks import naming
from prismless.files.instrument import read_responses
from prismless.files.library import cut_to, holds_pairs, read_library, with_readings
from prismless.files.measurements import in_order_of, read_raw, without_channel_labels
from prismless.files.options import Options
from prismless.files.sources import Source, described, files_in, listed
from prismless.instruments.exposure import kind
from prismless.instruments.instrument import BUILT_IN, Instrument
from prismless.instruments.raw import Raw, with_sensor_settings
from prismless.instruments.readings import channels_last, check_orders

_ROLES = (
    *("readings", "measurements", "scan", "dark", "background", "reference"),
    *("response", "spectra", "library", "power", "references"),
)
_FOR_ALL_FILES = ("unit", "quantity", "decimal", "encoding", "exposure", "band_widths", "missing")


class Inputs:
    """Reads one command's files. An option that names no file is for `main`, or `axis_for` if an axis."""

    def __init__(self, reading: Reading, main: str, axis_for: str = "response") -> None:
        given = asdict(reading)
        self._ignore_labels, with_axes = given.pop("ignore_labels"), given.pop("with_axes")
        axis_for = "spectra" if with_axes == ("spectra",) else axis_for
        self._reversed = self._has_frames = False
        self._first: xr.DataArray | None = None
        self._dark: xr.DataArray | None = None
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

    def options(self, role: str, instrument: Instrument | None = None) -> Options:
        """How to read the file with this role. A reader is told of settings that it would not recognise."""
        divided = instrument.sensor.exposure.divided if instrument else ()
        given: dict[str, Any] = {"exposure": ",".join(divided)} if not all(map(kind, divided)) else {}
        with validating("--"):
            return Options(**given | self._options[role], ignore_labels=self._ignore_labels, role=role)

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

    def instrument(self, device: Response, readings: Source | None = None) -> Instrument | None:
        """Any --response, as the options change it. The `readings` tell which way round a bare one is."""
        if device.response is None:
            for option in ("offset", "mosaic", "bands"):
                if getattr(device, option):
                    raise InputError(f"--{option} needs a matrix: give --response")
            return None
        found, name = self._matrices(device.response, readings), described(device.response)
        with naming(name):
            instrument = found[0] if len(found) == 1 else instruments.combine(found)
        self._reversed = instrument.file_turned
        instrument = with_mosaic(on_bands(instrument, device.bands), device.mosaic)
        note(f"{name}: {instrument.channels} channels, {instrument.axis}")
        return instrument.replace(offset=True) if device.offset else instrument

    def _matrices(self, source: Source, readings: Source | None) -> list[Instrument]:
        if name := _built_in(source, {*BUILT_IN, *DEVICES}, "instrument"):
            return [_named_instrument(name)]
        options, channels = self.options("response"), None
        if options.axis and readings:
            with suppress(InputError), listening(lambda text: None):
                channels = read_raw(files_in(readings)[0], None, self.options("readings"), None).shape[-1]
        return read_responses(source, options, channels)

    def dark(self, device: Response, instrument: Instrument | None) -> xr.DataArray | None:
        """`dark_as_given` with all channels: a mosaic's frame becomes a reading for each tile."""
        dark = self.dark_as_given(device, instrument)
        if instrument is None or instrument.mosaic is None:
            return dark
        from prismless.images.frames import tiles_of

        return tiles_of(instrument, dark)

    def dark_as_given(self, device: Response, instrument: Instrument | None) -> xr.DataArray | None:
        """The dark frames or the background. Without an instrument, in the order of the first readings."""
        if device.dark and device.background:
            raise InputError("a dark reading is the background: give --dark or --background, not both")
        source, role = (device.dark, "dark") if device.dark else (device.background, "background")
        if source == ["0"] and not Path("0").exists():
            like = instrument.background if instrument else self._first
            assert like is not None
            return xr.DataArray(np.zeros(like.shape[-1]), dims="channel")
        if source and self._dark is None:
            self._dark = self.readings(source, role, instrument, finite=True)
        return self._dark

    def check_one_background(
        self, device: Response, instrument: Instrument | None, readings: xr.DataArray | None = None
    ) -> None:
        """Refuse a background that is neither one row, nor one for each of the `readings`."""
        rows = self.dark_as_given(device, instrument)
        if rows is None or not device.background or rows.size == rows.shape[-1]:
            return
        if readings is None or not set(rows.shape) <= set(readings.shape):
            either = "" if readings is None else f"or one for each reading, {readings.shape}, "
            raise InputError(
                f"{described(device.background)}: its shape is {rows.shape}; give one background here, "
                f"{either}or frames to average as --dark"
            )

    def readings(
        self, source: Source, role: str, instrument: Instrument | None, finite: bool = False
    ) -> xr.DataArray:
        """(..., channel), in the instrument's order. `finite` refuses NaN, unless they are an image.

        Without an instrument, the first readings that were read give the channels, and keep their labels.
        """
        if instrument is not None and role in ("readings", "dark", "background", "reference"):
            frames = read_frames(source, instrument, self.options(role, instrument), self._has_frames)
            if frames is not None:
                self._has_frames = True
                return frames
        first, name = self._first, described(source)
        channels = instrument.channels if instrument else None if first is None else first.shape[-1]
        labels = instrument.channel if instrument else None if first is None else first["channel"].values
        readings = read_raw(source, channels, self.options(role, instrument), labels)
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

    def examples(
        self, source: Source | None, instrument: Instrument | None, measurements: Source | None, seed: int = 0
    ) -> tuple[xr.Dataset | None, xr.DataArray | None]:
        """The example spectra, and their raw readings if there are any.

        The spectra may cover only part of the instrument's bands; pairs then need `covered_by`.
        """
        if not source:
            if measurements:
                raise InputError("--measurements are readings of the example spectra: give --spectra too")
            return None, None
        measurements = measurements or (source if holds_pairs(source) else None)
        library = self.spectra(source, instrument.axis if instrument else None, seed, partly=True)
        if not measurements:
            return library, library.get("measurement")
        return library, self.readings(measurements, "measurements", instrument, finite=True)

    def covered_by(
        self, instrument: Instrument, references: xr.Dataset, readings: xr.DataArray, device: Response
    ) -> Instrument:
        """The instrument on the bands that the references of pairs cover."""
        cut = cut_to(instrument, axis_of(references))
        if cut is not instrument:
            from prismless.calibration.interface import check_references_cover

            raw = Raw(self.dark(device, instrument), saturation=device.saturation)
            check_references_cover(instrument, references, readings, raw)
            warn(
                f"the matrix was cut to the references' {cut.axis}; light outside them is taken to be absent"
            )
        return cut

    def for_benchmark(
        self, device: Response, spectra: Source | None, measurements: Source | None, seed: int
    ) -> tuple[Instrument | None, xr.Dataset | None]:
        """The instrument with an ideal sensor, and the library with any readings as that would give them."""
        instrument = self.instrument(device, measurements)
        library, readings = self.examples(spectra, instrument, measurements, seed)
        if instrument is None and readings is None:
            raise InputError("give the matrix with --response, or pairs with --spectra and --measurements")
        self.check_one_background(device, instrument)
        raw = Raw(self.dark(device, instrument), saturation=device.saturation)
        if instrument is not None:
            instrument = with_sensor_settings(instrument, raw)
        if spectra and library is not None and readings is not None:
            instrument = instrument and self.covered_by(instrument, library, readings, device)
            library = with_readings(library, instrument, readings, measurements or spectra, raw)
        return instrument and instrument.with_ideal_sensor(), library


def _named_instrument(name: str) -> Instrument:
    instrument = getattr(instruments, name)() if name in BUILT_IN else datasets.load_device(name)
    if instrument is None:
        raise InputError(f"the device {name} has no published matrix; it is known by its pairs alone")
    return instrument


def _built_in(source: Source, names: Iterable[str], kind: str) -> str | None:
    """The built-in name that `source` is, if any. A file or folder of that name comes first."""
    name, *others = map(str, listed(source))
    if others or Path(name).exists() or not name.isidentifier():
        return None
    if name not in names:
        raise InputError(f"{name}: no such file, and {unknown_name(kind, name, names)}")
    return name
