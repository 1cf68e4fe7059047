"""The Model: a fitted method that turns an instrument's readings into spectra."""

from functools import cached_property
from typing import Any

import xarray as xr
from numpy.typing import ArrayLike, NDArray

from prismless.arrays.atomic import PathLike
from prismless.arrays.netcdf import write_netcdf
from prismless.instruments.raw import Raw
from prismless.methods.contract import Progress, no_progress
from prismless.model import storage
from prismless.model.engine import Engine
from prismless.model.fitted import Fitted
from prismless.model.reconstruction import Reconstructor, reconstruct_arrays


class Model(Fitted):
    """A method that has been fitted to an instrument, and turns its readings into spectra.

    `fit` makes one, `save` writes it to a file, and `load` reads it again.

    Attributes
    ----------
    name : str
        The method's name.
    instrument : Instrument
        The device, after any calibration by the pairs that `fit` was given.

    Examples
    --------
    >>> import prismless as pl
    >>> instrument = pl.Instrument([[1.0, 0.5], [0.0, 0.5], [1.0, 1.0]], wavelength=[500, 600])
    >>> model = pl.fit("pinv", instrument, snr_db=60)
    >>> model.reconstruct([3.0, 1.0, 4.0])["spectrum"].values.round(3)
    array([2., 2.])
    """

    @cached_property
    def engine(self) -> Engine:
        return Engine(self)

    def reconstruct(
        self,
        measurements: ArrayLike | xr.Dataset,
        noise_std: ArrayLike | None = None,
        background: ArrayLike | None = None,
        *,
        dark: ArrayLike | None = None,
        exposure: Any = None,
        saturation: float | None = None,
        reference: ArrayLike | None = None,
        reference_exposure: Any = None,
        mask: ArrayLike | None = None,
        draws: int = 0,
        progress: Progress = no_progress,
    ) -> xr.Dataset:
        """Find the spectrum behind each reading.

        Parameters
        ----------
        measurements : (..., channel) array
            Raw readings. Leading dimensions and their coordinates pass through, and a dask array stays lazy.
        noise_std : array, optional
            The noise on a channel, in the readings' units: one value, or one for each measurement, for each
            channel or for both. A bare array that fits either way is refused; give it the shape
            (1, channel) or (measurement, 1).
        background : array, optional
            Replaces the instrument's dark level: one for all measurements, or one for each.
        dark : (..., channel) array, optional
            Frames without light. Their mean, for each exposure, replaces the instrument's dark level.
        exposure : array, dict or str, optional
            The exposure time of all readings or of each, in ms.
            A dict gives several settings by name, such as ``{"exposure_ms": 40, "gain": 16}``. A string names
            settings that the readings state, such as ``"exposure_ms,gain"``, and ``"none"`` says that the
            readings are divided already.
        saturation : float, optional
            The count from which a channel is clipped, and is left out. By default it is the model's, or
            else a converter's full scale such as 4095. ``inf`` keeps every channel.
        reference : (..., channel) array, optional
            Raw readings of the lamp or a white tile. Each spectrum is divided by the reference's.
        reference_exposure : optional
            The reference's `exposure`, if it is not that of the measurements.
        mask : bool array, optional
            True for channels to ignore: one mask for all measurements, or one for each.
        draws : int
            How many spectra to draw from each posterior, at most 10,000.
        progress : callable, optional
            Called with the name of a step and the fraction of it that is done.

        Returns
        -------
        xarray.Dataset
            `spectrum` (..., band), in the units that the response implies. `converged` is false where the
            solver stopped early, or the reading held NaN or infinity. `saturated` counts clipped channels.
            Some methods add the 95% interval `lower` and `upper`, the flag `misfit`, and `draws`.
        """
        reconstructor = Reconstructor(
            self.engine,
            Raw(dark, exposure, saturation),
            background=background,
            reference=reference,
            reference_exposure=reference_exposure,
            noise_std=noise_std,
            draws=draws,
        )
        return reconstructor(measurements, mask, progress)

    def reconstruct_image(
        self,
        image: ArrayLike | xr.Dataset,
        noise_std: ArrayLike | None = None,
        *,
        dark: ArrayLike | None = None,
        exposure: Any = None,
        saturation: float | None = None,
        reference: ArrayLike | None = None,
        reference_exposure: Any = None,
        mask: ArrayLike | None = None,
        progress: Progress = no_progress,
    ) -> xr.Dataset:
        """Find the spectrum at each pixel of an image, with the help of its neighbours.

        Parameters
        ----------
        image : (y, x, channel) array, or (y, x) if the instrument has a `mosaic`
            Raw readings. A dask array stays lazy, once a few patches of it have been read.
        noise_std : array, optional
            The noise on a channel, in the readings' units. By default it is found from the image.
        dark, reference : array, optional
            As for `reconstruct`. Either may also be one or more images like `image`.
        exposure, saturation, reference_exposure : optional
            As for `reconstruct`.
        mask : bool array, optional
            True for what to ignore: channels (channel,), dead pixels (y, x), or single values.
        progress : callable, optional
            Called with the name of a step and the fraction of it that is done.

        Returns
        -------
        xarray.Dataset
            `spectrum` (y, x, band) in single precision, with `converged` and `saturated`. If the method
            gives them, there are also the 95% interval `lower` and `upper`, and `misfit`.
        """
        from prismless.model.imaging import ImageReconstructor, for_image

        if isinstance(image, xr.Dataset) and "measurement" in image:
            image = image["measurement"]
        reconstructor = ImageReconstructor(
            for_image(self, image).engine,
            Raw(dark, exposure, saturation),
            reference=reference,
            reference_exposure=reference_exposure,
            noise_std=noise_std,
        )
        return reconstructor(image, mask, progress)

    def reconstruct_arrays(
        self,
        measurements: ArrayLike,
        noise_std: ArrayLike | None = None,
        background: ArrayLike | None = None,
        *,
        exposure: Any = None,
        saturation: float | None = None,
        mask: ArrayLike | None = None,
        draws: int = 0,
    ) -> dict[str, NDArray[Any]]:
        """`reconstruct` without labels, which saves their cost when readings come one at a time.

        The parameters are those of `reconstruct`, as plain arrays in the instrument's order of channels.

        Returns
        -------
        dict
            The variables of `reconstruct`'s result, as NumPy arrays.
        """
        raw = Raw(exposure=exposure, saturation=saturation)
        return reconstruct_arrays(self.engine, measurements, noise_std, background, mask, draws, raw)

    def save(self, path: PathLike) -> None:
        """Write the model, with its instrument, to a netCDF file."""
        write_netcdf(storage.to_dataset(self), path)


def load(path: PathLike) -> Model:
    """Read a model that `Model.save` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or Path
        The netCDF file, from this release or an earlier one.

    Returns
    -------
    Model
    """
    return storage.read(Model, path, lambda model: model.reconstruct(model.instrument.response.sum(axis=1)))
