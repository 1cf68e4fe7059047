"""The training loop of all networks, with its loss, optimiser steps and learning curves."""

import numpy as np
import torch
from torch import Tensor

from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Floats
from prismless.methods.contract import Pairs, State, Training
from prismless.methods.families.networks.network import Network, row_rms
from prismless.methods.families.networks.recipe import Draw, Recipe, TrainingData
from prismless.solvers.soap import Soap

_CHECKS = 25
_CHECKED_SPECTRA = 512
_CHECKED_TRAINING_SPECTRA = 128
_SNAPSHOTS = 6
_WARM_UP = 0.03
_LARGEST_GRADIENT = 2.0  # times the running mean of its norm
_NOISE_GROUPS = 4
# Errors in bands that are not scored are often large and cannot be helped, so they count for less.
_UNSCORED_WEIGHT = 0.3


def train(network: Network, recipe: Recipe, data: TrainingData, training: Training, epochs: int) -> State:
    """The weights at the check with the least validation error, and the learning curves."""
    count, rng = data.count, named_rng(training.seed, "training")
    descent = _Descent(list(network.weights.values()), recipe)
    objective = _Objective(network, recipe, data, training)
    history = _History(objective, data, training)
    checks = np.unique(np.linspace(0, epochs, _CHECKS + 1).round().astype(int))
    history.check(0)
    seen = 0
    for epoch, passes in zip(checks[1:], np.diff(checks), strict=True):
        order = rng.permuted(np.tile(np.arange(count), (passes, 1)), axis=1).ravel()
        network.train()
        for chosen in np.array_split(order, -(-len(order) // recipe.batch_size)):
            with torch.enable_grad():
                loss = objective.loss(*objective.recover(data.draw(chosen, rng), rng))
            descent.step(loss, done=(seen + len(chosen) / 2) / (epochs * count))
            seen += len(chosen)
        history.check(epoch)
        training.progress("training", epoch / epochs)
    return history.state()


class _Objective:
    """Runs a network on drawn spectra, and judges its answers."""

    def __init__(self, network: Network, recipe: Recipe, data: TrainingData, training: Training) -> None:
        self.network, self._noisy, self._matrix = network, recipe.noisy, network.tensor(data.matrix)
        self._band_weights = network.tensor(np.where(training.scored, 1, _UNSCORED_WEIGHT))
        self._groups = 1 if data.pairs else _NOISE_GROUPS

    def recover(self, draw: Draw, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """The reconstructions and the true spectra."""
        spectra, errors, noise = map(self.network.tensor, draw)
        return self.network.recover(spectra @ self._matrix.T + errors, noise, rng), spectra

    def loss(self, found: Tensor, truth: Tensor) -> Tensor:
        """The mean over noise levels of log(mean relative error), or without noise the mean square error.

        The logarithm makes a gain of 1% count the same at every level. A Draw's rows are in order of noise.
        """
        if not self._noisy:
            return (found - truth).square().mean()
        relative = row_rms((found - truth) * self._band_weights) / row_rms(truth * self._band_weights)
        groups = relative.tensor_split(min(self._groups, len(truth)))
        return torch.stack([group.mean() for group in groups]).log().mean()

    def score(self, found: Tensor, truth: Tensor) -> float:
        """The relative error by which the best weights are chosen."""
        if self._noisy:
            return float(self.loss(found, truth).exp())
        return float(row_rms(found - truth).mean()) / float(truth.abs().amax(dim=1).mean())


class _Descent:
    """Steps with clipped gradients, at a rate that rises briefly and then falls in a line to zero."""

    def __init__(self, weights: list[Tensor], recipe: Recipe) -> None:
        self._optimizers = [Soap(each, recipe.optimizer == "soap", recipe.weight_decay) for each in weights]
        self._weights = [each.requires_grad_() for each in weights]
        self._rate = recipe.learning_rate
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
    """The errors as training goes on, and the best weights so far."""

    def __init__(self, objective: _Objective, data: TrainingData, training: Training) -> None:
        self._network, self._objective = objective.network, objective
        held = training.validation_set or Pairs(training.validation, np.arange(len(training.validation)))
        self._train = data.for_checks(training.train_set, _CHECKED_TRAINING_SPECTRA)
        self._validation = data.for_checks(held, _CHECKED_SPECTRA)
        self._peak = np.abs(self._validation.spectra).max(axis=1).mean()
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
            "history.truth": self._validation.spectra[0] / self._peak,
        }

    def _evaluate(self, draw: Draw) -> tuple[float, Floats]:
        self._network.eval()
        found, truth = self._objective.recover(draw, named_rng("no dropout in checks"))
        return self._objective.score(found, truth), found[0].cpu().numpy() / self._peak
