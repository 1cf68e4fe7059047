"""A plain network from readings to spectra, trained on real pairs or on simulated ones."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Floats
from prismless.methods.contract import (
    NOISE_FLOOR,
    Batch,
    Estimate,
    Pairs,
    Preset,
    Solver,
    State,
    Training,
    Trial,
)
from prismless.methods.families.networks.base import NOISE_FACTORS, Completion, TrainedMethod
from prismless.methods.families.regression import Regression, at_known_sizes, size_range
from prismless.methods.sensing import Sensing


class Mlp(TrainedMethod):
    """A multilayer perceptron that corrects the best linear estimate.

    units: the widths of the hidden layers.
    matrix_error: the relative error of each entry of the matrix in simulated readings.
    noise_factor: the network is told this multiple of the noise.
    """

    learns_from_readings: ClassVar[bool] = True
    epochs_for_large_library: ClassVar[int] = 40
    knobs: ClassVar[Mapping[str, Sequence[Any]]] = {"noise_factor": NOISE_FACTORS}

    learning_rate: PositiveFloat = 0.02
    shift: NonNegativeInt = 2
    units: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = (128, 128)
    matrix_error: NonNegativeFloat = 0.003
    noise_factor: PositiveFloat = 1.0

    def learn(self, training: Training) -> State:
        if training.readings is None:
            return self._train(training, {"matrix": training.sensing.matrix})
        pairs, linear = training.all_pairs, Regression(whitening=0.0, intercept=True)
        assert pairs.readings is not None
        ridge = linear.cross_validate(pairs, training.seed)["ridge"]
        variance = ridge * pairs.readings.var(axis=0).sum() / len(pairs)
        noise = np.sqrt(variance + NOISE_FLOOR**2)
        return self._train(training, {"noise": noise, "sizes": size_range(pairs.readings)})

    def absorb(self, state: State, training: Training) -> State:
        """Real pairs are few, so the network is trained again on them all, for the epochs that did best."""
        if training.readings is None:
            return state
        best = state["history.epoch"][state["history.validation_rmse"].argmin()]
        everything = replace(training, train_set=training.all_pairs)
        again = self.model_copy(update={"epochs": max(int(best), 1)})._train(everything, state)
        return again | {name: values for name, values in state.items() if name.startswith("history.")}

    def tune(self, state: State, trial: Trial) -> dict[str, Any]:
        return {} if "noise" in state else super().tune(state, trial)

    def _train(self, training: Training, state: State) -> State:
        import torch

        from prismless.methods.families.networks import perceptron
        from prismless.methods.families.networks.training import train

        spectra, method, kind = training.spectra, self, perceptron.Perceptron
        assert spectra is not None
        if training.readings is None:
            readings = spectra @ state["matrix"].T
        else:
            readings, kind = _with_constant(training.readings), perceptron.PairedPerceptron
            held = training.validation_set or training.train_set
            training = replace(
                training, train_set=_side_by_side(training.train_set), validation_set=_side_by_side(held)
            )
            # Real pairs cannot be shifted, and their sums hide whatever is not linear in the device.
            method = self.model_copy(update={"shift": 0, "mixing": 0.0})
        state = state | perceptron.initial_state(
            readings, spectra, self.units, named_rng(training.seed, "weights")
        )
        network = kind(state, torch.float32, training.device)
        network.matrix_error = self.matrix_error
        return state | train(network, method, training)

    def solver(self, state: State, sensing: Sensing) -> Solver:
        from prismless.methods.families.networks.perceptron import Perceptron

        network, real, known = Perceptron(state), "sizes" in state, state["directions"]
        if sensing.kept is not None:
            known = np.vstack([sensing.kept @ known[: len(known) - real], known[len(known) - real :]])
        complete = Completion(np.diag(state["variances"]), known)

        def solve(batch: Batch) -> Estimate:
            def predict(readings: Floats) -> Floats:
                noise = self.noise_factor * (np.full(len(batch), state["noise"]) if real else batch.noise)
                whole = complete(Batch(_with_constant(readings) if real else readings, noise))
                return network(network.tensor(whole), network.tensor(noise[:, None])).numpy()

            return Estimate(at_known_sizes(predict, batch, state.get("sizes", np.ones(2))))

        return solve


def _side_by_side(pairs: Pairs) -> Pairs:
    """Each spectrum with its reading appended, so that the training loop shuffles the two together."""
    assert pairs.readings is not None
    return Pairs(np.hstack([pairs.spectra, _with_constant(pairs.readings)]), pairs.groups)


def _with_constant(readings: Floats) -> Floats:
    """The network scales with its input. A constant among the readings lets it see their real size."""
    return np.pad(readings, ((0, 0), (0, 1)), constant_values=readings.shape[1] ** 0.5)


PRESETS = {"mlp": Preset(Mlp, "A plain network, trained on real pairs or with noise on readings and matrix")}
