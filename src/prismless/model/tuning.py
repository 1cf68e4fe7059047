"""Choosing a method's settings for each noise level, on spectra that it has not learned from."""

from dataclasses import replace
from typing import Any

import numpy as np

from prismless.arrays.rows import evenly, rms
from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Flags, Floats
from prismless.datasets.generic import generic_spectra
from prismless.errors import InputError
from prismless.instruments.noise import SnrReference, simulate
from prismless.methods.contract import Pairs, Progress, Training, Trial, no_progress
from prismless.methods.noise_evidence import at_typical_noise
from prismless.methods.sensing import Sensing
from prismless.model.examples import Examples
from prismless.model.fitted import Fitted, Level
from prismless.model.views import NoiseEstimator

# If the noise is unknown, settings are tuned for each of these levels. The cleanest is not infinite, because
# even readings that were only saved in single precision have some noise.
_SNR_LADDER_DB = (115.0, 90.0, 70.0, 60.0, 50.0, 40.0, 30.0, 20.0, 10.0)
# A method that estimates the noise itself is tuned once, on a mixture of the levels that real sensors have.
_USUAL_SNR_DB = (70.0, 60.0, 50.0, 45.0, 40.0, 35.0, 30.0)
# Validation pairs for one level: enough to tell errors that differ by a few percent.
PAIRS = 192
# The ladder has many levels, so each gets fewer.
_PAIRS_A_RUNG = 48


def stand_ins(examples: Examples, seed: int) -> Floats:
    """The spectra to validate on when no example is held out."""
    if examples.validation is not None:
        return examples.validation
    return generic_spectra(examples.instrument.axis, PAIRS, named_rng(seed, "generic"))


def training_of(examples: Examples, seed: int) -> Training:
    """The examples at the scale where the median reading is 1."""
    sensing = Sensing.of(examples.instrument)

    def sizes(spectra: Floats) -> tuple[Flags, float]:
        size = rms(spectra @ sensing.matrix.T)
        if not size.any():
            raise InputError("no example spectrum gives the instrument any signal")
        return size > 0, float(np.median(size[size > 0]))

    def stand_in() -> Floats:
        spectra = stand_ins(examples, seed)
        visible, median = sizes(spectra)
        return spectra[visible] / median

    if examples.spectra is None:
        nothing = Pairs(np.zeros((0, sensing.instrument.bands)), examples.groups)
        return Training(sensing, nothing, nothing, stand_in(), examples.scored, seed=seed)
    visible, median = sizes(examples.spectra)
    scale = median * sensing.gain

    def whitened(readings: Floats | None) -> Floats | None:
        if readings is None:
            return None
        return (readings - sensing.instrument.background) @ sensing.projection.T / scale

    readings, held_out = whitened(examples.readings), whitened(examples.held_out_readings)
    pairs = Pairs(examples.spectra / median, examples.groups, readings, held_out)
    train_set, validation_set = pairs[visible & ~examples.held], pairs[visible & examples.held]
    fallback = pairs.spectra[:0] if len(validation_set) else stand_in()
    return Training(sensing, train_set, validation_set, fallback, examples.scored, scale, seed)


class Tuner:
    """Tunes a model that has learned, for known or unknown noise.

    pairs: the most validation pairs for one level.
    reference: what an SNR is measured against.
    """

    def __init__(
        self,
        model: Fitted,
        examples: Examples,
        pairs: int = PAIRS,
        reference: SnrReference = "readings",
        progress: Progress = no_progress,
    ) -> None:
        self._model, self._examples, self._pairs = model, examples, min(pairs, PAIRS)
        self._reference, self._progress = reference, progress
        # A method that learned nothing from the examples can be tuned on them all.
        self._unseen = examples.held | (not model.learned_from_spectra)

    def levels(self, snr_db: float | None) -> tuple[Level, ...]:
        """Tune for the noise of the real pairs, or else for `snr_db`, or else for unknown noise."""
        examples, model = self._examples, self._model
        real = examples.readings if model.method.learns_from_readings else examples.held_out_readings
        if examples.spectra is not None and real is not None and self._unseen.any():
            pairs = examples.spectra[self._unseen], real[self._unseen]
            level = self._level(self._trial(*pairs, self._pairs))
            # The validation pairs are too few to judge the noise, so it is measured on all pairs.
            every = self._trial(examples.spectra, real, len(real)).batch
            return (replace(level, noise=float(every.noise[0]), spread=every.noise_spread),)
        if snr_db is not None:
            return (self._level(self._simulated([snr_db], self._pairs)),)
        if not model.method.estimates_noise:
            return self._ladder(_SNR_LADDER_DB)
        trial = self._simulated(list(_USUAL_SNR_DB), self._pairs)
        noise = NoiseEstimator(model.sensing.matrix, model.reading_moment)(trial.batch.readings)
        return (self._level(replace(trial, batch=replace(trial.batch, noise=noise, noise_spread=np.inf))),)

    def spare_levels(self, first: Level) -> tuple[Level, ...]:
        """Further levels beside a known one, for readings that come with a `noise_std` of their own."""
        method, paired = self._model.method, self._examples.readings is not None
        if method.estimates_noise or (method.learns_from_readings and paired) or np.isinf(first.spread):
            return ()
        known_db = -20 * np.log10(first.noise)
        return self._ladder(tuple(rung for rung in _SNR_LADDER_DB[::2] if abs(rung - known_db) > 10))

    def _ladder(self, rungs: tuple[float, ...]) -> tuple[Level, ...]:
        """Tune for each SNR, from the noisiest on, so that each search can start from the one before."""
        levels: list[Level] = []
        for rung in reversed(rungs):
            trial = self._simulated([rung], min(self._pairs, _PAIRS_A_RUNG))
            trial = replace(trial, previous=levels[0].settings if levels else {})
            levels.insert(0, replace(self._level(trial), spread=np.inf))
            self._progress("tuning", len(levels) / len(rungs))
        return tuple(levels)

    def _level(self, trial: Trial) -> Level:
        """Let the method tune itself on a trial, and decide `clip` for it."""
        method, state = self._model.method, self._model.state
        free = not method.decides_sign and "clip" not in method.model_fields_set
        # Where no true value is negative, clipping cannot add to any band's error.
        trial = replace(trial, clip=bool(trial.truth.min() >= 0) if free else method.clip)
        settings = dict(method.tune(state, trial))
        if free:
            settings["clip"] = trial.clip or self._clipping_helps(settings, trial)
        return Level(float(np.median(trial.batch.noise)), trial.batch.noise_spread, settings)

    def _clipping_helps(self, settings: dict[str, Any], trial: Trial) -> bool:
        solve = self._model.method.model_copy(update=settings).solver(self._model.state, trial.sensing)
        spectrum = solve(trial.batch).spectrum
        return trial.error(np.maximum(spectrum, 0)) < trial.error(spectrum)

    def _simulated(self, snr_db: list[float], pairs: int) -> Trial:
        """A trial of simulated readings, which take their noise from `snr_db` in turn."""
        examples, seed = self._examples, self._model.seed
        own = examples.spectra is not None and examples.validation is None and self._unseen.any()
        spectra = np.asarray(examples.spectra)[self._unseen] if own else stand_ins(examples, seed)
        rows = named_rng(seed, "order").permutation(len(spectra))
        # Few spectra are repeated, if each repeat gets other noise.
        spectra = spectra[np.resize(rows, pairs) if snr_db[0] < np.inf else rows[:pairs]]
        levels, rng = np.resize(snr_db, len(spectra)), named_rng(seed, "tuning")
        return self._trial(
            spectra, simulate(examples.instrument, spectra, levels, rng, self._reference), pairs
        )

    def _trial(self, spectra: Floats, measurements: Floats, pairs: int) -> Trial:
        """At most `pairs` of these pairs, whitened and scaled as a method sees them."""
        sensing = self._model.sensing
        readings = (measurements - sensing.instrument.background) @ sensing.projection.T
        usable = np.flatnonzero(readings.any(axis=1) & spectra.any(axis=1))
        if not len(usable):
            raise InputError("no validation spectrum gives the instrument any signal")
        chosen = usable[evenly(len(usable), pairs, down=True)]
        size = rms(readings[chosen])[:, None]
        readings, truth = readings[chosen] / size, spectra[chosen] * sensing.gain / size
        batch = at_typical_noise(readings, truth @ sensing.matrix.T)
        batch = replace(batch, size=size[:, 0] / self._model.reading_scale)
        return Trial(sensing, batch, truth, size[:, 0] / size.mean(), self._examples.scored)
