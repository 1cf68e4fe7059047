"""How this package's kernels are compiled.

numba does not notice an edit to a kernel that a cached one calls from another file: after any edit
here, delete this folder's __pycache__.
"""

from numba import njit

_OPTIONS = {
    "cache": True,
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "no_cfunc_wrapper": True,
}
entry = njit(**_OPTIONS)
"""For a kernel that Python calls."""

kernel = njit(**_OPTIONS, no_cpython_wrapper=True)
"""For one that only kernels call. Leaving out the wrapper saves much of the time to compile."""
