"""Running a model on rows of raw readings: scaling, masks, noise levels, chunks and threads."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from prismless.arrays.types import Flags, Floats, rms
from prismless.methods.contract import NOISE_FLOOR, Batch, Estimate, Extra, LinearMethod, Progress, Solver
from prismless.methods.noise_level import NoiseEstimator
from prismless.methods.sensing import Sensing

if TYPE_CHECKING:
    from prismless.methods.model import Model

# Fixed, so that results do not depend on the number of threads.
_CHUNK = 256
_BLOCK = 32 * _CHUNK
_SOLVERS_KEPT = 16


@dataclass(frozen=True, eq=False)
class _Task:
    rows: NDArray[np.intp]
    size: Floats
    batch: Batch
    solver: Solver


class Engine:
    """Holds a model's prepared solvers, one for each noise level and pattern of masked channels."""

    def __init__(self, model: Model) -> None:
        if not model.levels:
            raise ValueError("the model has not been tuned")
        self._model = model
        self._view = lru_cache(_SOLVERS_KEPT)(self._make_view)
        self._solver = lru_cache(_SOLVERS_KEPT)(self._make_solver)
        self._operator = cache(self._make_operator)

    def run(
        self, signal: Floats, noise_std: Floats | None, mask: Flags | None, progress: Progress
    ) -> dict[str, Extra]:
        """The outputs by name, for readings (sample, channel) from which the background is gone."""
        if noise_std is None and mask is None and (operator := self._operator()) is not None:
            return _apply(operator, signal)
        if mask is None:
            mask = np.zeros(signal.shape, dtype=bool)
        outputs = self._blank(len(signal))
        with _blas().limit(limits=1), ThreadPoolExecutor(_threads()) as pool:
            for start in range(0, len(signal), _BLOCK):
                rows = np.arange(start, min(start + _BLOCK, len(signal)))
                done = start
                for tasks in self._tasks(rows, signal, noise_std, mask, outputs):
                    estimates = pool.map(lambda task: task.solver(task.batch), tasks)
                    for task, estimate in zip(tasks, estimates, strict=True):
                        self._store(outputs, task, estimate)
                        done += len(task.rows)
                        progress("reconstructing", done / len(signal))
        return outputs

    def _make_operator(self) -> Floats | None:
        """The (channel, band) matrix that does all the work, if there is one."""
        model = self._model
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
        sensing, moment = self._model.sensing, self._model.reading_moment
        masked = np.frombuffer(pattern, dtype=bool)
        if masked.any():
            rows = sensing.ignoring(masked)
            sensing, moment = sensing.restricted(rows), rows @ moment @ rows.T
        return sensing, NoiseEstimator(moment)

    def _make_solver(self, pattern: bytes, level: int) -> Solver:
        model = self._model
        method = model.method.model_copy(update=model.levels[level].settings)
        return method.solver(model.state, self._view(pattern)[0])

    def _tasks(
        self,
        rows: NDArray[np.intp],
        signal: Floats,
        noise_std: Floats | None,
        mask: Flags,
        outputs: dict[str, Extra],
    ) -> Iterator[list[_Task]]:
        """The chunks of each mask pattern. Unusable rows are left blank, and dark ones are answered here."""
        levels = self._model.levels
        clean = np.where(mask[rows], 0.0, signal[rows].astype(np.float64))
        finite = np.isfinite(clean).all(axis=1)
        patterns = np.ascontiguousarray(mask[rows]).view(f"V{mask.shape[1]}")[:, 0]
        for pattern in np.unique(patterns):
            sensing, estimate_noise = self._view(pattern.tobytes())
            if not sensing.matrix.any():
                continue
            members = finite & (patterns == pattern)
            peak = np.abs(clean[members]).max(axis=1, keepdims=True)
            peak[peak == 0] = 1
            readings = clean[members] / peak @ sensing.projection.T
            size = rms(readings)
            # Below this, what is left after removing the offset is rounding error.
            lit = size > 1e-14 * np.abs(sensing.projection).max()
            _answer_dark(outputs, rows[members][~lit])
            chosen, readings, size = (
                rows[members][lit],
                readings[lit] / size[lit, None],
                (size * peak[:, 0])[lit],
            )
            spread = levels[0].spread
            if noise_std is not None:
                noise, spread = np.clip(noise_std[chosen] / size, NOISE_FLOOR, 1.0), 0.0
            elif np.isinf(spread):
                noise = estimate_noise(readings)
            else:
                noise = np.full(len(readings), levels[0].noise)
            batch = Batch(readings, noise, spread)
            nearest = np.abs(np.log(noise[:, None] / [level.noise for level in levels])).argmin(axis=1)
            yield [
                _Task(chosen[part], size[part], batch[part], self._solver(pattern.tobytes(), int(level)))
                for level in np.unique(nearest)
                for part in _chunks(np.flatnonzero(nearest == level))
            ]

    def _blank(self, count: int) -> dict[str, Extra]:
        """Outputs that say "failed" in every row. One probe shows which outputs the method has."""
        return {
            name: Extra(
                np.full((count, *output.values.shape[1:]), _failed(name, output), dtype=output.values.dtype),
                output.dims,
                output.scales_with,
                output.units,
            )
            for name, output in self._probe.items()
        }

    @cached_property
    def _probe(self) -> dict[str, Extra]:
        model = self._model
        flat = model.sensing.matrix @ np.linspace(1, 2, model.instrument.bands)
        solver = self._solver(bytes(model.instrument.channels), 0)
        return _named(solver(Batch(flat[None] / (rms(flat) + 1e-300), np.array([0.01]))))

    def _store(self, outputs: dict[str, Extra], task: _Task, estimate: Estimate) -> None:
        factors = {"readings": task.size, "spectrum": task.size / self._model.sensing.gain}
        for name, output in _named(estimate).items():
            values = output.values
            if output.scales_with:
                values = (values.T * factors[output.scales_with]).T
            outputs[name].values[task.rows] = values


def _named(estimate: Estimate) -> dict[str, Extra]:
    outputs = {
        name: Extra(np.asarray(values, dtype=np.float64), ("band",), "spectrum")
        for name in ("spectrum", "lower", "upper")
        if (values := getattr(estimate, name)) is not None
    }
    outputs["converged"] = Extra(
        np.logical_and(np.isfinite(estimate.spectrum).all(axis=1), estimate.converged)
    )
    if estimate.misfit is not None:
        outputs["misfit"] = Extra(estimate.misfit)
    return outputs | dict(estimate.extras)


def _failed(name: str, output: Extra) -> float:
    return np.nan if output.values.dtype.kind == "f" else name == "misfit"


def _answer_dark(outputs: dict[str, Extra], rows: NDArray[np.intp]) -> None:
    for name, output in outputs.items():
        if output.scales_with or output.values.dtype.kind != "f":
            output.values[rows] = name == "converged"


def _apply(operator: Floats, signal: Floats) -> dict[str, Extra]:
    with np.errstate(invalid="ignore"):
        spectrum = signal @ operator.astype(signal.dtype)
    # A NaN or an infinity in any channel reaches every band, so one band tells.
    finite = np.isfinite(spectrum[:, 0])
    spectrum[~finite] = np.nan
    return {"spectrum": Extra(spectrum, ("band",), "spectrum"), "converged": Extra(finite)}


def _chunks(indices: NDArray[np.intp]) -> list[NDArray[np.intp]]:
    return [indices[start : start + _CHUNK] for start in range(0, len(indices), _CHUNK)]


def _threads() -> int:
    return int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count() or 1)


_blas: Callable[[], ThreadpoolController] = cache(ThreadpoolController)
