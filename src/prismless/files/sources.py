"""Several files, a folder or a pattern, wherever one file goes."""

import glob
import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import xarray as xr

from prismless.arrays.atomic import PathLike
from prismless.errors import InputError, brief, listening, warn
from prismless.files.file_checks import naming, reading
from prismless.files.formats.envi import envi_header
from prismless.files.formats.images import IMAGES, as_channels, is_single_band, open_image
from prismless.files.options import Options

Source = PathLike | Sequence[PathLike]
Content = TypeVar("Content")
_HIDDEN = re.compile(r"\.|~\$|thumbs\.db$|desktop\.ini$", re.I)
_NOT_DATA = re.compile(
    r"(readme|licen[cs]e|notes)(\.\w+)?|.*\.(jpe?g|bmp|svg|pdf|md|docx?|zip|py|m|ini|flags\.csv)",
    re.I,
)


def listed(source: Source) -> list[PathLike]:
    return [source] if isinstance(source, str | os.PathLike) else list(source)


def described(source: Source) -> str:
    return brief(listed(source), 3)


def files_in(source: Source) -> list[Path]:
    """The files in the order given; those of a folder or a pattern in the order of their names."""
    found: list[Path] = []
    for path in map(Path, listed(source)):
        if path.is_dir():
            found += _among(list(path.iterdir()), path, "the folder holds no data files")
        elif not path.exists() and re.search(r"[*?[]", str(path)):
            matches = glob.glob(str(path), recursive=True)  # noqa: PTH207 (Path.glob takes no absolute pattern)
            found += _among(list(map(Path, matches)), path, "no file matches")
        else:
            found.append(path)
    if not found:
        raise InputError("no file was given")
    # An ENVI cube is two files.
    unique: dict[Path, Path] = {}
    for path in found:
        unique.setdefault((envi_header(path) or path).resolve(), path)
    return list(unique.values())


def read_each(
    source: Source, options: Options, read: Callable[[Path, Options], Content]
) -> dict[str, Content]:
    """What `read` gives for each file, by its stem. Files with the same remarks share one warning."""
    paths, contents = files_in(source), []
    options = (
        options.model_copy(update={"unit_is_shared": True, "is_one_of_several": True})
        if len(paths) > 1
        else options
    )
    remarks: dict[str, list[Path]] = {}
    for path in paths:
        heard: list[str] = []
        with reading(path) as file, listening(heard.append):
            contents.append(read(file, options))
        if heard:
            remarks.setdefault("; ".join(dict.fromkeys(heard)), []).append(path)
    for remark, files in remarks.items():
        warn(f"{described(files)}: {remark}")
    stems = Counter(path.stem for path in paths)
    names = [path.stem if stems[path.stem] == 1 else path.as_posix() for path in paths]
    return dict(zip(names, contents, strict=True))


def read_bands(paths: list[Path], options: Options) -> xr.DataArray | None:
    """The cube (y, x, channel) that several grey images make. None for any other files."""
    if len(paths) < 2 or any(path.suffix.lower() not in IMAGES for path in paths):
        return None
    with reading(paths[0]) as first:
        if not is_single_band(open_image(first)["image"]):
            return None
    images = read_each(paths, options, lambda file, _: open_image(file)["image"])
    with naming(described(paths)):
        return as_channels(images)


def row_names(stem: str, labels: Sequence[object] | None, count: int) -> list[str]:
    """A file's stem names its only row, and comes before the name or number of each of several."""
    return [stem] if count == 1 else [f"{stem} {label}" for label in (labels or range(1, count + 1))]


def _among(paths: list[Path], source: Path, complaint: str) -> list[Path]:
    def in_counting_order(path: Path) -> list[object]:
        parts = re.split(r"([0-9]+)", path.as_posix().lower())
        return [*(int(part) if at % 2 else part for at, part in enumerate(parts))]

    shown = sorted((path for path in paths if not _HIDDEN.match(path.name)), key=in_counting_order)
    others = [path for path in shown if not path.is_file() or _NOT_DATA.fullmatch(path.name)]
    # Beside other data, an image is a plot or a photograph.
    images = [path for path in shown if path.suffix.lower() in IMAGES and path not in others]
    others += images if len(others) + len(images) < len(shown) else []
    if len(others) == len(shown):
        raise InputError(f"{source}: {complaint}")
    if others:
        warn(f"{source}: left out {brief([path.name for path in others])} (not data files)")
    return [path for path in shown if path not in others]
