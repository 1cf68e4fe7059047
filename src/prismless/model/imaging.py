"""An image's way through a model: through the Sensor like any reading, and then tile by tile."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, TypeVar

import numpy as np
import xarray as xr
from threadpoolctl import ThreadpoolController

from prismless.arrays.seeds import named_rng
from prismless.datasets.generic import generic_spectra
from prismless.errors import InputError
from prismless.images.frames import by_tile, in_whole_tiles, is_frame, with_every_channel
from prismless.images.scene import Patch, Scene
from prismless.instruments.exposure import without_settings
from prismless.instruments.raw import Raw
from prismless.methods.contract import Extra, Progress, no_progress
from prismless.methods.sensing import unit_readings
from prismless.model.blocks import Block
from prismless.model.engine import Engine
from prismless.model.fitted import Fitted
from prismless.model.reconstruction import BY_READING, Reconstructor, as_dataset
from prismless.model.threads import thread_pool

# Sizes are in cells: the pixels of a cube, or the tiles of a mosaic.
_LARGEST_PART = 512
# A part's readings and spectra hold no more values than this, which bounds the memory that it needs.
_VALUES_IN_PART = 16_000_000
# Parts overlap by so many cells of a cube, or of a mosaic. Beyond that a cell's influence is lost in noise.
_OVERLAP, _MOSAIC_OVERLAP = 32, 16
# An image of several parts is first surveyed, on a grid of so many patches each way, of so many pixels.
_SURVEYED, _SURVEY_SIDE = 4, 96
_PARTS_AT_ONCE = 4
_GENERIC_SPECTRA = 128
Kind = TypeVar("Kind", bound=Fitted)
Window = tuple[slice, slice]


class ImageReconstructor(Reconstructor):
    """A Reconstructor whose pixels share what they know. The arguments are those of `reconstruct_image`."""

    def __init__(self, engine: Engine, raw: Raw, **others: Any) -> None:
        instrument = engine.model.instrument
        raw = replace(raw, dark=with_every_channel(instrument, raw.dark))
        others = {name: with_every_channel(instrument, value) for name, value in others.items()}
        super().__init__(engine, raw, **others)

    def __call__(self, image: Any, mask: Any = None, progress: Progress = no_progress) -> xr.Dataset:
        import dask.array as da

        instrument, is_lazy = self._instrument, getattr(image, "chunks", None) is not None
        if is_frame(instrument, image):
            cube = with_every_channel(instrument, image)
            if cube.ndim > 3:
                raise InputError(f"give a mosaic's frames one at a time; these have shape {cube.shape[:-1]}")
            image = (
                cube.copy(data=da.from_array(cube.data, (_LARGEST_PART, -1, -1), name=False))
                if is_lazy
                else cube
            )
        elif np.ndim(image) != 3:
            hint = "; for a raw frame, give the instrument its mosaic" * (np.ndim(image) == 2)
            raise InputError(f"an image is (y, x, channel), but this has shape {np.shape(image)}{hint}")
        elif not isinstance(image, xr.DataArray):
            image = xr.DataArray(image, dims=("y", "x", "channel"))
        if np.ndim(mask) == 2 and not isinstance(mask, xr.DataArray):
            mask = np.asarray(mask)[..., None]
        return super().__call__(image, mask, progress)

    def _run(
        self, block: Block, readings: xr.DataArray, inputs: dict[str, xr.Variable], progress: Progress
    ) -> xr.Dataset:
        if readings.ndim != 3 or not readings.size:  # a reference of one reading, or of one line
            return super()._run(block, readings, inputs, progress)
        template = without_settings(readings).isel(channel=0, drop=True)
        arrays = {
            name: each.set_dims((template if name in BY_READING else readings).dims).data
            for name, each in inputs.items()
        }
        outputs = _Image(replace(block, engine=_for_any_noise(block.engine)), arrays).outputs(progress)
        if outputs is None:
            return super()._run(block, readings, inputs, progress)
        return as_dataset(self._engine.model, outputs, template)


def for_image(model: Kind, image: Any) -> Kind:
    """The model without its mosaic, if the image has been made into a cube already."""
    if model.instrument.mosaic is None or is_frame(model.instrument, image):
        return model
    return replace(model, instrument=model.instrument.replace(mosaic=None))


def _for_any_noise(engine: Engine) -> Engine:
    """An engine that finds each reading's noise, since neighbours leave far less than a model was told of.

    What it finds includes any error of the response, which no denoising removes. A model that was fitted to
    real readings knows that error already.
    """
    model = engine.model
    if model.example_readings is not None or math.isinf(model.levels[0].spread):
        return engine
    return Engine(replace(model, levels=tuple(replace(level, spread=math.inf) for level in model.levels)))


@dataclass(frozen=True, eq=False)
class _Image:
    """The inputs of `Block.screened` for a whole image. They may be lazy, and have length 1 to broadcast."""

    block: Block
    arrays: dict[str, Any]

    def outputs(self, progress: Progress) -> dict[str, Extra] | None:
        """None if the pixels are better taken alone."""
        model, (height, width, _) = self.block.engine.model, self.arrays["counts"].shape
        tile = model.instrument.mosaic
        cell, overlap = ((1, 1), _OVERLAP) if tile is None else (tile.shape, _MOSAIC_OVERLAP)
        values = (model.instrument.channels + model.instrument.bands) * math.prod(cell)
        side = min(_LARGEST_PART, max(math.isqrt(_VALUES_IN_PART // values), 2 * overlap))
        rows, columns = _spans(height, cell[0], side, overlap), _spans(width, cell[1], side, overlap)
        parts = [tuple(zip(*spans, strict=True)) for spans in product(rows, columns)]
        scene = self._scene(cell if len(parts) > 1 else None)
        if scene is None:
            return None
        work = partial(_part_outputs, self.block, scene)
        example = self.block.engine.run(model.instrument.response.T[:1], None, None, no_progress)
        kinds: dict[str, Extra] = {
            name: example[name] for name in ("spectrum", "lower", "upper") if name in example
        }
        kinds = {name: replace(each, values=each.values.astype(np.float32)) for name, each in kinds.items()}
        kinds |= {name: example[name] for name in ("converged", "misfit") if name in example}
        kinds["saturated"] = Extra(np.zeros(1, np.int16))
        if any(hasattr(each, "dask") for each in self.arrays.values()):
            arrays = self._lazily(work, parts, len(columns), kinds)
        else:
            arrays = self._at_once(work, parts, kinds, progress)
        return {name: replace(kind, values=arrays[name]) for name, kind in kinds.items()}

    def _scene(self, cell: tuple[int, ...] | None) -> Scene | None:
        """What the parts share: from a survey of patches of these cells, or else from the whole image."""
        import dask

        engine, model = self.block.engine, self.block.engine.model
        windows: Any = [(slice(None), slice(None))]
        if cell is not None:
            windows = product(*map(_surveyed, self.arrays["counts"].shape[:2], cell))
        inputs = [self._within(window) for window in windows]
        if any(hasattr(each, "dask") for each in self.arrays.values()):
            # A copy, or each patch would keep the whole block that it was cut from.
            inputs = dask.compute(*({name: each.copy() for name, each in part.items()} for part in inputs))
        patches = [_patch(self.block, each) for each in inputs]
        typical = generic_spectra(model.instrument.axis, _GENERIC_SPECTRA, named_rng(model.seed, "image"))
        typical = unit_readings(model.sensing.matrix, typical)
        if model.examples is not None:
            # Generic spectra only fill in the directions that the examples lack.
            typical = np.vstack([2**0.5 * unit_readings(model.sensing.matrix, model.examples), 0.1 * typical])
        scene = Scene.of(patches, model.sensing, typical, needs_map=engine.operator is None)
        return scene if scene is None or cell is None else scene.with_map(patches, partial(_run, engine))

    def _within(self, window: Window) -> dict[str, Any]:
        return {
            name: each[
                tuple(
                    span if size > 1 else slice(None) for span, size in zip(window, each.shape, strict=False)
                )
            ]
            for name, each in self.arrays.items()
        }

    def _at_once(self, work: Any, parts: list[Any], kinds: dict[str, Extra], progress: Progress) -> Any:
        if len(parts) == 1:
            return work(self.arrays, parts[0][1])
        shape = self.arrays["counts"].shape[:2]
        arrays = {
            name: np.empty(shape + each.values.shape[1:], each.values.dtype) for name, each in kinds.items()
        }

        def fill(part: tuple[Window, Window, Window]) -> None:
            window, core, place = part
            for name, values in work(self._within(window), core).items():
                arrays[name][place] = values

        with thread_pool(ThreadpoolController()) as pool:
            for start in range(0, len(parts), _PARTS_AT_ONCE):
                list(pool.map(fill, parts[start : start + _PARTS_AT_ONCE]))
                progress("reconstructing", min((start + _PARTS_AT_ONCE) / len(parts), 1))
        return arrays

    def _lazily(self, work: Any, parts: list[Any], across: int, kinds: dict[str, Extra]) -> Any:
        import dask
        import dask.array as da

        shared = dask.delayed(work, traverse=False)
        results = [dask.delayed(_call)(shared, self._within(window), core) for window, core, _ in parts]
        shapes = [tuple(span.stop - span.start for span in place) for _, _, place in parts]
        arrays = {}
        for name, kind in kinds.items():
            blocks = [
                da.from_delayed(result[name], shape + kind.values.shape[1:], kind.values.dtype)
                for result, shape in zip(results, shapes, strict=True)
            ]
            lines = [da.concatenate(blocks[at : at + across], axis=1) for at in range(0, len(blocks), across)]
            arrays[name] = da.concatenate(lines)
        return arrays


def _call(work: Any, *arguments: Any) -> Any:
    return work(*arguments)


def _part_outputs(block: Block, scene: Scene, inputs: dict[str, Any], core: Window) -> dict[str, Any]:
    return scene.outputs(_patch(block, inputs), core, partial(_run, block.engine))


def _run(engine: Engine, signal: Any, mask: Any) -> dict[str, Extra]:
    return engine.run(signal, None, mask, no_progress)


def _patch(block: Block, inputs: dict[str, Any]) -> Patch:
    """A window's inputs after the Sensor. Of a mosaic, only each pixel's own channel is kept."""
    tile, (height, width, channels) = block.engine.model.instrument.mosaic, inputs["counts"].shape
    if tile is not None:
        rows, columns = in_whole_tiles(height, tile.shape[0]), in_whole_tiles(width, tile.shape[1])
        own = rows[:, None], columns, tile[np.ix_(rows % tile.shape[0], columns % tile.shape[1])]
        stated = {"channel_std": inputs.pop("noise_std")[..., None]} if "noise_std" in inputs else {}
        exposure = {"exposure": inputs["exposure"]} if "exposure" in inputs else {}
        if exposure and np.ptp(exposure["exposure"]):
            raise InputError("all pixels of a mosaic's frame must have the same exposure")
        inputs = {
            name: by_tile(np.broadcast_to(each, (height, width, channels))[own], tile.shape)
            for name, each in (inputs | stated).items()
            if name != "exposure"
        } | {name: each[:1, :1] for name, each in exposure.items()}
        block = replace(block, intercept=block.intercept[tile.ravel()])
    signal, ignored, saturated, std = block.screened(**inputs)
    ignored, saturated = (
        np.broadcast_to(False if each is None else each, signal.shape) for each in (ignored, saturated)
    )
    return Patch(signal, ignored, saturated, std)


def _spans(size: int, cell: int, side: int, overlap: int) -> list[tuple[slice, slice, slice]]:
    """Along one axis, for each part: its window with the overlap, its core in that, and the core's place."""
    cells = math.ceil(size / cell)
    # At multiples of the overlap, the parts' blocks and coarse copies coincide.
    step = cell * overlap * math.ceil(cells / math.ceil(cells / side) / overlap)
    spans = []
    for start in range(0, size, step):
        stop, first = min(start + step, size), max(start - overlap * cell, 0)
        window = slice(first, min(stop + overlap * cell, size))
        spans.append((window, slice(start - first, stop - first), slice(start, stop)))
    return spans


def _surveyed(size: int, cell: int) -> list[slice]:
    """Along one axis, evenly spread patches of whole cells."""
    side = cell * max(_SURVEY_SIDE // cell, 16)
    count = min(_SURVEYED, max(size // side, 1))
    starts = (np.arange(count) + 0.5) * size / count - side / 2
    return [slice(start, start + side) for start in (starts.clip(0).astype(int) // cell * cell).tolist()]
