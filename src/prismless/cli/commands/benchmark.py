"""`prismless benchmark`. Each function returns the exit status."""

from pathlib import Path
from typing import NamedTuple

from prismless.benchmark.alone import run_alone
from prismless.benchmark.launch import run
from prismless.cli.options import Each, Reading, Response
from prismless.errors import InputError


class Launch(NamedTuple):
    methods: Each
    directory: Path
    cores: int | None
    snakemake_args: list[str]


def on_config(config: str | None, launch: Launch) -> int:
    methods, directory, cores, arguments = launch
    if methods:
        return run_alone(config, methods, directory, cores, arguments)
    return run(config, directory, cores, arguments)


def on_own_files(
    device: Response,
    spectra: list[str],
    measurements: Each,
    snr_db: list[float] | None,
    seed: int,
    reading: Reading,
    launch: Launch,
) -> int:
    from prismless.benchmark.user_instrument import run_on
    from prismless.cli.inputs import Inputs

    inputs = Inputs(reading, "spectra")
    instrument = inputs.instrument(device, readings=measurements) if device.response else None
    library = inputs.library(spectra, instrument, measurements, seed, device)
    if instrument is not None:
        instrument = inputs.covered_by(instrument, library)
    elif "measurement" not in library or device.offset:
        other = "" if device.offset else ", or readings of the spectra with --measurements"
        raise InputError(f"give the matrix with --response{other}")
    elif (dark := inputs.dark_level(device, None)) is not None:
        library["measurement"] = library["measurement"] - dark
    return run_on(instrument, library, **launch._asdict(), snr_db=snr_db, seed=seed)
