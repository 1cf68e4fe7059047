"""The training loop of all networks, with its augmentation, optimiser steps and learning curves."""

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from torch import Tensor

from prismless.arrays.rows import evenly
from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Floats
from prismless.methods.contract import State, Training
from prismless.methods.families.networks.base import TrainedMethod
from prismless.methods.families.networks.network import Network
from prismless.solvers.soap import Soap

_CHECKS = 25
_CHECKED_SPECTRA = 512
_CHECKED_TRAINING_SPECTRA = 128
_SNAPSHOTS = 6
_WARM_UP = 0.03
_LARGEST_GRADIENT = 2.0  # times the running mean of its norm


def train(network: Network, method: TrainedMethod, training: Training) -> State:
    """The weights at the check with the least validation error, and the learning curves."""
    assert training.spectra is not None
    count, rng = len(training.spectra), named_rng(training.seed, "training")
    bands = training.sensing.matrix.shape[1]
    augment = Augmenter(training.spectra, method.shift, method.mixing, rng)
    descent = _Descent(list(network.weights.values()), method)
    history = _History(network, training.spectra, training.validation, bands)
    epochs = method.epochs_for(count)
    checks = np.unique(np.linspace(0, epochs, _CHECKS + 1).round().astype(int))
    history.check(0)
    seen = 0
    for epoch, passes in zip(checks[1:], np.diff(checks), strict=True):
        order = np.concatenate([rng.permutation(count) for _ in range(passes)])
        network.train()
        for chosen in np.array_split(order, -(-len(order) // method.batch_size)):
            examples = network.tensor(augment(chosen))
            with torch.enable_grad():
                loss = network.loss(network.recover(examples, rng) - examples[:, :bands])
            descent.step(loss, done=(seen + len(chosen) / 2) / (epochs * count))
            seen += len(chosen)
        history.check(epoch)
        training.progress("training", epoch / epochs)
    return history.state()


class _Descent:
    """Steps with clipped gradients, at a rate that rises briefly and then falls in a line to zero."""

    def __init__(self, weights: list[Tensor], method: TrainedMethod) -> None:
        self._optimizers = [Soap(each, method.optimizer == "soap", method.weight_decay) for each in weights]
        self._weights = [each.requires_grad_() for each in weights]
        self._rate = method.learning_rate
        self._usual_norm = 0.0

    def step(self, loss: Tensor, done: float) -> None:
        gradients = torch.autograd.grad(loss, self._weights, materialize_grads=True)
        norm = float(torch.nn.utils.get_total_norm(gradients))
        if not 0 < norm < np.inf:
            return
        usual = self._usual_norm or norm
        clipped = min(norm, _LARGEST_GRADIENT * usual)
        self._usual_norm = 0.9 * usual + 0.1 * clipped
        rate = self._rate * min(done / _WARM_UP, 1 - done)
        for optimizer, gradient in zip(self._optimizers, gradients, strict=True):
            optimizer.step(gradient * (clipped / norm), rate)


class _History:
    """Errors as training goes on, on the scale where a validation spectrum's mean peak is 1."""

    def __init__(self, network: Network, spectra: Floats, validation: Floats, bands: int) -> None:
        self._network, self._bands = network, bands
        self._train = network.tensor(spectra[evenly(len(spectra), _CHECKED_TRAINING_SPECTRA, down=True)])
        self._validation = network.tensor(validation[evenly(len(validation), _CHECKED_SPECTRA, down=True)])
        self._peak = np.abs(validation[:, :bands]).max(axis=1).mean()
        self._checks: list[tuple[int, float, float, Floats]] = []
        self._best: State = {}
        self._least = np.inf

    @torch.no_grad()
    def check(self, epoch: int) -> None:
        train, _ = self._evaluate(self._train)
        validation, example = self._evaluate(self._validation)
        self._checks.append((epoch, train, validation, example))
        if validation < self._least or not self._best:
            self._least = validation
            weights = self._network.weights.state_dict()
            self._best = {name.replace("/", "."): each.cpu().numpy().copy() for name, each in weights.items()}

    def state(self) -> State:
        epoch, train, validation, examples = map(np.array, zip(*self._checks, strict=True))
        # Most of the change comes early.
        shown = np.unique(np.geomspace(1, len(epoch), _SNAPSHOTS).round().astype(int)) - 1
        return self._best | {
            "history.epoch": epoch,
            "history.train_rmse": train,
            "history.validation_rmse": validation,
            "history.snapshots": examples[shown],
            "history.snapshot_epoch": epoch[shown],
            "history.truth": self._validation[0, : self._bands].cpu().numpy() / self._peak,
        }

    def _evaluate(self, spectra: Tensor) -> tuple[float, Floats]:
        recovered = self._network.eval().recover(spectra, named_rng("the same noise at every check"))
        score = float(self._network.score(recovered - spectra[:, : self._bands]))
        return score / self._peak, recovered[0].cpu().numpy() / self._peak


class Augmenter:
    """Shifts spectra by up to `shift` bands, and adds a part of another to the fraction `mixing` of them."""

    def __init__(self, spectra: Floats, shift: int, mixing: float, rng: np.random.Generator) -> None:
        padded = np.pad(spectra.astype(np.float32), ((0, 0), (shift, shift)), mode="edge")
        self._shifted = sliding_window_view(padded, spectra.shape[1], axis=1)
        self._peaks = np.abs(spectra).max(axis=1, keepdims=True)
        self._mixing, self._rng = mixing, rng

    def __call__(self, chosen: NDArray[np.intp]) -> Floats:
        """A variation of each chosen spectrum, on that spectrum's scale."""
        rng, (count, shifts, _) = self._rng, self._shifted.shape
        spectra = self._shifted[chosen, rng.integers(shifts, size=len(chosen))]
        mixed = np.flatnonzero(rng.random(len(chosen)) < self._mixing)
        others, peaks = rng.integers(count, size=len(mixed)), self._peaks[chosen[mixed]]
        parts = rng.random((len(mixed), 1)) * peaks / self._peaks[others]
        sums = spectra[mixed] + parts * self._shifted[others, rng.integers(shifts, size=len(mixed))]
        spectra[mixed] = sums * peaks / np.maximum(np.abs(sums).max(axis=1, keepdims=True), peaks)
        return spectra
