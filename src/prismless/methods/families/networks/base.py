"""What all network methods share without importing torch: their settings, and filling in masked readings."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from prismless.arrays.types import Floats
from prismless.methods.contract import Batch, Method
from prismless.solvers.ridge import Ridge

_LARGE_LIBRARY = 8000
NOISE_FACTORS = [2 ** (step / 2) for step in range(-4, 9)]
# A direction that is read with ten times the usual noise counts as masked.
_LEAST_GAIN = 0.1


class TrainedMethod(Method):
    """A method whose weights are trained by gradient.

    epochs: passes over the examples, which sets the effort. By default a small library gets more of them.
    shift: each example is moved by up to this many bands.
    mixing: the fraction of examples to which a part of another is added.
    """

    needs_spectra: ClassVar[bool] = True
    score_tolerance: ClassVar[float] = 0.1
    epochs_for_large_library: ClassVar[int]

    epochs: PositiveInt | None = None
    batch_size: PositiveInt = 128
    optimizer: Literal["soap", "adam"] = "soap"
    learning_rate: PositiveFloat = 3e-3
    weight_decay: float = Field(default=0.01, ge=0, le=1)
    shift: NonNegativeInt = 8
    mixing: float = Field(default=0.3, ge=0, le=1)

    def epochs_for(self, examples: int) -> int:
        """By default, eight times the examples take four times as long."""
        return self.epochs or round(self.epochs_for_large_library * (_LARGE_LIBRARY / examples) ** (1 / 3))


class Completion:
    """Fills in the part of a reading that is masked or too noisy, since a network needs all of it.

    It is called with `whole readings @ known.T`. What is weak or missing there gets its linear MMSE estimate.

    moment: the second moment of whole readings.
    unknown: the projector on the directions that count as masked.
    """

    def __init__(self, moment: Floats, known: Floats) -> None:
        left, gains, right = np.linalg.svd(known, full_matrices=False)
        whole, clear = np.eye(len(moment)), right[gains > _LEAST_GAIN]
        self._known = (left * gains / np.maximum(gains, 1) ** 2) @ right
        self._rest = Ridge.of(known @ moment @ known.T, known @ moment @ (whole - known.T @ self._known))
        self.unknown = whole - clear.T @ clear

    def __call__(self, batch: Batch) -> Floats:
        return batch.readings @ self._known + self._rest(batch.readings, batch.noise)
