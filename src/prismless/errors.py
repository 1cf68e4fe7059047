"""The error raised for input that a user can correct."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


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
