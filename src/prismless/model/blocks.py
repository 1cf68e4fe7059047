"""Raw counts as plain arrays: one block in memory, or the blocks of a lazy array on dask's workers."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from prismless.arrays.types import Floats, real_array
from prismless.errors import InputError, how_to_install
from prismless.instruments.sensor import Sensor
from prismless.methods.contract import Extra, Progress, no_progress
from prismless.model.engine import Engine
from prismless.model.threads import thread_count, thread_pool

_CONNECT_SECONDS = 10


@dataclass(frozen=True, eq=False)
class Block:
    """Reconstructs an array in memory, such as one block of a lazy array. dask sends it to its workers."""

    engine: Engine
    sensor: Sensor
    intercept: Floats
    draws: int

    def screened(
        self,
        counts: Any,
        dark: Floats,
        exposure: Any = None,
        mask: Any = None,
        clipped: Any = None,
        noise_std: Any = None,
        channel_std: Any = None,
    ) -> tuple[Floats, Any, Any, Floats | None]:
        """The signal of `counts` (..., channel); which values are ignored and saturated, if any; its noise.

        The other arrays broadcast against `counts`. `clipped` marks channels that are saturated in a
        reference. `noise_std` and `exposure` have a value for each reading, and `channel_std` has one for
        each channel too.
        """
        counts, expected = np.atleast_1d(real_array(counts, "measurements")), len(self.intercept)
        if (channels := counts.shape[-1]) != expected:
            raise InputError(f"measurements have {channels} channels, but the instrument has {expected}")
        if counts.size == 0:
            raise InputError("there are no measurements")
        factor = None if exposure is None else np.asarray(exposure)[..., None]
        signal = self.sensor.signal(counts, dark, factor)
        signal = signal - self.intercept.astype(signal.dtype) if self.intercept.any() else signal
        if mask is not None and np.asarray(mask).dtype != bool and not np.isin(mask, (0, 1)).all():
            raise InputError("mask must be True or False for each channel, and not a list of channels")
        saturated = _union(self.sensor.clipped(counts), clipped)
        ignored, std = _union(saturated, mask), None
        if channel_std is not None or noise_std is not None:
            given = np.asarray(noise_std)[..., None] if channel_std is None else channel_std
            std = np.broadcast_to(given if factor is None else given / factor, counts.shape)
            # Noise that was worked out from a lost or saturated value may be lost with it.
            unused = ~np.isfinite(signal) | (False if ignored is None else ignored)
            if not (np.isfinite(std) & (std >= 0) | unused).all():
                raise InputError("noise_std must be finite and not negative")
        return np.broadcast_to(signal, counts.shape), ignored, saturated, std

    def run(self, *arrays: Any, progress: Progress = no_progress, **named: Any) -> dict[str, Extra]:
        """The outputs for the arguments of `screened`, of which `channel_std` must be named."""
        signal, ignored, saturated, std = self.screened(*arrays, **named)
        *leading, channels = shape = signal.shape

        def rows(values: Any) -> Any:
            return None if values is None else np.broadcast_to(values, shape).reshape(-1, channels)

        signal, std = rows(signal), rows(std)
        if std is not None and named.get("channel_std") is None:
            std = np.nan_to_num(std[:, 0])
        outputs = self.engine.run(signal, std, rows(ignored), progress, self.draws)
        number = np.zeros(len(signal), np.int16) if saturated is None else rows(saturated).sum(1, np.int16)
        return {
            name: Extra(
                out.values.reshape((*leading, *out.values.shape[1:])), out.dims, out.scales_with, out.units
            )
            for name, out in (outputs | {"saturated": Extra(number)}).items()
        }

    def __call__(self, *arrays: Any, names: list[str], dtypes: dict[str, Any]) -> tuple[NDArray[Any], ...]:
        outputs = self.run(**dict(zip(names, arrays, strict=True)))
        return tuple(outputs[name].values.astype(dtype, copy=False) for name, dtype in dtypes.items())


def _union(first: Any, second: Any) -> Any:
    """Where either mask is set, or None if that is nowhere."""
    masks = [np.asarray(each) != 0 for each in (first, second) if each is not None and np.any(each)]
    return masks[0] | masks[-1] if masks else None


def lazily(block: Block, readings: xr.DataArray, inputs: dict[str, xr.Variable]) -> dict[str, Extra]:
    """The outputs of `block.run(**inputs)` as dask arrays."""
    # One dark pixel shows which outputs the method has, and their sizes and types.
    pixel = {name: np.zeros(each.sizes.get("channel", ()), each.dtype) for name, each in inputs.items()}
    probe = block.run(**pixel | {"exposure": None})  # type: ignore[arg-type]
    sizes = {dim: out.values.shape[at] for out in probe.values() for at, dim in enumerate(out.dims)}
    cores = [[name for name in variable.dims if name == "channel"] for variable in inputs.values()]
    inputs = inputs | {"counts": readings.variable.chunk({"channel": -1})}
    results = xr.apply_ufunc(
        block,
        *(each.chunk({"channel": -1}) if "channel" in each.chunksizes else each for each in inputs.values()),
        kwargs={"names": list(inputs), "dtypes": {name: out.values.dtype for name, out in probe.items()}},
        input_core_dims=cores,
        output_core_dims=[output.dims for output in probe.values()],
        output_dtypes=[output.values.dtype for output in probe.values()],
        dask="parallelized",
        dask_gufunc_kwargs={"allow_rechunk": True, "output_sizes": sizes},
    )
    block.engine.check_draws(block.draws, math.prod(results[0].data.chunksize[: readings.ndim - 1]))
    return {name: replace(probe[name], values=each.data) for name, each in zip(probe, results, strict=True)}


@contextmanager
def computing(scheduler: str | None, lazy: bool, progress: Progress, at_once: int = 1) -> Iterator[None]:
    """Where a cube's blocks are computed: on a cluster, or here, on so many threads `at_once`."""
    if scheduler is not None:
        try:
            from distributed import Client

            client = Client(scheduler, timeout=_CONNECT_SECONDS)
        except ImportError:
            raise InputError(f"--scheduler needs dask.distributed: {how_to_install('cluster')}") from None
        except (OSError, ValueError) as error:
            raise InputError(f"--scheduler {scheduler}: {error}") from None
        with client:
            yield
    elif lazy:
        import dask.config
        from dask.callbacks import Callback

        def advance(key: Any, result: Any, graph: Any, state: dict[str, Any], worker: Any) -> None:
            left = sum(len(state[part]) for part in ("ready", "waiting", "running"))
            progress("reconstructing", len(state["finished"]) / (len(state["finished"]) + left))

        with ExitStack() as stack, Callback(posttask=advance):
            settings: dict[str, Any] = {"scheduler": "synchronous"}
            if min(at_once, thread_count()) > 1:
                stack.enter_context(thread_pool(ThreadpoolController()))  # for its limit on BLAS's threads
                settings = {"scheduler": "threads", "num_workers": min(at_once, thread_count())}
            with dask.config.set(settings):
                yield
    else:
        yield
