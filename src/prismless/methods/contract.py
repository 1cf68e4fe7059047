"""The Method contract: what a reconstruction method is given, and what it returns.

A method solves `reading = matrix @ spectrum + white noise`. It never meets units, backgrounds or offsets. The
Model removes those, scales every reading to a root mean square of 1, and scales the answer back.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from prismless.arrays.rows import evenly, rms, zeroed
from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Flags, Floats
from prismless.instruments.instrument import Instrument
from prismless.methods.sensing import Sensing
from prismless.solvers.search import climb_by_racing, nearest

# Readings are never taken to be cleaner than this (120 dB), so a penalty may scale with the noise.
NOISE_FLOOR = 1e-6
# Half the width of a 95% interval, in standard deviations.
Z_95 = 1.96
# The relative duality gap at which a solver may stop in tuning: its errors are then those of the optimum.
TUNING_TOLERANCE = 1e-2
# The search tries settings on at most this many readings, a few at a time, to drop poor settings early.
_SEARCHED_READINGS = 96
_READINGS_A_ROUND = 12

State = dict[str, NDArray[Any]]
"""What a method has learned: numeric arrays, which are saved as they are."""

Progress = Callable[[str, float], None]
"""Called with the name of a long step and the fraction of it that is done."""


def no_progress(step: str, fraction: float) -> None:
    """The Progress that shows nothing."""


@dataclass(frozen=True, eq=False)
class Batch:
    """Readings to reconstruct. `batch[rows]` selects some of them.

    Attributes
    ----------
    readings : (sample, row) array
        Each has a root mean square of 1.
    noise : (sample,) array
        The expected standard deviation of the noise on a row, at least NOISE_FLOOR.
    noise_spread : float
        How uncertain `noise` is, as the standard deviation of its logarithm. Infinite if no level was stated.
    size : (sample,) array or None
        What each reading was divided by, on the scale of `Training.readings`.
    draws : int
        How many draws from each posterior are wanted.
    seeds : (sample,) integer array or None
        One for each reading, if draws are wanted. They follow from the readings' values, so that the draws of
        different readings are independent, and those of one reading do not depend on its batch.
    """

    readings: Floats
    noise: Floats
    noise_spread: float = 0.0
    size: Floats | None = None
    draws: int = 0
    seeds: NDArray[np.uint64] | None = None

    def __post_init__(self) -> None:
        if self.draws and self.seeds is None:
            # The last digits of a reading depend on its batch, through the order of sums.
            rounded = np.rint(self.readings * 2**20).astype("<i8")
            seeds = [named_rng(row.tobytes()).integers(2**63) for row in rounded]
            object.__setattr__(self, "seeds", np.array(seeds, np.uint64))

    def __len__(self) -> int:
        return len(self.readings)

    def __getitem__(self, samples: Any) -> Batch:
        arrays = {name: getattr(self, name) for name in ("readings", "noise", "size", "seeds")}
        return replace(self, **{name: each[samples] for name, each in arrays.items() if each is not None})

    def generators(self, *purpose: object) -> Iterator[np.random.Generator]:
        """A source of random numbers for each reading's draws. Different purposes get independent ones."""
        assert self.seeds is not None, "the batch asks for no draws"
        for seed in self.seeds:
            yield named_rng(seed, *purpose)

    def normal(self, purpose: str, count: int) -> Floats:
        """(sample, draw, count) standard normal numbers from `generators`."""
        return np.array([rng.standard_normal((self.draws, count)) for rng in self.generators(purpose)])


@dataclass(frozen=True, eq=False)
class Extra:
    """A further output of a method, such as a temperature, which the result holds under its own name.

    Attributes
    ----------
    values : (sample, ...) array
    dims : tuple of str
        The names of the dimensions after the first.
    scales_with : {"spectrum", "readings"} or None
        What the values are proportional to, so that the Model scales them back too.
    units : str or None
    """

    values: NDArray[Any]
    dims: tuple[str, ...] = ()
    scales_with: str | None = None
    units: str | None = None


@dataclass(frozen=True, eq=False)
class Estimate:
    """What a solver returns for a batch. Only `spectrum` is required.

    Attributes
    ----------
    spectrum : (sample, band) array
    converged : (sample,) boolean array or bool
        False where the solver failed or stopped early.
    lower, upper : (sample, band) array or None
        A 95% interval.
    misfit : (sample,) boolean array or None
        True where no plausible spectrum explains the reading.
    extras : dict of str to Extra
    draws : (sample, draw, band) array or None
        Draws from the posterior, if the batch asks for them and the method has one.
    floor : float
        The least value that `lower` may have, which the Model keeps to when it widens the interval.
    """

    spectrum: Floats
    converged: Flags | bool = True
    lower: Floats | None = None
    upper: Floats | None = None
    misfit: Flags | None = None
    extras: Mapping[str, Extra] = field(default_factory=dict)
    draws: Floats | None = None
    floor: float = -np.inf

    def clipped(self) -> Estimate:
        """Cut at zero. Draws are left whole, since cutting them would bias every sum over bands."""
        curves = {name: getattr(self, name) for name in ("spectrum", "lower", "upper")}
        return replace(
            self,
            **{name: np.maximum(each, 0) for name, each in curves.items() if each is not None},
            floor=0.0,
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
    """What `Method.tune` is given: readings at one noise level, with their true spectra.

    `trial[rows]` selects some of them.

    Attributes
    ----------
    sensing : Sensing
    batch : Batch
    truth : (sample, band) array
        The true spectra, scaled as their readings are.
    weight : (sample,) array
        Undoes that scaling, up to a common factor, so that errors count at their real size.
    scored : (band,) boolean array
        The bands on which errors count.
    clip : bool
        Whether spectra will be cut at zero.
    previous : dict
        The settings that were tuned for the next noisier level, if there is one.
    """

    sensing: Sensing
    batch: Batch
    truth: Floats
    weight: Floats
    scored: Flags
    clip: bool = False
    previous: Mapping[str, Any] = field(default_factory=dict)

    def __getitem__(self, rows: Any) -> Trial:
        return replace(self, batch=self.batch[rows], truth=self.truth[rows], weight=self.weight[rows])

    def errors(self, spectrum: Floats) -> Floats:
        """Each sample's RMSE. A non-finite spectrum counts as zeros."""
        spectrum = np.maximum(zeroed(spectrum), 0 if self.clip else -np.inf)
        return self.weight * rms((spectrum - self.truth)[:, self.scored])

    def error(self, spectrum: Floats) -> float:
        """The mean of `errors`, which is what tuning lowers."""
        return float(self.errors(spectrum).mean())

    @property
    def distinct(self) -> int:
        """How many different spectra there are: a few are repeated with other noise."""
        return len(np.unique((self.truth / rms(self.truth)[:, None]).round(6), axis=0))

    @property
    def fineness(self) -> float:
        """The bands over 300, which is the size of the grids on which the methods' Guesses were chosen."""
        return self.sensing.instrument.bands / 300


class Guess(NamedTuple):
    """Where the search for a knob starts: at `factor * variance ** power`, for the noise's variance."""

    factor: float
    power: float = 0.0


class Method(BaseModel):
    """A way to reconstruct spectra. Subclass it, declare the settings as fields, and write `solver`.

    `prismless.fit` calls `learn` once, `tune` for each noise level, and then `absorb`. The Model calls
    `solver` when it reconstructs. A Method holds settings only and never changes: what `learn` and `tune`
    return is kept in the Model. `check_method` tests a subclass against this contract.

    Parameters
    ----------
    clip : bool
        Whether to cut spectra at zero. It is tuned unless given.

    Attributes
    ----------
    knobs : dict of str to sequence
        For each setting to tune, the values to try, in order. A setting that is given is not tuned.
    needs_spectra : bool
        The method cannot work without example spectra.
    learns_from_readings : bool
        It uses real readings in place of the matrix, where the user has them.
    estimates_noise : bool
        It finds the noise of each reading itself, so one tuning serves all noise levels.
    decides_sign : bool
        It has its own rule for negative values, so `clip` is not tuned.
    score_tolerance : float
        The relative change of its error that `prismless compare` puts down to rounding.
    rows_at_once : int
        The largest batch that its solver gets. Quick methods need more, or threads wait on Python.

    Examples
    --------
    >>> from typing import ClassVar
    >>> import numpy as np
    >>> from prismless.methods import Estimate, Method
    >>> class Damped(Method):
    ...     knobs: ClassVar = {"weight": [1e-6, 1e-4, 1e-2]}
    ...     weight: float = 1e-4
    ...
    ...     def solver(self, state, sensing):
    ...         A = sensing.matrix
    ...         inverse = np.linalg.solve(A @ A.T + self.weight * np.eye(len(A)), A)
    ...         return lambda batch: Estimate(batch.readings @ inverse)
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

    def learn(self, training: Training) -> State:
        """Learn all that does not depend on the noise level. By default there is nothing to learn.

        Parameters
        ----------
        training : Training
            The instrument and any examples. Take all randomness from `training.seed`.

        Returns
        -------
        dict of str to array
            The state, which is saved with the model. It may hold numeric arrays only.
        """
        return {}

    @abstractmethod
    def solver(self, state: State, sensing: Sensing) -> Solver:
        """Do the work that all readings share, and return the function that reconstructs them.

        Parameters
        ----------
        state : dict of str to array
            What `learn` returned.
        sensing : Sensing
            Its matrix has fewer rows than in training if channels are masked.

        Returns
        -------
        callable
            Takes a Batch and returns an Estimate. It is called from several threads at once, and the
            answer for one reading must not depend on the others in the batch.
        """

    def tune(self, state: State, trial: Trial) -> dict[str, Any]:
        """Choose the settings for one noise level. By default this is `search_knobs`.

        Parameters
        ----------
        state : dict of str to array
            What `learn` returned.
        trial : Trial
            Readings at that level of spectra that the method has not learned from.

        Returns
        -------
        dict
            Settings by name, as plain Python values. They replace this method's own at that level.
        """
        return self.search_knobs(state, trial)

    def absorb(self, state: State, training: Training) -> State:
        """Return the final state, which may learn from `training.validation_set` now that tuning is over."""
        return state

    def unsuitable(self, instrument: Instrument) -> str | None:
        """Return the reason why the method has no meaning on this instrument, or None if it has."""
        return None

    @property
    def free_knobs(self) -> dict[str, Sequence[Any]]:
        """The knobs that are left to tuning, because neither the user nor a preset gave them."""
        return {name: values for name, values in self.knobs.items() if name not in self.model_fields_set}

    def search_knobs(self, state: State, trial: Trial, **guesses: Guess) -> dict[str, Any]:
        """Find the values of the free knobs with the least error on the trial, by a local search.

        A knob starts at its default, or at its Guess if `guesses` has one. The settings of the next noisier
        level are a second start.
        """
        if not (knobs := self.free_knobs):
            return {}
        start = {name: nearest(values, getattr(self, name)) for name, values in knobs.items()}
        previous = {name: trial.previous.get(name, value) for name, value in start.items()}
        guesses = {name: guess for name, guess in guesses.items() if name in knobs}
        for name, (factor, power) in guesses.items():
            start[name] = nearest(knobs[name], factor * float(np.median(trial.batch.noise)) ** (2 * power))
            # Levels are about 10 dB apart, which is a factor of 10 in variance.
            previous[name] = nearest(knobs[name], previous[name] * 0.1**power)
        rows = evenly(len(trial.batch), _SEARCHED_READINGS, down=True)
        count = -(-len(rows) // _READINGS_A_ROUND)
        rounds = [trial[rows[first::count]] for first in range(count)]

        def errors(settings: dict[str, Any]) -> Iterator[Floats]:
            solve = self.model_copy(update=settings).solver(state, trial.sensing)
            return (part.errors(solve(part.batch).spectrum) for part in rounds)

        # Starts that differ only in the strength of a penalty lie in one valley, so the better is enough.
        strengths = {name for name, guess in guesses.items() if guess.power}
        one_valley = all(previous[name] == start[name] for name in knobs.keys() - strengths)
        return climb_by_racing(errors, knobs, [previous, start] if trial.previous else [start], one_valley)


class LinearMethod(Method):
    """A method that is one matrix at a given noise level, which lets cubes run at the speed of BLAS."""

    @abstractmethod
    def operator(self, state: State, sensing: Sensing, noise: float) -> Floats:
        """The (row, band) matrix that turns readings into spectra."""


@dataclass(frozen=True)
class Preset:
    """A method under a name of its own.

    Attributes
    ----------
    method : subclass of Method
    summary : str
        One line that describes it, for `prismless methods`.
    settings : dict
        The settings that make this variant. They are not tuned.
    """

    method: type[Method]
    summary: str
    settings: Mapping[str, Any] = field(default_factory=dict)
