"""How this package's kernels are compiled.

numba does not notice an edit to a kernel that a cached one calls from another file: after any edit
here, delete this folder's __pycache__.
"""

from typing import Any

from numba import njit

_OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "error_model": "numpy",
    # Reordering sums would round differently when freshly compiled and when loaded from the cache.
    "fastmath": {"contract", "nsz", "nnan"},
    "no_cfunc_wrapper": True,
}
entry = njit(**_OPTIONS)
"""For a kernel that Python calls."""

kernel = njit(**_OPTIONS, no_cpython_wrapper=True)  # type: ignore[call-overload]
"""For one that only kernels call. Leaving out the wrapper saves much of the time to compile."""

inlined = njit(inline="always")
"""For a step of one kernel. numba compiles a callee again inside each caller, so nesting is costly."""
