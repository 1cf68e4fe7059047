"""The arguments of `methods`."""

from typing import Annotated

import typer


def methods(name: Annotated[str | None, typer.Argument(help="Show this method's settings.")] = None) -> None:
    """List the methods, or one method's settings."""
    from prismless.cli.commands.methods import show_all, show_settings

    show_all() if name is None else show_settings(name)
