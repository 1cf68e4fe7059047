"""`prismless example`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from prismless.cli.output import note


def example(folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder to write.")]) -> None:
    """Write the tutorial's matrix, library and readings."""
    from prismless.datasets.tutorial import write_example

    written = write_example(folder)
    note(f"wrote {', '.join(path.name for path in written)} in {folder}. Next:")
    print(f"cd {shlex.quote(str(folder))}")
    print(
        "prismless reconstruct readings.csv --response response.csv --spectra library.csv --dark dark.csv "
        "-o spectra.csv --plot spectra.png"
    )
