"""How this package's kernels are compiled.

They allocate nothing and so run without numba's reference counts, which halves the time to compile them.
"""

from prismless.arrays.kernels import compiler

# Reordering sums would round differently when freshly compiled and when loaded from the cache.
_FASTMATH = "contract", "nsz", "nnan"
entry = compiler(*_FASTMATH, _nrt=False)
kernel = compiler(*_FASTMATH, inner=True, _nrt=False)
# For a step of one kernel. numba compiles a callee again inside each caller, so nesting is costly.
inlined = compiler(*_FASTMATH, inner=True, _nrt=False, inline="always")
# With no copy of its own to call, this one rounds alike either way.
reordered = compiler(*_FASTMATH, "reassoc", inner=True, _nrt=False, forceinline=True)
