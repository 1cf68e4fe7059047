"""check_method passes a sound method, and names the fault of each broken one."""

import threading
import time
from typing import ClassVar

import numpy as np
import pytest
from pydantic import PrivateAttr

import prismless as pl
from prismless.methods import ContractError, Estimate, Method, check_method, registry
from prismless.solvers.nonnegative import NonNegative
from prismless.solvers.problem import Solution


class Sound(Method):
    knobs: ClassVar = {"weight": [1e-6, 1e-4, 1e-2]}
    weight: float = 1e-4

    def solver(self, state, sensing):
        A = sensing.matrix
        inverse = np.linalg.solve(A @ A.T + self.weight * np.eye(len(A)), A)
        return lambda batch: self.answer(batch.readings @ inverse, batch)

    def answer(self, x, batch):
        return Estimate(x)


def answering(function):
    return {"answer": lambda self, x, batch: function(x, batch)}


def learning(function):
    return {"learn": lambda self, training: function(training)}


def returns_the_mean_example(self, state, sensing):
    return lambda batch: Estimate(np.tile(state["mean"], (len(batch), 1)))


def keeps_the_unmasked_matrix(self, state, sensing):
    return lambda batch: Estimate(batch.readings @ state["inverse"])


def pads_masked_readings(self, state, sensing):
    return lambda batch: Estimate(batch.readings @ state["inverse"][: len(sensing.matrix)])


def overwrites_the_readings(x, batch):
    batch.readings[:] = 0
    return Estimate(x)


SCRATCH = {}


def shares_a_work_array(x, batch):
    SCRATCH["x"] = x
    if threading.current_thread() is not threading.main_thread():
        time.sleep(0.05)
    return Estimate(SCRATCH["x"])


INVERSE = learning(lambda training: {"inverse": np.linalg.pinv(training.sensing.matrix, 1e-2).T})
UNSEEDED = np.random.default_rng(0)
FAULTS = {
    "ignores the shape": (
        learning(lambda training: {"mean": training.validation.mean(axis=0)})
        | {"solver": returns_the_mean_example},
        "do not follow the readings",
    ),
    "wrong scale": (answering(lambda x, batch: Estimate(2 * x)), "do not follow the readings"),
    "mirrored": (answering(lambda x, batch: Estimate(x[:, ::-1])), "do not follow the readings"),
    "NaN": (answering(lambda x, batch: Estimate(x * np.nan)), "NaN"),
    "bare array": (answering(lambda x, batch: x) | {"knobs": {}}, "must return an Estimate"),
    "transposed": (answering(lambda x, batch: Estimate(x.T)) | {"knobs": {}}, r"shape \(8, 40\)"),
    "swapped bounds": (answering(lambda x, batch: Estimate(x, lower=x + 1, upper=x)), "`lower` is above"),
    "rows mix": (answering(lambda x, batch: Estimate(0.99 * x + 0.01 * x.mean(axis=0))), "other readings"),
    "one noise for all": (answering(lambda x, batch: Estimate(x * (1 - batch.noise[0]))), "other readings"),
    "random answers": (
        answering(lambda x, batch: Estimate(x * UNSEEDED.normal(1, 0.01, x.shape))) | {"knobs": {}},
        "the second time",
    ),
    "random state": (learning(lambda training: {"a": UNSEEDED.random(3)}), "training.seed"),
    "list in the state": (learning(lambda training: {"a": [1, 2]}), "cannot be saved: 'a' is list"),
    "complex state": (learning(lambda training: {"a": np.ones(2, complex)}), "cannot be saved"),
    "slash in a name": (learning(lambda training: {"a/b": np.ones(2)}), "cannot be saved"),
    "no state": (learning(lambda training: None), "must return a dict"),
    "NumPy setting": ({"tune": lambda *_: {"weight": np.float32(1e-4)}}, "plain Python values"),
    "unknown setting": ({"tune": lambda *_: {"wieght": 1e-4}}, "'wieght', which is not a field"),
    "unknown knob": ({"knobs": {"wieght": [1.0]}}, "'wieght', which is not a field"),
    "crashes if masked": (INVERSE | {"solver": keeps_the_unmasked_matrix}, "masked channel: .*ValueError"),
    "wrong if masked": (INVERSE | {"solver": pads_masked_readings}, "masked channel: .*do not follow"),
    "undeclared need": (learning(lambda training: {"a": training.spectra.mean(axis=0)}), "needs_spectra"),
    "changes the batch": (answering(overwrites_the_readings) | {"knobs": {}}, "changes the batch"),
    "changes the examples": (learning(lambda training: training.spectra.sort() or {}), "work on a copy"),
    "not thread safe": (answering(shares_a_work_array), "several threads"),
}


def test_a_sound_method_passes_on_any_instrument():
    check_method(Sound)
    check_method(
        Sound(), pl.Instrument(np.random.default_rng(0).random((9, 30)), wavelength=np.arange(400, 430))
    )


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named(fault):
    members, message = FAULTS[fault]
    with pytest.raises(ContractError, match=message):
        check_method(type("Broken", (Sound,), {"__module__": __name__, **members}))


def test_what_is_learned_must_be_in_the_state():
    class Forgetful(Sound):
        _inverse = PrivateAttr(None)

        def learn(self, training):
            self._inverse = np.linalg.pinv(training.sensing.matrix, 1e-2).T
            return {}

        def solver(self, state, sensing):
            return lambda batch: Estimate(batch.readings @ self._inverse)

    with pytest.raises(ContractError, match="with example spectra: the method raised"):
        check_method(Forgetful())


def test_zeros_from_nnls_fail(monkeypatch):
    def zeros(self, targets):
        return Solution(np.zeros((len(targets), 40)), np.ones(len(targets), bool), np.zeros(len(targets)))

    monkeypatch.setattr(NonNegative, "__call__", zeros)
    with pytest.raises(ContractError, match="only zeros"):
        check_method(registry.create("nnls"))


def test_an_unsuitable_instrument_is_not_the_methods_fault():
    visible = pl.Instrument(np.eye(30), wavelength=np.arange(400, 430))
    with pytest.raises(pl.InputError, match="suits the method"):
        check_method(registry.create("planck"), visible)
