"""Options that several commands share. Nothing heavy is imported, so that `--help` is quick."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from prismless.cli.output import showing_warnings
from prismless.errors import InputError

# The options that name files with a spectral axis.
_WITH_AXES = ("response", "spectra", "library", "power", "references")
READING_HELP = (
    "A PATH is a file, several files, a folder or a pattern. "
    "The options from --axis to --encoding say how to read a file. To aim one at a certain file, put that "
    "file's role before the value: --sheet response=Calibration --column spectra=2-9."
)


def option(text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=text, **settings)


def paths(text: str, *names: str) -> Any:
    """An option for a file, several files, a folder or a pattern."""
    return option(text, *names, metavar="PATH")


class Command(TyperCommand):
    """Shows warnings as lines, and keeps the files that a shell made of a pattern with their option."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = {name: each for each in self.params for name in each.opts if name.startswith("-")}
        positional = [each for each in self.params if each.param_type_name == "argument"]
        spread, missing, owner, ambiguous = [], sum(each.required for each in positional), None, None
        words = iter(args)
        for word in words:
            if word == "--":
                spread += [word, *words]
            elif word.startswith("-") and word != "-":
                found: Any = options.get(word.partition("=")[0])
                owner = (
                    word.partition("=")[0] if found and found.multiple and found.metavar == "PATH" else None
                )
                spread += [word, *islice(words, int(word in options and not found.is_flag))]
            elif owner and missing <= 0 and owner != ambiguous:
                spread += [owner, word]
            elif ambiguous and missing <= 0:
                raise InputError(
                    f"the files after {ambiguous} may be its own or arguments: put the arguments before "
                    "the options"
                )
            else:
                spread, missing, ambiguous = [*spread, word], missing - 1, owner or ambiguous
        return super().parse_args(ctx, spread)

    def invoke(self, ctx: Any) -> Any:
        with showing_warnings():
            return super().invoke(ctx)


Each = list[str] | None
Output = Annotated[Path, option("The file to write.", "--output", "-o", metavar="FILE")]
Plot = Annotated[Path | None, option("Also draw a figure: .png, .pdf or .svg.", metavar="FILE")]
Table = Annotated[Path | None, option("Also write the table as .csv.", "--output", "-o", metavar="FILE")]
Offset = Annotated[bool, option("Each reading has an unknown constant in all channels.", "--offset")]
Seed = Annotated[int, option("Seeds every random choice.", min=0, metavar="N")]


@dataclass(frozen=True)
class Reading:
    axis: Annotated[
        Each, option("Bands for a file that lacks them: 1550:1570nm, a file or a variable.", metavar="BANDS")
    ] = None
    unit: Annotated[
        Each, option("For an axis that states none: nm, um, m, cm-1 or um-1.", metavar="UNIT")
    ] = None
    quantity: Annotated[
        Each, option("density or ratio, to convert spectra between nm and cm-1.", metavar="KIND")
    ] = None
    band_widths: Annotated[
        Each, option("included or multiply, for a response on an uneven grid.", metavar="WAY")
    ] = None
    exposure: Annotated[
        Each,
        option(
            "Settings to divide readings by: exposure_ms,gain or exposure_ms=40; or none.", metavar="NAMES"
        ),
    ] = None
    column: Annotated[Each, option("Columns to use, by name or number: 2, 2-37 or a,b.", metavar="LIST")] = (
        None
    )
    sheet: Annotated[Each, option("The sheet of a workbook, by name or number.", metavar="NAME")] = None
    variable: Annotated[Each, option("The array in a netCDF, HDF5, .npz or .mat file.", metavar="NAME")] = (
        None
    )
    layout: Annotated[
        Each, option("rows or columns: where each reading, spectrum or filter is.", metavar="WAY")
    ] = None
    header: Annotated[Each, option("Whether the first row of numbers is labels.", metavar="yes|no")] = None
    labels: Annotated[Each, option("Whether the first column of numbers is labels.", metavar="yes|no")] = None
    skip: Annotated[Each, option("Lines to ignore at the top.", metavar="LINES")] = None
    missing: Annotated[Each, option("The value of empty cells in a response or spectra.", metavar="0")] = None
    decimal: Annotated[Each, option("point or comma, where a file leaves it open.", metavar="MARK")] = None
    encoding: Annotated[Each, option("Of text in a code page such as cp932 or cp1251.", metavar="NAME")] = (
        None
    )
    ignore_labels: Annotated[
        bool,
        option("Match channels by position, whatever their labels.", "--ignore-labels"),
    ] = False
    # Not an option: the roles of this command line's files that have an axis, which --unit and --axis serve.
    with_axes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Response:
    response: Annotated[Each, paths("The response matrix, or a device's name, such as imec.")] = None
    offset: Offset = False
    mosaic: Annotated[
        str | None, option("A camera's tile of channels: 4x4, or rows such as 1,2/2,3.", metavar="TILE")
    ] = None
    bands: Annotated[
        str | None,
        option("Fewer bands than the response has, such as 400:700:10.", metavar="FIRST:LAST:STEP"),
    ] = None
    dark: Annotated[Each, paths("Readings without light, averaged and subtracted; or 0 for none.")] = None
    background: Annotated[Each, paths("A known background: one row, or one for each reading.")] = None
    saturation: Annotated[
        float | None,
        option("Leave out channels that read this or more.", metavar="LEVEL", show_default="a full scale"),
    ] = None


@dataclass(frozen=True)
class Fitting:
    spectra: Annotated[Each, paths("Example spectra, or a dataset's name.")] = None
    measurements: Annotated[Each, paths("Real readings of the example spectra.", "--measurements")] = None
    method: Annotated[
        str | None,
        option("See `prismless methods`.", "--method", "-m", metavar="NAME", show_default="auto"),
    ] = None
    snr_db: Annotated[
        float | None,
        option("Signal-to-noise ratio of the readings.", metavar="DB", show_default="estimated"),
    ] = None
    settings: Annotated[
        Each, option("A setting of the method, as JSON or text.", "--set", metavar="KEY=VALUE")
    ] = None
    seed: Seed = 0
    device: Annotated[str, option("Where networks train: cpu or cuda.", metavar="NAME")] = "cpu"


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a dataclass of options as one parameter, while typer sees its fields."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: each.annotation for name, each in own.items() if is_dataclass(each.annotation)
    }
    fields = {
        name: {key: each for key, each in inspect.signature(group).parameters.items() if key != "with_axes"}
        for name, group in groups.items()
    }
    flat = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for name in own
        for parameter in fields.get(name, {name: own[name]}).values()
    ]

    @functools.wraps(command)
    def grouped(**values: Any) -> None:
        roles = tuple(filter(values.get, _WITH_AXES))
        built = {name: groups[name](**{key: values.pop(key) for key in fields[name]}) for name in groups}
        if "reading" in built:
            built["reading"] = replace(built["reading"], with_axes=roles)
        command(**values, **built)

    grouped.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    grouped.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return grouped
