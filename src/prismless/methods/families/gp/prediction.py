"""What `gp` and `auto` make of a batch, and its calibration into a result."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from prismless.arrays.types import Flags, Floats
from prismless.calibration.record import Record
from prismless.methods import intervals
from prismless.methods.contract import Z_95, Batch, Estimate, Extra, Method, State, Trial

# With no SNR stated, the noise found may be an error of the matrix, most of which passes for light. This many
# times the noise is allowed for that, where no examples say what the light should be.
_UNSEEN_ERROR = 2.0


@dataclass(frozen=True, eq=False)
class Prediction:
    """Arrays with a first axis of samples, before the interval, the draws and the flag are calibrated.

    deviations: (sample, draw, band) draws less the spectrum.
    noise: the level found. stated_noise: what the matrix's stated error adds. residual: what is unexplained.
    evidence: the reading's log density. typicality: that for each row, before the prior adapts.
    unlike: the probability that the spectrum is not of the examples' kind.
    """

    spectrum: Floats
    std: Floats
    deviations: Floats
    noise: Floats
    stated_noise: Floats
    residual: Floats
    evidence: Floats
    typicality: Floats
    unlike: Floats
    converged: Flags
    misfit: Flags
    extras: dict[str, Floats] = field(default_factory=dict)

    def __getitem__(self, samples: Any) -> Self:
        extras = {name: values[samples] for name, values in self.extras.items()}
        return replace(
            self, **{name: values[samples] for name, values in self._arrays().items()}, extras=extras
        )

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        def join(arrays: list[dict[str, Any]]) -> dict[str, Any]:
            return {name: np.concatenate([each[name] for each in arrays]) for name in arrays[0]}

        return cls(**join([part._arrays() for part in parts]), extras=join([part.extras for part in parts]))

    def _arrays(self) -> dict[str, Any]:
        return {name: values for name, values in vars(self).items() if name != "extras"}

    def scaled(self, size: Floats) -> Self:
        """For readings that are `size` times as large."""
        names = ("spectrum", "std", "deviations", "noise", "stated_noise")
        return replace(self, **{name: (getattr(self, name).T * size).T for name in names})


class Bayesian(Method):
    """The settings that `gp` and `auto` share.

    steps: the most times that the prior adapts to a reading. bump_weight: that of bumps beside examples.
    nonnegative: keep spectra above zero, unless the examples go below it.
    calibration_error: the relative error of each entry of the response, if it is known.
    interval_scale, brightness_error, unseen_error, draw_scale: set by tuning, for the interval and the draws.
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
    unseen_error: NonNegativeFloat = 0.0
    draw_scale: PositiveFloat | None = None
    least_typicality: float = -1e9

    def keeps_nonnegative(self, state: State) -> bool:
        """Whether spectra stay above zero. `clip=False` asks for signed spectra, as it does of any method."""
        unclipped = "clip" in self.model_fields_set and not self.clip
        return self.nonnegative and not unclipped and not state["signed"]

    def estimate(self, prediction: Prediction, batch: Batch, floor: float) -> Estimate:
        """The prediction with its calibrated interval, whose lower end is cut at `floor`, draws and flag."""
        half_width, draws = self.interval_scale * self._std(prediction), None
        if batch.draws:
            brightness = 1 + self._brightness(prediction)[:, None] * batch.normal("brightness", 1)
            widening = (self.draw_scale or self.interval_scale) / Z_95
            draws = brightness * prediction.spectrum[:, None] + widening * prediction.deviations
        shares = {"relative_noise": prediction.noise, "residual": prediction.residual} | prediction.extras
        return Estimate(
            prediction.spectrum,
            prediction.converged,
            np.maximum(prediction.spectrum - half_width, floor),
            prediction.spectrum + half_width,
            prediction.misfit | (prediction.typicality < self.least_typicality),
            {"noise_std": Extra(prediction.noise, scales_with="readings")}
            | {name: Extra(values) for name, values in shares.items()},
            draws,
            floor,
        )

    def calibration(self, prediction: Prediction, trial: Trial, distinct: float) -> dict[str, Any]:
        """The settings that fit `prediction`, which has draws, to the trial's errors.

        distinct: how many real spectra the trial is worth; 0 if it has generic ones in their place.
        """
        unseen = _UNSEEN_ERROR if not distinct and np.isinf(trial.batch.noise_spread) else 0.0
        shape, brightness = intervals.shape_and_brightness(
            trial, prediction.spectrum, prediction.deviations, distinct
        )
        found = {"draw_scale": shape, "brightness_error": brightness, "unseen_error": unseen}
        found = {name: value for name, value in found.items() if name not in self.model_fields_set}
        std = self.model_copy(update=found)._std(prediction)
        found["interval_scale"] = intervals.interval_scale(trial, prediction.spectrum, std, distinct)
        found["least_typicality"] = intervals.least_typicality(prediction.typicality, distinct)
        if (instrument := trial.sensing.instrument).calibration:
            # All the pairs share this error, so the trial cannot show it.
            found["brightness_error"] = float(np.hypot(brightness, Record.of(instrument).unit_error))
        return {name: value for name, value in found.items() if name not in self.model_fields_set}

    def _std(self, prediction: Prediction) -> Floats:
        return np.hypot(prediction.std, self._brightness(prediction) * prediction.spectrum)

    def _brightness(self, prediction: Prediction) -> Floats:
        """(sample, 1): the relative error that a spectrum has beyond its posterior's."""
        return np.hypot(self.brightness_error, self.unseen_error * prediction.noise)[:, None]
