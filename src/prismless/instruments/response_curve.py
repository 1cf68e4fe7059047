"""The response curve of a sensor whose counts are not in proportion to the light."""

import numpy as np
from numpy.polynomial import Polynomial
from pydantic import BaseModel, ConfigDict, PositiveFloat

from prismless.arrays.types import Floats

# Each step shrinks the error by the curve's departure from a straight line, which is well under a half.
_INVERSION_STEPS = 60


class ResponseCurve(BaseModel):
    """`linear = counts * (1 + terms[0] * u + terms[1] * u**2 + ...)`, with `u = counts / full_scale`.

    Counts are those above the dark level. The curve was measured from 0 to `full_scale`. Beyond those it
    follows its tangents, since a polynomial would run away.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    terms: tuple[float, ...]
    full_scale: PositiveFloat

    def linear(self, counts: Floats) -> Floats:
        """The counts that a linear sensor would give."""
        return counts * self._correction(counts) + self._beyond(counts)

    def counts(self, linear: Floats) -> Floats:
        """The inverse of `linear`."""
        counts = linear
        for _ in range(_INVERSION_STEPS):
            counts = (linear - self._beyond(counts)) / self._correction(counts)
        return counts

    def _correction(self, counts: Floats) -> Floats:
        return Polynomial((1, *self.terms))(np.clip(counts / self.full_scale, 0, 1))

    def _beyond(self, counts: Floats) -> Floats:
        return np.maximum(counts - self.full_scale, 0) * Polynomial((1, *self.terms)).deriv()(1)
