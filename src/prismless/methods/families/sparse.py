"""Sparse recovery as in Kim, Park and Lee (2020): the lasso on Gaussians or on a learned dictionary."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from prismless.arrays.types import Floats
from prismless.instruments.instrument import Instrument
from prismless.methods.atoms import line_shapes
from prismless.methods.contract import (
    Batch,
    Estimate,
    Preset,
    Solver,
    State,
    Training,
    Trial,
)
from prismless.methods.dictionaries import DictionaryMethod, learned_atoms
from prismless.methods.sensing import Sensing
from prismless.solvers.search import powers_of_ten

# No dictionary fits readings more closely than this, so the penalty stops falling with the noise here.
_MODEL_ERROR = 1e-5
# The number of directions kept is rounded up to a multiple of this, so that readings share a prepared lasso.
_ROW_STEP = 8


class SparseRecovery(DictionaryMethod):
    """Minimises `1/2 |A Φ s - y|² + τ |s|_1` for a dictionary Φ, and returns `Φ s`.

    penalty: τ, in units of the noise times the typical norm of an atom's readings.
    algorithm: "exact", or "l1_ls", the paper's slower interior-point method for the same problem.
    tolerance: the relative duality gap that counts as converged, and at which "l1_ls" stops.
    cutoff: directions whose gain, relative to the largest, is below this share of the noise are left out.
    """

    knobs: ClassVar[Mapping[str, Sequence[Any]]] = {"penalty": powers_of_ten(-3, 5)}
    penalty: PositiveFloat = 0.1
    algorithm: Literal["l1_ls", "exact"] = "exact"
    tolerance: PositiveFloat = 1e-3
    cutoff: Annotated[float, Field(ge=0, le=1)] = 0.05

    def atoms_for(self, state: State, instrument: Instrument) -> Floats:
        return state["atoms"]

    def solver(self, state: State, sensing: Sensing) -> Solver:
        from prismless.solvers.interior_point import l1_ls
        from prismless.solvers.sparse import Lasso

        atoms = self.atoms_for(state, sensing.instrument)
        matrix = sensing.matrix @ atoms
        directions, gains, _ = np.linalg.svd(matrix, full_matrices=False)
        matrix, unit = directions.T @ matrix, np.linalg.norm(gains) / np.sqrt(atoms.shape[1]) or 1
        lasso = cache(lambda rank: Lasso(matrix[:rank]))

        def solve(batch: Batch) -> Estimate:
            noise = np.hypot(batch.noise, _MODEL_ERROR)
            ranks = (gains >= self.cutoff * noise[:, None] * gains[0]).sum(axis=1)
            ranks = -(-ranks // _ROW_STEP) * _ROW_STEP
            spectrum, converged = np.empty((len(batch), len(atoms))), np.empty(len(batch), dtype=bool)
            for rank in np.unique(ranks):
                rows = ranks == rank
                problem = batch.readings[rows] @ directions[:, :rank], self.penalty * unit * noise[rows]
                if self.algorithm == "exact":
                    found = lasso(rank)(*problem)
                else:
                    found = l1_ls(matrix[:rank], *problem, self.tolerance)
                spectrum[rows], converged[rows] = found.x @ atoms.T, found.criterion <= self.tolerance
            return Estimate(spectrum, converged)

        return solve

    def tune(self, state: State, trial: Trial) -> dict[str, Any]:
        exact = self.model_copy(update={"algorithm": "exact"})
        atoms = self.atoms_for(state, trial.sensing.instrument)
        return exact.search_knobs({"atoms": atoms}, trial)


class GaussianBasis(SparseRecovery):
    """The dictionary is Gaussians of several full `widths` at half maximum, in 350ths of the range."""

    widths: Annotated[tuple[PositiveFloat, ...], Field(min_length=1)] = (6, 11, 17, 25, 36, 50, 120)

    def atoms_for(self, state: State, instrument: Instrument) -> Floats:
        """Tuning puts the atoms in `state`, so that they are not built again for each penalty."""
        return state["atoms"] if "atoms" in state else line_shapes(instrument.axis, self.widths)


class LearnedBasis(SparseRecovery):
    """The dictionary is learned from the examples.

    atoms: how many to learn. By default there are as many as bands.
    sparsity: the L1 penalty while learning, on examples of unit norm.
    passes: how often learning goes through the examples. Its time is in proportion.
    """

    needs_spectra: ClassVar[bool] = True
    score_tolerance: ClassVar[float] = 0.1
    learner: Literal["mod", "ksvd", "odl"] = "odl"
    atoms: PositiveInt | None = None
    sparsity: PositiveFloat = 0.03
    passes: PositiveInt = 10

    def learn(self, training: Training) -> State:
        atoms = self.atoms or training.sensing.instrument.bands
        return learned_atoms(training, self.learner, atoms, self.sparsity, self.passes)


PRESETS = {
    "l1_gaussian1": Preset(
        GaussianBasis, "Lasso on Gaussians of seven widths", {"widths": (6, 11, 17, 25, 36, 80, 250)}
    ),
    "l1_gaussian2": Preset(GaussianBasis, "Lasso on Gaussians of seven widths, two of them narrower"),
    "l1_ksvd": Preset(LearnedBasis, "Lasso on a dictionary learned by K-SVD", {"learner": "ksvd"}),
    "l1_mod": Preset(LearnedBasis, "Lasso on a dictionary learned by optimal directions", {"learner": "mod"}),
    "l1_odl": Preset(LearnedBasis, "Lasso on a dictionary learned online", {"learner": "odl"}),
}
