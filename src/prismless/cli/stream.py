"""Answering each line of a log as it arrives, with a line of CSV."""

import codecs
import re
import sys
from collections.abc import Iterator
from typing import Any

from prismless.cli.output import note
from prismless.cli.results import Results, Rows
from prismless.errors import InputError
from prismless.files.logs import LONGEST_LINE, Entry, LogReader, as_readings
from prismless.files.options import Options

_READ_BYTES = 65536
_LINES_AT_ONCE = 256
_MOST_WARNINGS = 20


class Stream:
    """Lines that have piled up are reconstructed together, so a fast source does not outrun it."""

    def __init__(self, results: Results, options: Options) -> None:
        instrument = results.model.instrument
        self._results = results
        self._reader = LogReader(instrument.channels, instrument.channel, options)
        self._arrivals = _arrivals(sys.stdin.buffer, _decoder(options.encoding or "utf-8-sig"))
        self._rows = Rows(results)
        self._waiting: list[tuple[str, Entry]] = []
        self._count = self._bad = 0

    def run(self) -> None:
        for lines in self._arrivals:
            for line in lines:
                self._take(self._reader.read(line))
            self._answer()
        self._take(self._reader.close())
        self._answer()
        note(f"answered {self._count:,} lines" + (f", of which {self._bad:,} were bad" if self._bad else ""))
        if self._count == self._bad:
            raise InputError("no line of the input was a reading")

    def _take(self, entries: list[Entry]) -> None:
        for entry in entries:
            name = entry.name or f"sample={self._count}"
            self._count += 1
            if entry.fault:
                self._answer()
                self._refuse(name, entry.fault)
            else:
                self._waiting.append((name, entry))
        if len(self._waiting) >= _LINES_AT_ONCE:
            self._answer()

    def _answer(self) -> None:
        waiting, self._waiting = self._waiting, []
        if waiting:
            self._reconstruct(waiting)
        sys.stdout.flush()

    def _reconstruct(self, named: list[tuple[str, Entry]]) -> None:
        names, entries = zip(*named, strict=True)
        try:
            self._rows.write(names, self._results(as_readings(entries)))
        except InputError as error:
            if len(named) == 1:
                return self._refuse(names[0], str(error))
            for one in named:
                self._reconstruct([one])

    def _refuse(self, name: str, fault: str) -> None:
        self._bad += 1
        self._rows.write_bad(name)
        if self._bad <= _MOST_WARNINGS:
            last = "; further bad lines are only flagged" * (self._bad == _MOST_WARNINGS)
            note(f"warning: {name} is a bad line: {fault}{last}")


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
