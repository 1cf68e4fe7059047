"""95% intervals on a mean, for values that come in few and unequal groups."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

# With four groups, a method that is no better leads in all of them one time in sixteen.
TOO_FEW_GROUPS = 4
# Hall's cubic has a flat part, where a little skewness would triple the width and gain hardly any coverage.
_MOST_FOR_SKEW = 2


class Interval(NamedTuple):
    """`low` and `high` are NaN where the groups are too few."""

    mean: float
    low: float
    high: float

    def named(self, name: str) -> dict[str, float]:
        return {name: self.mean, f"{name}_low": self.low, f"{name}_high": self.high}


class Groups:
    """Values of one group may resemble each other, so only whole groups count as independent.

    labels: each value's group. weights: each value's share of the mean; equal by default.
    """

    def __init__(self, labels: ArrayLike, weights: Any = None) -> None:
        distinct, self._member = np.unique(labels, return_inverse=True)
        weights = np.ones(len(self._member)) if weights is None else weights
        self._weights = weights / np.sum(weights)
        self._shares = np.bincount(self._member, self._weights)
        self.count = len(distinct)
        # Kish's effective number. One group with most of the weight brings it near 1.
        self.effective = round(1 / float(np.sum(self._shares**2)), 6)

    def interval(self, values: ArrayLike, positive: bool = False) -> Interval:
        """The weighted mean with its 95% interval.

        The standard error is the jackknife's, with one group left out at a time. For G groups, each with
        the share w of the weight and the weighted sum r of deviations from the mean, its square is
        (G - 1) / G · Σ (r / (1 - w))². It is multiplied by Student's t for the effective number of groups.
        On the side of a long tail, that factor grows by the transformation of Hall (1992).
        tests/benchmark/test_intervals.py shows the coverage that this gives.

        positive: whether no value can be negative, as with errors. The upper limit is then one on the
            logarithm of the mean, which allows for large errors that a small sample has missed.
        """
        values = np.asarray(values, float)
        mean = float(self._weights @ values)
        if self.effective <= TOO_FEW_GROUPS or not np.isfinite(mean):
            return Interval(mean, np.nan, np.nan)
        deviations = np.bincount(self._member, self._weights * (values - mean))
        if not (size := np.abs(deviations).max()):
            return Interval(mean, mean, mean)
        deviations = deviations / size
        standard_error = size * np.sqrt((1 - 1 / self.count) * np.sum((deviations / (1 - self._shares)) ** 2))
        skewness = np.sum(deviations**3) / np.sum(deviations**2) ** 1.5
        t = stdtrit(self.effective - 1, 0.975)
        factors = [_hall(t, skewness), -_hall(-t, skewness)]
        below, above = standard_error * np.clip(factors, t, _MOST_FOR_SKEW * t)
        if positive:
            return Interval(mean, max(mean - below, 0), mean * np.exp(above / mean))
        return Interval(mean, mean - below, mean + above)


def _hall(quantile: float, skewness: float) -> float:
    """The T that solves T + s T²/3 + s² T³/27 + s/6 = quantile, where s is the skewness of the mean."""
    shifted = quantile - skewness / 6
    root = np.cbrt(1 + skewness * shifted)
    return 3 * shifted / (root**2 + root + 1)
