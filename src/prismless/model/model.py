"""The Model: a fitted method that turns an instrument's readings into spectra."""

from functools import cached_property

import xarray as xr
from numpy.typing import ArrayLike

from prismless.arrays.netcdf import PathLike, write_netcdf
from prismless.methods.contract import Progress, no_progress
from prismless.model import broadcasting, storage
from prismless.model.engine import Engine
from prismless.model.fitted import Fitted


class Model(Fitted):
    """What `fit` and `load` return."""

    @cached_property
    def engine(self) -> Engine:
        return Engine(self)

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
        return broadcasting.reconstruct(self.engine, measurements, noise_std, background, mask, progress)

    def save(self, path: PathLike) -> None:
        write_netcdf(storage.to_dataset(self), path)


def load(path: PathLike) -> Model:
    """The model that `Model.save` wrote."""
    return storage.read(Model, path, lambda model: model.reconstruct(model.instrument.response.sum(axis=1)))
