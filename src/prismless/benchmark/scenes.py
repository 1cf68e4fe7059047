"""Tasks whose test spectra are the pixels of square scenes, row by row and one scene after another."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from scipy.ndimage import uniform_filter

from prismless.arrays.rows import evenly, rms, second_moment
from prismless.arrays.types import Floats
from prismless.benchmark.job import Skipped
from prismless.benchmark.spatial import BASELINES
from prismless.datasets.loading import fingerprints
from prismless.datasets.scenes import dead_leaves, load_scene, mosaic_frame
from prismless.instruments.instrument import Instrument
from prismless.instruments.noise import simulate
from prismless.instruments.whitening import whitening

if TYPE_CHECKING:
    from prismless.model.model import Model

# From readings (y, x, channel), with NaN for what a mosaic lacks, to the result of `reconstruct_image`.
Answer = Callable[[Floats], xr.Dataset]
_HASHED_PIXELS, _FITTED_PIXELS = 1024, 9001
_NOISE_SIZES = (0.1, 0.3, 1, 3, 10, 30, 100)
# The light on a pixel is judged over so many pixels each way, which averages a mosaic and the noise.
_LIGHT_WINDOW = 5
# Baselines are tuned on a corner of a generated scene, whose objects then have the size of a photograph's.
_TUNING_SIDE, _TUNING_SCALE, _TUNING_MATERIALS = 96, 3, 200


def scene_pixels(
    names: list[str], side: int, library: xr.Dataset, instrument: Instrument, seed: int
) -> xr.Dataset:
    """The test set for methods that learn from `library`. Each scene is a group."""
    pixels = np.concatenate([load_scene(name, instrument.axis, side, seed) for name in names])
    pixels = pixels.reshape(-1, instrument.bands)
    hashed = [library.attrs["data_hash"].encode(), *fingerprints(pixels[evenly(len(pixels), _HASHED_PIXELS)])]
    return (
        library.drop_dims("sample")
        .assign(spectrum=(("sample", "band"), pixels, {"units": "1"}))
        .assign_coords(group=("sample", np.repeat(names, side**2)))
        .assign_attrs(image_side=side, data_hash=hashlib.sha256(b"".join(hashed)).hexdigest()[:16])
    )


def image_readings(instrument: Instrument, scene: Floats, snr_db: float, rng: np.random.Generator) -> Floats:
    """(y, x, channel), with NaN for what a mosaic lacks. All pixels have the same noise level."""
    pixels = scene.reshape(-1, instrument.bands)
    sizes = np.maximum(rms(pixels @ instrument.response.T), 1e-100)
    readings = simulate(instrument, pixels, snr_db + 20 * np.log10(sizes / rms(sizes)), rng)
    cube = readings.reshape(*scene.shape[:2], -1)
    if instrument.mosaic is None:
        return cube
    channels = np.broadcast_to(np.arange(float(instrument.channels)), cube.shape)
    return np.where(channels == mosaic_frame(channels, instrument.mosaic)[..., None], cube, np.nan)


def as_given(instrument: Instrument, readings: Floats) -> Floats:
    """What the camera delivers: the cubes, or the frames of a mosaic."""
    return readings if instrument.mosaic is None else np.nansum(readings, axis=-1)


def answering(
    model: Model, way: str | None, examples: Floats, image: Floats, snr_db: float, rng: np.random.Generator
) -> Answer:
    """How a method answers an image: by `reconstruct_image`, `per_pixel`, or after a tuned baseline."""
    from prismless.images.frames import tiles_of

    instrument, tile = model.instrument, model.instrument.mosaic
    if way is None:
        return lambda image: model.reconstruct_image(as_given(instrument, image))
    if way != "per_pixel":
        return _tuned_baseline(model, way, examples, image, snr_db, rng)
    if tile is None:
        return lambda image: model.reconstruct(xr.DataArray(image, dims=("y", "x", "channel")))

    def by_tile(image: Floats) -> xr.Dataset:
        result = model.reconstruct(tiles_of(instrument, as_given(instrument, image)))
        sides = zip("yx", image.shape, tile.shape, strict=False)
        return result.isel(
            {dim: np.minimum(np.arange(size) // step, result.sizes[dim] - 1) for dim, size, step in sides}
        )

    return by_tile


def _tuned_baseline(
    model: Model, way: str, examples: Floats, image: Floats, snr_db: float, rng: np.random.Generator
) -> Answer:
    """The baseline at its best strength, followed by the better of the model and the best linear map.

    All three are chosen on a generated scene like `image`, which is read at the true noise level.
    """
    instrument, baseline = model.instrument, BASELINES[way]
    if not (baseline.on_cubes if instrument.mosaic is None else baseline.on_mosaics):
        raise Skipped(f"{way} is not for {'cubes' if instrument.mosaic is None else 'mosaics'}")
    scene = tuning_scene(instrument, examples, image, rng)
    readings = image_readings(instrument, scene, snr_db, rng)

    def smoothed(image: Floats, strength: float) -> Floats:
        return baseline.run(image, instrument.mosaic, strength)

    def by_model(image: Floats, strength: float) -> xr.Dataset:
        # Told that there is no noise, it leaves the readings as they are, and only learns the scene's map.
        return model.reconstruct_image(smoothed(image, strength), noise_std=0).drop_vars(
            ["lower", "upper"], errors="ignore"
        )

    fits = []
    for strength in baseline.strengths:
        cube = smoothed(readings, strength)
        linear = best_linear_map(instrument, examples, cube, scene)
        fits.append((relative_error(linear(cube), scene), strength, linear))
    least, strength, linear = min(fits, key=lambda fit: fit[0])
    if relative_error(by_model(readings, strength)["spectrum"].values, scene) < least:
        return lambda image: by_model(image, strength)

    def by_map(image: Floats) -> xr.Dataset:
        spectra = linear(smoothed(image, strength))
        sound = np.isfinite(spectra).all(axis=-1)
        return xr.Dataset({"spectrum": (("y", "x", "band"), spectra), "converged": (("y", "x"), sound)})

    return by_map


def tuning_scene(instrument: Instrument, examples: Floats, image: Floats, rng: np.random.Generator) -> Floats:
    """A scene that is painted with the examples, in the light and shade that the readings `image` show."""
    known = np.isfinite(image)
    signal = np.where(known, image - instrument.background, 0)
    if instrument.offset:
        signal -= signal.mean(axis=-1, keepdims=True)
    light = rms(uniform_filter(signal, (_LIGHT_WINDOW, _LIGHT_WINDOW, 1))).ravel()
    materials = rng.choice(examples, _TUNING_MATERIALS)
    materials *= (rng.choice(light, len(materials)) / rms(materials @ instrument.response.T))[:, None]
    scene = dead_leaves(materials, (_TUNING_SCALE * _TUNING_SIDE,) * 2, rng)
    return scene[:_TUNING_SIDE, :_TUNING_SIDE].astype(float)


def relative_error(spectra: Any, scene: Floats) -> float:
    return float(np.mean(rms(np.nan_to_num(spectra) - scene) / rms(scene)))


def best_linear_map(
    instrument: Instrument,
    examples: Floats,
    cube: Floats,
    scene: Floats,
    error: Callable[[Floats, Floats], float] = relative_error,
) -> Callable[[Floats], Floats]:
    """The Wiener estimate for the examples that has the least `error` on `cube`, as readings of `scene`.

    Its noise has the covariance of the cube's errors, at the best of several sizes. It clips at zero.
    """
    projection = whitening(instrument).T
    cube, scene = (
        each.reshape(-1, each.shape[-1])[evenly(scene[..., 0].size, _FITTED_PIXELS)] for each in (cube, scene)
    )
    noise = second_moment((cube - instrument.predict(scene)) @ projection) / np.mean(scene**2)
    spectra = examples / rms(examples)[:, None]
    seen = spectra @ instrument.response.T @ projection

    def wiener(size: float) -> Callable[[Floats], Floats]:
        matrix = (
            projection @ np.linalg.lstsq(second_moment(seen) + size * noise, seen.T @ spectra / len(seen))[0]
        )
        return lambda readings: np.maximum((readings - instrument.background) @ matrix, 0)

    return min(map(wiener, _NOISE_SIZES), key=lambda linear: error(linear(cube), scene))
