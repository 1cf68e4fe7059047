"""What fitting leaves: everything that is stored, and nothing that runs."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from prismless.arrays.types import Floats
from prismless.instruments.instrument import Instrument
from prismless.methods.contract import Method, State
from prismless.methods.sensing import Sensing


@dataclass(frozen=True)
class Level:
    """The settings tuned for one noise level. `noise` and `spread` are those of a Batch."""

    noise: float
    spread: float
    settings: Mapping[str, Any]


def read_levels(text: str) -> tuple[Level, ...]:
    return tuple(Level(**level) for level in json.loads(text))


@dataclass(frozen=True, eq=False)
class Fitted:
    """A method with what it has learned for an instrument.

    reading_moment: the second moment of typical readings, from which unknown noise is estimated.
    levels: each reading takes the one nearest its noise. If the noise is known, its level comes first.
    reading_scale: the root mean square of the median example's whitened reading.
    examples, example_readings: a few of the example spectra, and any real readings of them.
    """

    name: str
    method: Method
    instrument: Instrument
    state: State = field(repr=False)
    reading_moment: Floats = field(repr=False)
    levels: tuple[Level, ...] = field(default=(), repr=False)
    seed: int = 0
    reading_scale: float = 1.0
    examples: Floats | None = field(default=None, repr=False)
    example_readings: Floats | None = field(default=None, repr=False)

    @cached_property
    def sensing(self) -> Sensing:
        return Sensing.of(self.instrument)

    @property
    def learned_from_spectra(self) -> bool:
        """Whether errors on the training spectra would flatter this model."""
        return bool(self.state)

    def tuned_method(self, level: int = 0) -> Method:
        """The method with the settings of one of its levels."""
        return self.method.model_copy(update=self.levels[level].settings) if self.levels else self.method
