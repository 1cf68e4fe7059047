"""`prismless benchmark`."""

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
        option(
            "A YAML file, or quick, measured, paper, full or imaging.", metavar="FILE", show_default="quick"
        ),
    ] = None,
    spectra: Annotated[Each, paths("Your library: files, or a dataset's name.", "--spectra")] = None,
    measurements: Annotated[Each, paths("Real readings of those spectra.", "--measurements")] = None,
    method: Annotated[
        list[str] | None,
        option("A name, module:Class or file.py:Class; repeat it.", "--method", "-m", metavar="NAME"),
    ] = None,
    task: Annotated[
        list[str] | None,
        option(
            "A config's dataset or instrument/dataset, with * for any text; repeat it.", metavar="PATTERN"
        ),
    ] = None,
    answers: Annotated[
        Path | None, option("A folder with an answer for each fold of prismless.Benchmark.", metavar="DIR")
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
    arguments = snakemake or []
    if instrument == Response() and not (spectra or measurements or snr_db or seed):
        from prismless.benchmark.launch import run, run_part

        if method or task or answers:
            part = {"tasks": task or (), "methods": method or ()}
            raise typer.Exit(run_part(config, directory, cores, arguments, answers=answers, **part))
        raise typer.Exit(run(config, directory, cores, arguments))
    if config is not None or task or answers or not (spectra or instrument.response):
        raise InputError(
            "give either --config with any --task or --answers, or --response with any --spectra, "
            "or --spectra and --measurements"
        )
    from prismless.benchmark.user_instrument import run_on
    from prismless.cli.inputs import Inputs

    device, library = Inputs(reading, "spectra").for_benchmark(instrument, spectra, measurements, seed)
    raise typer.Exit(
        run_on(device, library, directory, cores, arguments, methods=method, snr_db=snr_db, seed=seed)
    )
