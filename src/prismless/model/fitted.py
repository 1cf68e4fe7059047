"""What a fitted model stores: the method's settings, its learned state, and its tuned values."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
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


@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    """A method with what it has learned for an instrument.

    Attributes
    ----------
    name : str
        The name by which the method is found again.
    method : Method
        The settings as they were given, before tuning. `tuned_method` has those that are used.
    instrument : Instrument
        After any calibration from pairs.
    state : dict of str to array
        What the method has learned.
    reading_moment : (row, row) array
        The second moment of typical readings, from which unknown noise is estimated.
    levels : tuple of Level
        Each reading takes the level nearest its noise. If the noise is known, its level comes first.
    seed : int
    reading_scale : float
        The root mean square of the median example's whitened reading.
    examples, example_readings : array or None
        A few of the example spectra, and any real readings of them, on which an export is checked.
    """

    name: str
    method: Method
    instrument: Instrument
    state: State
    reading_moment: Floats
    levels: tuple[Level, ...] = ()
    seed: int = 0
    reading_scale: float = 1.0
    examples: Floats | None = None
    example_readings: Floats | None = None

    def __repr__(self) -> str:
        """The settings in use: first those that hold at every noise level, then those tuned for each."""
        tuned = {name for level in self.levels for name in level.settings}
        fixed = {name: value for name, value in self.method if name not in tuned}
        lines = [f"{type(self).__name__} of {self.name} for {self.instrument!r}"]
        if fixed:
            lines.append(f"settings: {_listed(fixed)}")
        for number in range(len(self.levels) if tuned else 0):
            settings = {name: value for name, value in self.tuned_method(number) if name in tuned}
            lines.append(f"tuned for {self._noise_served(number)}: {_listed(settings)}")
        return "\n  ".join(lines)

    def _noise_served(self, number: int) -> str:
        if len(self.levels) == 1 and math.isinf(self.levels[0].spread):
            return "any noise"
        stated_only = number > 0 and math.isfinite(self.levels[0].spread)
        snr_db = -20 * math.log10(self.levels[number].noise)
        return f"about {round(snr_db)} dB" + " (only with noise_std)" * stated_only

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


def _listed(settings: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value!r}"
        for name, value in settings.items()
    )
