"""`prismless methods`."""

import inspect
from typing import Annotated

import typer


def methods(name: Annotated[str | None, typer.Argument(help="Show this method's settings.")] = None) -> None:
    """List the methods, or one method's settings."""
    from rich.console import Console
    from rich.table import Table

    from prismless.methods import Method, registry

    headings = ("method", "needs --spectra", "what it is") if name is None else ("--set", "default", "")
    table = Table(*headings, box=None, pad_edge=False)
    table.columns[0].no_wrap = True
    if name is None:
        for each, preset in registry.presets().items():
            table.add_row(each, "yes" if registry.create(each).needs_spectra else "", preset.summary)
        return Console(markup=False).print(table)
    method = registry.create(name)
    for key, value in method.model_dump(mode="json").items():
        table.add_row(key, str(value), "tuned unless given" if key in method.free_knobs else "")
    console = Console(markup=False, highlight=False, soft_wrap=True)
    console.print(f"{name}: {registry.preset(name).summary}\n")
    # The settings that a family shares are described in the class that declares them.
    for kind in type(method).__mro__[: type(method).__mro__.index(Method)]:
        if kind.__doc__ and (kind is type(method) or inspect.get_annotations(kind).keys() & dict(method)):
            console.print(f"{inspect.cleandoc(kind.__doc__)}\n")
    console.print(table if table.row_count else "It has no settings.")
