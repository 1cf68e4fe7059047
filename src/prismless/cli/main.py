"""The `prismless` program: its commands, and how it ends on an error."""

import atexit
import gc
import io
import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

import prismless
from prismless.cli import (
    benchmark,
    calibrate,
    compare,
    design,
    evaluate,
    example,
    export,
    fit,
    inspect,
    methods,
    reconstruct,
)
from prismless.cli.options import READING_HELP, Command, option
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
        print(f"prismless {prismless.__version__}")
        raise typer.Exit


@app.callback()
def _common(
    shown: Annotated[
        bool, option("Show the version.", "--version", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    pass


for command in (
    reconstruct.reconstruct,
    fit.fit,
    calibrate.calibrate,
    inspect.inspect,
    evaluate.evaluate,
    export.export,
    design.design,
    methods.methods,
    benchmark.benchmark,
    compare.compare,
    example.example,
):
    app.command(cls=Command, epilog=READING_HELP if "unit" in command.__annotations__ else None)(command)


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Bad input ends in one line and status 2, as a mistyped option does. Status 1 is `compare`'s."""
    gc.set_threshold(100_000)  # Imports and dask's graphs make many objects, and little garbage.
    atexit.register(gc.freeze)  # Spares a last collection over every imported module.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # As stderr does, on a console such as cp1252.
    try:
        app(arguments, prog_name="prismless")
    except InputError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except RuntimeError as error:
        if not str(error).startswith("NetCDF:"):
            raise
        _fail(f"a netCDF input is damaged ({error})")
    except MemoryError as error:
        _fail(f"out of memory: {error}")
    sys.exit(0)


def _fail(message: str) -> NoReturn:
    print("error:", " ".join(message.splitlines()), file=sys.stderr)
    sys.exit(2)
