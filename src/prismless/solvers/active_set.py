"""The one exact kernel behind the lasso, non-negative least squares and sparse coding.

It minimises `1/2 x'Gx - b'x + penalty |x|_1`, optionally with `x >= 0`, as Lawson and Hanson do: the
variable that breaks optimality most joins the support, and any that reaches zero on the way to the new
minimum leaves it. The support's Cholesky factor is updated, never rebuilt.
"""

from typing import Any

import numpy as np
from numba import uint64

from prismless.arrays.kernels import helper, kernel
from prismless.arrays.types import Floats
from prismless.solvers.cholesky import append, backward, forward, remove

# A guessed support keeps only columns that are clearly independent.
_SMALLEST_GUESSED_PIVOT = 1e-10
# The relative rounding error of a gradient, below which a variable counts as optimal.
_ROUNDING = 1e-15
# A limit that only ends cycling.
_STEPS_A_VARIABLE = 30
# In a staged solve the penalty falls by this factor, until it is below _LAST_STAGE of its start.
_STAGE_FACTOR, _LAST_STAGE = 0.3, 1e-12
# Scanning all variables is the costly step, so one scan admits several: the best, and then runners-up
# that violate optimality by at least this share as much.
_RUNNER_UP_SHARE = 0.25
# Rows are padded to a multiple of this many values, so that their loops vectorise.
_VECTOR = 32
# The low bits of a float that `_largest_positive` overwrites with its index.
_PLACE_BITS = 2**20 - 1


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
        start = _STAGE_FACTOR * np.abs(linear).max(axis=1) if staged else np.zeros(len(x))
        scaled = np.ascontiguousarray(linear * self._scale, dtype=np.float64)
        zeros = np.zeros(len(x))
        _minimise(
            self._gram, scaled, self._scale, penalty + zeros, ridge + zeros, start, signed, self._rank, x
        )
        x *= self._scale
        return x


@helper
def _negative_gradient(gram: Any, linear: Any, size: int, support: Any, values: Any, out: Any) -> None:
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
def _descend(factor: Any, size: int, support: Any, values: Any, signs: Any, rhs: Any, step: Any) -> int:
    """Step to the minimum on the support, dropping variables that reach zero. Returns the new size.

    rhs: the negative gradient on the support after the forward solve, from which the step follows.
    """
    while True:
        backward(factor, size, rhs, step)
        length, leaving = 1.0, np.int64(-1)
        for i in range(uint64(size)):
            # After a tie, a value can be past zero by rounding and yet be moving the right way.
            if signs[i] * (values[i] + length * step[i]) < 0 and signs[i] * step[i] < 0:
                length, leaving = max(-values[i] / step[i], 0.0), np.int64(i)
        for i in range(uint64(size)):
            values[i] += length * step[i]
            rhs[i] *= 1 - length
        if leaving < 0:
            return size
        remove(factor, size, leaving, rhs)
        size -= 1
        for i in range(uint64(leaving), uint64(size)):
            after = i + uint64(1)
            support[i], values[i], signs[i] = support[after], values[after], signs[after]


@helper
def _largest_positive(bits: Any) -> int:
    """The index of the largest positive float, or 0, given the floats' bits as integers.

    Positive floats sort as their bits do. With the index in the low bits this is a plain maximum, which
    vectorises where an argmax does not.
    """
    most = 0
    for j in range(len(bits)):
        most = max(most, bits[uint64(j)] & ~_PLACE_BITS | j)
    return most & _PLACE_BITS


@helper
def _shortlist(excess: Any, new: int, others: Any) -> int:
    """Put in `others` the worst violator of each block of variables, apart from `new`. Returns how many."""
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
    """Solve each row of `linear` into `x`, which holds any guess on entry. `gram` has a unit diagonal.

    weight: the factor by which each variable was scaled, and so its share of the penalty.
    start: the penalty of the first stage. Inside, `level` is that of the present stage, and `excess` says by
        how much each variable outside the support violates optimality.
    """
    count = len(gram)
    factor = np.empty((count, count + 1))
    support = np.empty(count + 4, np.uint64)
    values, signs, rhs = np.empty(count + 4), np.empty(count), np.empty(count)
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
            _negative_gradient(gram, linear[row], size, support, values, descent)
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
                level = max(penalty[row], level * _STAGE_FACTOR if level > _LAST_STAGE * start[row] else 0.0)
            # The gradient on the support. Just after the penalty fell it is real; otherwise it is rounding.
            violation = 0.0
            for i in range(uint64(size)):
                own = weight[support[i]]
                rhs[i] = descent[support[i]] - own * (level * signs[i] + ridge[row] * own * values[i])
                violation = max(violation, abs(rhs[i]))
            if optimal and not lowered and (refined or violation <= rounding):
                break
            if guessed or optimal or (violation > 0.1 * excess[new] and not refined):
                forward(factor, size, rhs)
                guessed, refined = False, not (guessed or lowered)
                size = _descend(factor, size, support, values, signs, rhs, work)
                continue
            waiting = _shortlist(excess, new, others)
            slope, least = descent[new], max(_RUNNER_UP_SHARE * excess[new], 100 * max(violation, rounding))
            while slope:
                append(factor, size, gram, support, new, work, ridge[row] * weight[new] ** 2)
                for i in range(uint64(size)):
                    rhs[i] = 0
                values[size], signs[size] = 0, 1.0 if slope > 0 else -1.0
                rhs[size] = (slope - signs[size] * level * weight[new]) * factor[size, size]
                size, refined = _descend(factor, size + 1, support, values, signs, rhs, work), False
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
