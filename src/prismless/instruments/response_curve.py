"""The response curve of a sensor whose counts are not in proportion to the light."""

import numpy as np
from numpy.polynomial import Polynomial
from pydantic import BaseModel, ConfigDict, PositiveFloat

from prismless.arrays.types import Floats

# Between this many points, a straight line follows a usual curve to about a part in a hundred million.
_GRID_POINTS = 2049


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
        grid = np.linspace(0, self.full_scale, _GRID_POINTS)
        known = self.linear(grid)
        within = np.minimum(linear, known[-1])
        beyond = (linear - within) / self.slope(grid[-1])
        return within / np.interp(within, known, self._correction(grid)) + beyond

    def slope(self, counts: Floats) -> Floats:
        """The derivative of `linear`."""
        return Polynomial((0, 1, *self.terms)).deriv()(np.clip(counts / self.full_scale, 0, 1))

    @property
    def rises(self) -> bool:
        return bool(self.slope(np.linspace(0, self.full_scale, _GRID_POINTS)).min() > 0)

    def after(self, first: "ResponseCurve | None") -> "ResponseCurve":
        """The curve that comes closest to applying `first`, and then this one."""
        if first is None:
            return self
        full_scale = max(first.full_scale, float(first.counts(np.array(self.full_scale))))
        places = np.linspace(0, 1, _GRID_POINTS)[1:]
        excess = self.linear(first.linear(places * full_scale)) / (places * full_scale) - 1
        powers = places[:, None] ** np.arange(1, len(self.terms) + 1)
        return ResponseCurve(terms=tuple(np.linalg.lstsq(powers, excess)[0]), full_scale=full_scale)

    def above(self, level: float) -> tuple["ResponseCurve", float]:
        """The curve for counts above `level`, and this curve's slope there, by which it is divided."""
        shifted = Polynomial((0, 1, *self.terms))(Polynomial((level / self.full_scale, 1)))
        _, slope, *terms = np.pad(shifted.coef, (0, len(self.terms) + 2 - len(shifted.coef)))
        return ResponseCurve(terms=tuple(terms / slope), full_scale=self.full_scale), float(slope)

    def _correction(self, counts: Floats) -> Floats:
        return Polynomial((1, *self.terms))(np.clip(counts / self.full_scale, 0, 1))

    def _beyond(self, counts: Floats) -> Floats:
        return np.maximum(counts - self.full_scale, 0) * Polynomial((1, *self.terms)).deriv()(1)
