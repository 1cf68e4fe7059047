"""What `reconstruct` gives for a file and for a stream alike: spectra, their colour, and lines of CSV."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from prismless.arrays.units import unit_attrs
from prismless.errors import InputError, warn
from prismless.files import cubes
from prismless.files.writers import as_text
from prismless.instruments.raw import Raw
from prismless.methods.contract import Progress, no_progress
from prismless.model.model import Model
from prismless.model.reconstruction import Reconstructor

# The fifth from either end of so many draws bounds 95% of a posterior, on average.
_COLOUR_DRAWS = 200
_DRAWN_AT_ONCE = 2**23


def side_tables(output: Path) -> dict[str, Path]:
    """Where the tables of lines and of colours go."""
    return {name: output.parent / f"{output.stem}.{name}.csv" for name in ("lines", "colour")}


class Results:
    """Reconstructs readings with the command's options. `others` are those of `Model.reconstruct`."""

    def __init__(
        self,
        model: Model,
        *,
        intervals: bool,
        draws: int,
        colour: bool,
        spectrum_units: str | None,
        exposure: str | None,
        saturation: float | None,
        dark: Any = None,
        is_image: bool = False,
        **others: Any,
    ) -> None:
        self.model, self.intervals = model, intervals
        is_ratio = others["reference"] is not None
        self._units, self._keeps_draws = None if is_ratio else spectrum_units, draws > 0
        units = "ratio" if is_ratio else spectrum_units or model.instrument.spectrum_units
        self._meter = _colorimeter(model, units) if colour else None
        if self._meter and self._meter.quantities and not (draws or is_image):
            draws = _colour_draws(model)
        self._draws, self.is_image = draws, is_image
        self.colour_units = self._meter.units(draws > 0) if self._meter else {}
        kind = Reconstructor
        if is_image:
            from prismless.model.imaging import ImageReconstructor

            kind = ImageReconstructor
        self._reconstruct = kind(model.engine, Raw(dark, exposure, saturation), draws=draws, **others)

    def __call__(self, readings: xr.DataArray, progress: Progress = no_progress) -> xr.Dataset:
        result = self._reconstruct(readings, progress=progress)
        if self._units:
            for name in {"spectrum", "lower", "upper", "draws"} & set(result):
                result[name].attrs = unit_attrs(self._units)
        if self._meter is not None:
            result = result.assign(self._meter.variables(result))
        return result if self._keeps_draws else result.drop_vars("draws", errors="ignore")

    def in_blocks(self, readings: xr.DataArray) -> xr.DataArray:
        """The readings, made lazy if all their draws at once would fill the memory."""
        if not self._draws:
            return readings
        return cubes.in_blocks(
            readings, max(_DRAWN_AT_ONCE // (self._draws * self.model.instrument.bands), 1)
        )


def _colorimeter(model: Model, units: str | None) -> Any:
    from prismless.analysis.colour.colorimetry import Colorimeter
    from prismless.analysis.datasheet import usable_range

    axis, usable, attrs = model.instrument.axis, usable_range(model.instrument), unit_attrs(units)
    meter = Colorimeter(axis, attrs.get("units"), "quantity" in attrs, usable)
    if meter.uncovered:
        warn(
            f"the device sees {usable[0]:g}-{usable[1]:g} {axis.units}, which does not cover "
            f"what these need (400-700 nm suffices), so they are left out: {', '.join(meter.uncovered)}"
        )
    return meter


def _colour_draws(model: Model) -> int:
    if model.engine.example(1).draws is None:
        warn(f"{model.name} has no posterior to draw from, so the colour values have no intervals")
        return 0
    return _COLOUR_DRAWS


class Rows:
    """Writes to stdout: a header, then for each reading its name, the bands, the flags and any extras."""

    def __init__(self, results: Results) -> None:
        model = results.model
        bands = [f"{value:.10g}" for value in model.instrument.axis.values]
        self._bounds = ["lower", "upper"] * results.intervals
        if self._bounds and model.engine.example(0).lower is None:
            raise InputError(f"{model.name} gives no intervals")
        self._colours = list(results.colour_units)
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


def _cell(name: str) -> str:
    text = io.StringIO()
    csv.writer(text).writerow([as_text(name)])
    return text.getvalue().removesuffix("\r\n")
