"""The arguments of `fit`, `methods`, `example`."""

from pathlib import Path
from typing import Annotated

import typer

from prismless.cli.options import Fitting, Output, Reading, Response, with_groups


@with_groups
def fit(output: Output, instrument: Response, fitting: Fitting, reading: Reading) -> None:
    """Fit a method to an instrument once, and save the model.

    prismless fit --response response.csv --spectra library.csv -o model.nc
    """
    from prismless.cli.commands.fit import run

    run(output, instrument, fitting, reading)


def methods(name: Annotated[str | None, typer.Argument(help="Show this method's settings.")] = None) -> None:
    """List the methods, or one method's settings."""
    from prismless.cli.commands.methods import show_all, show_settings

    show_all() if name is None else show_settings(name)


def example(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Write the tutorial's matrix, library and readings."""
    from prismless.cli.commands.example import run

    run(folder)
