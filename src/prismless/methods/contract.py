"""The Method contract: what a reconstruction method is given, and what it returns.

Methods never meet units, backgrounds or offsets. The Model removes those, scales every reading to a
root mean square of 1, and scales the answer back.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from prismless.arrays.rows import rms, zeroed
from prismless.arrays.types import Flags, Floats
from prismless.instruments.instrument import Instrument
from prismless.methods.sensing import Sensing
from prismless.solvers.search import climb

# Readings are never taken to be cleaner than this (120 dB), so a penalty may scale with the noise.
NOISE_FLOOR = 1e-6
# Half the width of a 95% interval, in standard deviations.
Z_95 = 1.96

State = dict[str, NDArray[Any]]
"""What a method has learned: numeric arrays, which are saved as they are."""

Progress = Callable[[str, float], None]
"""Called with the name of a long step and the fraction of it that is done."""


def no_progress(step: str, fraction: float) -> None:
    """The Progress that shows nothing."""


@dataclass(frozen=True, eq=False)
class Batch:
    """Readings (sample, row) with a root mean square of 1 each.

    noise: (sample,) the expected standard deviation of the noise on a row, at least NOISE_FLOOR.
    noise_spread: the standard deviation of the logarithm of the true noise about that; inf if unknown.
    size: (sample,) what each reading was divided by, on the scale of `Training.readings`, if that is known.
    draws: how many draws from the posterior are wanted.
    """

    readings: Floats
    noise: Floats
    noise_spread: float = 0.0
    size: Floats | None = None
    draws: int = 0

    def __len__(self) -> int:
        return len(self.readings)

    def __getitem__(self, samples: Any) -> Batch:
        size = None if self.size is None else self.size[samples]
        return replace(self, readings=self.readings[samples], noise=self.noise[samples], size=size)


@dataclass(frozen=True, eq=False)
class Extra:
    """A further output (sample, *dims). `scales_with` names what it is proportional to, if anything."""

    values: NDArray[Any]
    dims: tuple[str, ...] = ()
    scales_with: str | None = None  # "spectrum" or "readings"
    units: str | None = None


@dataclass(frozen=True, eq=False)
class Estimate:
    """Spectra (sample, band), with a 95% interval and a flag for readings that fit badly, where known.

    draws: (sample, draw, band) from the posterior, if the batch asks for them and the method has one.
    """

    spectrum: Floats
    converged: Flags | bool = True
    lower: Floats | None = None
    upper: Floats | None = None
    misfit: Flags | None = None
    extras: Mapping[str, Extra] = field(default_factory=dict)
    draws: Floats | None = None

    def clipped(self) -> Estimate:
        """Cut at zero. Draws are left whole, since cutting them would bias every sum over bands."""
        curves = {name: getattr(self, name) for name in ("spectrum", "lower", "upper")}
        return replace(
            self, **{name: np.maximum(each, 0) for name, each in curves.items() if each is not None}
        )


Solver = Callable[[Batch], Estimate]
"""Reconstructs a batch. It is called from several threads, and no row may depend on the others."""


@dataclass(frozen=True, eq=False)
class Pairs:
    """Example spectra, each with its real reading if the user measured them. The set may be empty.

    `pairs[rows]` selects examples, and `pairs + others` joins two sets.

    Attributes
    ----------
    spectra : (sample, band) array
    groups : (sample,) integer array
        Equal for repeats of one material. Cross-validation must not split a group.
    readings : (sample, row) array or None
        The real readings, whitened as `Sensing.matrix` is and without their background.
    held_out_readings : (sample, row) array or None
        `readings` with the errors that the calibration makes on groups that it did not see. The matrix was
        fitted to `readings` and explains them too well, so judge a method that uses the matrix on these.
    """

    spectra: Floats
    groups: NDArray[np.intp]
    readings: Floats | None = None
    held_out_readings: Floats | None = None

    def __len__(self) -> int:
        return len(self.spectra)

    def __getitem__(self, rows: Any) -> Pairs:
        return Pairs(**{name: values[rows] for name, values in self._arrays().items()})

    def __add__(self, other: Pairs) -> Pairs:
        theirs = other._arrays()
        return Pairs(**{name: np.concatenate([own, theirs[name]]) for name, own in self._arrays().items()})

    def _arrays(self) -> dict[str, Any]:
        return {name: values for name, values in vars(self).items() if values is not None}


@dataclass(frozen=True, eq=False)
class Training:
    """What `Method.learn` is given. All spectra share one scale, at which the median reading has size 1.

    Most methods need only `sensing`, `seed` and the arrays `spectra`, `readings` and `validation`.

    Attributes
    ----------
    sensing : Sensing
        The instrument, as a matrix with white noise.
    train_set : Pairs
        The examples to learn from. It is empty if the user has none.
    validation_set : Pairs
        The examples that are held out for tuning. It is empty if there are too few groups to split.
    fallback_spectra : (sample, band) array
        What to validate on if `validation_set` is empty: the user's own validation spectra, or generic ones.
    scored : (band,) boolean array
        The bands on which errors count.
    reading_scale : float
        The size, in the device's units, of a reading of size 1.
    seed : int
        The source of all randomness.
    device : str
        Where torch trains, such as "cpu" or "cuda".
    progress : callable
        Takes the name of a long step and the fraction of it that is done.
    """

    sensing: Sensing
    train_set: Pairs
    validation_set: Pairs
    fallback_spectra: Floats
    scored: Flags
    reading_scale: float = 1.0
    seed: int = 0
    device: str = "cpu"
    progress: Progress = no_progress

    @property
    def spectra(self) -> Floats | None:
        """The spectra (sample, band) to learn from, or None if there are none."""
        return self.train_set.spectra if len(self.train_set) else None

    @property
    def readings(self) -> Floats | None:
        """The real readings (sample, row) of `spectra`, or None if the user has none."""
        return self.train_set.readings if len(self.train_set) else None

    @property
    def validation(self) -> Floats:
        """The spectra (sample, band) to validate on. There always are some."""
        return self.validation_set.spectra if len(self.validation_set) else self.fallback_spectra

    @cached_property
    def all_pairs(self) -> Pairs:
        """The training and validation sets together, for cross-validation and for `Method.absorb`."""
        return self.train_set + self.validation_set


@dataclass(frozen=True, eq=False)
class Trial:
    """Validation pairs at one noise level, scaled like any batch.

    weight: (sample,) undoes that scaling, up to a common factor.
    scored: (band,) the bands on which errors count.
    clip: whether spectra will be cut at zero.
    previous: the settings tuned for the next noisier level, if any, where a search may start.
    """

    sensing: Sensing
    batch: Batch
    truth: Floats
    weight: Floats
    scored: Flags
    clip: bool = False
    previous: Mapping[str, Any] = field(default_factory=dict)

    def errors(self, spectrum: Floats) -> Floats:
        """Each sample's RMSE. A non-finite spectrum counts as zeros."""
        spectrum = np.maximum(zeroed(spectrum), 0 if self.clip else -np.inf)
        return self.weight * rms((spectrum - self.truth)[:, self.scored])

    def error(self, spectrum: Floats) -> float:
        return float(self.errors(spectrum).mean())

    @property
    def distinct(self) -> int:
        """How many different spectra there are: a few are repeated with other noise."""
        return len(np.unique((self.truth / rms(self.truth)[:, None]).round(6), axis=0))


class Method(BaseModel):
    """A way to reconstruct spectra. Its fields are its settings.

    needs_spectra: it cannot work without example spectra.
    estimates_noise: it finds the noise of each reading itself, so one tuning serves all noise levels.
    learns_from_readings: it uses real readings in place of the matrix, so it is tuned on those themselves.
    decides_sign: it has its own rule for negative values, so `clip` is not tuned.
    score_tolerance: the relative change of its error that `prismless compare` puts down to rounding.
    rows_at_once: the largest batch that its solver gets. Quick methods need more, or threads wait on Python.
    knobs: for each setting that is tuned for a noise level, its values in order, the default among them.
        A setting that a preset or the user gives is not tuned.
    clip: a setting of every method: cut spectra at zero.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    needs_spectra: ClassVar[bool] = False
    estimates_noise: ClassVar[bool] = False
    learns_from_readings: ClassVar[bool] = False
    decides_sign: ClassVar[bool] = False
    score_tolerance: ClassVar[float] = 0.02
    rows_at_once: ClassVar[int] = 256
    knobs: ClassVar[Mapping[str, Sequence[Any]]] = {}

    clip: bool = False

    @property
    def free_knobs(self) -> dict[str, Sequence[Any]]:
        """The knobs that are left to tuning."""
        return {name: values for name, values in self.knobs.items() if name not in self.model_fields_set}

    def unsuitable(self, instrument: Instrument) -> str | None:
        """Why the method has no meaning on this instrument, if so."""
        return None

    def learn(self, training: Training) -> State:
        """Everything that does not depend on the noise level."""
        return {}

    @abstractmethod
    def solver(self, state: State, sensing: Sensing) -> Solver:
        """Do the work that all readings share. `sensing` has fewer rows than in training if masked."""

    def prepared(self, state: State, sensing: Sensing) -> Solver:
        """The solver, with `clip` applied."""
        solve = self.solver(state, sensing)
        return (lambda batch: solve(batch).clipped()) if self.clip else solve

    def tune(self, state: State, trial: Trial) -> dict[str, Any]:
        """The settings to use at the trial's noise level."""

        def error(settings: dict[str, Any]) -> float:
            return trial.error(
                self.model_copy(update=settings).solver(state, trial.sensing)(trial.batch).spectrum
            )

        return climb(error, self.free_knobs, {name: getattr(self, name) for name in self.free_knobs})

    def absorb(self, state: State, training: Training) -> State:
        """The state once tuning no longer needs the validation spectra held out."""
        return state


class LinearMethod(Method):
    """A method that is one matrix at a given noise level, which lets cubes run at the speed of BLAS."""

    @abstractmethod
    def operator(self, state: State, sensing: Sensing, noise: float) -> Floats:
        """The (row, band) matrix that turns readings into spectra."""


@dataclass(frozen=True)
class Preset:
    """A named method: a class, the settings that make the variant, and one line that describes it."""

    method: type[Method]
    summary: str
    settings: Mapping[str, Any] = field(default_factory=dict)
