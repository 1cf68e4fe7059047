"""From the signal of an image, or of a part of one, to its spectra."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.rows import dots, rms
from prismless.arrays.types import Flags, Floats
from prismless.images.denoising import Image, denoise, filled, local_mean, with_small_objects
from prismless.images.frames import by_pixel
from prismless.images.mosaic import Palette, Tile, demosaic
from prismless.images.noise import Noise, neighbours_are_unrelated
from prismless.images.spectral_map import SpectralMap
from prismless.methods.contract import Z_95, Extra
from prismless.methods.sensing import Sensing

# A method's outputs for signals (sample, channel) and a mask of channels to ignore.
Run = Callable[[Floats, Flags | None], Mapping[str, Extra]]

# The linear estimate behind a scene's map assumes this much noise, relative to a reading.
_LINEAR_NOISE = 0.01
# How the error that denoising leaves goes into a spectrum: as brightness, and as the scene's other variation.
_AS_BRIGHTNESS, _AS_COLOUR = 1.0, 0.4
# A map's errors have long tails, so its typical one counts double.
_OF_MAP = 4.0
# The relative error of a channel that a mosaic has lost over a whole area, such as a clipped sky.
_GUESSED = 0.3
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class Patch:
    """A rectangle of an image after the Sensor, as arrays (y, x, channel) that are True where it matters.

    For a mosaic they are (row, column, place in the tile).
    signal: NaN where a value is missing. std: the noise, if the user stated it.
    """

    signal: Floats
    ignored: Flags
    saturated: Flags
    std: Floats | None

    @cached_property
    def missing(self) -> Flags:
        return self.ignored | ~np.isfinite(self.signal)


@dataclass(frozen=True, eq=False)
class Scene:
    """What all parts of one image share, so that no seam shows between them.

    sensing: without the `absent` channels, which are missing from every pixel.
    unit: the size of a typical signal. `noise` is that of signals divided by it.
    whitening: (row, row). It gives all rows of the sensing the same noise.
    linear: (row, band), a linear estimate of the spectrum.
    spectral_map: None until it is learned. With `needs_map` false, the method answers every pixel.
    """

    sensing: Sensing
    tile: Tile | None
    absent: Flags
    unit: float
    noise: Noise
    whitening: Floats
    linear: Floats
    needs_map: bool
    spectral_map: SpectralMap | None = None
    palette: Palette | None = None

    @classmethod
    def of(cls, patches: list[Patch], sensing: Sensing, typical: Floats, needs_map: bool) -> Scene | None:
        """From patches all over the image. `typical` are spectra (sample, band) with readings of size 1.

        None if a pixel's neighbours have nothing to tell it.
        """
        instrument, tile = sensing.instrument, sensing.instrument.mosaic
        seen_at = ~np.all([patch.missing.all(axis=(0, 1)) for patch in patches], axis=0)
        channel = np.arange(instrument.channels) if tile is None else tile.ravel()
        absent = (np.bincount(channel, seen_at) == 0) & seen_at.any()
        if absent.any():
            sensing = sensing.restricted(sensing.ignoring(absent))
        values = np.concatenate([patch.signal[~patch.missing][::7] for patch in patches]).astype(float)
        unit = float(rms(values)) if values.any() else 1.0
        signals = [np.where(patch.missing, np.nan, patch.signal / unit) for patch in patches]
        whitening: Floats = np.eye(len(sensing.matrix))
        if tile is not None:
            noise = Noise.of([signal[..., seen_at | ~seen_at.any()] for signal in signals], is_mosaic=True)
        else:
            signals = [np.where(absent, 0, signal) for signal in signals]
            rows = [signal @ sensing.projection.T for signal in signals]
            if neighbours_are_unrelated(rows, noise := Noise.of(rows)):
                return None
            whitening = sensing.whitening(_channel_std(patches, signals, noise, sensing))
            whitening /= np.linalg.svd(whitening, compute_uv=False).mean()
        seen = typical @ sensing.matrix.T
        gram = seen.T @ seen + len(seen) * _LINEAR_NOISE**2 * np.eye(seen.shape[1])
        linear = np.linalg.solve(gram, seen.T @ typical)
        scene = cls(sensing, tile, absent, unit, noise, whitening, linear, needs_map)
        if tile is None:
            return scene
        palette = Palette.of([*map(scene._filled, patches)], tile, typical @ instrument.response.T)
        return replace(scene, palette=palette)

    def with_map(self, patches: list[Patch], run: Run) -> Scene:
        """With a map that is learned from these patches."""
        if not self.needs_map:
            return self
        parts = [(*self._restored(patch), self._lacking(patch).any(axis=-1).ravel()) for patch in patches]
        rows, error, lacking = (np.concatenate(each) for each in zip(*parts, strict=True))
        return replace(self, spectral_map=self._learned(rows[~lacking], error[~lacking], run))

    def outputs(self, patch: Patch, core: tuple[slice, slice], run: Run) -> dict[str, NDArray[Any]]:
        """The results for the pixels `core` of the patch. The others serve only as their neighbours."""
        lacking = self._lacking(patch)
        shape = lacking[core].shape[:2]
        rows, error = (each.reshape(*lacking.shape[:2], -1)[core] for each in self._restored(patch))
        rows, error = rows.reshape(-1, rows.shape[-1]), error.ravel()
        lacking = lacking[core].reshape(len(rows), -1)
        alone, spectral_map = np.asarray(lacking.any(axis=1)), self.spectral_map
        if spectral_map is None and self.needs_map:
            spectral_map = self._learned(rows[~alone], error[~alone], run)
        example = self._run(rows[:1], None, run)
        converged = np.ones(len(rows), bool)
        if spectral_map is not None and spectral_map.is_faithful:
            mapped = np.where(alone[:, None], np.float32(0), rows) if alone.any() else rows
            answers = spectral_map(mapped, error, lambda some: self._answers(some, None, run)[0])
        else:
            answers = np.empty((len(rows), _columns(example, np.ones(1)).shape[1]), np.float32)
            alone[:] = True
        for start in range(0, alone.sum(), 16 * _ROWS_AT_ONCE):
            some = np.flatnonzero(alone)[start : start + 16 * _ROWS_AT_ONCE]
            answers[some], converged[some] = self._answers(rows[some], lacking[some], run)
        results = self._with_intervals(answers, rows, error, spectral_map, "lower" in example)
        if "misfit" in example:
            results["misfit"] = ~(answers[:, -1] <= np.sqrt(dots(rows, rows)) / 2)
        lost = self._by_pixel(~np.isfinite(patch.signal) & ~patch.ignored).any(axis=-1)[core].ravel()
        results["converged"] = converged & ~lost
        results["saturated"] = self._by_pixel(patch.saturated)[core].sum(axis=-1, dtype=np.int16).ravel()
        return {name: values.reshape(*shape, *values.shape[1:]) for name, values in results.items()}

    def _restored(self, patch: Patch) -> tuple[Image, Image]:
        """Readings (pixel, row) without their noise, and the norm (pixel,) of the error that is left."""
        signal, variance = self._filled(patch)
        projection = self.sensing.projection.astype(np.float32)
        if self.palette is not None:
            cube, left = demosaic(signal, variance, self.palette)
            lost = _widely(patch.missing) & ~self.absent[self.palette.tile.ravel()]
            guessed = np.sum((_GUESSED * signal * lost) ** 2, axis=-1, keepdims=True)
            left += self._by_pixel(np.broadcast_to(guessed, signal.shape))
            rows = cube.reshape(-1, cube.shape[-1]) @ projection.T
        else:
            white = signal @ (self.whitening @ projection).T.astype(np.float32)
            clean, left = denoise(white, variance)
            clean = with_small_objects(clean, white, variance).reshape(-1, white.shape[-1])
            rows = clean @ np.linalg.inv(self.whitening).T.astype(np.float32)
        return rows, np.sqrt(left.ravel())

    def _filled(self, patch: Patch) -> tuple[Image, Image]:
        """The signal in the scene's unit with no value missing, and the variance of its noise."""
        measured = (patch.signal / self.unit).astype(np.float32)
        signal = filled(measured, patch.missing)
        # A clipped area is at least that bright. A single clipped value may be a hot pixel.
        area = _widely(patch.saturated) & np.isfinite(measured) & ~patch.missing.all(axis=-1, keepdims=True)
        np.maximum(signal, measured, out=signal, where=area)
        if patch.std is not None:
            variance = np.nan_to_num(patch.std / self.unit).astype(np.float32) ** 2
        else:
            rows = signal if self.tile is not None else signal @ self.sensing.projection.T.astype(np.float32)
            variance = self.noise.variance(rows, rms(rows)[..., None])
        variance = variance if self.tile is not None else variance.mean(axis=-1, keepdims=True)
        return signal, variance + np.float32(Noise.LEAST)

    def _lacking(self, patch: Patch) -> Flags:
        """(y, x, channel or 1) the values that neighbours cannot stand in for, which a method must ignore."""
        if self.tile is not None:
            empty = np.broadcast_to(patch.missing.all(axis=-1, keepdims=True), patch.missing.shape)
            return self._by_pixel(empty)
        lacking = (patch.saturated | _widely(patch.missing)) & ~self.absent
        return lacking | patch.missing.all(axis=-1, keepdims=True)

    def _by_pixel(self, values: Any) -> Any:
        return values if self.tile is None else by_pixel(values, self.tile.shape)

    def _learned(self, rows: Image, error: Image, run: Run) -> SpectralMap | None:
        return SpectralMap.learn(rows, error, lambda some: self._answers(some, None, run)[0], self.linear)

    def _run(self, rows: Floats, lacking: Flags | None, run: Run) -> Mapping[str, Extra]:
        signal = self.unit * rows.astype(float) @ np.linalg.pinv(self.sensing.projection).T
        mask = np.broadcast_to(self.absent if lacking is None else self.absent | lacking, signal.shape)
        return run(signal, mask if mask.any() else None)

    def _answers(self, rows: Floats, lacking: Flags | None, run: Run) -> tuple[Floats, Flags]:
        """The method's answers as a SpectralMap takes them, and whether they converged."""
        outputs = self._run(rows, lacking, run)
        columns = _columns(outputs, np.sqrt(dots(rows, rows)))
        columns[:, :-1] *= self.sensing.gain / self.unit
        return columns, outputs["converged"].values

    def _with_intervals(
        self, answers: Image, rows: Image, error: Image, spectral_map: SpectralMap | None, wanted: bool
    ) -> dict[str, NDArray[Any]]:
        """The spectra in the user's units. The method's intervals grow by the error of what it was given."""
        bands, scale = self.sensing.instrument.bands, np.float32(self.unit / self.sensing.gain)
        names = ("spectrum", "lower", "upper") if wanted else ("spectrum",)
        results = {name: np.empty((len(rows), bands), np.float32) for name in names}
        floor = spectral_map.floor if spectral_map else -np.inf
        of_map, slope = (spectral_map.error, spectral_map.slope) if spectral_map else (np.zeros(bands),) * 2
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = slice(start, start + _ROWS_AT_ONCE)
            spectrum = np.maximum(answers[some, :bands], floor)
            np.multiply(spectrum, scale, out=results["spectrum"][some])
            if wanted:
                squares = np.stack([dots(rows[some], rows[some]), error[some] ** 2], axis=1)
                variance = squares @ np.stack([_OF_MAP * of_map**2, _AS_COLOUR * slope**2]).astype(np.float32)
                relative = squares[:, 1:] / (squares.sum(axis=1, keepdims=True) + np.float32(1e-30))
                variance += _AS_BRIGHTNESS * relative * spectrum**2
                reach = np.sqrt(answers[some, bands:-1] ** 2 + Z_95**2 * variance)
                np.multiply(np.maximum(spectrum - reach, floor), scale, out=results["lower"][some])
                np.multiply(spectrum + reach, scale, out=results["upper"][some])
        return results


def _columns(outputs: Mapping[str, Extra], norms: Floats) -> Floats:
    spectrum = outputs["spectrum"].values
    flag = norms * (outputs["misfit"].values if "misfit" in outputs else 0)
    if "lower" not in outputs:
        return np.column_stack([spectrum, flag])
    reach = np.maximum(outputs["upper"].values - spectrum, spectrum - outputs["lower"].values)
    return np.column_stack([spectrum, reach, flag])


def _widely(missing: Flags) -> Flags:
    """The missing values that most of their neighbours lack too."""
    return missing & (local_mean(missing.astype(np.float32), 3) > 0.5) if missing.any() else missing


def _channel_std(patches: list[Patch], signals: list[Floats], noise: Noise, sensing: Sensing) -> Floats:
    """Each channel's typical noise, up to a factor."""
    if patches[0].std is not None:
        variances = [np.where(patch.missing, np.nan, patch.std) ** 2 for patch in patches]  # type: ignore[arg-type]
    else:
        variances = [noise.variance(signal, rms(signal)[..., None]) for signal in signals]
    pooled = np.ma.masked_invalid(
        np.concatenate([each.reshape(-1, each.shape[-1])[::7] for each in variances])
    )
    variance = pooled.mean(axis=0).filled(0)
    if patches[0].std is None and (covariance := sensing.instrument.noise_covariance) is not None:
        variance = variance * np.diag(covariance)
    return np.sqrt(variance + 1e-4 * (variance.mean() or 1))
