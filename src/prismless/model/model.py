"""The Model: a fitted method that turns an instrument's readings into spectra."""

from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from prismless.arrays.atomic import PathLike
from prismless.arrays.netcdf import write_netcdf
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
        draws: int = 0,
        progress: Progress = no_progress,
    ) -> xr.Dataset:
        """Spectra for `measurements` (..., channel), in the units that the response implies.

        noise_std: the noise on a channel, in the readings' units: one value, one for each measurement,
            one for each channel, or one for each of both. An array without labels that fits either way is one
            for each measurement; the shape (1, channel) always means one for each channel.
        background: replaces the instrument's: one for all measurements, or one for each. A constant that
            pairs added to a stated `dark` level is kept.
        mask: True for channels to ignore, such as saturated ones: one for all measurements, or one for each.
        draws: how many spectra to draw from each posterior, as `draws` (..., draw, band). At most 10,000.

        A measurement that holds NaN or infinity gives NaN and `converged=False`; the others finish.
        """
        return broadcasting.reconstruct(
            self.engine, measurements, noise_std, background, mask, draws, progress
        )

    def reconstruct_arrays(
        self,
        measurements: ArrayLike,
        noise_std: ArrayLike | None = None,
        background: ArrayLike | None = None,
        *,
        mask: ArrayLike | None = None,
        draws: int = 0,
    ) -> dict[str, NDArray[Any]]:
        """`reconstruct` without labels, which saves their cost when readings come one at a time.

        Channels are in the instrument's order. noise_std is one value, or ends in one for each channel.
        """
        noise: dict[str, Any] = {"channel_std" if np.asarray(noise_std).ndim else "noise_std": noise_std}
        outputs = broadcasting.run_arrays(
            self.engine, measurements, **noise, background=background, mask=mask, draws=draws
        )
        return {name: output.values for name, output in outputs.items()}

    def save(self, path: PathLike) -> None:
        write_netcdf(storage.to_dataset(self), path)


def load(path: PathLike) -> Model:
    """The model that `Model.save` wrote."""
    return storage.read(Model, path, lambda model: model.reconstruct(model.instrument.response.sum(axis=1)))
