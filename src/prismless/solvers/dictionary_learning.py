"""Dictionaries D that minimise the mean of `1/2 |x - D s|² + penalty |s|_1` over spectra x.

Atoms have unit norm. The four algorithms share the exact sparse coding, and differ in how atoms move.
Inside this module atoms are rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from prismless.arrays.kernels import kernel
from prismless.arrays.profiles import gaussian
from prismless.arrays.rows import unit_rows
from prismless.arrays.types import Floats
from prismless.errors import InputError, unknown_name
from prismless.solvers.active_set import Quadratic
from prismless.solvers.problem import checked_matrix, checked_weight

Algorithm = Literal["mod", "ksvd", "odl", "nmf"]

_BATCH = 256
# Statistics of batch t weigh t to this power, since early codes come from a poor dictionary.
_FORGETTING = 4
# Learning has converged when a pass lowers the objective by less than this share.
_SETTLED = 1e-3
# Atoms are moved in blocks of this many, so that most of the work is one matrix product.
_BLOCK = 24
# The narrowest window through which a first atom is cut from a spectrum, as a share of the range.
_NARROWEST = 0.03


@dataclass(frozen=True, eq=False)
class Learned:
    """x: the dictionary (band, atom). objective: its mean over each pass through the spectra.

    criterion: how much the last pass lowered the objective, relative to it.
    """

    x: Floats
    converged: bool
    criterion: float
    objective: Floats


def learn_dictionary(
    X: ArrayLike,
    atoms: int,
    penalty: float,
    algorithm: Algorithm = "odl",
    passes: int = 10,
    seed: int = 0,
    progress: Callable[[float], None] | None = None,
) -> Learned:
    """Learn atoms D of unit norm that minimise the mean of `1/2 |x - D s|² + penalty |s|_1`.

    Parameters
    ----------
    X : (sample, band) array
        The spectra x. The atoms start as pieces of randomly chosen ones.
    atoms : int
        How many to learn.
    penalty : float
    algorithm : {"odl", "mod", "ksvd", "nmf"}
        "odl" learns online, in small batches. "mod" moves all atoms at once by least squares. "ksvd" moves
        each atom with its coefficients. "nmf" is "odl" with atoms and coefficients that are never negative.
    passes : int
        How often to go through the spectra.
    seed : int
    progress : callable, optional
        Called with the fraction that is done.

    Returns
    -------
    Learned
        `x` is the dictionary (band, atom).
    """
    spectra, penalty = checked_matrix(X, "X"), checked_weight(penalty, "penalty")
    if algorithm not in get_args(Algorithm):
        raise unknown_name("algorithm", algorithm, get_args(Algorithm))
    if not all(isinstance(count, int | np.integer) and count > 0 for count in (atoms, passes)):
        raise InputError(f"atoms and passes must be whole numbers, at least 1; they are {atoms} and {passes}")
    if not spectra.any():
        raise InputError("X is zero everywhere")
    rng, size = np.random.default_rng(seed), np.abs(spectra).max()
    # Far tails of lines would make subnormal products, which are slow.
    spectra = np.where(np.abs(spectra) > 1e-30 * size, spectra / size, 0)
    learner = _Learner(
        spectra, _first_atoms(spectra, atoms, algorithm != "nmf", rng), penalty / size, algorithm
    )
    objective = np.zeros(passes)
    for done in range(passes):
        total = learner.alternate() if algorithm in ("mod", "ksvd") else learner.stream(rng)
        objective[done] = total / len(spectra) * size**2
        if progress:
            progress((done + 1) / passes)
    change = abs(objective[-2] - objective[-1]) / (objective[-1] or 1) if passes > 1 else np.inf
    return Learned(learner.dictionary.T.copy(), bool(change <= _SETTLED), float(change), objective)


def _first_atoms(spectra: Floats, count: int, signed: bool, rng: np.random.Generator) -> Floats:
    """Spectra, most of them seen through a random window: whole ones are too alike to part quickly."""
    chosen = np.resize(rng.permutation(np.flatnonzero(spectra.any(axis=1))), count)
    offsets = np.linspace(0, 1, spectra.shape[1]) - rng.uniform(size=(count, 1))
    windows = gaussian(offsets / _NARROWEST ** rng.uniform(size=(count, 1)), reach=3)
    # A window that misses a spectrum's lines must still leave their shape.
    windows = np.maximum(windows, 2.0**-30)
    windows[::4] = 1
    # A trace of noise lets repeats of one spectrum part.
    atoms = unit_rows(spectra[chosen] * windows) + 1e-4 * unit_rows(rng.standard_normal(windows.shape))
    return unit_rows(atoms if signed else np.abs(atoms))


class _Learner:
    """Each pass improves `dictionary` in place, and returns the summed objective that it met on the way."""

    def __init__(self, spectra: Floats, dictionary: Floats, penalty: float, algorithm: Algorithm) -> None:
        self.dictionary = dictionary
        self._spectra, self._penalty, self._algorithm = spectra, penalty, algorithm
        self._signed = algorithm != "nmf"
        self._codes = np.zeros((len(spectra), len(dictionary)))
        self._usage, self._overlap = np.zeros((len(dictionary),) * 2), np.zeros(dictionary.shape)
        self._batches = 0

    def alternate(self) -> float:
        """One pass of MOD or K-SVD: code all spectra, then move the atoms."""
        codes, objective = self._encode(np.arange(len(self._spectra)))
        residual = self._spectra - codes @ self.dictionary
        if self._algorithm == "mod":
            _least_squares(self.dictionary, codes, residual)
        else:
            _rank_one_fits(self.dictionary, codes, residual, self._penalty)
        return objective

    def stream(self, rng: np.random.Generator) -> float:
        """One pass of online learning: move the atoms after coding each small batch."""
        total, count = 0.0, len(self._spectra)
        for rows in np.array_split(rng.permutation(count), -(-count // _BATCH)):
            codes, objective = self._encode(rows)
            total += objective
            self._batches += 1
            for sums, new in ((self._usage, codes), (self._overlap, self._spectra[rows])):
                sums *= (1 - 1 / self._batches) ** _FORGETTING
                sums += codes.T @ new
            for at in range(0, len(self.dictionary), _BLOCK):
                block = slice(at, at + _BLOCK)
                descent = self._overlap[block] - self._usage[block] @ self.dictionary
                _move_in_turn(self.dictionary[block], self._usage[block, block].copy(), descent, self._signed)
        return total

    def _encode(self, rows: NDArray[np.intp]) -> tuple[Floats, float]:
        spectra, guess = self._spectra[rows], self._codes[rows]
        linear, fresh = spectra @ self.dictionary.T, not guess.any()
        codes = self._codes[rows] = Quadratic(self.dictionary @ self.dictionary.T).minimise(
            linear, self._penalty, signed=self._signed, staged=fresh, guess=None if fresh else guess
        )
        # At the optimum the objective follows from what is already at hand.
        twice = np.vdot(spectra, spectra) - np.vdot(codes, linear) + self._penalty * np.abs(codes).sum()
        return codes, float(twice) / 2


def _least_squares(dictionary: Floats, codes: Floats, residual: Floats) -> None:
    usage = codes.T @ codes
    # A trace of damping leaves unused atoms where they are.
    usage += (1e-9 * np.trace(usage) / len(usage) or 1) * np.eye(len(usage))
    dictionary[:] = unit_rows(dictionary + np.linalg.solve(usage, codes.T @ residual))


def _rank_one_fits(dictionary: Floats, codes: Floats, residual: Floats, penalty: float) -> None:
    """K-SVD's update. One power iteration stands in for each SVD, with shrunken coefficients."""
    for atom, weights in zip(dictionary, codes.T.copy(), strict=True):
        if len(users := np.flatnonzero(weights)):
            share = residual[users] + np.outer(weights[users], atom)
            atom[:] = unit_rows(weights[users] @ share)
            fitted = share @ atom
            residual[users] = share - np.outer(fitted - np.clip(fitted, -penalty, penalty), atom)


@kernel
def _move_in_turn(atoms: Any, usage: Any, descent: Any, signed: bool) -> None:
    """Block coordinate descent (Mairal et al. 2010): move each atom to its optimum given the others.

    descent: the negative gradient for each atom, which is updated as earlier atoms move.
    """
    count, bands = atoms.shape
    moved = np.empty(bands)
    for atom in range(count):
        norm = 0.0
        for band in range(bands):
            value = descent[atom, band] + usage[atom, atom] * atoms[atom, band]
            moved[band] = value if signed or value > 0 else 0.0
            norm += moved[band] * moved[band]
        if norm > 0:
            scale = 1 / np.sqrt(norm)
            for band in range(bands):
                moved[band] = moved[band] * scale - atoms[atom, band]
                atoms[atom, band] += moved[band]
            for later in range(atom + 1, count):
                weight = usage[later, atom]
                for band in range(bands):
                    descent[later, band] -= weight * moved[band]
