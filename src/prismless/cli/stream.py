"""Answering each line of a log as it arrives, with a line of CSV."""

import codecs
import csv
import io
import re
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import xarray as xr

from prismless.cli.pipeline import Pipeline
from prismless.cli.terminal import note
from prismless.errors import InputError
from prismless.files.exposure import EXPOSURE
from prismless.files.logs import Entry, LogReader
from prismless.files.options import Options
from prismless.files.writers import as_text, sample_names

_READ_BYTES = 65536
# Far more than the most channels need. Noise without line ends must not fill the memory.
_LONGEST_LINE = 2**18
_LINES_AT_ONCE = 256
_MOST_WARNINGS = 20
_MOST_GREETINGS = 100


class Rows:
    """Writes to stdout: a header, then for each reading its name, the bands, the flags and any extras."""

    def __init__(self, pipeline: Pipeline) -> None:
        model, meter = pipeline.model, pipeline.colorimeter
        bands = [f"{value:.10g}" for value in model.instrument.axis.values]
        self._bounds = ["lower", "upper"] * pipeline.results.intervals
        if self._bounds and "lower" not in model.reconstruct_arrays(model.instrument.background):
            raise InputError(f"{model.name} gives no intervals")
        self._colours = list(meter.units(pipeline.draws > 0)) if meter else []
        extras = [*self._colours, *(f"{band} {bound}" for bound in self._bounds for band in bands)]
        self._bands, self._extras = len(bands), len(extras)
        self._format = "%s" + ",%.7g" * len(bands) + ",%s" + ",%.7g" * len(extras)
        print(",".join(["name", *bands, "flags", *extras]), flush=True)

    def write(self, names: Sequence[str], result: xr.Dataset) -> None:
        def rows(name: str) -> Any:
            return result.variables[name].values.reshape(len(names), -1)

        raised = {"failed": ~rows("converged")}
        raised |= {
            name: rows(name) * rows("converged") > 0 for name in ("misfit", "saturated") if name in result
        }
        flags = [" ".join(word for word in raised if raised[word][at, 0]) or "ok" for at in range(len(names))]
        extras = np.hstack([np.empty((len(names), 0)), *map(rows, self._colours + self._bounds)])
        for name, spectrum, flag, more in zip(names, rows("spectrum"), flags, extras, strict=True):
            print(self._format % (_cell(name), *spectrum.tolist(), flag, *more.tolist()))

    def write_bad(self, name: str) -> None:
        print(self._format % (_cell(name), *[np.nan] * self._bands, "bad_line", *[np.nan] * self._extras))


def print_result(pipeline: Pipeline, result: xr.Dataset) -> None:
    Rows(pipeline).write(sample_names(result["converged"]), result)


class Stream:
    """Lines that have piled up are reconstructed together, so a fast source does not outrun it."""

    def __init__(self, pipeline: Pipeline, options: Options) -> None:
        instrument = pipeline.model.instrument
        self._pipeline, self._options = pipeline, options
        self._reader = LogReader(instrument.channels, instrument.channel, options)
        self._arrivals = _arrivals(sys.stdin.buffer, _decoder(options.encoding or "utf-8-sig"))
        self._rows = Rows(pipeline)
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
            if len(line) > _LONGEST_LINE:
                raise InputError(f"it is over {_LONGEST_LINE:,} characters long")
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
        exposure = {EXPOSURE: ("sample", [entry.exposure for entry in entries])}
        readings = xr.DataArray(
            np.array([entry.values for entry in entries]),
            exposure if self._options.exposure_names else None,
            ("sample", "channel"),
        )
        try:
            self._rows.write(names, self._pipeline(readings))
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
        rest, after_return = rest[: _LONGEST_LINE + 1], text.endswith("\r")
        yield lines
    yield [rest]


def _cell(name: str) -> str:
    text = io.StringIO()
    csv.writer(text).writerow([as_text(name)])
    return text.getvalue().removesuffix("\r\n")
