"""Finding data files: in PRISMLESS_DATA, then in the cache, then upstream."""

import hashlib
import itertools
import os
import time
import zipfile
import zlib
from collections.abc import Callable, Mapping
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from prismless.datasets.catalog import Bundle, Entry, Files, Source
from prismless.errors import InputError, how_to_install, warn

_TIMEOUT_S = 30
_ATTEMPTS = 3
# A server that limits requests says when to come back, so it is worth more attempts, but not an hour's wait.
_ATTEMPTS_WHEN_LIMITED = 6
_LONGEST_WAIT_S = 300
_WAIT_IF_UNSTATED_S = 60
_REFUSALS = {
    401: "the server asks for a login",
    403: "the server refuses access, as a proxy or a firewall may too",
    404: "the server no longer has it",
    410: "the server no longer has it",
}
_MEASURED_EXTRA = {".pdf": "pdfplumber", ".rda": "rdata"}
T = TypeVar("T")


class MissingData(InputError):
    """A measured dataset's file, or the package that reads it, is not on this machine.

    reason: the cause in a few words, without this machine's folders.
    """

    def __init__(self, reason: str, details: str = "") -> None:
        super().__init__(reason + details)
        self.reason, self.details = reason, details


def cache_folder() -> Path:
    import pooch

    return Path(os.environ.get("PRISMLESS_CACHE") or pooch.os_cache("prismless"))


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def present_files(entry: Entry) -> list[str]:
    """The entry's files that are in PRISMLESS_DATA, as absolute paths."""
    return [str(path.absolute()) for source in entry.sources if (path := _in_data_folder(source))]


def read(entry: Entry, name: str, reader: Callable[[Files], T]) -> T:
    """What `reader` makes of the entry's files. Any failure is an InputError that says which they are."""
    files = locate(entry)
    place = os.path.commonpath([path.absolute() for path in files.values()])
    try:
        return reader(files)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    except Exception as error:  # each format's library has its own errors for a damaged file
        if isinstance(error, ModuleNotFoundError) and error.name in _MEASURED_EXTRA.values():
            remedy = f": {how_to_install('measured')}"
            raise MissingData(f"reading {name} needs the package {error.name}", remedy) from None
        changed = [
            str(files[source.name])
            for source in entry.sources
            if source.name in files and source.sha256 not in (None, checksum(files[source.name]))
        ]
        raise InputError(
            f"{', '.join(changed) or place}: damaged, or not the data of {name} ({error!r})"
        ) from error


def locate(entry: Entry) -> Files:
    """The first of the entry's bundles that is on this machine, or else the first that can be downloaded."""
    for find in (_in_data_folder, _on_this_machine):
        for bundle in sorted(entry.bundles, key=_lacks_reader):
            found = {source.name: path for source in bundle if (path := find(source))}
            if len(found) == len(bundle):
                return found
    failures = []
    for bundle in entry.bundles:
        if all(source.url for source in bundle):
            try:
                return {source.name: _on_this_machine(source) or _download(source) for source in bundle}
            except MissingData as error:
                failures.append(error)
    copies = "".join(f", or provide {_place(copy)}" for copy in entry.sources if not copy.url)
    raise MissingData(failures[0].reason, failures[0].details + copies)


def _lacks_reader(bundle: Bundle) -> bool:
    packages = (_MEASURED_EXTRA.get(Path(source.path).suffix) for source in bundle)
    return any(package and not find_spec(package) for package in packages)


def _place(source: Source) -> Path:
    return Path(os.environ.get("PRISMLESS_DATA") or "$PRISMLESS_DATA", source.path)


def _in_data_folder(source: Source) -> Path | None:
    """A user's own copy is taken as it is: it may be repacked, and `data_hash` shows any real change."""
    return _place(source) if os.environ.get("PRISMLESS_DATA") and _place(source).is_file() else None


def _on_this_machine(source: Source) -> Path | None:
    if own := _in_data_folder(source):
        return own
    cached = cache_folder() / source.path
    return cached if cached.is_file() and source.sha256 in (None, checksum(cached)) else None


def _download(source: Source) -> Path:
    import pooch
    import requests

    def missing(problem: str) -> MissingData:
        return MissingData(f"{source.name} is missing", f" and {problem}; put it at {_place(source)}")

    if os.environ.get("PRISMLESS_OFFLINE"):
        raise missing(f"PRISMLESS_OFFLINE forbids downloading {source.url}")
    cache = cache_folder()
    fetcher = pooch.Pooch(cache, "", {source.path: source.sha256}, {source.path: source.url})
    for attempt in itertools.count(1):
        try:
            # pooch's own making of this folder fails when two jobs meet there.
            (cache / source.path).parent.mkdir(parents=True, exist_ok=True)
            return Path(fetcher.fetch(source.path, downloader=partial(_fetch, source)))
        except (requests.RequestException, ValueError) as error:
            problem, wait = _diagnosis(error, attempt)
        except OSError as error:
            raise missing(f"cannot be stored in {cache} ({error.strerror}): set PRISMLESS_CACHE") from None
        if wait is None:
            break
        if wait > _ATTEMPTS:  # Longer than the pauses after an error, so the user should know.
            warn(f"waiting {wait:.0f} s for {source.name}, as its server asks")
        time.sleep(wait)
    raise missing(f"could not be downloaded from {source.url}: {problem}")


def _diagnosis(error: Exception, attempt: int) -> tuple[str, float | None]:
    """What went wrong, and the seconds to wait before another attempt. None if there is to be none."""
    import requests

    short_wait = attempt if attempt < _ATTEMPTS else None
    if not isinstance(error, requests.RequestException):
        return "the server sent a damaged or different file", short_wait
    if not isinstance(error, requests.HTTPError) or error.response is None:
        return f"the connection failed ({type(error).__name__})", short_wait
    status, stated = error.response.status_code, _retry_after(error.response.headers)
    if status == 429 or stated is not None:
        wait = _WAIT_IF_UNSTATED_S if stated is None else stated
        problem = f"the server limits requests or is busy (HTTP {status}); try again in {wait:.0f} s"
        return problem, wait if attempt < _ATTEMPTS_WHEN_LIMITED and wait <= _LONGEST_WAIT_S else None
    if status in _REFUSALS:
        return f"{_REFUSALS[status]} (HTTP {status})", None
    return f"the server reported an error (HTTP {status})", short_wait


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that the header Retry-After asks for. It holds a number or a date."""
    from urllib3.exceptions import InvalidHeader
    from urllib3.util import Retry

    try:
        return Retry().parse_retry_after(headers.get("Retry-After", ""))
    except InvalidHeader:
        return None


def _fetch(source: Source, url: str, output: str, fetcher: Any) -> None:
    """Into pooch's temporary file. A damaged archive raises a ValueError, as a wrong checksum does."""
    import pooch

    # Zenodo is reported to refuse the name that the requests library gives by default.
    headers = {
        "User-Agent": f"prismless/{version('prismless')} (a benchmark for computational spectrometers)"
    }
    pooch.HTTPDownloader(timeout=_TIMEOUT_S, headers=headers)(url, output, fetcher)
    if source.member is None:
        return
    try:
        with zipfile.ZipFile(output) as archive:
            if archive.testzip() or not any(source.member in name for name in archive.namelist()):
                raise ValueError("the archive is damaged, or another one")
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ValueError("not a whole archive") from error
