"""What every reader checks: that the file is there and of a sane size, and that errors name it."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from prismless.arrays.atomic import PathLike
from prismless.errors import InputError, listening, warn

MAX_TEXT_BYTES = 256 * 2**20
MAX_TABLE_CELLS = 30_000_000
MAX_LOADED_VALUES = 250_000_000


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Any InputError or warning from the block begins with `source`."""
    heard: list[str] = []
    try:
        with listening(heard.append):
            yield
    except InputError as error:
        raise InputError(f"{source}: {str(error).removeprefix(f'{source}: ')}") from None
    for text in dict.fromkeys(heard):
        warn(f"{source}: {text}")


@contextmanager
def reading(path: PathLike) -> Iterator[Path]:
    """`path`, checked. Any InputError raised in the block begins with the file's name."""
    file = Path(path)
    try:
        if not file.is_file():
            raise InputError("not a file" if file.exists() else "no such file")
        if not file.stat().st_size:
            raise InputError("the file is empty")
        yield file
    except InputError as error:
        raise InputError(f"{path}: {str(error).removeprefix(f'{file}: ')}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    except RuntimeError as error:  # The netCDF library's, for damaged data behind a sound header.
        raise InputError(f"{path}: the file is damaged ({error})") from None


@contextmanager
def parsing(kind: str, *expected: type[Exception]) -> Iterator[None]:
    """Around a parser that raises the `expected` errors for a damaged file. A library's may raise any."""
    try:
        yield
    except (InputError, PermissionError):
        raise
    except Exception as error:
        if expected and not isinstance(error, expected):
            raise
        cause = " ".join(str(error).split()) or type(error).__name__
        raise InputError(f"not a readable {kind} file, or a truncated one ({cause})") from None


def check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise InputError(
            f"{size:,} {what} are over the limit of {limit:,}; readings in netCDF, ENVI or .npy have none"
        )


def check_loadable(shapes: Iterable[tuple[int, ...]]) -> None:
    check_size(sum(map(math.prod, shapes)), MAX_LOADED_VALUES, "values")
