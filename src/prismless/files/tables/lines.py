"""Splitting lines of text into cells, the lines of a serial log included."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from statistics import mode
from typing import NamedTuple

from prismless.errors import InputError
from prismless.files.options import Options
from prismless.files.tables.cells import Row, is_number
from prismless.files.tables.names import is_sentence, names_axis, names_labels, unit_in

TIME = r"(?:[\d/.-]{8,10}[ T])?\d\d?:\d\d:\d\d(?:[.:,]\d{1,9})?(?: ?[AP]M|Z|[-+]\d\d:?\d\d)?+"
# What a terminal or a logger puts before each line: `10:00:01.120 -> `, or `[10:00:01][D][sensor:094]: `.
_STAMP = re.compile(
    rf"\[ *({TIME}|\d+\.\d+|\d+(?=\] +\S))\](?:(?:\[[^]]{{1,40}}\])+:)? *"
    rf"|({TIME})(?: *(?:->|>|:) |\W{{1,3}}(?:INFO|DEBUG)[]: -]+"
    r"| +(?=\S{1,40}[,;:=]|[^\W\d][^,;\t]{0,40}[:=])|\t(?=[^\t,]*,[^\t,]*,[^\t]*$))"
    r"|\[[A-Z]\]\[[^]]{1,40}\]: *|[IDV] \((\d+)\) [\w-]{1,40}: "
)
# What a program puts before its list of numbers: `Reading 3: `.
_TAG = re.compile(r"([^,;\t]{1,40}): +(?=[-\d.]+, ?[-\d.]+,)")
_FRAME = re.compile(r"/\*(.*)\*/|(?:\$|(?=[^;,]*,[^;,]*,[^;]*;$))(.*);|[<\[({]([^<>\[\]()]*)[>\])}]")
_UNSPLIT = re.compile(r".*[;\t|] ?[-+−.\d].*|[;,|]|[-+−\d.eE]+[, ][-+−\d.,eE ]*")
_SEPARATORS = ("\t", ";", ",", "|", " ")
# A stray quote in a damaged log must not swallow the readings after it.
_MOST_BREAKS_IN_A_CELL = 4


class Line(NamedTuple):
    """A line's number in its file, its time prefix if it has one, and its content."""

    number: int
    stamp: str
    text: str


def unwrapped(number: int, text: str) -> Line:
    """The line without its time prefix and the marks that frame it."""
    text = text.strip("\0\r\n\x1a\ufeff")
    text = re.sub(r"\x1b\[[\d;]*m", "", text) if "\x1b" in text else text  # A terminal's colours.
    if stamp := _STAMP.match(text):
        text = text[stamp.end() :]
    if frame := _FRAME.fullmatch(text.strip()):
        text = frame[frame.lastindex or 0].strip()
    return Line(number, stamp[stamp.lastindex] if stamp and stamp.lastindex else "", text)


def lines_of(text: str, options: Options) -> list[Line]:
    lines = text.split("\n")
    return [unwrapped(number, line) for number, line in enumerate(lines[options.skip :], options.skip + 1)]


def sample_of(lines: list[Line]) -> list[str]:
    """Enough lines, from all over the file, to tell how it is written."""
    filled = [line.text for line in lines if line.text.strip()]
    return filled[:: len(filled) // 50 + 1]


def split(line: str, separator: str) -> list[str]:
    if separator == "\t" and "\t" not in line and (words := line.split(None, 1)):
        separator = " " if is_number(words[0]) or names_axis(words[0]) else separator
    if '"' in line:
        line = line.strip() if separator == " " else line
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    # A unit in brackets stays with its name: wavelength (nm).
    return re.findall(r"\S+(?: +[(\[]\S*[)\]])?", line) if separator == " " else line.split(separator)


@dataclass(frozen=True)
class Dialect:
    """How a file's lines are written: their separator, their usual count of cells, and any tag."""

    separator: str
    width: int
    tagged: bool

    @classmethod
    def of(cls, lines: list[Line], options: Options) -> "Dialect":
        sample = sample_of(lines)
        tags = [bool(_TAG.match(line)) for line in sample if len(re.findall(r"\d+", line[:200])) > 2]
        tagged = sum(tags) > 0.8 * len(tags)
        sample = [line[tag.end() :] if tagged and (tag := _TAG.match(line)) else line for line in sample]
        separator = _separator_of(sample, options)
        if separator == "," and options.decimal is None:
            _refuse_split_decimals([line.text for line in lines[:200] if line.text.strip()], options)
        rows = (split(line, separator) for line in sample)
        widths = [len(cells) for cells in rows if sum(map(is_number, cells[:9])) > 1]
        return cls(separator, mode(widths or [1]), tagged)

    def row(self, line: Line) -> Row:
        """The cells of one line. A sentence stays whole, so that its words never name columns."""
        number, stamp, text = line
        if self.tagged and (tag := _TAG.match(text)):
            stamp, text = stamp or tag[1], text[tag.end() :]
        cells = split(text, self.separator)
        if len(cells) == 1 < self.width and not is_number(text):
            # The file may change its separator on the way.
            other = max((split(text, mark) for mark in _SEPARATORS), key=lambda row: sum(map(is_number, row)))
            cells = other if len(other) == self.width and all(map(is_number, other)) else cells
        elif self.separator == " " and len(cells) > 1 and not is_number(cells[-1]):
            # Names of several words have wider gaps between them.
            names = re.split(r"\s\s+", text.strip())
            if len(cells) > len(names) == self.width > 1 and not any(map(is_number, names)):
                cells = names
            elif not is_number(cells[0]) and '"' not in text and 2 * sum(map(is_number, cells)) < self.width:
                too_many = len(cells) > self.width and not names_labels(cells[0])
                cells = [text] if too_many or is_sentence(cells) else cells
        return Row(number, stamp, cells)

    def rows(self, lines: list[Line]) -> Iterator[Row]:
        """The cells of each record, under the number of its last line. Quoted cells may hold line breaks."""
        at, in_comments = 0, True
        while at < len(lines):
            line = lines[at]
            count, cells = self._record(lines, at) if line.text.count('"') % 2 else (1, [])
            at += count
            if in_comments := in_comments and line.text.startswith(("#", "% ")):
                yield self._comment(line)
            else:
                yield Row(lines[at - 1].number, line.stamp, cells) if count > 1 else self.row(line)

    def _comment(self, line: Line) -> Row:
        """numpy.savetxt writes the header as a comment, but a comment that begins as a sentence is none."""
        text = re.sub(r"^[#%]\s+(?=[^\W\d])", "", line.text)
        first = text.split(self.separator)[0]
        is_remark = is_sentence(first.split()) and not unit_in(first)
        return Row(line.number, line.stamp, [text]) if is_remark else self.row(line._replace(text=text))

    def _record(self, lines: list[Line], start: int) -> tuple[int, list[str]]:
        """The count of lines in the record that begins with an open quote, and its cells."""

        def texts() -> Iterable[str]:
            unquoted = 0
            for at in range(start, len(lines)):
                unquoted = 0 if '"' in lines[at].text else unquoted + 1
                if unquoted == _MOST_BREAKS_IN_A_CELL:
                    return
                yield lines[at].text + "\n"

        reader = csv.reader(texts(), delimiter=self.separator, skipinitialspace=True, strict=True)
        with suppress(csv.Error):
            cells = next(reader)
            return reader.line_num, [" ".join(cell.split()) for cell in cells]
        return 1, []


def _separator_of(lines: list[str], options: Options) -> str:
    """The one that leaves many numbers, and few cells in which another separator still joins some."""

    def score(mark: str) -> float:
        cells = [cell.strip() for line in lines for cell in split(line[:2000], mark)]
        total = sum(1 if is_number(cell) else -2 * bool(_UNSPLIT.fullmatch(cell)) for cell in cells)
        # Names such as `run 3` fall apart into numbers too, so spaces must win clearly.
        return total / 3 if mark == " " and total > 0 else total

    text = "\n".join(lines)
    marks = [mark for mark in _SEPARATORS if mark in text or mark == " "]
    return max(
        (mark for mark in marks if (mark, options.decimal) != (",", "comma") or '"' in text), key=score
    )


def _refuse_split_decimals(lines: list[str], options: Options) -> None:
    """`1,5` on each line is one column or two: two under two names, or if the first is an axis or index."""
    whole = r"(?:[^,]*\s)?([-+−]?\d+(,[-+−]?\d+([eE][-+]?\d+)?)*)"
    data = [found[1] for line in lines[:100] if (found := re.fullmatch(whole, line.strip()))]
    head = "".join(lines[:1]).split(",")
    if len(data) < min(len(lines), 100) / 2 or not (
        width := max((line.count(",") for line in data), default=0)
    ):
        return
    if width > 1 and width == 2 * len(head) - 1 and names_axis(head[0]):
        raise InputError(f"commas mark both fields and decimals in {data[0][:40]!r}: save it with semicolons")
    headed = len(head) == 2 and not any(map(is_number, head))
    headed |= any("," in line and names_labels(line.split(",")[0]) for line in lines[:100])
    firsts = [float(line.split(",")[0].replace("−", "-")) for line in data]
    steps = {after - before for before, after in pairwise(firsts)}
    if width == 1 and not headed and (len(data) < 3 or len(steps) > 1 or steps == {0}):
        flag = options.flag("decimal", "comma", "point")
        raise InputError(f"{max(data, key=len)[:40]!r} may be one number or two: give {flag}")
