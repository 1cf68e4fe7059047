"""Splitting lines of text into cells, the lines of a serial log included."""

import csv
import re
from collections import Counter
from itertools import pairwise, takewhile

from prismless.errors import InputError
from prismless.files.options import Options
from prismless.files.tables.cells import Cells, cells_of, is_number
from prismless.files.tables.names import names_axis, names_labels

# What a terminal puts before each line: `10:00:01.120 -> ` or `[2024-01-02 10:00:01] `.
_TIME = r"(?:[\d/.-]{8,10}[ T])?\d\d?:\d\d:\d\d(?:[.:,]\d{1,9})?(?: ?[AP]M)?+"
_STAMP = re.compile(rf"\[ *({_TIME}|\d+\.\d+)\] *|({_TIME})(?: *(?:->|>|:) | +(?=\S{{1,40}}[,;:=]))")
_FRAME = re.compile(r"/\*(.*)\*/|\$(.*);|[<\[({]([^<>\[\]()]*)[>\])}]")
_PAIR = re.compile(r"""[\s,;|>]*["']?([^\W\d][^:=,;|\t"']{0,40})["']?\s*[:=]\s*([^\s,;|]+)""")
_UNSPLIT = re.compile(r".*[;\t|] ?[-+−.\d].*|[;,|]|[-+−\d.eE]+[, ][-+−\d.,eE ]*")
_SEPARATORS = ("\t", ";", ",", "|", " ")


def unwrapped(line: str) -> tuple[str, str]:
    """A line's time prefix, and its content without the marks that frame it."""
    line = line.strip("\0\r\n\x1a\ufeff")
    if stamp := _STAMP.match(line):
        line = line[stamp.end() :]
    if frame := _FRAME.fullmatch(line.strip()):
        line = frame[frame.lastindex or 0].strip()
    return (stamp[1] or stamp[2] if stamp else ""), line


def pairs_in(line: str) -> tuple[tuple[str, ...], list[str]]:
    """The names and values of a line that is all pairs, such as `F1:123,F2:456`; else nothing."""
    clock = re.match(r"(\d[\d.]*)[\s,;|]+", line)
    names, values, end = (["time"], [clock[1]], clock.end()) if clock else ([], [], 0)
    while pair := _PAIR.match(line, end):
        names.append(pair[1].strip())
        values.append(pair[2].strip("\"'"))
        end = pair.end()
    return (
        (tuple(names), values)
        if len(names) > 1 + bool(clock) and not line[end:].strip(" \t,;|")
        else ((), [])
    )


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
    digits: Counter[tuple[str, ...]] = Counter()
    for line in sample:
        digits[pairs_in(line)[0]] += sum(map(str.isdigit, line))
    if names := max(digits, key=digits.__getitem__, default=()):
        # A line that was cut or garbled keeps one number, so that it is reported.
        rows = [
            row if found == names else row[:1] or ["NaN"] * bool(re.search(r"\d", line))
            for line in lines
            for found, row in [pairs_in(line)]
        ]
        return cells_of(lambda: [list(names), *rows], options.skip, options, ["", *stamps])
    separator = separator_of(sample, options)
    if separator == "," and options.decimal is None:
        _refuse_split_decimals(filled, options)
    return cells_of(lambda: (split(line, separator) for line in lines), options.skip + 1, options, stamps)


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
