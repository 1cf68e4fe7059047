"""Running a model on rows of raw readings: scaling, masks, noise levels, chunks and threads."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import fields
from functools import cached_property, lru_cache, partial
from numbers import Integral
from threading import Lock

import numpy as np
from threadpoolctl import ThreadpoolController

from prismless.arrays.rows import rms
from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Flags, Floats
from prismless.datasets.generic import generic_spectra
from prismless.errors import InputError
from prismless.instruments.matrix_error import MatrixError
from prismless.methods.contract import NOISE_FLOOR, Batch, Estimate, Extra, LinearMethod, Progress, Solver
from prismless.methods.sensing import unit_readings
from prismless.model.fitted import Fitted
from prismless.model.outputs import Outputs, Rows
from prismless.model.threads import thread_pool
from prismless.model.views import View, noise_patterns, plain_pattern

# Chunks follow from the batch alone, so that results do not depend on the number of threads.
_SMALL_CHUNK = 256
_FEWEST_LARGE_CHUNKS = 16
_SOLVERS_KEPT = 16
_MOST_DRAWS = 10_000
_MOST_DRAWN_VALUES = 250_000_000
# A solver needs about as much memory for this many draws as for one more reading.
_DRAWS_A_ROW = 32
_TYPICAL_SPECTRA = 48


class Engine:
    """Holds a model's prepared solvers, one for each noise level and pattern of masked or noisy channels."""

    def __init__(self, model: Fitted) -> None:
        if not model.levels:
            raise ValueError("the model has not been tuned")
        self.model = model
        self._view = lru_cache(_SOLVERS_KEPT)(partial(View, model))
        self._solver = lru_cache(_SOLVERS_KEPT)(self._make_solver)
        self.example = lru_cache(3)(self._make_example)
        # A solver can be large, so threads that need the same one must not each prepare it.
        self._preparing = Lock()

    def __reduce__(self) -> tuple[type[Engine], tuple[Fitted]]:
        # dask sends engines to its workers; prepared solvers are closures and are rebuilt there.
        return Engine, (Fitted(*(getattr(self.model, field.name) for field in fields(Fitted))),)

    def run(
        self, signal: Floats, noise_std: Floats | None, mask: Flags | None, progress: Progress, draws: int = 0
    ) -> dict[str, Extra]:
        """The outputs by name, for readings (sample, channel) from which the background is gone.

        noise_std: (sample,) or (sample, channel).
        """
        self.check_draws(draws, len(signal))
        if noise_std is not None or draws or self.operator is None:
            return self._run_solvers(signal, noise_std, mask, progress, draws)
        outputs = _apply(self.operator, self.floor, signal)
        # The one matrix serves every reading but those with masked channels, which are seldom many.
        if mask is not None and (masked := mask.any(axis=1)).any():
            solved = self._run_solvers(signal[masked], None, mask[masked], progress, 0)
            for name, output in outputs.items():
                output.values[masked] = solved[name].values
        return outputs

    def _run_solvers(
        self, signal: Floats, noise_std: Floats | None, mask: Flags | None, progress: Progress, draws: int
    ) -> dict[str, Extra]:
        outputs, done = Outputs(self.example(draws), len(signal)), 0
        patterns, noise_std = noise_patterns(noise_std, mask)
        most = max(self.model.method.rows_at_once // (1 + draws // _DRAWS_A_ROW), 1)
        chunks = list(_chunks(signal.shape, patterns, most))

        def solve(chunk: tuple[bytes, Rows]) -> int:
            pattern, rows = chunk
            stated = None if noise_std is None else noise_std[rows]
            self._solve(pattern, signal[rows], stated, draws, rows, outputs)
            return len(rows)

        with thread_pool(self._libraries) as pool:
            for count in pool.map(solve, chunks) if len(chunks) > 1 else map(solve, chunks):
                done += count
                progress("reconstructing", done / len(signal))
        return outputs.named

    def check_draws(self, draws: int, readings: int) -> None:
        """Refuse draws that cannot be made, for this many readings at once."""
        if not isinstance(draws, Integral) or isinstance(draws, bool) or not 0 <= draws <= _MOST_DRAWS:
            raise InputError(f"draws must be a whole number from 0 to {_MOST_DRAWS}; it is {draws!r}")
        if draws and self.example(1).draws is None:
            raise InputError(f"{self.model.name} has no posterior to draw from; use auto, gp or peaks")
        if (values := int(draws) * readings * self.model.instrument.bands) > _MOST_DRAWN_VALUES:
            raise InputError(
                f"{draws} draws for each of {readings} readings would take {8e-9 * values:.1f} GB, over the "
                f"limit of {8e-9 * _MOST_DRAWN_VALUES:.0f} GB: ask for fewer, or give fewer readings at once"
            )

    def _solve(
        self,
        pattern: bytes,
        signal: Floats,
        noise_std: Floats | None,
        draws: int,
        rows: Rows,
        outputs: Outputs,
    ) -> None:
        """All the work for readings with one pattern. Any done outside the threads would limit their gain."""
        with self._preparing:
            view = self._view(pattern)
        sensing = view.sensing
        signal = np.where(view.masked, 0, signal).astype(np.float64, copy=False)
        peak = np.abs(signal).max(axis=1)
        usable = np.isfinite(peak) & sensing.matrix.any()
        if not usable.any():
            return outputs.fail(rows)
        signal[~usable], peak[~usable | (peak == 0)] = 0, 1
        readings = signal / peak[:, None] @ sensing.projection.T
        size = rms(readings)
        # Below this, what is left after removing the offset is rounding error.
        lit = size > 1e-14 * np.abs(sensing.projection).max()
        if not lit.all():
            outputs.fail(rows[~usable])
            outputs.store_dark(rows[usable & ~lit])
        readings, size = readings / np.where(lit, size, np.inf)[:, None], size * peak
        stated = None if noise_std is None else view.noise_gain * noise_std
        batch = self._batch(view, readings[lit], size[lit], None if stated is None else stated[lit], draws)
        tuned_for = [level.noise for level in self.model.levels]
        nearest = np.abs(np.log(batch.noise[:, None] / tuned_for)).argmin(axis=1)
        for level in np.unique(nearest):
            with self._preparing:
                solver = self._solver(pattern, int(level))
            part = nearest == level
            outputs.store(rows[lit][part], solver(batch[part]), size[lit][part], sensing.gain)
        if stated is not None and {"lower", "upper"} <= outputs.named.keys():
            # Methods scale their prior to the reading, so they know nothing of light that the noise hides.
            # Its reading may be as large as the noise. It counts by the noise's share of the reading's power.
            share = np.square(stated / (np.maximum(size, stated) + 1e-300))
            hidden = (stated * share * self._typical_height)[usable]
            normal = Batch(readings[usable], hidden, draws=draws).normal("hidden", 1) if draws else None
            outputs.widen(rows[usable], hidden, normal)

    def _batch(self, view: View, readings: Floats, size: Floats, stated: Floats | None, draws: int) -> Batch:
        """Readings of size 1 with their noise: as stated, else as the model was told, else as estimated."""
        first = self.model.levels[0]
        noise, spread = np.full(len(readings), first.noise), first.spread
        if stated is not None:
            noise, spread = np.clip(np.hypot(stated / size, self._matrix_error), NOISE_FLOOR, 1.0), 0.0
        elif np.isinf(spread):
            noise = np.maximum(view.estimate_noise(readings), self._matrix_error)
        return Batch(readings, noise, spread, size / self.model.reading_scale, draws)

    @cached_property
    def floor(self) -> float:
        """The least value of a spectrum that `operator` gives."""
        return 0.0 if self.model.tuned_method().clip else -np.inf

    @cached_property
    def operator(self) -> Floats | None:
        """The (channel, band) matrix that does all the work but for `floor`, if there is one."""
        model = self.model
        if not isinstance(model.method, LinearMethod):
            return None
        levels = model.levels if np.isinf(model.levels[0].spread) else model.levels[:1]
        methods = [model.method.model_copy(update=level.settings) for level in levels]
        first = methods[0].operator(model.state, model.sensing, levels[0].noise)
        for method, level in zip(methods[1:], levels[1:], strict=True):
            operator = method.operator(model.state, model.sensing, level.noise)
            if method.clip != methods[0].clip or not np.array_equal(first, operator):
                return None
        return model.sensing.projection.T @ first / model.sensing.gain

    def _make_solver(self, pattern: bytes, level: int) -> Solver:
        method = self.model.tuned_method(level)
        solve = method.solver(self.model.state, self._view(pattern).sensing)
        return (lambda batch: solve(batch).clipped()) if method.clip else solve

    def _make_example(self, draws: int) -> Estimate:
        """One answer, which shows what outputs the method has."""
        model = self.model
        flat = model.sensing.matrix @ np.linspace(1, 2, model.instrument.bands)
        solver = self._solver(plain_pattern(model.instrument.channels), 0)
        return solver(Batch(flat[None] / (rms(flat) + 1e-300), np.array([0.01]), 0.0, np.ones(1), draws))

    @cached_property
    def _matrix_error(self) -> float:
        """The share of a typical reading by which the instrument says that its matrix is off."""
        if not (error := MatrixError(self.model.instrument, background=False)):
            return 0.0
        return min(float(np.median(error.level(self._typical_spectra))), 1.0)

    @cached_property
    def _typical_height(self) -> float:
        return float(np.median(rms(self._typical_spectra)))

    @cached_property
    def _typical_spectra(self) -> Floats:
        """The model's examples, or generic spectra, in their own units and with readings of size 1."""
        model, spectra = self.model, self.model.examples
        if spectra is None:
            spectra = generic_spectra(model.instrument.axis, _TYPICAL_SPECTRA, named_rng("matrix error"))
        return unit_readings(model.sensing.matrix, spectra) / model.sensing.gain

    @cached_property
    def _libraries(self) -> ThreadpoolController:
        """The BLAS libraries. Those that the method needs are loaded once it has answered."""
        return ThreadpoolController()


def _apply(operator: Floats, floor: float, signal: Floats) -> dict[str, Extra]:
    with np.errstate(invalid="ignore", over="ignore"):
        spectrum = signal @ operator.astype(signal.dtype)
    # A NaN or an infinity in any channel reaches every band, so one band tells.
    finite = np.isfinite(spectrum[:, 0])
    if np.isfinite(floor):
        np.maximum(spectrum, floor, out=spectrum)
    spectrum[~finite] = np.nan
    return {"spectrum": Extra(spectrum, ("band",), "spectrum"), "converged": Extra(finite)}


def _chunks(shape: tuple[int, ...], patterns: Floats | None, most: int) -> Iterator[tuple[bytes, Rows]]:
    """Rows that share a pattern, with that pattern."""
    count, channels = shape
    size = min(most, max(count // _FEWEST_LARGE_CHUNKS, _SMALL_CHUNK))
    groups = [np.arange(count)]
    if patterns is not None:
        keys = patterns.view(f"V{patterns[0].nbytes}")[:, 0]
        order = np.argsort(keys, kind="stable")
        groups = np.split(order, np.flatnonzero(keys[order[1:]] != keys[order[:-1]]) + 1)
    for rows in groups:
        pattern = plain_pattern(channels) if patterns is None else patterns[rows[0]].tobytes()
        for start in range(0, len(rows), size):
            yield pattern, rows[start : start + size]
