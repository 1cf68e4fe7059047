"""The Model: a fitted method that turns an instrument's readings into spectra."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from prismless.arrays.netcdf import PathLike
from prismless.arrays.types import Floats
from prismless.instruments.instrument import Instrument
from prismless.methods.contract import Method, Progress, State, no_progress
from prismless.methods.sensing import Sensing

if TYPE_CHECKING:
    import xarray as xr

    from prismless.methods.engine import Engine


@dataclass(frozen=True)
class Level:
    """The settings tuned for one noise level. `noise` and `spread` are those of a Batch."""

    noise: float
    spread: float
    settings: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Model:
    """What `fit` and `load` return.

    reading_moment: the second moment of typical readings, from which unknown noise is estimated.
    levels: each reading takes the one nearest its noise. If the noise is known, its level comes first.
    """

    name: str
    method: Method
    instrument: Instrument
    state: State = field(repr=False)
    reading_moment: Floats = field(repr=False)
    levels: tuple[Level, ...] = field(default=(), repr=False)
    seed: int = 0

    @cached_property
    def sensing(self) -> Sensing:
        return Sensing.of(self.instrument)

    @cached_property
    def engine(self) -> Engine:
        from prismless.methods.engine import Engine

        return Engine(self)

    @property
    def learned_from_spectra(self) -> bool:
        """Whether errors on the training spectra would flatter this model."""
        return bool(self.state)

    def __getstate__(self) -> dict[str, Any]:
        # dask sends models to its workers; prepared solvers are closures and are rebuilt there.
        return {name: value for name, value in vars(self).items() if name != "engine"}

    def reconstruct(
        self,
        measurements: ArrayLike | xr.Dataset,
        noise_std: ArrayLike | None = None,
        background: ArrayLike | None = None,
        *,
        mask: ArrayLike | None = None,
        progress: Progress = no_progress,
    ) -> xr.Dataset:
        """Spectra for `measurements` (..., channel), in the units that the response implies.

        noise_std: the noise on a channel, in the readings' units: one value, or one for each measurement.
        background: replaces the instrument's: one for all measurements, or one for each.
        mask: True for channels to ignore, such as saturated ones: one for all measurements, or one for each.

        A measurement that holds NaN or infinity gives NaN and `converged=False`; the others finish.
        """
        from prismless.methods.labelled import reconstruct

        return reconstruct(self, measurements, noise_std, background, mask, progress)

    def save(self, path: PathLike) -> None:
        from prismless.methods.storage import save

        save(self, path)
