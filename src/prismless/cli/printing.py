"""Results on stdout, as a line of CSV for each reading."""

import csv
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from prismless.cli.pipeline import Pipeline
from prismless.errors import InputError
from prismless.files.writers import as_text, sample_names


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


def _cell(name: str) -> str:
    text = io.StringIO()
    csv.writer(text).writerow([as_text(name)])
    return text.getvalue().removesuffix("\r\n")
