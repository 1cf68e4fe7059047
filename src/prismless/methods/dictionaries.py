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
    @abstractmethod
    def atoms_for(self, state: State, instrument: Instrument) -> Floats | None:
        """The dictionary (band, atom), or None if the spectrum is solved for directly."""

    def represent(self, atoms: Floats, spectra: Floats) -> Floats:
        """The nearest spectra that the atoms can make under this method's constraint."""
        return spectra @ (atoms @ np.linalg.pinv(atoms, 1e-8))


def learned_atoms(training: Training, algorithm: Any, atoms: int, penalty: float, passes: int) -> State:
    """Examples are scaled to unit norm, so that faint ones count and `penalty` has no units."""
    from prismless.solvers.dictionary_learning import learn_dictionary

    assert training.spectra is not None
    spectra = unit_rows(np.random.default_rng(training.seed).permutation(training.spectra)[:_MOST_EXAMPLES])

    def progress(fraction: float) -> None:
        training.progress("learning a dictionary", fraction)

    return {"atoms": learn_dictionary(spectra, atoms, penalty, algorithm, passes, training.seed, progress).x}


def dictionary_of(model: FittedMethod) -> Floats | None:
    """A model's atoms (band, atom), as tuned for its lowest noise level; None if it has none."""
    method = model.tuned_method()
    return method.atoms_for(model.state, model.instrument) if isinstance(method, DictionaryMethod) else None


def representation_error(model: FittedMethod, spectra: ArrayLike) -> Floats:
    """The RMSE (sample,) with which the dictionary fits known spectra, under the method's constraint."""
    method, atoms = model.tuned_method(), dictionary_of(model)
    if atoms is None or not isinstance(method, DictionaryMethod):
        raise InputError(f"{type(method).__name__} has no dictionary")
    truth = spectra_on(model.instrument.axis, spectra)
    return rms(method.represent(atoms, truth) - truth)
