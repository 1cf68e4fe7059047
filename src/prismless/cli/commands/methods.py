"""`prismless methods`."""

import inspect

from rich.console import Console
from rich.table import Table

from prismless.methods import registry


def show_all() -> None:
    table = _table("method", "needs --spectra", "what it is")
    for name, preset in registry.presets().items():
        table.add_row(name, "yes" if registry.create(name).needs_spectra else "", preset.summary)
    Console(markup=False).print(table)


def show_settings(name: str) -> None:
    method, table = registry.create(name), _table("--set", "default", "")
    for key, value in method.model_dump(mode="json").items():
        table.add_row(key, str(value), "tuned unless given" if key in method.free_knobs else "")
    console = Console(markup=False, highlight=False, soft_wrap=True)
    console.print(
        f"{name}: {registry.preset(name).summary}\n\n{inspect.cleandoc(type(method).__doc__ or '')}\n"
    )
    console.print(table if table.row_count else "It has no settings.")


def _table(*headings: str) -> Table:
    table = Table(*headings, box=None, pad_edge=False)
    table.columns[0].no_wrap = True
    return table
