"""From a file's bytes to its text."""

import re
from pathlib import Path

from charset_normalizer import from_bytes

from prismless.errors import InputError
from prismless.files.file_checks import MAX_TEXT_BYTES, check_size
from prismless.files.options import Options

# A table has too few words to tell further code pages apart: given all, `µm` comes out as Chinese.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]
# Some programs pad a line with zero bytes, and a board sends a few stray ones when it starts.
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x19\x1c-\x1f\x7f-\x9f]|\0(?=[^\0\r\n])")
_MOST_CONTROL = 0.03
# A heading in another code page scores above 1, and its numbers are still worth reading.
_ANY_MESS = 10.0


def text_of(path: Path, options: Options) -> str:
    check_size(path.stat().st_size, MAX_TEXT_BYTES, "bytes of text")
    candidates = [options.encoding] if options.encoding else _ENCODINGS
    matches = from_bytes(path.read_bytes(), cp_isolation=candidates, threshold=_ANY_MESS)
    # Among numbers, a symbol in UTF-8 can score worse than its bytes do as letters.
    match = next(
        (each for each in matches if each.encoding == "utf_8" and each.multi_byte_usage), matches.best()
    )
    if match is None and options.encoding:
        raise InputError(f"it is not text in {options.encoding}: drop --encoding, or name another")
    start = str(match or "")[:100_000]
    if not re.search("[0-9]|[A-Za-z]{2}", start) or len(_CONTROL.findall(start)) > _MOST_CONTROL * len(start):
        raise InputError(
            "a binary file in a format that is not read: export it from its software as text or CSV"
        )
    return str(match).replace("\r\n", "\n").replace("\r", "\n")
