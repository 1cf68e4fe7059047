"""Text with a structure of its own, which must not be read as a table: CGATS, IES TM-27 and JSON."""

import json
import re
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

import numpy as np
import xarray as xr

from prismless.errors import InputError, brief, unknown_name, warn
from prismless.files.file_checks import parsing
from prismless.files.formats.imec import imec_calibration
from prismless.files.options import Options
from prismless.files.tables.cells import Cells, Row, cells_of, is_number, number
from prismless.files.tables.names import names_axis

Columns = dict[str, list[Any]]
_CGATS_FORMAT = re.compile(r"(?m)^[ \t]*BEGIN_DATA_FORMAT\b")
_CGATS_TOKEN = re.compile(r'#.*|"((?:[^"\n]|"")*)"|(\S+)')
_CGATS_BAND = re.compile(r"(?:SPEC(?:TRAL)?_?(?:NM_?)?|NM_?|R_?)(\d{3,4}(?:\.\d+)?)", re.I)
_TM27_RATIOS = ("reflectance", "transmittance", "r-factor", "t-factor")


def is_cgats(text: str) -> bool:
    return bool(_CGATS_FORMAT.search(text, 0, 100_000))


def parse_cgats(text: str, options: Options, readings: bool) -> Cells | xr.Dataset:
    """The spectra in the first table of a CGATS.17 or ArgyllCMS file. Of `readings`, its cells."""
    keywords, fields, rows = _cgats_table(text)
    cells = cells_of(lambda: [Row(0, "", fields), *rows], options)
    bands = {at: float(found[1]) for at, name in enumerate(fields) if (found := _CGATS_BAND.fullmatch(name))}
    # CGATS.17 may give each value after its wavelength.
    bands |= {at + 1: cells.numbers[1, at] for at, name in enumerate(fields[:-1]) if name == "SPECTRAL_NM"}
    if readings:
        return cells
    if len(bands) < 2:
        raise InputError(f"this CGATS file has no spectra: its fields are {brief(fields)}")
    nm = np.array(list(bands.values()))
    start, end, norm = (
        number(keywords.get(f"SPECTRAL_{name}", "")) for name in ("START_NM", "END_NM", "NORM")
    )
    # ArgyllCMS rounds the wavelengths in its fields' names.
    if start and end and np.abs((even := np.linspace(start, end, len(nm))) - nm).max() <= 0.51:
        nm = even
    per_cent = norm == 100 or "SPECTRAL_PCT" in fields
    values = cells.numbers[1:, list(bands)] / (1 if per_cent else norm or 1)
    coords: dict[str, Any] = {"wavelength": ("band", nm, {"units": "nm"})}
    plain = [name.upper().replace("_", "") for name in fields]
    for name in ("SAMPLEID", "SAMPLELOC", "SAMPLENAME"):
        if name in plain and len(set(labels := cells.text[1:, plain.index(name)].tolist())) == len(rows):
            coords["sample"] = labels
    if others := [
        name for at, name in enumerate(fields) if at not in bands and not name.upper().startswith("S")
    ]:
        warn(f"left out the fields {brief(others)} (not bands)")
    return xr.Dataset({"spectrum": (("sample", "band"), values, {"units": "%"} if per_cent else {})}, coords)


def _cgats_table(text: str) -> tuple[dict[str, str], list[str], list[Row]]:
    """The keywords, the fields' names and the rows. A row may run over several lines."""
    keywords, section = {}, ""
    found: dict[str, list[tuple[int, str]]] = {"BEGIN_DATA_FORMAT": [], "BEGIN_DATA": []}
    for line, content in enumerate(text.splitlines(), 1):
        tokens = [each[each.lastindex] for each in _CGATS_TOKEN.finditer(content) if each.lastindex]
        if not section and len(tokens) == 2:
            keywords[tokens[0]] = tokens[1]
        if "\t" in content.strip() and '"' not in content and section == "BEGIN_DATA":
            tokens = content.strip().split("\t")  # Some programs do not quote a name with spaces.
        for token in tokens:
            if token == "END_DATA":
                fields, data = [name for _, name in found["BEGIN_DATA_FORMAT"]], found["BEGIN_DATA"]
                count = number(keywords.get("NUMBER_OF_SETS", "")) or len(data) // max(len(fields), 1)
                if not data or len(data) != count * len(fields):
                    raise InputError(
                        f"its {len(data):,} CGATS values are not {count:g} sets of {len(fields)}"
                    )
                sets = (data[at : at + len(fields)] for at in range(0, len(data), len(fields)))
                return keywords, fields, [Row(each[0][0], "", [cell for _, cell in each]) for each in sets]
            if token in found or token == "END_DATA_FORMAT":
                section = token if token in found else ""
            elif section:
                found[section].append((line, token))
    raise InputError("this CGATS file has no END_DATA: it may be truncated")


def parse_xml(text: str) -> xr.Dataset:
    """The spectrum in an IES TM-27 file, or the response in imec's calibration of a sensor."""
    if "<!ENTITY" in text:
        raise InputError("XML that defines entities is not read")
    with parsing("XML", ElementTree.ParseError, ValueError, LookupError):
        root = ElementTree.fromstring(text.strip())
        if root.tag == "sensor_calibration":
            return imec_calibration(root)
        points = [
            (each.get("wavelength", ""), each.text or "") for each in root.iterfind(".//{*}SpectralData")
        ]
        if not points:
            raise InputError(
                "of XML files, only IES TM-27 spectra and imec's calibrations are read: export it as CSV"
            )
        nm, values = np.array(points, dtype=float).T
    quantity = (root.findtext(".//{*}SpectralQuantity") or "").strip().lower()
    attrs = {"quantity": "ratio"} if quantity in _TM27_RATIOS else {}
    return xr.Dataset({"spectrum": ("band", values, attrs)}, {"wavelength": ("band", nm, {"units": "nm"})})


def json_cells(text: str, options: Options, must_be_json: bool) -> Cells | None:
    """The table in a JSON document. None for other text, such as a log with a record on each line."""
    try:
        document = json.loads(text)
        tables = dict(_json_tables(document, ""))
    except (ValueError, RecursionError) as error:
        first = text.lstrip().partition("\n")[0].strip()
        if re.fullmatch(r'[\[{]+|\{ *".*[^}]', first) or (must_be_json and not first.endswith(("}", "]"))):
            raise InputError(f"not readable JSON, or truncated ({str(error)[:80]})") from None
        return None
    if not tables and isinstance(document, dict):
        tables = {"": {name: [value] for name, value in _flat(document).items()}}
        tables = tables if "\n" not in text.strip() or all(map(_is_value, document.values())) else {}
    if options.variable is not None and options.variable not in tables:
        raise unknown_name("JSON table", options.variable, tables)
    with_axis = [path for path, columns in tables.items() if _has_axis(columns)]
    paths = [options.variable] if options.variable else with_axis or list(tables)
    if not paths:
        raise InputError("this JSON holds no list of numbers: export it as CSV")
    if len(paths) > 1:
        raise InputError(f"this JSON holds {brief(paths)}: give {options.flag('variable', 'NAME')}")
    columns = _named(tables[paths[0]], document)
    header = ["" if name.startswith("#") else name for name in columns]
    rows = [header] * any(header) + [list(map(_typed, row)) for row in zip(*columns.values(), strict=True)]
    return cells_of(lambda: (Row(line, "", row) for line, row in enumerate(rows, 1)), options)


def _json_tables(node: Any, path: str) -> Iterator[tuple[str, Columns]]:
    """Each table in the document, under its path. Lists of one length that stand side by side make one."""
    if columns := _columns(node, path.rpartition(".")[2]):
        yield path, columns
        return
    siblings: dict[object, tuple[str, Columns]] = {}
    children = node if isinstance(node, dict) else dict(enumerate(node)) if isinstance(node, list) else {}
    axes = [len(each) for key, each in children.items() if names_axis(str(key)) and isinstance(each, list)]
    for key, child in children.items():
        place = f"{path}.{key}".lstrip(".")
        if not (columns := _columns(child, str(key), *axes[:1])):
            yield from _json_tables(child, place)
            continue
        alike = tuple(columns.get("#keys", ())) or len(next(iter(columns.values())))
        joined = siblings.setdefault(alike, (place, {}))[1]
        for name, column in columns.items():
            joined[f"{name} {key}" if name in joined and name != "#keys" else name] = column
    yield from siblings.values()


def _columns(node: Any, name: str, length: int | None = None) -> Columns:
    """The columns of a list of values, of lists or of records, or of such a list with numbers as its keys.

    A matrix is turned if only its rows have the `length` of an axis. Columns without a name begin with #.
    """
    keyed = isinstance(node, dict) and all(map(is_number, node))
    keys = sorted(node, key=lambda key: number(key) or 0) if keyed else []
    items = [node[key] for key in keys] if keyed else node
    if not isinstance(items, list) or not items:
        return {}
    if all(map(_is_value, items)):
        columns = {name or "#": items}
    elif all(isinstance(item, list) and all(map(_is_value, item)) for item in items):
        if len(widths := set(map(len, items))) > 1:
            return {}
        lines = items if widths == {length} and len(items) != length else zip(*items, strict=True)
        columns = {f"#{at}": list(line) for at, line in enumerate(lines)}
    elif all(isinstance(item, dict) for item in items):
        if any(names_axis(key) and not _is_value(value) for key, value in items[0].items()):
            return {}  # Each record is a table of its own.
        records = list(map(_flat, items))
        columns = {key: [record.get(key) for record in records] for key in records[0]}
    else:
        return {}
    if not any(is_number(_typed(value)) for column in columns.values() for value in column[:100]):
        return {}
    return {"#keys": keys} | columns if keyed else columns


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    """A record's values, with those of its lists and of its inner records."""
    flat = {}
    for name, value in record.items():
        inner = (
            {f"{name} {at + 1}": each for at, each in enumerate(value)} if isinstance(value, list) else value
        )
        for key, each in (_flat(inner) if isinstance(inner, dict) else {name: value}).items():
            flat[f"{name} {key}" if key in flat else key] = each
    return flat


def _named(columns: Columns, document: Any) -> Columns:
    """With the document's one list of as many names as there are columns without one."""

    def lists(node: Any) -> Iterator[list[str]]:
        if isinstance(node, list) and all(isinstance(item, str) for item in node):
            yield node
        for child in node.values() if isinstance(node, dict) else ():
            yield from lists(child)

    unnamed = [name for name in columns if name.startswith("#") and name != "#keys"]
    fitting = [names for names in lists(document) if len(set(names)) == len(names) == len(unnamed)]
    renamed = dict(zip(unnamed, fitting[0], strict=True)) if len(fitting) == 1 else {}
    return {renamed.get(name, name): column for name, column in columns.items()}


def _has_axis(columns: Columns) -> bool:
    return any(name == "#keys" or names_axis(name) for name in columns)


def _is_value(node: Any) -> bool:
    return not isinstance(node, list | dict)


def _typed(value: Any) -> str:
    return "NaN" if value is None else str(value)
