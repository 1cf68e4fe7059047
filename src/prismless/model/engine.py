"""Running a model on rows of raw readings: scaling, masks, noise levels, chunks and threads."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import fields
from functools import cache, cached_property, lru_cache
from threading import Lock

import numpy as np
from threadpoolctl import ThreadpoolController

from prismless.arrays.rows import rms
from prismless.arrays.types import Flags, Floats
from prismless.methods.contract import NOISE_FLOOR, Batch, Estimate, Extra, LinearMethod, Progress, Solver
from prismless.methods.sensing import Sensing
from prismless.model.fitted import Fitted
from prismless.model.noise_level import NoiseEstimator
from prismless.model.outputs import Outputs, Rows
from prismless.model.threads import thread_pool

# Chunks follow from the batch alone, so that results do not depend on the number of threads.
_SMALL_CHUNK = 256
_FEWEST_LARGE_CHUNKS = 16
_SOLVERS_KEPT = 16


class Engine:
    """Holds a model's prepared solvers, one for each noise level and pattern of masked channels."""

    def __init__(self, model: Fitted) -> None:
        if not model.levels:
            raise ValueError("the model has not been tuned")
        self.model = model
        self._view = lru_cache(_SOLVERS_KEPT)(self._make_view)
        self._solver = lru_cache(_SOLVERS_KEPT)(self._make_solver)
        self._operator = cache(self._make_operator)
        # A solver can be large, so threads that need the same one must not each prepare it.
        self._preparing = Lock()

    def __reduce__(self) -> tuple[type[Engine], tuple[Fitted]]:
        # dask sends engines to its workers; prepared solvers are closures and are rebuilt there.
        return Engine, (Fitted(*(getattr(self.model, field.name) for field in fields(Fitted))),)

    def run(
        self, signal: Floats, noise_std: Floats | None, mask: Flags | None, progress: Progress
    ) -> dict[str, Extra]:
        """The outputs by name, for readings (sample, channel) from which the background is gone."""
        if noise_std is None and mask is None and (operator := self._operator()) is not None:
            return _apply(operator, signal)
        outputs, done = Outputs(self._example, len(signal)), 0

        def solve(chunk: tuple[bytes, Rows]) -> int:
            pattern, rows = chunk
            self._solve(pattern, signal[rows], None if noise_std is None else noise_std[rows], rows, outputs)
            return len(rows)

        with thread_pool(self._libraries) as pool:
            for count in pool.map(solve, _chunks(signal.shape, mask, self.model.method.rows_at_once)):
                done += count
                progress("reconstructing", done / len(signal))
        return outputs.named

    def _solve(
        self, pattern: bytes, signal: Floats, noise_std: Floats | None, rows: Rows, outputs: Outputs
    ) -> None:
        """All the work for readings with one mask. Any done outside the threads would limit their gain."""
        levels = self.model.levels
        with self._preparing:
            sensing, estimate_noise = self._view(pattern)
        signal = np.where(np.frombuffer(pattern, dtype=bool), 0, signal).astype(np.float64, copy=False)
        peak = np.abs(signal).max(axis=1)
        usable = np.isfinite(peak) & sensing.matrix.any()
        if not usable.any():
            return outputs.fail(rows)
        signal[~usable], peak[~usable | (peak == 0)] = 0, 1
        readings = signal / peak[:, None] @ sensing.projection.T
        size = rms(readings)
        # Below this, what is left after removing the offset is rounding error.
        lit = size > 1e-14 * np.abs(sensing.projection).max()
        outputs.fail(rows[~usable])
        outputs.darken(rows[usable & ~lit])
        rows, readings, size = rows[lit], readings[lit] / size[lit, None], (size * peak)[lit]

        spread = levels[0].spread
        if noise_std is not None:
            noise, spread = np.clip(noise_std[lit] / size, NOISE_FLOOR, 1.0), 0.0
        elif np.isinf(spread):
            noise = estimate_noise(readings)
        else:
            noise = np.full(len(readings), levels[0].noise)
        batch = Batch(readings, noise, spread)
        nearest = np.abs(np.log(noise[:, None] / [level.noise for level in levels])).argmin(axis=1)
        for level in np.unique(nearest):
            with self._preparing:
                solver = self._solver(pattern, int(level))
            part = nearest == level
            outputs.store(rows[part], solver(batch[part]), size[part], sensing.gain)

    def _make_operator(self) -> Floats | None:
        """The (channel, band) matrix that does all the work, if there is one."""
        model = self.model
        if not isinstance(model.method, LinearMethod):
            return None
        first, *others = (
            model.method.model_copy(update=level.settings).operator(model.state, model.sensing, level.noise)
            for level in (model.levels if np.isinf(model.levels[0].spread) else model.levels[:1])
        )
        if not all(np.array_equal(first, other) for other in others):
            return None
        return model.sensing.projection.T @ first / model.sensing.gain

    def _make_view(self, pattern: bytes) -> tuple[Sensing, NoiseEstimator]:
        sensing, moment = self.model.sensing, self.model.reading_moment
        masked = np.frombuffer(pattern, dtype=bool)
        if masked.any():
            rows = sensing.ignoring(masked)
            sensing, moment = sensing.restricted(rows), rows @ moment @ rows.T
        return sensing, NoiseEstimator(moment)

    def _make_solver(self, pattern: bytes, level: int) -> Solver:
        return self.model.tuned_method(level).solver(self.model.state, self._view(pattern)[0])

    @cached_property
    def _example(self) -> Estimate:
        """One answer, which shows what outputs the method has."""
        model = self.model
        flat = model.sensing.matrix @ np.linspace(1, 2, model.instrument.bands)
        solver = self._solver(bytes(model.instrument.channels), 0)
        return solver(Batch(flat[None] / (rms(flat) + 1e-300), np.array([0.01])))

    @cached_property
    def _libraries(self) -> ThreadpoolController:
        """The BLAS libraries. Those that the method needs are loaded once it has answered."""
        return ThreadpoolController()


def _apply(operator: Floats, signal: Floats) -> dict[str, Extra]:
    with np.errstate(invalid="ignore"):
        spectrum = signal @ operator.astype(signal.dtype)
    # A NaN or an infinity in any channel reaches every band, so one band tells.
    finite = np.isfinite(spectrum[:, 0])
    spectrum[~finite] = np.nan
    return {"spectrum": Extra(spectrum, ("band",), "spectrum"), "converged": Extra(finite)}


def _chunks(shape: tuple[int, ...], mask: Flags | None, most: int) -> Iterator[tuple[bytes, Rows]]:
    """Rows that share a pattern of masked channels, with that pattern."""
    count, channels = shape
    size = min(most, max(count // _FEWEST_LARGE_CHUNKS, _SMALL_CHUNK))
    groups = [np.arange(count)]
    if mask is not None:
        patterns = np.ascontiguousarray(mask).view(f"V{channels}")[:, 0]
        order = np.argsort(patterns, kind="stable")
        groups = np.split(order, np.flatnonzero(patterns[order[1:]] != patterns[order[:-1]]) + 1)
    for rows in groups:
        pattern = bytes(channels) if mask is None else mask[rows[0]].tobytes()
        for start in range(0, len(rows), size):
            yield pattern, rows[start : start + size]
