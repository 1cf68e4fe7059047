"""Answering each line of a log as it arrives, with a line of CSV."""

import codecs
import re
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from prismless.cli.output import note
from prismless.cli.results import Results, Rows
from prismless.errors import InputError
from prismless.files.logs import LONGEST_LINE, Entry, LogReader
from prismless.files.options import Options
from prismless.instruments.exposure import SETTING

_READ_BYTES = 65536
_LINES_AT_ONCE = 256
_MOST_WARNINGS = 20
_MOST_GREETINGS = 100


class Stream:
    """Lines that have piled up are reconstructed together, so a fast source does not outrun it."""

    def __init__(self, results: Results, options: Options) -> None:
        instrument = results.model.instrument
        self._results, self._options = results, options
        self._reader = LogReader(instrument.channels, instrument.channel, options)
        self._arrivals = _arrivals(sys.stdin.buffer, _decoder(options.encoding or "utf-8-sig"))
        self._rows = Rows(results)
        self._waiting: list[tuple[str, Entry]] = []
        self._greetings: set[str] = set()
        self._count = self._bad = 0

    def run(self) -> None:
        for lines in self._arrivals:
            for line in lines:
                self._take(line)
            self._answer()
        note(f"answered {self._count:,} lines" + (f", of which {self._bad:,} were bad" if self._bad else ""))
        if self._count == self._bad:
            raise InputError("no line of the input was a reading")

    def _take(self, line: str) -> None:
        name = f"sample={self._count}"
        try:
            if (entry := self._reader.read(line)) is None:
                return self._pass_over(line)
            self._waiting.append((entry.name or name, entry))
        except InputError as error:
            self._answer()
            self._refuse(name, error)
        self._count += 1
        if len(self._waiting) >= _LINES_AT_ONCE:
            self._answer()

    def _pass_over(self, line: str) -> None:
        """A device repeats its first messages and header when it restarts. Other text is a lost reading."""
        # A serial monitor puts the time before each line.
        text = re.sub(r"[\d\s]", "", line)
        if self._count == self._bad and len(self._greetings) < _MOST_GREETINGS:
            self._greetings.add(text)
        elif text and text not in self._greetings and not text.startswith("#"):
            raise InputError("it is not a reading")

    def _answer(self) -> None:
        waiting, self._waiting = self._waiting, []
        if waiting:
            self._reconstruct(waiting)
        sys.stdout.flush()

    def _reconstruct(self, named: list[tuple[str, Entry]]) -> None:
        names, entries = zip(*named, strict=True)
        settings = {
            SETTING + name: ("sample", [entry.settings.get(name, np.nan) for entry in entries])
            for name in entries[-1].settings
        }
        readings = xr.DataArray(
            np.array([entry.values for entry in entries]), settings, ("sample", "channel")
        )
        try:
            self._rows.write(names, self._results(readings))
        except InputError as error:
            if len(named) == 1:
                return self._refuse(names[0], error)
            for one in named:
                self._reconstruct([one])

    def _refuse(self, name: str, error: InputError) -> None:
        self._bad += 1
        self._rows.write_bad(name)
        if self._bad <= _MOST_WARNINGS:
            last = "; further bad lines are only flagged" * (self._bad == _MOST_WARNINGS)
            note(f"warning: {name} is a bad line: {error}{last}")


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        b"\0".decode(encoding, "replace")  # Refuses codecs that are not for text.
        return codecs.getincrementaldecoder(encoding)("replace")
    except (LookupError, UnicodeError):
        raise InputError(f"--encoding {encoding}: there is no such encoding") from None


def _arrivals(source: Any, decoder: codecs.IncrementalDecoder) -> Iterator[list[str]]:
    """The whole lines that have arrived, whenever any have."""
    rest, after_return = "", False
    while data := source.read1(_READ_BYTES):
        # A carriage return ends its line at once, since some devices send nothing after it.
        text = decoder.decode(data)
        *lines, rest = re.split(r"\r\n|\r|\n", rest + (text.removeprefix("\n") if after_return else text))
        # Noise without line ends must not fill the memory.
        rest, after_return = rest[: LONGEST_LINE + 1], text.endswith("\r")
        yield lines
    yield [rest]
