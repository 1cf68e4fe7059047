"""Data files: where each belongs on this machine, and where it is published."""

import csv
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path


@dataclass(frozen=True)
class Source:
    """A data file, by its path below PRISMLESS_DATA.

    member: for an archive without a known checksum, part of the name of a file that it must hold.
    """

    path: str
    url: str | None = None
    sha256: str | None = None
    member: str | None = None

    @property
    def name(self) -> str:
        return Path(self.path).name


Bundle = tuple[Source, ...]
"""Files that are needed together."""

Files = dict[str, Path]
"""A bundle on this machine, by file name."""

_TABLE = Path(__file__).with_name("pinned_files.csv").read_text(encoding="utf-8")
_PINNED = [Source(**row) for row in csv.DictReader(_TABLE.splitlines())]


def pinned(*patterns: str) -> Bundle:
    """The files, each at a fixed commit of its owner's repository, whose paths match any of the patterns."""
    return tuple(source for source in _PINNED if any(fnmatchcase(source.path, glob) for glob in patterns))
