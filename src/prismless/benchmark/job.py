"""What a workflow step is handed: its files, their provenance, and a way to show progress."""

from __future__ import annotations

import json
import platform
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from prismless.arrays.atomic import replacing
from prismless.arrays.netcdf import engine_for, read_netcdf, write_netcdf

if TYPE_CHECKING:
    import xarray as xr

    from prismless.instruments.instrument import Instrument

_LIBRARIES = ("prismless", "numpy", "scipy", "numba", "torch", "xarray", "pandas")
_SECONDS_BETWEEN_REPORTS = 20


class Skipped(Exception):
    """The step has no meaning here, for the reason given. Steps that read its output are skipped too."""


@dataclass
class Job:
    """One run of a step. `inputs` and `outputs` map the rule's names to paths.

    settings, source_hash: the settings as JSON, and the hash of the step's code. Its outputs record both.
    """

    inputs: dict[str, Any]
    outputs: dict[str, Any]
    log: Path
    settings: str = "{}"
    source_hash: str = ""
    terminal: TextIO | None = None
    _reported: float = field(default=0.0, repr=False)

    def read(self, name: str) -> xr.Dataset:
        return read_result(self.inputs[name])

    def read_folds(self, name: str) -> list[xr.Dataset]:
        return read_folds(self.inputs[name])

    def write(self, name: str, dataset: xr.Dataset) -> None:
        write_netcdf(dataset, self.outputs[name], **self.provenance())

    def write_folds(self, name: str, folds: Sequence[xr.Dataset]) -> None:
        """One file, with the netCDF groups fold0, fold1, ..."""
        import xarray as xr

        groups = {f"fold{index}": fold for index, fold in enumerate(folds)}
        write_netcdf(xr.Dataset(), self.outputs[name], groups, **self.provenance())

    def skip(self, reason: str) -> None:
        import xarray as xr

        for name in self.outputs:
            self.write(name, xr.Dataset(attrs={"skipped": reason}))

    def provenance(self) -> dict[str, Any]:
        found = {"config": self.settings, "versions": json.dumps(versions()), "source_hash": self.source_hash}
        return found | {key: value for key, value in json.loads(self.settings).items() if key == "seed"}

    def progress(self, step: str, fraction: float) -> None:
        """Long steps report to the log and to the terminal."""
        now = time.monotonic()
        self._reported = self._reported or now
        if now - self._reported > _SECONDS_BETWEEN_REPORTS:
            self._reported = now
            for stream in {None, self.terminal}:
                print(f"{self.log.with_suffix('')}: {step} {fraction:.0%}", file=stream, flush=True)


@cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}


def read_result(path: str) -> xr.Dataset:
    """A step's output. Raises Skipped if that step was."""
    dataset = read_netcdf(path)
    if "skipped" in dataset.attrs:
        raise Skipped(dataset.attrs["skipped"])
    return dataset


def read_instrument(path: str) -> Instrument | None:
    """The output of `make_instrument`. None stands for a device without a matrix."""
    from prismless.instruments.instrument import Instrument

    stored = read_result(path)
    return Instrument.from_dataset(stored) if "response" in stored else None


def read_folds(path: str) -> list[xr.Dataset]:
    import xarray as xr

    read_result(path)  # checks the seal, and whether the step was skipped
    with xr.open_datatree(path, engine=engine_for(path)) as tree:
        return [tree.children[f"fold{index}"].to_dataset().load() for index in range(len(tree.children))]


def write_text(path: str | Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")
