"""The one exact kernel behind the lasso, non-negative least squares and sparse coding.

It minimises `1/2 x'Gx - b'x + penalty |x|_1`, optionally with `x >= 0`, as Lawson and Hanson do: the
variable that breaks optimality most joins the support, and any that reaches zero on the way to the new
minimum leaves it. The support's Cholesky factor is updated, never rebuilt.
"""

from typing import Any

import numpy as np
from numba import uint64

from prismless.arrays.types import Floats
from prismless.solvers.cholesky import append, backward, forward, remove
from prismless.solvers.jit import helper, kernel

# A guessed support keeps only columns that are clearly independent.
_SMALLEST_GUESSED_PIVOT = 1e-10
_ROUNDING = 1e-15
_STEPS_A_VARIABLE = 30
_STAGE = 0.3
# A pass over all variables is the costly step. So runners-up join too, while they gain this share as much.
_NEARLY = 0.25
_VECTOR = 32
_PLACE_BITS = 2**20 - 1
_LAST_STAGE = 1e-12


class Quadratic:
    """A positive semi-definite `gram`, prepared for many right-hand sides.

    rank: a bound on its rank. Without a penalty, a support of that size is an exact fit.
    """

    def __init__(self, gram: Floats, rank: int | None = None) -> None:
        count, norms = len(gram), np.sqrt(np.diag(gram))
        self._scale, self._rank = np.divide(1, norms, out=np.zeros(count), where=norms > 0), rank or count
        # Rows are whole vectors and start on a cache line, which makes the kernel's passes much quicker.
        width = -(-count // _VECTOR) * _VECTOR
        memory = np.zeros(count * width + 8)
        self._gram = memory[-memory.ctypes.data % 64 // 8 :][: count * width].reshape(count, width)
        np.multiply(gram, self._scale, out=self._gram[:, :count])
        self._gram *= self._scale[:, None]

    def minimise(
        self,
        linear: Floats,
        penalty: Floats | float = 0.0,
        *,
        ridge: Floats | float = 0.0,
        signed: bool = False,
        staged: bool = False,
        guess: Floats | None = None,
    ) -> Floats:
        """The minimiser for each row of `linear`. Neither `staged` nor `guess` changes it.

        ridge: added to the diagonal of `gram`, for each row.
        staged: come down to the penalty from the one at which x is zero. On coherent columns this takes a
            third of the steps, and slightly fewer than following every kink of the path.
        guess: a feasible start.
        """
        x = np.zeros(linear.shape)
        if guess is not None:
            np.divide(guess, self._scale, out=x, where=self._scale > 0)
        start = _STAGE * np.abs(linear).max(axis=1) if staged else np.zeros(len(x))
        scaled = np.ascontiguousarray(linear * self._scale, dtype=np.float64)
        zeros = np.zeros(len(x))
        _minimise(
            self._gram, scaled, self._scale, penalty + zeros, ridge + zeros, start, signed, self._rank, x
        )
        x *= self._scale
        return x


@helper
def _descent(gram: Any, linear: Any, size: int, support: Any, values: Any, out: Any) -> None:
    """The negative gradient of the quadratic. Four rows a pass save loads and stores."""
    for j in range(uint64(len(linear))):
        out[j] = linear[j]
    for i in range(size, size + 3):
        support[i], values[i] = support[0] if size else 0, 0
    for i in range(0, size, 4):
        a, b, c, d = support[i], support[i + 1], support[i + 2], support[i + 3]
        p, q, r, s = values[i], values[i + 1], values[i + 2], values[i + 3]
        for j in range(uint64(len(out))):
            out[j] -= p * gram[a, j] + q * gram[b, j] + r * gram[c, j] + s * gram[d, j]


@helper
def _descend(factor: Any, size: int, support: Any, values: Any, signs: Any, pull: Any, step: Any) -> int:
    """Walk to the minimum on the support, dropping what reaches zero. Returns the support's new size."""
    while True:
        backward(factor, size, pull, step)
        length, leaving = 1.0, np.int64(-1)
        for i in range(uint64(size)):
            # After a tie, a value can be past zero by rounding and yet be moving the right way.
            if signs[i] * (values[i] + length * step[i]) < 0 and signs[i] * step[i] < 0:
                length, leaving = max(-values[i] / step[i], 0.0), np.int64(i)
        for i in range(uint64(size)):
            values[i] += length * step[i]
            pull[i] *= 1 - length
        if leaving < 0:
            return size
        remove(factor, size, leaving, pull)
        size -= 1
        for i in range(uint64(leaving), uint64(size)):
            after = i + uint64(1)
            support[i], values[i], signs[i] = support[after], values[after], signs[after]


@helper
def _largest_positive(bits: Any) -> int:
    """Its place among floats given as their bits, or 0. With the place in the last bits, this vectorises."""
    most = 0
    for j in range(len(bits)):
        most = max(most, bits[uint64(j)] & ~_PLACE_BITS | j)
    return most & _PLACE_BITS


@helper
def _shortlist(excess: Any, new: int, others: Any) -> int:
    """Fill `others` with the best of each stretch of variables, apart from `new`, and return their number."""
    bits, found = excess.view(np.int64), 0
    for at in range(0, len(bits), _VECTOR):
        other = at + _largest_positive(bits[at : at + _VECTOR])
        if excess[other] > 0 and other != new:
            others[found], found = other, found + 1
    return found


@kernel
def _minimise(
    gram: Any, linear: Any, weight: Any, penalty: Any, ridge: Any, start: Any, signed: bool, rank: int, x: Any
) -> None:
    count = len(gram)
    factor = np.empty((count, count + 1))
    support = np.empty(count + 4, np.uint64)
    values, signs, pull = np.empty(count + 4), np.empty(count), np.empty(count)
    work, descent, excess = np.empty(count), np.zeros(gram.shape[1]), np.empty(count)
    others = np.zeros(count, np.int64)
    mirror = -1.0 if signed else 1.0
    for row in range(len(x)):
        size: Any = np.int64(0)  # a literal 0 would compile each helper twice
        largest = 0.0
        for j in range(count):
            largest = max(largest, abs(linear[row, j]))
            if (
                x[row, j] != 0
                and append(factor, size, gram, support, j, work, ridge[row] * weight[j] ** 2)
                > _SMALLEST_GUESSED_PIVOT
            ):
                values[size], signs[size] = x[row, j], 1.0 if x[row, j] > 0 else -1.0
                size += 1
            x[row, j] = 0
        level, guessed, refined = max(penalty[row], start[row]), size > 0, False
        for _ in range(_STEPS_A_VARIABLE * count + 100):
            _descent(gram, linear[row], size, support, values, descent)
            for j in range(uint64(count)):
                excess[j] = max(descent[j], mirror * descent[j]) - level * weight[j]
            rounding = _ROUNDING * largest
            for i in range(uint64(size)):
                excess[support[i]] = -1
                rounding += _ROUNDING * abs(values[i])
            if not rounding < np.inf:  # overflow: the caller's duality gap reports the failure
                break
            new = _largest_positive(excess.view(np.int64))
            optimal = not excess[new] > rounding or (size >= rank and level == 0 and ridge[row] == 0)
            lowered = optimal and level > penalty[row]
            if lowered:
                level = max(penalty[row], level * _STAGE if level > _LAST_STAGE * start[row] else 0.0)
            # Between stages this is the pull of the new penalty; otherwise it is rounding error.
            drift = 0.0
            for i in range(uint64(size)):
                own = weight[support[i]]
                pull[i] = descent[support[i]] - own * (level * signs[i] + ridge[row] * own * values[i])
                drift = max(drift, abs(pull[i]))
            if optimal and not lowered and (refined or drift <= rounding):
                break
            if guessed or optimal or (drift > 0.1 * excess[new] and not refined):
                forward(factor, size, pull)
                guessed, refined = False, not (guessed or lowered)
                size = _descend(factor, size, support, values, signs, pull, work)
                continue
            waiting = _shortlist(excess, new, others)
            slope, least = descent[new], max(_NEARLY * excess[new], 100 * max(drift, rounding))
            while slope:
                append(factor, size, gram, support, new, work, ridge[row] * weight[new] ** 2)
                for i in range(uint64(size)):
                    pull[i] = 0
                values[size], signs[size] = 0, 1.0 if slope > 0 else -1.0
                pull[size] = (slope - signs[size] * level * weight[new]) * factor[size, size]
                size, refined = _descend(factor, size + 1, support, values, signs, pull, work), False
                slope, most, best = 0.0, least, 0
                for k in range(waiting):
                    other = uint64(others[k])
                    own = linear[row, other]
                    for i in range(uint64(size)):
                        own -= gram[support[i], other] * values[i]
                    gain = max(own, mirror * own) - level * weight[other]
                    if gain > most:
                        slope = own
                        most = gain
                        best = k
                waiting = max(waiting - 1, 0)
                new, others[best] = others[best], others[waiting]
        for i in range(size):
            x[row, support[i]] = values[i] if signs[i] * values[i] > 0 else 0
