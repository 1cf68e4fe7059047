"""The arguments of `example`."""

from pathlib import Path
from typing import Annotated

import typer


def example(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Write the tutorial's matrix, library and readings."""
    from prismless.cli.commands.example import run

    run(folder)
