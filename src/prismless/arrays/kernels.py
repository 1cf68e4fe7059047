"""The one way to compile kernels with numba."""

import pickle
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit


def compiler(*fastmath: str, inner: bool = False, **options: Any) -> Callable[[Any], Any]:
    """A decorator with LLVM's `fastmath` flags. Python cannot call an `inner` kernel, which saves time."""
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "no_cpython_wrapper": inner}

    def decorate(function: Any) -> Any:
        # numba's cache watches only a kernel's own file, but is kept under the kernel's name.
        known = {name: _frozen(value) for name, value in function.__globals__.items() if name[:2] != "__"}
        built_on = Path(function.__code__.co_filename).read_bytes(), known, fastmath, options
        function.__qualname__ += "_" + sha256(repr(built_on).encode()).hexdigest()[:12]
        try:
            return njit(function, cache=not inner, fastmath=set(fastmath), **options)
        except RuntimeError:  # there is no writable place for a cache
            return njit(function, fastmath=set(fastmath), **options)

    return decorate


def _frozen(value: Any) -> Any:
    """What numba builds into a kernel from this global: a kernel, a constant or a tuple's fields."""
    if hasattr(value, "py_func"):
        return value.__qualname__
    constant = isinstance(value, int | float | complex | str | tuple | np.generic | np.ndarray)
    return pickle.dumps(value) if constant else getattr(value, "_fields", None)


# The solvers' decorators. Their loops count in unsigned integers, which spares the test for negative indices
# and lets them vectorise. Python calls a `kernel`, and only compiled code calls a `helper`.
kernel = compiler("reassoc", "contract", "nsz")
helper = compiler("reassoc", "contract", "nsz", inner=True, forceinline=True)
# For recurrences, whose sums must stay in the order written, so that each turn waits for only one product.
helper_in_order = compiler("contract", inner=True, forceinline=True)
