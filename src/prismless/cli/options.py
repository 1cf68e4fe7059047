"""Options that several commands share. Nothing heavy is imported, so that `--help` is quick."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

READING_HELP = (
    "The options from --axis to --encoding say how to read a file. To aim one at a certain file, put that "
    "file's role before the value: --sheet response=Calibration --column spectra=2-9."
)


def option(text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=text, **settings)


Each = list[str] | None
Output = Annotated[Path, option("The file to write.", "--output", "-o", metavar="FILE")]
Plot = Annotated[Path | None, option("Also draw a figure: .png, .pdf or .svg.", metavar="FILE")]
Seed = Annotated[int, option("Seeds every random choice.", min=0, metavar="N")]


@dataclass(frozen=True)
class Reading:
    axis: Annotated[
        Each, option("Bands for a file that lacks them: 1550:1570, a file or a variable.", metavar="BANDS")
    ] = None
    unit: Annotated[Each, option("For an axis that states none: nm, um, cm-1 or um-1.", metavar="UNIT")] = (
        None
    )
    quantity: Annotated[
        Each, option("density or ratio, to convert spectra between nm and cm-1.", metavar="KIND")
    ] = None
    column: Annotated[Each, option("Columns to use, by name or number: 2, 2-37 or a,b.", metavar="LIST")] = (
        None
    )
    sheet: Annotated[Each, option("The sheet of a workbook, by name or number.", metavar="NAME")] = None
    variable: Annotated[Each, option("The array in a netCDF, .npz or .mat file.", metavar="NAME")] = None
    layout: Annotated[
        Each, option("rows or columns: where each reading, spectrum or filter is.", metavar="WAY")
    ] = None
    header: Annotated[Each, option("Whether the first row of numbers is labels.", metavar="yes|no")] = None
    labels: Annotated[Each, option("Whether the first column of numbers is labels.", metavar="yes|no")] = None
    skip: Annotated[Each, option("Lines to ignore at the top.", metavar="LINES")] = None
    decimal: Annotated[Each, option("point or comma, where a file leaves it open.", metavar="MARK")] = None
    encoding: Annotated[
        Each, option("Of text that is not UTF-8, such as utf-16 or cp1252.", metavar="NAME")
    ] = None
    ignore_labels: Annotated[
        bool,
        option("Match channels by position, whatever their labels.", "--ignore-labels"),
    ] = False


@dataclass(frozen=True)
class Response:
    response: Annotated[
        str | None, option("The response matrix: a file, or thin_film or sfpi.", metavar="FILE")
    ] = None
    offset: Annotated[
        bool,
        option("Each reading has an unknown constant in all channels.", "--offset"),
    ] = False
    dark: Annotated[
        Path | None, option("Readings without light, averaged and subtracted.", metavar="FILE")
    ] = None
    background: Annotated[
        Path | None, option("A known background: one row, or one for each reading.", metavar="FILE")
    ] = None


@dataclass(frozen=True)
class Fitting:
    spectra: Annotated[
        str | None, option("Example spectra: a file, or a dataset's name.", metavar="FILE")
    ] = None
    measurements: Annotated[
        Path | None,
        option("Real readings of the example spectra, to tune on.", "--measurements", metavar="FILE"),
    ] = None
    method: Annotated[
        str | None,
        option("See `prismless methods`.", "--method", "-m", metavar="NAME", show_default="auto"),
    ] = None
    snr_db: Annotated[
        float | None,
        option("Signal-to-noise ratio of the readings.", metavar="DB", show_default="estimated"),
    ] = None
    settings: Annotated[Each, option("A setting of the method.", "--set", metavar="KEY=VALUE")] = None
    seed: Seed = 0
    device: Annotated[str, option("Where networks train: cpu or cuda.", metavar="NAME")] = "cpu"


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a dataclass of options as one parameter, while typer sees its fields."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: each.annotation for name, each in own.items() if is_dataclass(each.annotation)
    }
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}
    flat = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for name in own
        for parameter in fields.get(name, {name: own[name]}).values()
    ]

    @functools.wraps(command)
    def grouped(**values: Any) -> None:
        built = {name: groups[name](**{key: values.pop(key) for key in fields[name]}) for name in groups}
        command(**values, **built)

    grouped.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    grouped.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return grouped
