"""Writing an image's spectra as an ENVI cube or a TIFF file, block by block."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from xarray.core import indexing

from prismless.arrays.atomic import replacing
from prismless.arrays.axis import axis_of
from prismless.errors import InputError
from prismless.files.cubes import OnDisk

IMAGE_RESULTS = (".hdr", ".tif", ".tiff")
_ROWS_READ = 32
_STORED = np.dtype("<f4")
_FLAGS_DESCRIPTION = "prismless flags: 1 failed, 2 misfit, 4 saturated"
_FLAG_BITS = {"converged": 1, "misfit": 2, "saturated": 4}


def image_files(path: Path, intervals: bool) -> dict[str, list[Path]]:
    """For each variable that goes with the result `path`, its files. The last of them holds the values."""
    paths = {"spectrum": path} | {
        name: path.with_suffix(f".{name}{path.suffix}") for name in ("lower", "upper") * intervals
    }
    is_envi = path.suffix.lower() == ".hdr"
    return {name: [each, each.with_suffix(".img")] if is_envi else [each] for name, each in paths.items()}


def flags_image(path: Path) -> Path:
    return path.with_suffix(".flags.tif")


def write_image(result: xr.Dataset, path: Path, intervals: bool = False) -> xr.Dataset:
    """Write the bands of `result` (y, x, band) one after another, and its flags beside them if any is set.

    Returns what was written, so that a lazy result need not be computed again.
    """
    import dask
    import dask.array as da
    import tifffile

    if result["converged"].ndim != 2:
        raise InputError(f"{path}: only one image can be written like this; write .nc or .csv")
    if intervals and "lower" not in result:
        raise InputError(f"{result.attrs.get('method')} gives no intervals")
    if flags_image(path).exists() and _FLAGS_DESCRIPTION.encode() not in flags_image(path).read_bytes():
        raise InputError(f"{flags_image(path)} is where the flags of {path} go, and it holds something else")
    result = result.transpose(*(("y", "x") if {"y", "x"} <= set(result.dims) else ()), ..., "band")
    files, dims = image_files(path, intervals), result["spectrum"].dims
    shape = (result.sizes["band"], *result["converged"].shape)
    with ExitStack() as stack:
        # The values are entered last, so that they are in place before their header is.
        partials = {name: [stack.enter_context(replacing(each)) for each in files[name]] for name in files}
        targets = {name: _created(paths, shape, result) for name, paths in partials.items()}
        cubes = [da.asarray(result[name].transpose("band", ...).data) for name in targets]
        places: Any = list(targets.values())
        stores = da.store(cubes, places, lock=False, compute=False)
        flags, _ = dask.compute(result[[name for name in _FLAG_BITS if name in result]], stores)
    code = sum(
        bit * ((flags[name].values > 0) != (name == "converged"))
        for name, bit in _FLAG_BITS.items()
        if name in flags
    )
    if np.any(code):
        with replacing(flags_image(path)) as partial:
            tifffile.imwrite(
                partial, np.asarray(code, np.uint8), description=_FLAGS_DESCRIPTION, metadata=None
            )
    else:
        flags_image(path).unlink(missing_ok=True)
    written = flags.assign_coords(result["spectrum"].coords)
    for name, target in targets.items():
        values = indexing.LazilyIndexedArray(OnDisk(files[name][-1].resolve(), _STORED, shape, target.offset))
        written[name] = xr.Variable(("band", *dims[:2]), values, result[name].attrs)
        written[name] = written[name].chunk({dims[0]: _ROWS_READ}).transpose(*dims)
    return written


@dataclass(frozen=True)
class _Target:
    """Where dask stores blocks. Each maps the file anew, since pages that stay mapped count as memory."""

    path: Path
    shape: tuple[int, ...]
    offset: int

    def __setitem__(self, key: Any, values: Any) -> None:
        np.memmap(self.path, _STORED, "r+", self.offset, self.shape)[key] = values


def _created(paths: list[Path], shape: tuple[int, ...], result: xr.Dataset) -> _Target:
    import tifffile

    axis = axis_of(result)
    if len(paths) == 1:
        labels = {"axes": "CYX", axis.kind: axis.values.tolist(), f"{axis.kind}_units": axis.units}
        options: dict[str, Any] = {"photometric": "minisblack", "metadata": labels, "returnoffset": True}
        offset = tifffile.imwrite(paths[0], shape=shape, dtype=_STORED, byteorder="<", **options)[0]  # type: ignore[index]
    else:
        paths[0].write_text(_envi_header(shape, result), "utf-8")
        offset = 0
    # Writing through a map to a full disk would crash, and not raise an error. So the room is taken first.
    with paths[-1].open("r+b" if offset else "wb") as file:
        file.seek(offset)
        band = bytes(shape[1] * shape[2] * _STORED.itemsize)
        file.writelines(band for _ in range(shape[0]))
    return _Target(paths[-1], shape, offset)


def _envi_header(shape: tuple[int, ...], result: xr.Dataset) -> str:
    axis = axis_of(result)
    fields = {
        "description": "{Spectra reconstructed by prismless}",
        "samples": shape[2],
        "lines": shape[1],
        "bands": shape[0],
        "header offset": 0,
        "file type": "ENVI Standard",
        "data type": 4,
        "interleave": "bsq",
        "byte order": 0,
        "wavelength units": "Nanometers" if axis.kind == "wavelength" else "Wavenumber",
        "wavelength": "{" + ", ".join(f"{value:.10g}" for value in axis.values) + "}",
    }
    for name in ("map_info", "coordinate_system_string"):
        if name in result.attrs:
            fields[name.replace("_", " ")] = "{" + result.attrs[name] + "}"
    return "ENVI\n" + "".join(f"{name} = {value}\n" for name, value in fields.items())
