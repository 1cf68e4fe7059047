"""The experts that `auto` asks after `gp`, behind one protocol."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from prismless.arrays.rows import rms
from prismless.arrays.types import Floats
from prismless.methods.contract import NOISE_FLOOR, Batch, Pairs, State, Training
from prismless.methods.families.auto.gate import Features, compressed, log_share
from prismless.methods.families.auto.neighbours import Mixture
from prismless.methods.families.gp.method import Inference
from prismless.methods.families.gp.noise import MOST_OWN_NOISE
from prismless.methods.families.gp.prediction import Prediction
from prismless.methods.families.networks.unrolled import Unrolled
from prismless.methods.families.peaks.method import Peaks
from prismless.methods.families.regression import KernelRegression
from prismless.methods.noise_evidence import SENSOR_SPREAD
from prismless.solvers.ridge import Ridge

# With fewer pairs, the settings that were chosen on them flatter the regression, and the gate is misled.
_REGRESSION_FROM = 24


@dataclass(frozen=True, eq=False)
class Question:
    """Some readings, with what is known of them so far.

    batch: the readings after screening.
    as_measured: the same with any drift left in, as the regression has learned them.
    first: the answer of `gp`. noise: (sample,) the least noise that an expert has found.
    """

    batch: Batch
    as_measured: Batch
    first: Prediction
    noise: Floats


Answerer = Callable[[Question], tuple[Prediction, Features]]
"""Returns `question.first` with whatever the expert knows better, and the expert's features for the gate."""


class Expert(ABC):
    """A way to reconstruct spectra that the gate can weigh against the others.

    from_pairs: it learns from real readings, so it has no say on readings unlike them.
    from_examples: it knows only the examples, so it has no say on spectra of another kind.
    odds_on_pairs: the log odds with which it starts, where the gate has only real pairs to learn from.
    """

    from_pairs = False
    from_examples = False
    odds_on_pairs = 0.0

    @abstractmethod
    def applies(self, training: Training, nonnegative: bool) -> bool:
        """Whether a model that is fitted on `training` has this expert."""

    def learn(self, training: Training) -> State:
        return {}

    def with_examples(self, state: State, examples: Pairs) -> State:
        """The state with these examples in place of its own, for cross-validation and for the final model."""
        return state

    @abstractmethod
    def answerer(self, state: State, gp: Inference) -> Answerer:
        """Do the work that all readings share. `gp` holds the sensing and the examples."""


@dataclass(frozen=True)
class Lines(Expert):
    """`peaks`: lines on a continuum, and lasers."""

    method: Peaks
    # Lines fit a real device's errors more often than its light.
    odds_on_pairs = -2.0

    def applies(self, training: Training, nonnegative: bool) -> bool:
        return nonnegative and not self.method.unsuitable(training.sensing.instrument)

    def learn(self, training: Training) -> State:
        return self.method.learn(training)

    def answerer(self, state: State, gp: Inference) -> Answerer:
        fit = self.method.fitter(state, gp.sensing)

        def answer(question: Question) -> tuple[Prediction, Features]:
            batch, first = question.batch, question.first
            if np.isfinite(batch.noise_spread):
                batch = replace(batch, noise=np.maximum(batch.noise, first.stated_noise))
            else:
                # Sharp lines may have inflated the noise that gp found, so that is only a loose prior.
                noise = np.maximum(np.minimum(first.noise, MOST_OWN_NOISE), first.stated_noise)
                batch = replace(batch, noise=noise, noise_spread=SENSOR_SPREAD)
            found = fit(batch, first.unlike > 0.2)
            std, lead = np.sqrt(found.variance), found.log_evidence - first.evidence
            features = {
                "lead": compressed(lead),
                "line_count": np.log1p(found.line_count),
                # Doubt between lasers and one line is no reason to believe gp, which sees only the line.
                "peaks_spread": log_share(np.minimum(found.spread, rms(std)), rms(first.spectrum)),
            }
            known = replace(first, spectrum=found.mean, std=std, noise=found.noise, converged=found.converged)
            return known, features

        return answer


@dataclass(frozen=True)
class Network(Expert):
    """`unrolled`, for a library of at least `fewest` spectra."""

    method: Unrolled
    fewest: int

    def applies(self, training: Training, nonnegative: bool) -> bool:
        return len(training.train_set) >= self.fewest

    def learn(self, training: Training) -> State:
        return self.method.learn(training)

    def answerer(self, state: State, gp: Inference) -> Answerer:
        solve = self.method.solver(state, gp.sensing)

        def answer(question: Question) -> tuple[Prediction, Features]:
            # The network trusts the noise that it is told, so it is told what the others found.
            batch = replace(question.batch, noise=np.clip(question.noise, NOISE_FLOOR, 1.0))
            return replace(question.first, spectrum=solve(batch).spectrum), {}

        return answer


class Neighbours(Expert):
    """A Gaussian about each example, which is tighter than `gp` where a library is dense."""

    from_examples = True
    odds_on_pairs = -1.0

    def applies(self, training: Training, nonnegative: bool) -> bool:
        """With fewer than three examples, none has two neighbours."""
        return len(training.train_set) >= 3

    def answerer(self, state: State, gp: Inference) -> Answerer:
        assert gp.examples is not None
        mixture = Mixture(gp.examples, gp.process)

        def answer(question: Question) -> tuple[Prediction, Features]:
            spectrum, evidence = mixture(question.batch, question.noise)
            # Two log densities can be compared only if both are of the whole reading.
            whole = mixture.rows == len(gp.sensing.matrix)
            support = compressed(evidence - question.first.evidence) if whole else evidence / mixture.rows
            return replace(question.first, spectrum=spectrum), {"support": support}

        return answer


class Regression(Expert):
    """`kernel_regression` on real pairs, which learns what the matrix misses."""

    from_pairs = True
    odds_on_pairs = 1.0

    def applies(self, training: Training, nonnegative: bool) -> bool:
        return has_held_out_pairs(training) and len(training.all_pairs) >= _REGRESSION_FROM

    def learn(self, training: Training) -> State:
        return KernelRegression().learn(training)

    def with_examples(self, state: State, examples: Pairs) -> State:
        return state | KernelRegression().remember(examples)

    def answerer(self, state: State, gp: Inference) -> Answerer:
        chosen = {name: state[f"chosen.{name}"].item() for name in KernelRegression.knobs}
        solve = KernelRegression(**chosen).solver(state, gp.sensing)
        return lambda question: (replace(question.first, spectrum=solve(question.as_measured).spectrum), {})


class Mixtures(Expert):
    """`wiener` for few pairs: nearly a plain fit of the examples, as suits mixtures of a few sources."""

    from_pairs = True
    odds_on_pairs = -1.0

    def applies(self, training: Training, nonnegative: bool) -> bool:
        return has_held_out_pairs(training) and len(training.all_pairs) < _REGRESSION_FROM

    def answerer(self, state: State, gp: Inference) -> Answerer:
        assert gp.examples is not None
        cross = gp.sensing.matrix @ gp.examples.T @ gp.examples / len(gp.examples)
        ridge = Ridge.of(cross @ gp.sensing.matrix.T, cross)

        def answer(question: Question) -> tuple[Prediction, Features]:
            # Told of all the noise, it would only repeat what gp does with the examples.
            spectrum = ridge(question.batch.readings, 0.15 * question.batch.noise)
            return replace(question.first, spectrum=spectrum), {}

        return answer


def has_held_out_pairs(training: Training) -> bool:
    """Whether there are real readings, in enough groups that some can be held out."""
    return training.readings is not None and len(training.validation_set) > 0
