"""The settings of training, which all networks share."""

from typing import ClassVar, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from prismless.methods.contract import Method

_LARGE_LIBRARY = 8000
NOISE_FACTORS = [2 ** (step / 2) for step in range(-4, 9)]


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
