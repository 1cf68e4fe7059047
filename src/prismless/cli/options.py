"""Options that several commands share. Nothing heavy is imported, so that `--help` is quick."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import Annotated, Any

import typer


def option(text: str, *names: str, panel: str | None = None, **settings: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, **settings)


def _reading(text: str, metavar: str) -> Any:
    return option(text, metavar=metavar, panel="Reading files (for one file only: --sheet response=NAME)")


def _raw(text: str, metavar: str) -> Any:
    return option(text, metavar=metavar, panel="Raw readings")


def _fitting(text: str, *names: str, **settings: Any) -> Any:
    return option(text, *names, panel="Fitting", **settings)


Each = list[str] | None
Output = Annotated[Path, option("The file to write.", "--output", "-o", metavar="FILE")]
Plot = Annotated[Path | None, option("Also draw a figure: .png, .pdf or .svg.", metavar="FILE")]
Seed = Annotated[int, option("Seeds every random choice.", min=0)]


@dataclass(frozen=True)
class Reading:
    axis: Annotated[
        Each, _reading("Bands for a file that lacks them: 1550:1570, a file or a variable.", "BANDS")
    ] = None
    unit: Annotated[Each, _reading("For an axis that states none: nm, um, cm-1 or um-1.", "UNIT")] = None
    quantity: Annotated[
        Each, _reading("density or ratio, to convert spectra between nm and cm-1.", "KIND")
    ] = None
    column: Annotated[Each, _reading("Columns to use, by name or number: 2, 2-37 or a,b.", "LIST")] = None
    sheet: Annotated[Each, _reading("The sheet of a workbook, by name or number.", "NAME")] = None
    variable: Annotated[Each, _reading("The array in a netCDF, .npz or .mat file.", "NAME")] = None
    layout: Annotated[
        Each, _reading("rows or columns: where each reading, spectrum or filter is.", "WAY")
    ] = None
    header: Annotated[Each, _reading("Whether the first row of numbers is labels.", "yes|no")] = None
    labels: Annotated[Each, _reading("Whether the first column of numbers is labels.", "yes|no")] = None
    skip: Annotated[Each, _reading("Lines to ignore at the top.", "LINES")] = None
    decimal: Annotated[Each, _reading("point or comma, where a file leaves it open.", "MARK")] = None
    encoding: Annotated[Each, _reading("Of text that is not UTF-8, such as utf-16 or cp1252.", "NAME")] = None
    ignore_labels: Annotated[
        bool,
        option("Match channels by position, whatever their labels.", "--ignore-labels", panel="Raw readings"),
    ] = False


@dataclass(frozen=True)
class Device:
    response: Annotated[
        str | None, option("The response matrix: a file, or thin_film or sfpi.", metavar="FILE")
    ] = None
    offset: Annotated[
        bool,
        option("Each reading has an unknown constant in all channels.", "--offset", panel="Raw readings"),
    ] = False
    dark: Annotated[Path | None, _raw("Readings without light, averaged and subtracted.", "FILE")] = None
    background: Annotated[
        Path | None, _raw("A known background: one row, or one for each reading.", "FILE")
    ] = None


@dataclass(frozen=True)
class Fitting:
    spectra: Annotated[
        str | None, _fitting("Example spectra: a file, or a dataset's name.", metavar="FILE")
    ] = None
    measurements: Annotated[
        Path | None,
        _fitting("Real readings of the example spectra, to tune on.", "--measurements", metavar="FILE"),
    ] = None
    method: Annotated[
        str | None,
        _fitting("See `prismless methods`.", "--method", "-m", metavar="NAME", show_default="auto"),
    ] = None
    snr_db: Annotated[
        float | None,
        _fitting("Signal-to-noise ratio of the readings.", metavar="DB", show_default="estimated"),
    ] = None
    settings: Annotated[Each, _fitting("A setting of the method.", "--set", metavar="KEY=VALUE")] = None
    seed: Annotated[int, _fitting("Seeds every random choice.", min=0)] = 0
    device: Annotated[str, _fitting("Where networks train: cpu or cuda.", metavar="NAME")] = "cpu"


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a dataclass of options as one parameter, while typer sees its fields."""
    own = inspect.signature(command).parameters
    groups = {name: each.annotation for name, each in own.items() if is_dataclass(each.annotation)}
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
