"""How this package's kernels are compiled."""

from prismless.arrays.kernels import compiler

# Reordering sums would round differently when freshly compiled and when loaded from the cache.
_FASTMATH = "contract", "nsz", "nnan"
entry = compiler(*_FASTMATH)
kernel = compiler(*_FASTMATH, inner=True)
# For a step of one kernel. numba compiles a callee again inside each caller, so nesting is costly.
inlined = compiler(*_FASTMATH, inner=True, inline="always")
