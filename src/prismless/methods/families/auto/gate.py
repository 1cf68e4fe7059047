"""The gate of `auto`: weights for its experts, as a softmax of what they report about a reading."""

import numpy as np

from prismless.arrays.types import Floats
from prismless.methods.contract import State


def logits(gate: State, features: Floats) -> Floats:
    """(sample, expert). Features are held to the range seen in training, so that nothing is extrapolated."""
    return _standardised(gate, features) @ gate["slopes"]


def softmax(scores: Floats) -> Floats:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def fit_gate(features: Floats, errors: Floats, ridge: float, intercept_ridge: float) -> State:
    """The gate with the least mean RMSE, for the experts' weighted errors (sample, expert, band)."""
    gate = {
        "low": features.min(axis=0),
        "high": features.max(axis=0),
        "centre": features.mean(axis=0),
        "spread": features.std(axis=0) + 1e-3,
    }
    ridges = np.append(intercept_ridge, np.full(features.shape[1], ridge))
    return gate | {
        "slopes": best_slopes(_standardised(gate, features), np.zeros(errors.shape[:2]), errors, ridges)
    }


def best_slopes(inputs: Floats, start: Floats, errors: Floats, ridges: Floats) -> Floats:
    """The (input, expert) slopes, added to the logits `start`, that minimise the blend's log mean RMSE."""
    from scipy.optimize import minimize

    products = errors @ errors.transpose(0, 2, 1)
    shape = (inputs.shape[1], errors.shape[1])

    penalty = np.repeat(ridges, shape[1])

    def loss(flat: Floats) -> tuple[float, Floats]:
        weights = softmax(start + inputs @ flat.reshape(shape))
        pull = (products @ weights[..., None])[..., 0]
        squared = np.sum(weights * pull, axis=1, keepdims=True) + 1e-300
        total = np.sqrt(squared).sum()
        gradient = inputs.T @ (weights * (pull - squared) / np.sqrt(squared)) / total
        return np.log(total) + penalty @ flat**2, gradient.ravel() + 2 * penalty * flat

    options = {"ftol": 1e-12, "gtol": 1e-7, "maxiter": 500}
    return minimize(loss, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options=options).x.reshape(
        shape
    )


def _standardised(gate: State, features: Floats) -> Floats:
    # A gate of format 1 had one more feature, at the end. It is taken to be at its mean.
    features = np.column_stack([features, np.tile(gate["centre"][features.shape[1] :], (len(features), 1))])
    scaled = (np.clip(features, gate["low"], gate["high"]) - gate["centre"]) / gate["spread"]
    return np.column_stack([np.ones(len(features)), scaled])
