"""`prismless fit`."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prismless.cli.inputs import Inputs, check_pair_options
from prismless.cli.options import Fitting, Reading, Response
from prismless.cli.outputs import check_files
from prismless.cli.terminal import note, progress_bars
from prismless.errors import InputError
from prismless.instruments.calibration.placeholder import placeholder_for
from prismless.instruments.instrument import Instrument
from prismless.methods import registry
from prismless.methods.contract import Progress
from prismless.model import fitting as fitter
from prismless.model.model import Model


def run(output: Path, device: Response, fitting: Fitting, reading: Reading) -> None:
    check_files(output, (".nc",), None, fitting_files(device, fitting), reading)
    inputs = Inputs(reading, "spectra" if fitting.spectra else "response")
    instrument = inputs.instrument(device, readings=fitting.measurements) if device.response else None
    prepared(inputs, instrument, fitting, device).fitted().save(output)
    note(f"wrote {output}")


def fitting_files(device: Response, fitting: Fitting) -> list[Any]:
    return [device.response, device.dark, device.background, fitting.spectra, fitting.measurements]


@dataclass(frozen=True, eq=False)
class Prepared:
    """A fit whose files have been read. `blank` has the channels and the bands that the model will have."""

    blank: Instrument
    fit: Callable[[Progress], Model]

    def fitted(self) -> Model:
        with progress_bars() as progress:
            return self.fit(progress)


def prepared(inputs: Inputs, instrument: Instrument | None, fitting: Fitting, device: Response) -> Prepared:
    """Without an instrument, the model is learned from the pairs alone."""
    name, settings = registry.resolve(fitting.method or "auto"), _settings(fitting.settings or [])
    if registry.create(name, **settings).needs_spectra and fitting.spectra is None:
        raise InputError(f"{name} needs example spectra: give --spectra")
    check_pair_options(fitting.spectra, fitting.measurements)
    library = fitting.spectra and inputs.library(
        fitting.spectra, instrument, fitting.measurements, fitting.seed, device
    )
    spectra, measurements = (library, library.get("measurement")) if library else (None, None)
    if instrument is None and (measurements is None or device.offset):
        raise InputError(
            "give the matrix with --response"
            + (", or pairs with --spectra and --measurements" * (measurements is None))
        )
    instrument = inputs.covered_by(instrument, library) if instrument and library else instrument
    dark = inputs.dark_level(device, instrument) if instrument is None or device.dark else None
    arguments = (fitting.method or name, instrument, spectra, measurements, fitting.snr_db, fitting.seed)
    return Prepared(
        instrument or placeholder_for(spectra, measurements),
        lambda progress: fitter.fit(
            *arguments, dark=dark, device=fitting.device, progress=progress, **settings
        ),
    )


def _settings(pairs: list[str]) -> dict[str, Any]:
    settings = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"--set {pair}: write it as KEY=VALUE")
        try:
            settings[key] = json.loads(value)
        except ValueError:
            settings[key] = value
    return settings
