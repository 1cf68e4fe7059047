"""The arguments of `benchmark`, `compare`."""

from pathlib import Path
from typing import Annotated

import typer

from prismless.cli.options import Each, Reading, Response, Seed, option, paths, with_groups
from prismless.errors import InputError


@with_groups
def benchmark(
    instrument: Response,
    snakemake: Annotated[list[str] | None, typer.Argument(help="After --, arguments for Snakemake.")] = None,
    config: Annotated[
        str | None,
        option("A YAML file, or quick, measured, paper or full.", metavar="FILE", show_default="quick"),
    ] = None,
    spectra: Annotated[Each, paths("Your library: files, or a dataset's name.", "--spectra")] = None,
    measurements: Annotated[Each, paths("Real readings of those spectra.", "--measurements")] = None,
    method: Annotated[
        list[str] | None,
        option("A name, module:Class or file.py:Class; repeat it.", "--method", "-m", metavar="NAME"),
    ] = None,
    snr_db: Annotated[
        list[float] | None, option("A noise level to rank at; repeat it.", metavar="DB")
    ] = None,
    directory: Annotated[Path, option("Where results/ goes.", "--directory", "-d", metavar="DIR")] = Path(),
    cores: Annotated[
        int | None, option("How many to use.", "--cores", "-c", min=1, show_default="all")
    ] = None,
    seed: Seed = 0,
    *,
    reading: Reading,
) -> None:
    """Rank the methods, on a config or on your own instrument.

    prismless benchmark --response response.csv --spectra library.csv -d ranking

    prismless benchmark --config measured -m my_method.py:MyMethod
    """
    if instrument == Response() and not (spectra or measurements or snr_db or seed):
        from prismless.benchmark.launch import run
        from prismless.benchmark.reference import run_alone

        if method:
            raise typer.Exit(run_alone(config, method, directory, cores, snakemake or ()))
        raise typer.Exit(run(config, directory, cores, snakemake or ()))
    if config is not None or not spectra:
        raise InputError(
            "give either --config, or both --response and --spectra, or --spectra and --measurements"
        )
    from prismless.benchmark.user_instrument import run_on
    from prismless.cli.inputs import Inputs

    inputs = Inputs(reading, "spectra")
    device = inputs.instrument(instrument, readings=measurements) if instrument.response else None
    library = inputs.library(spectra, device, measurements, seed, instrument)
    device = device and inputs.covered_by(device, library)
    if device is None:
        if "measurement" not in library or instrument.offset:
            other = "" if instrument.offset else ", or readings of the spectra with --measurements"
            raise InputError(f"give the matrix with --response{other}")
        if (dark := inputs.dark_level(instrument, None)) is not None:
            library["measurement"] = library["measurement"] - dark
    raise typer.Exit(
        run_on(device, library, directory, cores, snakemake or (), methods=method, snr_db=snr_db, seed=seed)
    )


def compare(
    old: Annotated[Path, typer.Argument(help="A scores.csv, or a folder that has one.")],
    new: Annotated[Path, typer.Argument(help="Likewise.")],
    tolerance: Annotated[float | None, option("A relative tolerance for every method.", min=0)] = None,
    regressions_only: Annotated[
        bool, option("Pass better scores and new cells.", "--regressions-only")
    ] = False,
) -> None:
    """Compare two benchmark runs. The exit status is 1 if any score changed."""
    from prismless.benchmark.compare import compare

    comparison = compare(old, new, tolerance)
    print(comparison)
    raise typer.Exit(int(comparison.regressed if regressions_only else comparison.changed))
