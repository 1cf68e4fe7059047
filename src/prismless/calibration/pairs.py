"""Reference spectra with their readings: checked, weighted and divided into folds."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from prismless.arrays.groups import Numbers, deal
from prismless.arrays.rows import rms
from prismless.arrays.types import Flags, Floats
from prismless.instruments.response_curve import ResponseCurve

_FOLDS = 8
# Of the median reading. Below about this, a reading's error no longer falls with its size.
_ERROR_FLOOR = 0.7


@dataclass(frozen=True, eq=False)
class Pairs:
    """Spectra and their readings, after the Sensor.

    Attributes
    ----------
    spectra : (pair, band)
    readings : (pair, channel)
        Linear, at unit exposure, and on top of `dark`.
    groups : (pair,)
        0, 1, 2, ... Pairs of one material or lamp share a number.
    offset
        Whether each reading has an unknown constant added to all its channels.
    dark : (channel,)
    exposure : (pair, 1)
        The factor that was divided out of each reading.
    clipped : (pair, channel)
    """

    spectra: Floats
    readings: Floats
    groups: Numbers
    offset: bool
    dark: Floats
    exposure: Floats
    clipped: Flags

    def __getitem__(self, rows: Flags) -> Pairs:
        arrays = ("spectra", "readings", "exposure", "clipped")
        groups = np.unique(self.groups[rows], return_inverse=True)[1]
        return replace(self, groups=groups, **{name: getattr(self, name)[rows] for name in arrays})

    @property
    def group_count(self) -> int:
        return int(self.groups.max()) + 1

    @property
    def counts(self) -> Floats:
        """(pair, channel) above the dark level, at each reading's own exposure."""
        return (self.readings - self.dark) * self.exposure

    @property
    def dark_factor(self) -> Floats:
        """(pair, 1) the factor on a fitted constant. Only several exposures show that it is a dark level."""
        return 1 / self.exposure if np.ptp(self.exposure) else np.ones_like(self.exposure)

    def through(self, curve: ResponseCurve | None) -> Pairs:
        """The pairs with `curve` applied to their readings."""
        if curve is None:
            return self
        return replace(self, readings=self.dark + curve.linear(self.counts) / self.exposure)

    def visible(self, values: Floats) -> Floats:
        """`values` (..., pair, channel) without clipped ones, and without what an offset could explain."""
        valid = ~self.clipped
        values = values * valid
        if self.offset:
            values -= valid * values.sum(axis=-1, keepdims=True) / valid.sum(axis=-1, keepdims=True)
        return values

    @cached_property
    def weights(self) -> Floats:
        """(pair,) one over each pair's expected error, which has a floor and grows with the counts."""
        size = rms(self.visible(self.counts))
        return self.exposure[:, 0] / np.hypot(size, _ERROR_FLOOR * np.median(size[size > 0]))

    def residuals(self, matrix: Floats) -> Floats:
        """What can be seen of the misfit of a response that has its background as a last column."""
        return self.visible(self.readings - self.spectra @ matrix[:, :-1].T - matrix[:, -1])

    def error(self, residuals: Floats) -> float:
        """The mean weighted size of residuals (pair, channel), relative to that of the readings."""
        size = self.weights @ rms(self.visible(self.readings - self.dark))
        return float(self.weights @ rms(self.visible(residuals)) / size)

    def channel_errors(self, residuals: Floats) -> list[float]:
        """Each channel's weighted root mean square residual, relative to a typical reading."""
        size = rms((self.visible(self.readings - self.dark).T * self.weights).ravel())
        return (rms(self.visible(residuals).T * self.weights) / size).tolist()

    @cached_property
    def levels(self) -> Numbers:
        """(pair,) like `groups`, but one light gets a new number whenever its counts fall by a fifth."""
        brightness = np.log(rms(self.counts) + np.finfo(float).tiny)
        steps = (brightness.max() - brightness) // np.log(1.25)
        return np.unique(np.column_stack([self.groups, steps]), axis=0, return_inverse=True)[1]


def folds_of(groups: Numbers) -> list[Flags]:
    """The pairs that each fold holds out: whole groups, dealt in order of size."""
    fold = deal(groups, _FOLDS)
    return [fold == number for number in np.unique(fold)]
