"""How the solvers are compiled.

Loops count in unsigned integers, which spares the test for negative indices and lets them vectorise.
"""

from prismless.arrays.kernels import compiler

kernel = compiler("reassoc", "contract", "nsz")
helper = compiler("reassoc", "contract", "nsz", inner=True, forceinline=True)
# For recurrences, which are written so that each turn waits for only one product of the turn before.
helper_in_order = compiler("contract", inner=True, forceinline=True)
