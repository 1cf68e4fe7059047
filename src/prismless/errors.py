"""Errors and warnings about input that a user can correct."""

import difflib
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any


class InputError(ValueError):
    """Bad input. The message is one line that names the cause; the command line shows it as it is."""


def unknown_name(kind: str, name: str, valid: Iterable[str]) -> InputError:
    """The error for a mistyped name, with the nearest valid one."""
    choices = sorted(valid)
    nearest = difflib.get_close_matches(name, choices, n=1, cutoff=0.0)
    hint = f"did you mean {nearest[0]!r}? Valid: {', '.join(choices)}" if nearest else "there are none"
    return InputError(f"unknown {kind} {name!r}; {hint}")


@contextmanager
def validating(prefix: str) -> Iterator[None]:
    """Turns pydantic's first complaint into an InputError: `prefix`, the setting's name, and the cause."""
    from pydantic import ValidationError

    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        typed = f" {first['input']}" if isinstance(first["input"], str) else ""
        place = f"{'.'.join(map(str, first['loc']))}{typed}: " if first["loc"] else ""
        raise InputError(prefix + place + first["msg"].removeprefix("Value error, ")) from None


class InputWarning(UserWarning):
    """Part of an input was left out, or something about it was assumed."""


_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


def how_to_install(extra: str) -> str:
    """The project is not on PyPI, where its name could find a stranger's package."""
    return f"in a clone of prismless, run pip install '.[{extra}]'"


def warn(text: str) -> None:
    """Tell whoever is `listening`, or else give an InputWarning."""
    if listener := _listener.get():
        listener(text)
    else:
        warnings.warn(text, InputWarning, stacklevel=2)


@contextmanager
def listening(listener: Callable[[str], None]) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def brief(items: Sequence[object] | Any, most: int = 12) -> str:
    """The items for a message; of a long list, its ends and its length."""
    if len(items) <= most:
        return ", ".join(map(str, items))
    return f"{items[0]}, {items[1]}, ..., {items[-1]} ({len(items):,} in all)"
