"""The experts of `auto` side by side: asking them, and blending their answers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from prismless.arrays.rows import rms
from prismless.arrays.types import Flags, Floats
from prismless.methods.contract import Batch
from prismless.methods.families.auto.experts import Answerer, Question
from prismless.methods.families.auto.gate import Features, compressed, log_share
from prismless.methods.families.gp.method import Inference
from prismless.methods.families.gp.prediction import Prediction

# No band is certain while others are not, since a line may have been missed there. Each band's standard
# deviation includes this share of the mean one.
_SHARED_SPREAD = 0.2

Chooser = Callable[[Prediction, Features], Flags]
"""From the answer and the features of `gp` to (sample, expert): which experts to ask."""


@dataclass(frozen=True, eq=False)
class Answers:
    """What each expert says of each reading. Arrays are (sample, expert, ...), and `gp` is the first expert.

    Where an expert was not asked, it has the answer of `gp`, and its features are NaN.
    """

    first: Prediction
    asked: Flags
    features: Features
    spectrum: Floats
    std: Floats
    noise: Floats
    converged: Flags

    def blend(self, weights: Floats, batch: Batch) -> Prediction:
        """The weighted mean. Its spread is the experts' own together with their disagreement."""
        spectrum, own = np.vecmat(weights, self.spectrum), np.vecmat(weights, self.std)
        apart = self.spectrum - spectrum[:, None]
        std, deviations = np.hypot(own, np.vecmat(weights, np.abs(apart))), self.first.deviations
        if batch.draws:
            # Draws vary as those of gp do, at the blend's size, and along the experts' disagreement.
            deviations = deviations * (rms(own) / (rms(self.first.std) + 1e-300))[:, None, None]
            deviations += batch.normal("blend", weights.shape[1]) @ (weights[..., None] * apart)
        return replace(
            self.first,
            spectrum=spectrum,
            std=np.hypot(std, _SHARED_SPREAD * rms(std)[:, None]),
            deviations=deviations,
            noise=np.vecdot(weights, self.noise),
            converged=np.vecdot(weights, self.converged) > 0.5,
        )


@dataclass(frozen=True, eq=False)
class Panel:
    """`gp` and the other experts, prepared for one sensing."""

    gp: Inference
    others: Mapping[str, Answerer]

    def __call__(
        self, batch: Batch, as_measured: Batch | None = None, choose: Chooser | None = None
    ) -> Answers:
        """Ask `gp`, and then each other expert about the readings that `choose` picks for it."""
        first, count = self.gp(batch), 1 + len(self.others)
        features = _first_features(first, batch)
        asked = np.ones((len(batch), count), bool) if choose is None else choose(first, features)
        names = ("spectrum", "std", "noise", "converged")
        found = {name: getattr(first, name)[:, None].repeat(count, axis=1) for name in names}
        batches = [replace(each, draws=0) for each in (batch, as_measured or batch)]
        for column, (expert, answerer) in enumerate(self.others.items(), 1):
            if not (rows := asked[:, column]).any():
                continue
            question = Question(
                batches[0][rows], batches[1][rows], first[rows], found["noise"][rows].min(axis=1)
            )
            answer, reported = answerer(question)
            answer = replace(answer, spectrum=np.maximum(answer.spectrum, self.gp.floor))
            for name in names:
                found[name][rows, column] = getattr(answer, name)
            own = question.first.spectrum
            reported[f"{expert}_distance"] = log_share(rms(answer.spectrum - own), rms(own))
            for name, values in reported.items():
                features[name] = np.full(len(batch), np.nan)
                features[name][rows] = values
        return Answers(first, asked, features, **found)


def _first_features(first: Prediction, batch: Batch) -> Features:
    """What is known once `gp` has answered."""
    return {
        "noise": log_share(first.noise),
        "spread": log_share(rms(first.std), rms(first.spectrum)),
        "adaptation": compressed(first.evidence - batch.readings.shape[1] * first.typicality),
        "unlike": first.unlike,
    }
