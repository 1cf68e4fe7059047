"""Finding data files: in PRISMLESS_DATA, then in the cache, then upstream."""

import os
import zipfile
from collections.abc import Sequence
from pathlib import Path

from prismless.datasets.catalog import Source
from prismless.errors import InputError

_TIMEOUT_S = 30


class MissingData(InputError):
    """A measured dataset's file is not on this machine and could not be downloaded."""


def cache_folder() -> Path:
    import pooch

    return Path(os.environ.get("PRISMLESS_CACHE") or pooch.os_cache("prismless"))


def local_file(sources: Sequence[Source]) -> Path | None:
    """The first of `sources` that is already on this machine."""

    def within(folder: Path) -> Path | None:
        return next((folder / source.path for source in sources if (folder / source.path).is_file()), None)

    data = os.environ.get("PRISMLESS_DATA")
    return (within(Path(data)) if data else None) or within(cache_folder())


def locate(sources: Sequence[Source]) -> Path:
    """A local copy of one of `sources`. The last is the one that is downloaded."""
    if found := local_file(sources):
        return found
    source = sources[-1]
    if source.url is None:
        problem = f"has no download ({source.origin})"
    elif os.environ.get("PRISMLESS_OFFLINE"):
        problem = f"PRISMLESS_OFFLINE forbids downloading {source.url}"
    else:
        import pooch

        target = cache_folder() / source.path
        try:
            return Path(pooch.retrieve(source.url, None, target.name, target.parent, downloader=_fetch_zip))
        except (OSError, zipfile.BadZipFile) as error:
            problem = f"could not be downloaded from {source.url} ({type(error).__name__})"
    place = Path(os.environ.get("PRISMLESS_DATA") or "$PRISMLESS_DATA") / source.path
    others = "".join(f", or {Path(other.path).name} in that folder" for other in sources[:-1])
    raise MissingData(f"{place.name} is missing and {problem}; put it at {place}{others}")


def _fetch_zip(url: str, output: str, registry: None) -> None:
    """Upstream's checksums are not known, so an error page must be caught before it reaches the cache."""
    import pooch

    pooch.HTTPDownloader(timeout=_TIMEOUT_S)(url, output, registry)
    zipfile.ZipFile(output).close()
