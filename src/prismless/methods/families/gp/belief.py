"""What `gp` and `auto` make of a batch, and its calibration into a result."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from prismless.arrays.types import Flags, Floats
from prismless.methods.contract import Z_95, Estimate, Extra, Method, Trial
from prismless.methods.families.gp import intervals

# Enough to give the spread of an integral to about 15%.
CALIBRATION_DRAWS = 24


@dataclass(frozen=True, eq=False)
class Belief:
    """Arrays with a first axis of samples, before the interval, the draws and the flag are calibrated.

    deviations: (sample, draw, band) draws less the spectrum.
    noise: the level found. stated_noise: what the matrix's stated error adds. residual: what is unexplained.
    evidence: the reading's log density. typicality: that for each row, before the prior adapts.
    """

    spectrum: Floats
    std: Floats
    deviations: Floats
    noise: Floats
    stated_noise: Floats
    residual: Floats
    evidence: Floats
    typicality: Floats
    converged: Flags
    misfit: Flags
    extras: dict[str, Floats] = field(default_factory=dict)

    @classmethod
    def joined(cls, parts: list[Self], order: Any) -> Self:
        def join(arrays: list[Floats]) -> Any:
            return np.concatenate(arrays)[order]

        names = [each.name for each in fields(cls) if each.name != "extras"]
        return cls(
            **{name: join([getattr(part, name) for part in parts]) for name in names},
            extras={name: join([part.extras[name] for part in parts]) for name in parts[0].extras},
        )

    def scaled(self, size: Floats) -> Self:
        """For readings that are `size` times as large."""
        names = ("spectrum", "std", "deviations", "noise", "stated_noise")
        return replace(self, **{name: (getattr(self, name).T * size).T for name in names})


class Bayesian(Method):
    """The settings that `gp` and `auto` share.

    steps: the most times that the prior adapts to a reading. bump_weight: that of bumps beside examples.
    nonnegative: keep spectra above zero, unless the examples go below it.
    calibration_error: the relative error of each entry of the response, if it is known.
    interval_scale, brightness_error, draw_scale: set by tuning, for the interval and the draws.
    least_typicality: set by tuning, for the misfit flag.
    """

    estimates_noise: ClassVar[bool] = True
    decides_sign: ClassVar[bool] = True
    steps: NonNegativeInt = 12
    bump_weight: PositiveFloat = 0.7
    nonnegative: bool = True
    calibration_error: float = Field(default=0.0, ge=0, le=1)
    interval_scale: PositiveFloat = Z_95
    brightness_error: NonNegativeFloat = 0.0
    draw_scale: PositiveFloat | None = None
    least_typicality: float = -1e9

    def estimate(self, belief: Belief, floor: float) -> Estimate:
        half_width, draws = self.interval_scale * self._std(belief), None
        if count := belief.deviations.shape[1]:
            brightness = 1 + self.brightness_error * np.random.default_rng(2).standard_normal((count, 1))
            widening = (self.draw_scale or self.interval_scale) / Z_95
            draws = brightness * belief.spectrum[:, None] + widening * belief.deviations
        shares = {"relative_noise": belief.noise, "residual": belief.residual} | belief.extras
        return Estimate(
            belief.spectrum,
            belief.converged,
            np.maximum(belief.spectrum - half_width, floor),
            belief.spectrum + half_width,
            belief.misfit | (belief.typicality < self.least_typicality),
            {"noise_std": Extra(belief.noise, scales_with="readings")}
            | {name: Extra(values) for name, values in shares.items()},
            draws,
        )

    def calibration(self, belief: Belief, trial: Trial, distinct: float | None = None) -> dict[str, Any]:
        """The settings that fit `belief`, which has draws, to the trial's errors."""
        distinct = distinct or trial.distinct
        shape, brightness = intervals.shape_and_brightness(
            trial, belief.spectrum, belief.deviations, distinct
        )
        found = {"draw_scale": shape, "brightness_error": brightness}
        found = {name: value for name, value in found.items() if name not in self.model_fields_set}
        std = self.model_copy(update=found)._std(belief)
        found["interval_scale"] = intervals.interval_scale(trial, belief.spectrum, std, distinct)
        found["least_typicality"] = intervals.least_typicality(belief.typicality, distinct)
        return {name: value for name, value in found.items() if name not in self.model_fields_set}

    def _std(self, belief: Belief) -> Floats:
        return np.hypot(belief.std, self.brightness_error * belief.spectrum)
