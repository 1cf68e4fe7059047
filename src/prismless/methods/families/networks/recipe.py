"""The recipe by which all networks are trained: its settings, and the spectra and readings that it draws."""

from typing import ClassVar, Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from prismless.arrays.groups import deal
from prismless.arrays.rows import evenly, rms
from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Floats
from prismless.datasets.generic import generic_spectra
from prismless.instruments.matrix_error import MatrixError
from prismless.methods.contract import Method, Pairs, Training
from prismless.methods.families.regression import size_range
from prismless.methods.noise_evidence import at_typical_noise
from prismless.solvers.ridge import CrossValidation, Kernel
from prismless.solvers.search import powers_of_ten

_LARGE_LIBRARY = 8000
_BANDS_PER_SHIFT = 150
_GENERIC_SPECTRA = 3000
_GENERIC_EPOCH = 500
# A generic spectrum with less than this share of the usual signal is left out, as nothing can recover it.
_LEAST_SIGNAL = 0.1
_SNR_RANGE_DB = (15.0, 75.0)
_NOISE_FREE_SHARE = 0.12
_NOISE_MISSTATED = 0.2  # standard deviation of the logarithm of the true noise over the stated one
# With this many real pairs, half of each batch is real. A network would learn fewer pairs by heart.
_PAIRS_FOR_HALF = 200
# Real readings have their own errors, so they get only this share of the noise of simulated ones.
_JITTER = 0.3
_REGRESSED_PAIRS = 400  # Cross-validation takes the cube of them.
# Enough draws for the second moment of spectra with several hundred bands.
_TYPICAL_DRAWS = 4096
# The error on fewer spectra than this says more about them than about the network.
_FEWEST_CHECKED = 8
_CHECKED_READINGS = 128

Rows = NDArray[np.intp]


class Recipe(Method):
    """The settings of training.

    Parameters
    ----------
    epochs : int, optional
        Passes over the examples, or over 500 generic spectra if there are none. It sets the effort.
    min_steps : int
        Unless `epochs` is given, training takes at least this many steps. A large library gets more.
    batch_size, optimizer, learning_rate, weight_decay
        The learning rate is the peak, from which it falls to zero.
    generic : float
        Generic spectra are drawn as often as this many examples together.
    shift : int, optional
        Each spectrum is moved by up to this many bands. The default is 1 for every 150 bands.
    mixing : float
        The fraction of spectra to which a part of another is added.
    noisy : bool
        False trains on exact simulated readings alone, and lowers the mean square error.
    matrix_error : float
        The relative error of the matrix's entries in every second simulated reading.
    """

    epochs_for_large_library: ClassVar[int]

    epochs: PositiveInt | None = None
    min_steps: NonNegativeInt = 800
    batch_size: PositiveInt = 128
    optimizer: Literal["soap", "adam"] = "soap"
    learning_rate: PositiveFloat = 8e-3
    weight_decay: float = Field(default=0.01, ge=0, le=1)
    generic: NonNegativeFloat = 10.0
    shift: NonNegativeInt | None = None
    mixing: float = Field(default=0.3, ge=0, le=1)
    noisy: bool = True
    matrix_error: NonNegativeFloat = 0.01


class Draw(NamedTuple):
    """Spectra with their readings, which are `spectra @ matrix.T + reading_errors`."""

    spectra: Floats  # (sample, band)
    reading_errors: Floats  # (sample, row)
    noise: Floats  # (sample, 1): the standard deviation of those errors, as the network is told it


class TrainingData:
    """An endless supply of varied spectra and their readings.

    Attributes
    ----------
    count : int
        The spectra in an epoch.
    epochs : int
        How many epochs the recipe asks for.
    pairs : Pairs or None
        The real pairs to learn from.
    pair_sizes : array
        With pairs, the range of sizes of the real readings.
    pair_noise : float
        With pairs, the share of a real reading by which the matrix typically misses it.
    """

    def __init__(self, recipe: Recipe, training: Training) -> None:
        self._recipe, self._sensing, self._examples = recipe, training.sensing, training.train_set
        self.matrix, instrument = training.sensing.matrix, training.sensing.instrument
        spectra, examples = self._examples.spectra, len(self._examples)
        self._generic_share = recipe.generic / (recipe.generic + examples) if examples else 1.0
        if self._generic_share:
            spectra = np.vstack([spectra, _generic_like_examples(training)])
        self.count = examples or _GENERIC_EPOCH
        self.epochs = recipe.epochs or _default_epochs(recipe, examples, self.count)

        shift = instrument.bands // _BANDS_PER_SHIFT if recipe.shift is None else recipe.shift
        padded = np.pad(spectra.astype(np.float32), ((0, 0), (shift, shift)), mode="edge")
        self._shifted = sliding_window_view(padded, instrument.bands, axis=1)
        self._peaks = np.abs(spectra).max(axis=1, keepdims=True)

        uncertainty = {"entries": recipe.matrix_error, **instrument.uncertainty}
        self._matrix_error = MatrixError(instrument.replace(uncertainty=uncertainty), background=False)
        self.pairs = self._examples if recipe.noisy and training.readings is not None else None
        if self.pairs:
            self.pair_noise, self._pair_spread = _matrix_misfit(training)
            # A matrix that predicts real readings worse than a regression does is wrong, and counts for less.
            self._trust = min(_regression_misfit(training) / self.pair_noise, 1.0)
            self.pair_sizes = size_range(np.asarray(training.all_pairs.readings))

    def draw(self, chosen: Rows, rng: np.random.Generator) -> Draw:
        """A batch for these rows of an epoch."""
        draw = self._simulated(self._varied(chosen, rng), rng)
        if self.pairs:
            real_share = len(self.pairs) / (len(self.pairs) + _PAIRS_FOR_HALF * self._trust**2)
            real = rng.random(len(chosen)) < real_share
            spectra, errors, noise = self._measured(self.pairs[chosen[real]])
            draw.spectra[real], draw.noise[real] = spectra, noise
            draw.reading_errors[real] = errors + rng.normal(0, _JITTER * self._trust * noise, errors.shape)
        return draw

    def typical(self, rng: np.random.Generator) -> Draw:
        """Many spectra like those of training, for the statistics that a network starts from."""
        if self._examples and not self._recipe.noisy:
            return self._simulated(self._examples.spectra, rng)
        draw = self.draw(rng.integers(self.count, size=_TYPICAL_DRAWS), rng)
        seen = (draw.spectra @ self.matrix.T).any(axis=1)
        return Draw(*(each[seen].astype(float) for each in draw))

    def weights(self, spectra: Floats) -> Floats:
        """(sample, 1): the factor with which each spectrum's error counts in training."""
        return 1 / rms(spectra)[:, None] if self._recipe.noisy else np.ones((len(spectra), 1))

    def for_checks(self, examples: Pairs, most: int) -> Draw:
        """Fixed readings of up to `most` of these examples. If they are too few, a batch stands in."""
        rng = named_rng("the same noise at every check")
        if len(examples) < (_FEWEST_CHECKED if self._recipe.noisy else 1):
            return self.draw(rng.integers(self.count, size=_CHECKED_READINGS), rng)
        examples = examples[evenly(len(examples), most, down=True)]
        if self.pairs and examples.readings is not None:
            return self._measured(examples)
        if self._recipe.noisy:
            # The noise follows a spectrum's place in the batch, so sorted libraries are shuffled.
            rows = np.resize(rng.permutation(len(examples)), max(len(examples), _CHECKED_READINGS))
            examples = examples[rows]
        return self._simulated(examples.spectra, rng)

    def _with_generic(self, rows: Rows, rng: np.random.Generator) -> Rows:
        if not self._generic_share:
            return rows
        generic = rng.integers(len(self._examples), len(self._shifted), size=len(rows))
        return np.where(rng.random(len(rows)) < self._generic_share, generic, rows)

    def _varied(self, chosen: Rows, rng: np.random.Generator) -> Floats:
        """The chosen spectra or generic ones in their place, shifted and mixed, each on its own scale."""
        chosen, shifts = self._with_generic(chosen, rng), self._shifted.shape[1]
        spectra = self._shifted[chosen, rng.integers(shifts, size=len(chosen))]
        mixed = np.flatnonzero(rng.random(len(chosen)) < self._recipe.mixing)
        others = self._with_generic(rng.integers(self.count, size=len(mixed)), rng)
        peaks = self._peaks[chosen[mixed]]
        parts = rng.random((len(mixed), 1)) * peaks / self._peaks[others]
        sums = spectra[mixed] + parts * self._shifted[others, rng.integers(shifts, size=len(mixed))]
        spectra[mixed] = sums * peaks / np.maximum(np.abs(sums).max(axis=1, keepdims=True), peaks)
        return spectra

    def _measured(self, pairs: Pairs) -> Draw:
        assert pairs.readings is not None
        errors = pairs.readings - pairs.spectra @ self.matrix.T
        return Draw(pairs.spectra, errors, self.pair_noise * rms(pairs.readings)[:, None])

    def _simulated(self, spectra: Floats, rng: np.random.Generator) -> Draw:
        """With the noise of the real pairs, or else with noise that falls from the first row to the last."""
        count, sensing = len(spectra), self._sensing
        if not self._recipe.noisy:
            return Draw(spectra, np.zeros((count, len(self.matrix))), np.zeros((count, 1)))
        size = rms(spectra @ self.matrix.T)[:, None]
        white = rng.standard_normal((count, len(self.matrix)))
        if self.pairs:
            noise = self.pair_noise * size
            return Draw(spectra, noise * rng.lognormal(0, self._pair_spread, (count, 1)) * white, noise)
        place = (np.arange(count) + rng.random(count)) / count / (1 - _NOISE_FREE_SHARE)
        noise = size * 10 ** (-np.interp(place, (0, 1), _SNR_RANGE_DB, right=np.inf)[:, None] / 20)
        errors = noise * rng.lognormal(0, _NOISE_MISSTATED, (count, 1)) * white
        # The other half keeps the exact matrix, or the network would never learn from clean readings.
        of_matrix = self._matrix_error.draw(spectra[::2], rng) @ sensing.projection.T / sensing.gain
        errors[::2] += of_matrix
        noise[::2] = np.hypot(noise[::2], rms(of_matrix)[:, None])
        return Draw(spectra, errors, noise)


def _default_epochs(recipe: Recipe, examples: int, count: int) -> int:
    """At least `min_steps`. Beyond that, eight times the examples take four times as long."""
    for_library = recipe.epochs_for_large_library * (_LARGE_LIBRARY / examples) ** (1 / 3) if examples else 1
    return max(round(for_library), -(-recipe.min_steps * recipe.batch_size // count))


def _generic_like_examples(training: Training) -> Floats:
    """Generic spectra whose readings are as large as those of the examples."""
    sensing, rng = training.sensing, named_rng(training.seed, "generic training")
    spectra = generic_spectra(sensing.instrument.axis, _GENERIC_SPECTRA, rng)
    size = rms(spectra @ sensing.matrix.T)
    signal = size / rms(spectra)
    seen = signal > _LEAST_SIGNAL * signal.mean()
    wanted = np.ones(1) if training.spectra is None else rms(training.spectra @ sensing.matrix.T)
    return spectra[seen] * (np.resize(wanted, seen.sum()) / size[seen])[:, None]


def _matrix_misfit(training: Training) -> tuple[float, float]:
    """The relative error of the matrix on real readings it was not fitted to, and the spread of its log."""
    pairs = training.all_pairs
    readings = pairs.readings if pairs.held_out_readings is None else pairs.held_out_readings
    assert readings is not None
    lit = readings.any(axis=1)
    size, exact = rms(readings[lit])[:, None], pairs.spectra[lit] @ training.sensing.matrix.T
    typical = at_typical_noise(readings[lit] / size, exact / size)
    return float(typical.noise[0]), max(typical.noise_spread, _NOISE_MISSTATED)


def _regression_misfit(training: Training) -> float:
    """The relative error with which ridge regression predicts the real readings of unseen groups."""
    pairs = training.all_pairs[evenly(len(training.all_pairs), _REGRESSED_PAIRS)]
    assert pairs.readings is not None
    folds = deal(pairs.groups, 5, training.seed)
    validation = CrossValidation(pairs.spectra, pairs.readings, Kernel())
    error = min(validation.error(folds, ridge) for ridge in powers_of_ten(-6, 0, 1))
    return error / float(rms(pairs.readings).mean())
