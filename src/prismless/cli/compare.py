"""`prismless compare`."""

from pathlib import Path
from typing import Annotated

import typer

from prismless.cli.options import option


def compare(
    old: Annotated[Path, typer.Argument(help="A scores.csv, or a folder that has one.")],
    new: Annotated[Path, typer.Argument(help="Likewise.")],
    tolerance: Annotated[float | None, option("A relative tolerance for every method.", min=0)] = None,
    regressions_only: Annotated[
        bool, option("Pass better scores and new cells.", "--regressions-only")
    ] = False,
    subset: Annotated[bool, option("Compare only the cells that NEW has.", "--subset")] = False,
) -> None:
    """Compare two benchmark runs. The exit status is 1 if any score changed."""
    from prismless.benchmark.compare import compare

    comparison = compare(old, new, tolerance, subset)
    print(comparison)
    raise typer.Exit(int(comparison.regressed if regressions_only else comparison.changed))
