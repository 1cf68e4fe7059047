"""The methods of M. N. Larsen's "Summary of NMF-based reconstructions", which is "the post" below.

A spectrum is `W h` for a dictionary W. Each method minimises `|A W h - y|²` with a constraint and a penalty.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from prismless.arrays.types import Floats
from prismless.instruments.instrument import Instrument
from prismless.methods.atoms import black_bodies, not_thermal, resolution_elements, transmissions
from prismless.methods.contract import (
    TUNING_TOLERANCE,
    Batch,
    Estimate,
    Guess,
    Preset,
    Solver,
    State,
    Training,
    Trial,
)
from prismless.methods.dictionaries import DictionaryMethod, learned_atoms
from prismless.methods.sensing import Sensing
from prismless.solvers.differences import difference, second_difference
from prismless.solvers.gradient import (
    Projection,
    clip,
    compound_projection,
    early_stopping,
    projected_gradient,
)
from prismless.solvers.problem import TOLERANCE, Solution
from prismless.solvers.search import powers_of_ten

_BLACK_BODY_KELVIN = np.geomspace(250, 1000, 128)
# Under the compound constraint, this much ridge picks one of the many h that give the same spectrum.
_LEAST_RIDGE = 1e-11


class Nmf(DictionaryMethod):
    """A spectrum as a sum of fixed atoms.

    dictionary: the atoms. "tmm" is the channels' transmissions, "blackbody" Gaussians and Planck curves.
    constraint: h >= 0 ("coefficients"), W h >= 0 ("spectrum"), or none.
    penalty: `strength/2 |M h|²` ("smooth") or `strength/2 |h|²` ("ridge"), where A W has Frobenius norm 1.
    ends: "zero" is the post's M; "free" leaves out its first and last rows, which pull the ends to zero.
    width: that of the Gaussians, in units of the instrument's resolution.
    algorithm: "optimum" solves to a duality gap of 1e-6, and "rough" to 1%. "post" takes `steps` of the
        post's update rule.
    steps: with neither constraint nor penalty, stopping early is the only regulariser, so this is tuned.
    coupling: the λ of the post's compound scheme.
    """

    rows_at_once: ClassVar[int] = 1024
    knobs: ClassVar[Mapping[str, Sequence[Any]]] = {
        "strength": powers_of_ten(-11, 7),
        "steps": [round(steps) for steps in powers_of_ten(0, 14)],
        "ends": ["zero", "free"],
        "width": [2 ** (step / 2) for step in range(-6, 7)],
    }
    dictionary: Literal["none", "gaussian", "tmm", "blackbody"] = "none"
    constraint: Literal["coefficients", "spectrum", "none"] = "coefficients"
    penalty: Literal["none", "smooth", "ridge"] = "none"
    strength: NonNegativeFloat = 1e-4
    ends: Literal["zero", "free"] = "free"
    width: PositiveFloat = 1.0
    algorithm: Literal["optimum", "rough", "post"] = "optimum"
    steps: PositiveInt = 1000
    coupling: NonNegativeFloat = 10.0

    def unsuitable(self, instrument: Instrument) -> str | None:
        return not_thermal(instrument.axis) if self.dictionary == "blackbody" else None

    def atoms_for(self, state: State, instrument: Instrument) -> Floats | None:
        if self.dictionary == "none":
            return None
        if self.dictionary == "tmm":
            # A calibrated matrix dips below zero here and there. No sum of such rows need be non-negative.
            atoms = transmissions(instrument)
            return np.maximum(atoms, 0) if self.constraint == "spectrum" else atoms
        atoms = resolution_elements(instrument, self.width)
        if self.dictionary == "blackbody":
            return np.hstack([atoms, black_bodies(instrument.axis, _BLACK_BODY_KELVIN)])
        return atoms

    def solver(self, state: State, sensing: Sensing) -> Solver:
        return self._fitter(sensing.matrix, self.atoms_for(state, sensing.instrument))

    def represent(self, atoms: Floats, spectra: Floats) -> Floats:
        if self.constraint == "none":
            return super().represent(atoms, spectra)
        fit = self.model_copy(update={"penalty": "none"})._fitter(np.eye(len(atoms)), atoms)
        return fit(Batch(spectra, np.zeros(len(spectra)))).spectrum

    @property
    def free_knobs(self) -> dict[str, Sequence[Any]]:
        """Only those that have an effect with this dictionary, constraint and penalty."""
        relevant = {
            "strength": self.penalty != "none",
            "steps": self._stops_early,
            "ends": self.penalty == "smooth",
            "width": self.dictionary in ("gaussian", "blackbody"),
        }
        return {name: values for name, values in super().free_knobs.items() if relevant.get(name, True)}

    def tune(self, state: State, trial: Trial) -> dict[str, Any]:
        # Start with a strong penalty. Where it is weak, the constraint does the regularising, and the error
        # is too flat for a local search.
        smooth = 10 if self.dictionary == "tmm" else 1e4 * trial.fineness**4
        factor = 0.3 if self.penalty == "ridge" else smooth
        rough = self.model_copy(update={"algorithm": "rough"})
        return rough.search_knobs(state, trial, strength=Guess(factor, power=1), steps=Guess(3, power=-1))

    @property
    def _stops_early(self) -> bool:
        return self.constraint == self.penalty == "none"

    def _fitter(self, response: Floats, atoms: Floats | None) -> Solver:
        matrix = response if atoms is None else response @ atoms
        size = np.linalg.norm(matrix) or 1
        coefficients = self._coefficients(matrix / size, atoms)

        def solve(batch: Batch) -> Estimate:
            found = coefficients(batch.readings / size)
            return Estimate(found.x if atoms is None else found.x @ atoms.T, found.converged)

        return solve

    def _coefficients(self, matrix: Floats, atoms: Floats | None) -> Callable[[Floats], Solution]:
        if self._stops_early:
            return partial(_closed_form, early_stopping(matrix, self.steps))
        count, strength = matrix.shape[1], self.strength
        if atoms is not None and self.dictionary == "gaussian" and self.penalty == "smooth":
            strength *= (count / len(atoms)) ** 4  # M is a difference between bands, which may share an atom
        if self.constraint == "coefficients" and self.penalty != "none" and self.algorithm != "post":
            from prismless.solvers.banded import Banded, beats_active_set, difference_bands

            tolerance = TUNING_TOLERANCE if self.algorithm == "rough" else TOLERANCE
            if beats_active_set(matrix, tolerance):
                bands = difference_bands(count, 2 * (self.penalty == "smooth"), self.ends == "zero")
                return Banded(matrix, strength * bands, tolerance=tolerance)
        penalty = np.sqrt(strength) * self._roughness(count)
        bounds = None if self.constraint != "spectrum" else np.eye(count) if atoms is None else atoms
        if self.algorithm == "post":
            project: Projection | None = clip if self.constraint == "coefficients" else None
            if bounds is not None:
                project = compound_projection(bounds, self.coupling)
            rows = penalty if len(penalty) else np.zeros((1, count))
            return partial(
                projected_gradient, matrix, steps=self.steps, smoothness=1, project=project, M=rows
            )
        stacked = np.vstack([matrix, penalty])
        if self.constraint == "none":
            return partial(_closed_form, np.linalg.pinv(stacked)[:, : len(matrix)].T)

        from prismless.solvers.nonnegative import Compound, NonNegative

        if bounds is not None:
            return Compound(np.vstack([stacked, np.sqrt(_LEAST_RIDGE) * np.eye(count)]), bounds)
        return NonNegative(stacked)

    def _roughness(self, count: int) -> Floats:
        if self.penalty == "ridge":
            return np.eye(count)
        if self.penalty == "smooth" and self.ends == "zero":
            return second_difference(count)
        return difference(count, 2) if self.penalty == "smooth" and count > 2 else np.zeros((0, count))


def _closed_form(operator: Floats, readings: Floats) -> Solution:
    return Solution(readings @ operator, np.ones(len(readings), dtype=bool), np.zeros(len(readings)))


class LearnedNmf(Nmf):
    """The dictionary is a non-negative factor of the examples. The rest is as for `l1_odl`."""

    needs_spectra: ClassVar[bool] = True
    score_tolerance: ClassVar[float] = 0.1
    dictionary: Literal["learned"] = "learned"  # type: ignore[assignment]
    atoms: PositiveInt = 96
    sparsity: NonNegativeFloat = 0.01
    passes: PositiveInt = 10

    def learn(self, training: Training) -> State:
        return learned_atoms(training, "nmf", self.atoms, self.sparsity, self.passes)

    def atoms_for(self, state: State, instrument: Instrument) -> Floats:
        return state["atoms"]


def _preset(summary: str, dictionary: str, constraint: str, penalty: str) -> Preset:
    return Preset(Nmf, summary, {"dictionary": dictionary, "constraint": constraint, "penalty": penalty})


PRESETS = {
    "nnls": _preset("Non-negative least squares, with no penalty", "none", "coefficients", "none"),
    "nmf_direct": _preset("Smooth, non-negative least squares", "none", "coefficients", "smooth"),
    "nmf_gaussian": _preset("Non-negative sum of Gaussians", "gaussian", "coefficients", "none"),
    "nmf_gaussian_smooth": _preset(
        "Smooth, non-negative sum of Gaussians", "gaussian", "coefficients", "smooth"
    ),
    "nmf_gaussian_free": _preset("Any sum of Gaussians, stopped early", "gaussian", "none", "none"),
    "nmf_tmm": _preset("Non-negative sum of the channels' transmissions", "tmm", "coefficients", "none"),
    "nmf_tmm_smooth": _preset("Smooth, non-negative sum of transmissions", "tmm", "coefficients", "smooth"),
    "nmf_tmm_free": _preset("Any sum of transmissions, stopped early", "tmm", "none", "none"),
    "nmf_tmm_compound": _preset("Any sum of transmissions that is not negative", "tmm", "spectrum", "ridge"),
    "nmf_blackbody_compound": _preset(
        "Any sum of Gaussians and Planck curves that is not negative", "blackbody", "spectrum", "ridge"
    ),
    "nmf_learned": Preset(LearnedNmf, "Non-negative sum of atoms learned by NMF", {"penalty": "ridge"}),
}
