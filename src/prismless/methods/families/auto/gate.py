"""The gate of `auto`: weights for its experts, as a softmax of what they report about a reading."""

import numpy as np

from prismless.arrays.types import Floats
from prismless.methods.contract import State

_RIDGE = 3e-4


def logits(gate: State, clues: Floats) -> Floats:
    """(sample, expert). Clues are held to the range seen in training, so that nothing is extrapolated."""
    return _standardised(gate, clues) @ gate["slopes"]


def softmax(scores: Floats) -> Floats:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def fit_gate(clues: Floats, errors: Floats) -> State:
    """The gate with the least mean RMSE, for the experts' weighted errors (sample, expert, band)."""
    gate = {
        "low": clues.min(axis=0),
        "high": clues.max(axis=0),
        "centre": clues.mean(axis=0),
        "spread": clues.std(axis=0) + 1e-3,
    }
    return gate | {
        "slopes": best_slopes(_standardised(gate, clues), np.zeros(errors.shape[:2]), errors, _RIDGE)
    }


def best_slopes(inputs: Floats, start: Floats, errors: Floats, ridge: float) -> Floats:
    """The (input, expert) slopes, added to the logits `start`, that minimise the blend's log mean RMSE."""
    from scipy.optimize import minimize

    products = errors @ errors.transpose(0, 2, 1)
    shape = (inputs.shape[1], errors.shape[1])

    def loss(flat: Floats) -> tuple[float, Floats]:
        weights = softmax(start + inputs @ flat.reshape(shape))
        pull = (products @ weights[..., None])[..., 0]
        squared = np.sum(weights * pull, axis=1, keepdims=True) + 1e-300
        total = np.sqrt(squared).sum()
        gradient = inputs.T @ (weights * (pull - squared) / np.sqrt(squared)) / total
        return np.log(total) + ridge * flat @ flat, gradient.ravel() + 2 * ridge * flat

    options = {"ftol": 1e-14, "gtol": 1e-9, "maxiter": 500}
    return minimize(loss, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options=options).x.reshape(
        shape
    )


def _standardised(gate: State, clues: Floats) -> Floats:
    scaled = (np.clip(clues, gate["low"], gate["high"]) - gate["centre"]) / gate["spread"]
    return np.column_stack([np.ones(len(clues)), scaled])
