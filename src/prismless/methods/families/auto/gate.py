"""The gate of `auto`: the experts' weights, as a softmax of what is known about a reading.

    weights = softmax(intercept + standardised features @ slopes)

This is the gate of a mixture of experts (Jacobs, Jordan, Nowlan and Hinton, 1991). It is fitted to give the
blended spectrum the least mean RMSE, with a ridge penalty.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from prismless.arrays.types import Floats
from prismless.methods.contract import State

Features = dict[str, Floats]
"""One value for each reading, by name. NaN, or a name left out, stands for the mean in training."""


@dataclass(frozen=True, eq=False)
class Gate:
    """ranges: each feature's (lowest, highest, mean, spread) in training. slopes: (feature, expert)."""

    names: list[str]
    ranges: Floats
    intercept: Floats
    slopes: Floats

    @classmethod
    def fitted(
        cls,
        features: Features,
        errors: Floats,
        ridge: float,
        intercept_ridge: float,
        start: Floats | float = 0.0,
    ) -> Self:
        """The gate with the least mean RMSE, for the experts' weighted errors (sample, expert, band).

        start: the intercept that `intercept_ridge` draws it to.
        """
        values = np.column_stack(list(features.values()))
        ranges = np.array([each(values, axis=0) for each in (np.min, np.max, np.mean, np.std)])
        ranges[-1] += 1e-3
        inputs = np.column_stack([np.ones(len(values)), _standardised(values, ranges)])
        ridges = np.append(intercept_ridge, np.full(len(features), ridge))
        slopes = best_slopes(inputs, start, errors, ridges)
        return cls(list(features), ranges, start + slopes[0], slopes[1:])

    @classmethod
    def of(cls, state: State) -> Self:
        names = sorted(state.keys() - {"intercept"})
        columns = np.column_stack([state[name] for name in names])
        return cls(names, columns[:4], state["intercept"], columns[4:].T)

    def state(self) -> State:
        columns = np.column_stack([self.ranges.T, self.slopes])
        return {"intercept": self.intercept} | dict(zip(self.names, columns, strict=True))

    def logits(self, features: Features) -> Floats:
        """(sample, expert)."""
        unknown = np.full(len(next(iter(features.values()))), np.nan)
        values = np.array([features.get(name, unknown) for name in self.names]).T
        return self.intercept + _standardised(values, self.ranges) @ self.slopes


def compressed(log_evidence: Floats) -> Floats:
    """A difference of log evidence as a feature: linear until it is decisive, and logarithmic beyond."""
    return np.arcsinh(log_evidence / 5)


def log_share(part: Floats, whole: Floats | float = 1.0) -> Floats:
    """A size as a feature. Below a ten-thousandth of the whole, differences tell the gate nothing."""
    return np.log(part / (whole + 1e-9) + 1e-4)


def softmax(scores: Floats) -> Floats:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def best_slopes(inputs: Floats, start: Floats | float, errors: Floats, ridges: Floats) -> Floats:
    """The (input, expert) slopes, added to the logits `start`, that minimise the blend's log mean RMSE."""
    from scipy.optimize import minimize

    products = errors @ errors.transpose(0, 2, 1)
    shape = (inputs.shape[1], errors.shape[1])
    penalty = np.repeat(ridges, shape[1])

    def loss(flat: Floats) -> tuple[float, Floats]:
        weights = softmax(start + inputs @ flat.reshape(shape))
        overlap = (products @ weights[..., None])[..., 0]
        squared = np.sum(weights * overlap, axis=1, keepdims=True) + 1e-300
        total = np.sqrt(squared).sum()
        gradient = inputs.T @ (weights * (overlap - squared) / np.sqrt(squared)) / total
        return np.log(total) + penalty @ flat**2, gradient.ravel() + 2 * penalty * flat

    options = {"ftol": 1e-12, "gtol": 1e-7, "maxiter": 500}
    found = minimize(loss, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options=options)
    return found.x.reshape(shape)


def _standardised(values: Floats, ranges: Floats) -> Floats:
    """Held to the range seen in training, so that nothing is extrapolated."""
    low, high, mean, spread = ranges
    return np.where(np.isnan(values), 0, (values.clip(low, high) - mean) / spread)
