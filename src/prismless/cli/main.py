"""The commands and their arguments. Each imports its work only when it runs."""

import atexit
import gc
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, NoReturn

import typer

from prismless.cli.options import (
    READING_HELP,
    Device,
    Fitting,
    Output,
    Plot,
    Reading,
    Seed,
    option,
    with_groups,
)
from prismless.errors import InputError

app = typer.Typer(
    help="Reconstruct spectra from a computational spectrometer's readings, and benchmark the methods.\n\n"
    "To try it: `prismless example demo` writes a matrix and readings, and prints the next command.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Plain help is quicker to show.
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 110},
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"prismless {version('prismless')}")
        raise typer.Exit


@app.callback()
def _common(
    shown: Annotated[
        bool, option("Show the version.", "--version", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    pass


@app.command(epilog=READING_HELP)
@with_groups
def reconstruct(
    readings: Annotated[Path, typer.Argument(metavar="MEASUREMENTS", help="A table or a cube of readings.")],
    output: Annotated[Path, option("The spectra: .nc or .csv.", "--output", "-o", metavar="FILE")],
    *,
    instrument: Device,
    model: Annotated[
        Path | None, option("A model from `prismless fit`, in place of --response.", metavar="FILE")
    ] = None,
    plot: Plot = None,
    intervals: Annotated[bool, option("Add the 95% intervals to a CSV file.", "--intervals")] = False,
    scheduler: Annotated[
        str | None, option("A dask.distributed scheduler, for cubes.", metavar="ADDRESS")
    ] = None,
    reference: Annotated[
        Path | None,
        option("Readings of the lamp or a white tile. Spectra are divided by its spectrum.", metavar="FILE"),
    ] = None,
    saturation: Annotated[
        float | None, option("Ignore channels that read this or more.", metavar="LEVEL")
    ] = None,
    noise_std: Annotated[
        float | None,
        option("A channel's noise, in the readings' units.", metavar="STD", min=0),
    ] = None,
    fitting: Fitting,
    reading: Reading,
) -> None:
    """Turn readings into spectra.

    prismless reconstruct readings.csv --response response.csv -o spectra.csv --plot spectra.png
    """
    from prismless.cli.commands.reconstruct import Files, run

    files = Files(readings, model, reference, output, plot)
    run(files, instrument, fitting, reading, saturation, noise_std, intervals, scheduler)


@app.command(epilog=READING_HELP)
@with_groups
def fit(output: Output, instrument: Device, fitting: Fitting, reading: Reading) -> None:
    """Fit a method to an instrument once, and save the model.

    prismless fit --response response.csv --spectra library.csv -o model.nc
    """
    from prismless.cli.commands.fit import run

    run(output, instrument, fitting, reading)


@app.command(epilog=READING_HELP)
@with_groups
def calibrate(
    output: Output,
    spectra: Annotated[str, option("Reference spectra, or a netCDF file of pairs.", metavar="FILE")],
    instrument: Device,
    measurements: Annotated[
        Path | None, option("The readings of those spectra, unless their file holds them.", metavar="FILE")
    ] = None,
    fit: Annotated[
        Literal["auto", "response", "matrix", "blend"],
        option("What to fit: the sensor's response under the given matrix, the whole matrix, or a blend."),
    ] = "auto",
    plot: Plot = None,
    *,
    reading: Reading,
) -> None:
    """Correct an instrument from known spectra and readings.

    prismless calibrate --response sfpi --spectra pairs.nc -o camera.nc --plot matrix.png
    """
    from prismless.cli.commands.calibrate import run

    run(output, plot, spectra, measurements, fit, instrument, reading)


@app.command(epilog=READING_HELP)
@with_groups
def design(
    output: Annotated[
        Path,
        option("The instrument, as .nc. Its layer table goes beside it.", "--output", "-o", metavar="FILE"),
    ],
    spectra: Annotated[str, option("What it will measure: a file, or a dataset's name.", metavar="FILE")],
    filters: Annotated[
        str, option("How many filters. A list, such as 9,16,36, sweeps them.", metavar="N,...")
    ] = "36",
    bands: Annotated[
        str | None,
        option(
            "The instrument's bands in nm.",
            metavar="START:STOP:COUNT",
            show_default="the file's, else 500:849:350",
        ),
    ] = None,
    snr_db: Annotated[float, option("Signal-to-noise ratio of the readings.", metavar="DB")] = 50.0,
    tolerance_nm: Annotated[
        float, option("Standard deviation of each layer's thickness.", min=0, metavar="NM")
    ] = 0.0,
    steps: Annotated[int | None, option("Gradient steps.", min=1, metavar="N")] = None,
    seed: Seed = 0,
    plot: Plot = None,
    *,
    reading: Reading,
) -> None:
    """Optimise a thin-film filter array for a library.

    prismless design --spectra library.csv --filters 36 --tolerance-nm 1 -o array.nc
    """
    from prismless.cli.commands.design import run

    settings = {"snr_db": snr_db, "tolerance_nm": tolerance_nm, "seed": seed} | (
        {"steps": steps} if steps else {}
    )
    run(output, plot, spectra, filters, bands, settings, reading)


@app.command()
def methods(name: Annotated[str | None, typer.Argument(help="Show this method's settings.")] = None) -> None:
    """List the methods, or one method's settings."""
    from prismless.cli.commands.methods import show_all, show_settings

    show_all() if name is None else show_settings(name)


@app.command(epilog=READING_HELP)
@with_groups
def benchmark(
    instrument: Device,
    snakemake: Annotated[list[str] | None, typer.Argument(help="After --, arguments for Snakemake.")] = None,
    config: Annotated[
        str | None, option("A YAML file, or quick, paper or full.", metavar="FILE", show_default="quick")
    ] = None,
    spectra: Annotated[
        str | None, option("Your library: a file, or a dataset's name.", metavar="FILE")
    ] = None,
    measurements: Annotated[Path | None, option("Real readings of those spectra.", metavar="FILE")] = None,
    method: Annotated[
        list[str] | None, option("A method to rank; repeat it.", "--method", "-m", metavar="NAME")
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
    """
    if instrument == Device() and not (spectra or measurements or method or snr_db or seed):
        from prismless.benchmark.launch import run

        raise typer.Exit(run(config, directory, cores, snakemake or ()))
    if config is not None or instrument.response is None or spectra is None:
        raise InputError("give either --config alone, or both --response and --spectra")
    from prismless.benchmark.own import run_on
    from prismless.cli.inputs import Inputs

    inputs = Inputs(reading, "spectra")
    device = inputs.instrument(instrument)
    library = inputs.library(spectra, device, measurements, seed)
    raise typer.Exit(
        run_on(device, library, directory, cores, snakemake or (), methods=method, snr_db=snr_db, seed=seed)
    )


@app.command()
def compare(
    old: Annotated[Path, typer.Argument(help="A scores.csv, or a folder that has one.")],
    new: Annotated[Path, typer.Argument(help="Likewise.")],
    tolerance: Annotated[float | None, option("A relative tolerance for every method.", min=0)] = None,
) -> None:
    """Compare two benchmark runs. The exit status is 1 if any score changed."""
    from prismless.benchmark.compare import compare

    comparison = compare(old, new, tolerance)
    print(comparison)
    raise typer.Exit(int(comparison.changed))


@app.command()
def example(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Write the tutorial's matrix, library and readings."""
    from prismless.cli.commands.example import run

    run(folder)


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Bad input ends in one line and status 2, as a mistyped option does. Status 1 is `compare`'s."""
    gc.set_threshold(100_000)  # Imports and dask's graphs make many objects, and little garbage.
    atexit.register(gc.freeze)  # Spares a last collection over every imported module.
    try:
        app(arguments, prog_name="prismless")
    except InputError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except RuntimeError as error:
        if not str(error).startswith("NetCDF:"):
            raise
        _fail(f"a cube is damaged, or the disk is full ({error})")
    except MemoryError as error:
        _fail(f"out of memory: {error}")
    sys.exit(0)


def _fail(message: str) -> NoReturn:
    print("error:", " ".join(message.splitlines()), file=sys.stderr)
    sys.exit(2)
