"""`prismless fit`."""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import prismless as pl
from prismless.cli.options import Fitting, Output, Reading, Response, with_groups
from prismless.cli.output import check_files, note, progress_bars
from prismless.errors import InputError

if TYPE_CHECKING:
    from prismless.cli.inputs import Inputs


@with_groups
def fit(output: Output, instrument: Response, fitting: Fitting, reading: Reading) -> None:
    """Fit a method to an instrument once, and save the model.

    prismless fit --response response.csv --spectra library.csv -o model.nc
    """
    from prismless.cli.inputs import Inputs

    check_files(output, (".nc",), None, fitting_files(instrument, fitting), reading.axis)
    inputs = Inputs(reading, "spectra" if fitting.spectra else "response")
    given = inputs.instrument(instrument, readings=fitting.measurements)
    _, run = prepared(inputs, given, fitting, instrument)
    inputs.check_one_background(instrument, given)
    run(inputs.options("readings").exposure).save(output)
    note(f"wrote {output}")


def fitting_files(device: Response, fitting: Fitting) -> list[Any]:
    return [device.response, device.dark, device.background, fitting.spectra, fitting.measurements]


def prepared(
    inputs: "Inputs", instrument: "pl.Instrument | None", fitting: Fitting, device: Response
) -> "tuple[pl.Instrument, Callable[[str | None], pl.Model]]":
    """Read the files of a fit, so that bad ones are refused before the slow part.

    Returns an instrument with the model's channels and bands, and a function that does the fit. Its
    argument is the --exposure that the model should remember, if there are no pairs to show it.
    """
    from prismless.instruments.readings import placeholder_for
    from prismless.methods import registry

    name, settings = registry.resolve(fitting.method or "auto"), _settings(fitting.settings or [])
    if registry.create(name, **settings).needs_spectra and fitting.spectra is None:
        raise InputError(f"{name} needs example spectra: give --spectra")
    spectra, readings = inputs.examples(fitting.spectra, instrument, fitting.measurements, fitting.seed)
    if instrument is None and readings is None:
        raise InputError("give the matrix with --response, or pairs with --spectra and --measurements")
    if instrument is not None and spectra is not None and readings is not None:
        instrument = inputs.covered_by(instrument, spectra, readings, device)

    def run(exposure: str | None) -> pl.Model:
        with progress_bars() as progress:
            return pl.fit(
                *(fitting.method or name, instrument, spectra, readings, fitting.snr_db, fitting.seed),
                dark=inputs.dark(device, instrument),
                exposure=exposure if readings is None else None,
                saturation=device.saturation,
                device=fitting.device,
                progress=progress,
                **settings,
            )

    return instrument or placeholder_for(spectra, readings), run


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
