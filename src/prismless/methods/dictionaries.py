"""Methods that write a spectrum as a sum of atoms, and what can be asked of their dictionaries."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from prismless.arrays.resample import spectra_on
from prismless.arrays.rows import rms, unit_rows
from prismless.arrays.types import Floats
from prismless.errors import InputError
from prismless.instruments.instrument import Instrument
from prismless.methods.contract import Method, State, Training

_MOST_EXAMPLES = 8000


class FittedMethod(Protocol):
    """What is needed here of a Model."""

    @property
    def state(self) -> State: ...
    @property
    def instrument(self) -> Instrument: ...
    def tuned_method(self) -> Method: ...


class DictionaryMethod(Method):
    """A method whose spectrum is a weighted sum of atoms. The benchmark's report draws its dictionary."""

    @abstractmethod
    def atoms_for(self, state: State, instrument: Instrument) -> Floats | None:
        """The dictionary (band, atom), or None if the spectrum is solved for directly."""

    def represent(self, atoms: Floats, spectra: Floats) -> Floats:
        """The nearest spectra that the atoms can make under this method's constraint."""
        return spectra @ (atoms @ np.linalg.pinv(atoms, 1e-8))


def learned_atoms(training: Training, algorithm: Any, atoms: int, penalty: float, passes: int) -> State:
    """Learn `atoms`. Examples get unit norm, so that faint ones count and `penalty` has no units."""
    from prismless.solvers.dictionary_learning import learn_dictionary

    assert training.spectra is not None
    spectra = unit_rows(np.random.default_rng(training.seed).permutation(training.spectra)[:_MOST_EXAMPLES])

    def progress(fraction: float) -> None:
        training.progress("learning a dictionary", fraction)

    return {"atoms": learn_dictionary(spectra, atoms, penalty, algorithm, passes, training.seed, progress).x}


def dictionary_of(model: FittedMethod) -> Floats | None:
    """The dictionary of a fitted model.

    Parameters
    ----------
    model : Model

    Returns
    -------
    (band, atom) array or None
        The atoms as tuned for its first noise level, or None if the method has no dictionary.
    """
    method = model.tuned_method()
    return method.atoms_for(model.state, model.instrument) if isinstance(method, DictionaryMethod) else None


def representation_error(model: FittedMethod, spectra: ArrayLike) -> Floats:
    """How closely a model's dictionary can fit known spectra, under the method's own constraint.

    Parameters
    ----------
    model : Model
    spectra : (sample, band) array

    Returns
    -------
    (sample,) array
        The RMSE of each best fit.
    """
    method, atoms = model.tuned_method(), dictionary_of(model)
    if atoms is None or not isinstance(method, DictionaryMethod):
        raise InputError(f"{type(method).__name__} has no dictionary")
    truth = spectra_on(model.instrument.axis, spectra)
    return rms(method.represent(atoms, truth) - truth)
