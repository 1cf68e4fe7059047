"""Splitting lines of text into cells, the lines of a serial log included."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import groupby, pairwise, takewhile
from statistics import mode

from prismless.errors import InputError
from prismless.files.options import Options
from prismless.files.tables.cells import Cells, cells_of, is_number
from prismless.files.tables.names import meaning, names_axis, names_labels

# What a terminal puts before each line: `10:00:01.120 -> ` or `[2024-01-02 10:00:01] `.
_TIME = r"(?:[\d/.-]{8,10}[ T])?\d\d?:\d\d:\d\d(?:[.:,]\d{1,9})?(?: ?[AP]M|Z|[-+]\d\d:?\d\d)?+"
_STAMP = re.compile(
    rf"\[ *({_TIME}|\d+\.\d+|\d+(?=\] +\S))\] *|({_TIME})(?: *(?:->|>|:) |\W{{1,3}}(?:INFO|DEBUG)[]: -]+"
    r"| +(?=\S{1,40}[,;:=])|\t(?=[^\t,]*,[^\t,]*,[^\t]*$))"
)
# What a program puts before its list of numbers: `Reading 3: `.
_TAG = re.compile(r"^([^,;\t]{1,40}): +(?=[-\d.]+, ?[-\d.]+,)")
_FRAME = re.compile(r"/\*(.*)\*/|(?:\$|(?=[^;,]*,[^;,]*,[^;]*;$))(.*);|[<\[({]([^<>\[\]()]*)[>\])}]")
_PAIR = re.compile(
    r"""[\s,;|>]*["']?((?:[^\W\d]|\d+ ?nm)[^:=,;|\t"']{0,40})["']?\s*[:=]\s*([^\s,;|]+)"""
    r"(?: [%°a-zA-Z]{1,3}(?=[,;|]|$))?"
)
_UNSPLIT = re.compile(r".*[;\t|] ?[-+−.\d].*|[;,|]|[-+−\d.eE]+[, ][-+−\d.,eE ]*")
_SEPARATORS = ("\t", ";", ",", "|", " ")


def unwrapped(line: str) -> tuple[str, str]:
    """A line's time prefix, and its content without the marks that frame it."""
    line = line.strip("\0\r\n\x1a\ufeff")
    line = re.sub(r"\x1b\[[\d;]*m", "", line) if "\x1b" in line else line  # A terminal's colours.
    if stamp := _STAMP.match(line):
        line = line[stamp.end() :]
    if frame := _FRAME.fullmatch(line.strip()):
        line = frame[frame.lastindex or 0].strip()
    return (stamp[1] or stamp[2] if stamp else ""), line


def pairs_in(line: str) -> tuple[tuple[str, ...], list[str]]:
    """The names and values of a line that is all pairs, such as `F1:123,F2:456`; else nothing."""
    clock = re.match(r"(\d[\d.]*)[\s,;|]+(?!nm)", line)
    names, values, end = (["time"], [clock[1]], clock.end()) if clock else ([], [], 0)
    while pair := _PAIR.match(line, end):
        names.append(pair[1].strip())
        values.append(pair[2].strip("\"'"))
        end = pair.end()
    whole = len(names) > 1 + bool(clock) and not line[end:].strip(" \t,;|")
    return (tuple(names), values) if whole else ((), [])


def split(line: str, separator: str) -> list[str]:
    if separator == "\t" and "\t" not in line and (words := line.split(None, 1)):
        separator = " " if is_number(words[0]) or names_axis(words[0]) else separator
    if '"' in line:
        line = line.strip() if separator == " " else line
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    # A unit in brackets stays with its name: wavelength (nm).
    return re.findall(r"\S+(?: +[(\[]\S*[)\]])?", line) if separator == " " else line.split(separator)


def separator_of(lines: list[str], options: Options) -> str:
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


def text_cells(text: str, options: Options) -> Cells:
    whole = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")[options.skip :] or [""]
    stamps, lines = map(list, zip(*map(unwrapped, whole), strict=True))
    for index, line in enumerate(takewhile(lambda line: line.startswith(("#", "% ")), lines)):
        lines[index] = re.sub(r"^[#%]\s+(?=[^\W\d])", "", line)  # The header, as numpy.savetxt writes it.
    filled = [line for line in lines if line.strip()]
    sample = filled[:: len(filled) // 50 + 1]
    if _most(_TAG.match, sample):
        stamps = [
            stamp or (tag[1] if (tag := _TAG.match(line)) else "")
            for stamp, line in zip(stamps, lines, strict=True)
        ]
        lines, sample = ([_TAG.sub("", line) for line in each] for each in (lines, sample))
    if _most(_is_one_pair, sample):
        lines = list(_gathered(lines))
        sample = [line for line in lines if line][:50]
    digits: Counter[tuple[str, ...]] = Counter()
    for line in sample:
        digits[pairs_in(line)[0]] += sum(map(str.isdigit, line))
    if names := max(digits, key=digits.__getitem__, default=()):
        rows = [_values_of(names, line) for line in lines]
        # The names go just above the first reading, and above any line that was cut before it.
        first = next(at for at, row in enumerate(rows) if len(row) > 1)
        top = max((at for at in range(first) if rows[at]), default=first)
        rows.insert(top, list(names))
        stamps.insert(top, "")
        named = cells_of(lambda: rows, options.skip + 1, options, stamps)
        named.line[named.line > options.skip + top] -= 1
        return named
    separator = separator_of(sample, options)
    if separator == "," and options.decimal is None:
        _refuse_split_decimals(filled, options)
    widths = [len(cells) for line in sample if sum(map(is_number, (cells := split(line, separator))[:9])) > 1]
    width = mode(widths or [1])

    def fields(line: str) -> list[str]:
        """A line may have another separator, and names of several words have wider gaps between them."""
        cells = split(line, separator)
        if len(cells) == 1 < width and not is_number(line):
            other = max((split(line, mark) for mark in _SEPARATORS), key=lambda row: sum(map(is_number, row)))
            return other if len(other) == width and all(map(is_number, other)) else cells
        wider = separator == " " and len(cells) > width and re.split(r"\s\s+", line.strip())
        return wider if wider and len(wider) == width > 1 and not any(map(is_number, wider)) else cells

    return cells_of(lambda: map(fields, lines), options.skip + 1, options, stamps)


def _most(test: Callable[[str], object], lines: list[str]) -> bool:
    """Whether nearly all the lines that hold a digit pass the test."""
    passed = [bool(test(line)) for line in lines if re.search(r"\d", line)]
    return sum(passed) > 0.8 * len(passed)


def _is_one_pair(line: str) -> bool:
    return bool((pair := _PAIR.fullmatch(line.strip())) and is_number(pair[2]))


def _gathered(lines: list[str]) -> Iterator[str]:
    """With each run of lines that hold one pair moved to the first of them."""
    for paired, group in groupby(lines, _is_one_pair):
        run = list(group)
        yield from [",".join(run), *[""] * (len(run) - 1)] if paired else run


def _values_of(names: tuple[str, ...], line: str) -> list[str]:
    """A line that was cut or garbled keeps one number, so that it is reported. A setting stays as text."""
    found, values = pairs_in(line)
    if found == names:
        return values
    is_setting = (pair := _PAIR.match(line)) and meaning(pair[1]) == "exposure" and pair[1] not in names
    return [line] if is_setting else values[:1] or ["NaN"] * bool(re.search(r"\d", line))


def _refuse_split_decimals(lines: list[str], options: Options) -> None:
    """`1,5` on each line is one column or two: two under two names, or if the first is an axis or index."""
    whole = r"(?:[^,]*\s)?([-+−]?\d+(,[-+−]?\d+([eE][-+]?\d+)?)*)"
    data = [found[1] for line in lines[:100] if (found := re.fullmatch(whole, line.strip()))]
    head = lines[0].split(",")
    if len(data) < min(len(lines), 100) / 2 or not (width := max(line.count(",") for line in data)):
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
