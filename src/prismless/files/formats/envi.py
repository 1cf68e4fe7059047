"""ENVI cubes and spectral libraries: a text header, and raw values in a file beside it."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from xarray.core import indexing

from prismless.errors import InputError, brief, warn
from prismless.files.cubes import OnDisk, in_blocks
from prismless.files.file_checks import parsing
from prismless.files.formats.text import text_of
from prismless.files.options import Options
from prismless.files.tables.settings import TIME_UNIT, Settings

_DIMS = {"bsq": ("channel", "y", "x"), "bil": ("y", "channel", "x"), "bip": ("y", "x", "channel")}
_DATA = (
    "",
    *[".img", ".dat", ".raw", ".bin", ".bsq", ".bil", ".bip", ".sli", ".cube", ".float", ".hyspex", ".spec"],
)
_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
_MAP_UNITS = {"meters": "m", "km": "km", "kilometers": "km", "feet": "ft", "yards": "yd", "miles": "mi"}
Fields = dict[str, list[str]]


def envi_header(path: Path) -> Path | None:
    """The header of an ENVI cube, given either of its two files."""
    if path.suffix.lower() == ".hdr":
        return path
    stems = (path.with_suffix(""), path) if path.suffix.lower() in _DATA else (path,)
    return _existing(stems, (".hdr",))


def envi_data(header: Path) -> Path | None:
    """The data file that lies beside a header."""
    return _existing((header.with_suffix(""),), _DATA)


def open_envi(header: Path, data: Path | None, options: Options) -> xr.Dataset:
    text = text_of(header, options)
    fields = _fields(text)
    data = data or envi_data(header)
    if data is None:
        raise InputError(f"its data file is missing: none is called {header.stem} with {brief(_DATA[1:])}")
    with parsing("ENVI", ValueError, OverflowError, ZeroDivisionError):
        cube = _decoded(_stored(fields, data), fields, options)
    kept = {name.replace(" ", "_"): fields.get(name) for name in ("map info", "coordinate system string")}
    cube = cube.assign_attrs({name: ",".join(parts) for name, parts in kept.items() if parts})
    return cube.to_dataset(name="cube").assign_attrs(_settings(text, fields, options))


def _settings(text: str, fields: Fields, options: Options) -> dict[str, float]:
    """The exposure time and gain, which cameras write as fields, as comments or in the description."""
    settings = Settings(options.exposure_names)
    for line in (*re.findall(r"(?m)^[ \t]*;(.*)", text), *fields.get("description", ())):
        settings.hear(line)
    for name, entries in fields.items():
        if settings.is_setting(name) and len(set(entries)) == 1:
            unit = "".join(fields.get(f"{name} units", ()))
            settings.state(name, f"{entries[0]} {unit if re.fullmatch(TIME_UNIT, unit, re.I) else ''}")
    return settings.current


def _existing(stems: tuple[Path, ...], endings: tuple[str, ...]) -> Path | None:
    paths = (
        Path(f"{stem}{case}") for stem in stems for ending in endings for case in (ending, ending.upper())
    )
    return next(filter(Path.is_file, paths), None)


def _fields(text: str) -> Fields:
    """Each field as a list. A list in braces may run over several lines."""
    if not text.lstrip().startswith("ENVI"):
        raise InputError("not an ENVI header, which begins with ENVI: convert the image to ENVI or TIFF")
    fields, text = {}, re.sub(r"(?m)^[ \t]*;.*", "", "\n".join(text.splitlines()))
    for name, value in re.findall(r"(?m)^([^=\n]*)=(\s*\{[^}]*\}?|.*)", text):
        if value.lstrip().startswith("{") and not value.endswith("}"):
            raise InputError(f"the list `{name.strip()}` is not closed: the header may be truncated")
        if entries := " ".join(value.split()).strip("{}, "):
            fields[" ".join(name.lower().split())] = [entry.strip() for entry in entries.split(",")]
    # Some programs write `wavelengths`.
    return {"wavelength" if name == "wavelengths" else name: entries for name, entries in fields.items()}


def _stored(fields: Fields, data: Path) -> xr.DataArray:
    """The raw values, not yet read."""

    def field(name: str, default: str | None = None) -> str:
        if name not in fields and default is None:
            raise InputError(f"the header has no `{name}`")
        return fields.get(name, [default or ""])[0].lower()

    sizes = {dim: int(field(name)) for dim, name in (("y", "lines"), ("x", "samples"), ("channel", "bands"))}
    kind, dims = _TYPES.get(int(field("data type"))), _DIMS.get(field("interleave"))
    offset, order = int(field("header offset", "0")), {"0": "<", "1": ">"}.get(field("byte order", "0"))
    if kind is None or dims is None or order is None or min(sizes.values()) < 1 or offset < 0:
        raise InputError(
            "the header's sizes, `data type`, `interleave` or `byte order` describe no cube of real numbers"
        )
    if "byte order" not in fields and kind != "u1":
        warn("the header has no `byte order`, so that of a PC was taken")
    shape = tuple(sizes[dim] for dim in dims)
    _check_length(data, offset, shape, np.dtype(kind).itemsize)
    coords = _map(fields, sizes)
    if "library" in field("file type", "") and sizes["channel"] == 1:
        dims, shape, coords = ("sample", "channel"), (sizes["y"], sizes["x"]), {}  # type: ignore[assignment]
        coords |= (
            {"sample": fields["spectra names"]} if len(fields.get("spectra names", ())) == shape[0] else {}
        )
    values = indexing.LazilyIndexedArray(OnDisk(data.resolve(), np.dtype(order + kind), shape, offset))
    return in_blocks(xr.Dataset({"cube": (dims, values)}, coords)["cube"])


def _check_length(data: Path, offset: int, shape: tuple[int, ...], item: int) -> None:
    """Spare bytes at the end are harmless, unless wider rows or larger numbers would explain them."""
    needed, found = math.prod(shape) * item, data.stat().st_size - offset
    sizes = f"the header describes {offset + needed:,} bytes, but {data.name} has {offset + found:,}"
    if found < needed:
        raise InputError(f"{sizes}: the data are truncated, or the header is not theirs")
    if found > needed:
        rows, inner = needed // shape[0], [needed // size for size in shape[1:]]
        if found % needed == 0 or (found % rows and any(found % size == 0 for size in inner)):
            raise InputError(f"{sizes}, which is more: check its `samples`, `lines`, `bands` and `data type`")
        warn(f"{sizes}: the rest was left out")


def _decoded(cube: xr.DataArray, fields: Fields, options: Options) -> xr.DataArray:
    """Scaled as the header says, with NaN for ignored values and for bad bands."""
    stored, precision = cube, np.result_type(cube.dtype, np.float32)

    def each_band(name: str, dtype: Any = precision) -> xr.Variable:
        if len(fields[name]) != cube.sizes["channel"]:
            raise InputError(f"`{name}` has {len(fields[name])} entries for {cube.sizes['channel']} bands")
        return xr.Variable("channel", np.array(fields[name], float).astype(dtype))

    # One pair of gains and offsets gives radiance, and another reflectance.
    pairs = [
        kind
        for kind in ("data", "data reflectance")
        if fields.keys() & {f"{kind} gain values", f"{kind} offset values"}
    ]
    kind = "data" if not pairs else pairs[-1] if options.quantity == "ratio" else pairs[0]
    if len(pairs) > 1 and options.quantity is None:
        warn(f"took the header's gains for radiance; {options.flag('quantity', 'ratio')} takes reflectance")
    if f"{kind} gain values" in fields:
        cube = cube * each_band(f"{kind} gain values")
    if f"{kind} offset values" in fields:
        cube = cube + each_band(f"{kind} offset values")
    if "reflectance scale factor" in fields:
        cube = cube.astype(precision) * precision.type(1 / float(fields["reflectance scale factor"][0]))
    if "data ignore value" in fields:
        # Headers round a floating-point marker, such as the least float32, to a few digits.
        marker = np.float64(fields["data ignore value"][0])
        near = 1e-5 * abs(marker) if stored.dtype.kind == "f" and abs(marker) > 1e10 else 0
        marker = marker if near or stored.dtype.kind != "f" else stored.dtype.type(marker)
        cube = cube.where(~((stored >= marker - near) & (stored <= marker + near)))
    if "bbl" in fields and (bad := each_band("bbl") == 0).any():
        warn(f"left out the bands that the header marks as bad: {brief(np.flatnonzero(bad) + 1)}")
        cube = cube.where(~bad).assign_coords(bad=bad)
    if "wavelength" in fields:
        units = re.sub("unknown|index", "", fields.get("wavelength units", [""])[0].lower())
        # Without a unit, the field may as well hold wavenumbers.
        attrs = {"units": units.replace("wavenumber", "cm-1"), "long_name": "centre"}
        cube = cube.assign_coords(wavelength=("channel", each_band("wavelength", float).data, attrs))
    return cube


def _map(fields: Fields, sizes: dict[str, int]) -> dict[str, Any]:
    """Pixel centres on the map, for an image that is not rotated."""
    entries = fields.get("map info", [])
    rotations = [float(entry.partition("=")[2]) for entry in entries if entry.startswith("rotation")]
    if len(entries) < 7 or any(rotations):
        return {}
    column, row, east, north, width, height = map(float, entries[1:7])
    stated = next(
        (entry.partition("=")[2].strip().lower() for entry in entries if entry.startswith("units")), ""
    )
    unit = _MAP_UNITS.get(stated, "1" if stated or entries[0].lower() == "arbitrary" else "m")
    names = [{"long_name": name, "units": unit} for name in ("easting", "northing")]
    if stated == "degrees" or entries[0].lower().startswith("geographic"):
        names = [
            {"long_name": name, "standard_name": name, "units": f"degrees_{way}"}
            for name, way in (("longitude", "east"), ("latitude", "north"))
        ]
    return {
        "x": ("x", east + (np.arange(sizes["x"]) + 1.5 - column) * width, names[0]),
        "y": ("y", north - (np.arange(sizes["y"]) + 1.5 - row) * height, names[1]),
    }
