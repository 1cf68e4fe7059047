"""Named datasets and users' own, in one form: distinct spectra on an axis, with groups and a hash."""

from __future__ import annotations

import hashlib
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.axis import SpectralAxis, axis_of
from prismless.arrays.groups import group_numbers
from prismless.arrays.resample import spectra_on
from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Floats, finite_array
from prismless.datasets.catalog import CATALOG, Files
from prismless.datasets.download import read
from prismless.datasets.synthetic import GENERATORS
from prismless.errors import InputError, unknown_name

if TYPE_CHECKING:
    import xarray as xr

_SYNTHETIC_COUNT = 12_000
_DRAWN_AT_ONCE = 250
# What else may be known of each sample.
_NOTES = ("line_position", "source_temperature", "published_rmse_direct", "published_rmse_dictionary")
# Far coarser than the rounding that differs between CPUs, and irrational so that no round number is a tie.
_LEVELS = np.pi * 2**16


def load(name: str, axis: SpectralAxis, count: int | None = None, seed: int = 0) -> xr.Dataset:
    """Generate or read a named set of spectra.

    Parameters
    ----------
    name : str
        A generator such as "gaussian", or a measured library such as "lamps", which is downloaded once.
    axis : SpectralAxis
        The bands to put the spectra on, usually `instrument.axis`.
    count : int, optional
        How many spectra to generate (12,000 by default), or the most to take from a measured library.
    seed : int
        Seeds the generator, or the choice from a library.

    Returns
    -------
    xarray.Dataset
        `spectrum` (sample, band) and `group` (sample,), with `measurement` where there are real readings.
    """
    if name not in CATALOG:
        raise unknown_name("dataset", name, CATALOG)
    entry = CATALOG[name]
    if reason := entry.unsuitable(axis):
        raise InputError(f"dataset {name} does not apply: {reason}")
    if entry.synthetic:
        count = _SYNTHETIC_COUNT if count is None else count
        spectra = _generated(name, axis, _checked_count(count), seed)
        return _assemble(axis, spectra, np.arange(count), None, None, seed, synthetic=1)
    if entry.instrument:
        return real_pairs(name, axis, count, seed)
    from prismless.datasets.readers.registry import LIBRARIES

    def library(files: Files) -> tuple[Floats, NDArray[np.str_]]:
        spectra, groups = LIBRARIES[name](files, axis, seed)
        return finite_array(spectra, "the library"), groups

    spectra, groups = read(entry, name, library)
    attrs: dict[str, Any] = {"keep_groups": 1} if entry.keep_groups else {}
    return _assemble(axis, spectra, groups, None, count, seed, synthetic=0, **attrs)


def real_pairs(name: str, axis: SpectralAxis | None, count: int | None = None, seed: int = 0) -> xr.Dataset:
    """A named set of real readings with their references, on `axis` or else on the device's own."""
    from prismless.datasets.readers.registry import PAIRS

    pairs = read(CATALOG[name], name, PAIRS[name])
    return from_user(pairs, axis_of(pairs) if axis is None else axis, count, seed)


def from_user(dataset: xr.Dataset, axis: SpectralAxis, count: int | None = None, seed: int = 0) -> xr.Dataset:
    """Put your own spectra or pairs into the form that `load` gives. No split will cut a group.

    Parameters
    ----------
    dataset : xarray.Dataset
        `spectrum`, with any `group` and `measurement`. The spectra are not normalised.
    axis : SpectralAxis
        The bands to put the spectra on.
    count : int, optional
        The most spectra to keep.
    seed : int
        Seeds that choice.

    Returns
    -------
    xarray.Dataset
    """
    spectra = spectra_on(axis, dataset)
    measurements = None
    if "measurement" in dataset:
        readings = dataset["measurement"].transpose(..., "channel", missing_dims="ignore")
        measurements = finite_array(readings, "measurement").reshape(-1, readings.shape[-1])
        if len(measurements) != len(spectra):
            raise InputError(f"there are {len(measurements)} measurements for {len(spectra)} spectra")
    # Without labels, repeated readings of one spectrum still belong together.
    groups = dataset["group"].values.ravel() if "group" in dataset else group_numbers(spectra)
    if len(groups) != len(spectra):
        raise InputError(f"there are {len(groups)} group labels for {len(spectra)} spectra")
    attrs: dict[str, Any] = {"synthetic": 0, "keep_groups": 1}
    if "scored_range" in dataset.attrs:
        limits = finite_array(dataset.attrs["scored_range"], "scored_range")
        if limits.shape != (2,) or not np.any((limits.min() <= axis.values) & (axis.values <= limits.max())):
            raise InputError(f"scored_range must be two limits in {axis.units} with a band between them")
        attrs["scored_range"] = np.sort(limits)
    if dataset.attrs.get("scale") == "free":
        attrs["scale"] = "free"
    notes = {name: dataset[name].variable for name in _NOTES if name in dataset}
    notes = {name: note for name, note in notes.items() if note.sizes.get("sample") == len(spectra)}
    result = _assemble(axis, spectra, groups, measurements, count, seed, notes, **attrs)
    for name in ("spectrum", "measurement"):
        if name in result and "units" in dataset[name].attrs:
            result[name].attrs["units"] = dataset[name].attrs["units"]
    return result


def _checked_count(count: int) -> int:
    if count < 1:
        raise InputError(f"count must be at least 1; it is {count}")
    return count


def _generated(name: str, axis: SpectralAxis, count: int, seed: int) -> Floats:
    """Spectra with one line repeat often, so drawing goes on until enough are distinct."""
    rng = named_rng(seed, name)
    distinct: dict[bytes, Floats] = {}
    for _ in range(10 + 10 * count // _DRAWN_AT_ONCE):
        drawn = GENERATORS[name](axis, _DRAWN_AT_ONCE, rng)
        for key, spectrum in zip(fingerprints(drawn), drawn, strict=True):
            if spectrum.any():
                distinct.setdefault(key, spectrum)
        if len(distinct) >= count:
            return np.array(list(distinct.values())[:count])
    raise InputError(f"{axis} are too few for {count} distinct {name} spectra")


def fingerprints(rows: Floats) -> list[bytes]:
    """Equal for rows that differ only by rounding."""
    peaks = np.abs(rows).max(axis=1, keepdims=True) + np.finfo(float).tiny
    levels = np.rint(_LEVELS * np.hstack([rows / peaks, np.log(peaks)])).astype("<i4")
    return [row.tobytes() for row in levels]


def _assemble(
    axis: SpectralAxis,
    spectra: Floats,
    groups: NDArray[Any],
    measurements: Floats | None,
    count: int | None,
    seed: int,
    notes: dict[str, xr.Variable] | None = None,
    **attrs: Any,
) -> xr.Dataset:
    import xarray as xr

    variables = {"spectrum": ("band", spectra)}
    if measurements is not None:
        variables["measurement"] = ("channel", measurements)
    keys = [
        b"".join(parts) for parts in zip(*(fingerprints(rows) for _, rows in variables.values()), strict=True)
    ]
    kept = np.array(sorted({keys[row]: row for row in np.flatnonzero(spectra.any(axis=1))[::-1]}.values()))
    if not len(kept):
        raise InputError("every spectrum is zero")
    if count is not None:
        kept = np.sort(named_rng(seed, "subset").permutation(kept)[: _checked_count(count)])
    groups = groups[kept].astype(str)
    digest = hashlib.sha256(b"".join(keys[row] for row in kept) + "\0".join(groups).encode())
    arrays = {name: (("sample", dim), rows[kept], {"units": "1"}) for name, (dim, rows) in variables.items()}
    return xr.Dataset(
        {**arrays, **{name: note.isel(sample=kept) for name, note in (notes or {}).items()}},
        coords={"group": ("sample", groups), **axis.coords()},
        attrs={"data_hash": digest.hexdigest()[:16], **attrs},
    )
