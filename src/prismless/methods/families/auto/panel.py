"""The experts of `auto` side by side: their spectra, the features for the gates, and their blend."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from prismless.arrays.rows import rms
from prismless.arrays.types import Flags, Floats
from prismless.methods.contract import NOISE_FLOOR, Z_95, Batch, Solver, State
from prismless.methods.families.auto.gate import Features, compressed
from prismless.methods.families.auto.neighbours import Neighbours
from prismless.methods.families.auto.state import present
from prismless.methods.families.gp.method import Inference
from prismless.methods.families.gp.prediction import Bayesian, Prediction
from prismless.methods.sensing import Sensing, unit_readings
from prismless.solvers.ridge import Ridge

# What is known once `gp` has answered, and so can decide which other experts are asked.
FIRST_FEATURES = ("noise", "spread", "adaptation", "typicality")
# No band is certain while others are in doubt, since a line may have been missed there.
_SHARED_DOUBT = 0.2
# Below this share of a spectrum or reading, differences tell the gate nothing.
_NEGLIGIBLE = 1e-4
# The noise is a feature twice: as it is, and with all levels below this share alike.
_QUIET = 3e-3
# Unstated noise reaches `peaks` as a loose prior about what `gp` found, which sharp lines may have inflated.
_MOST_HINTED = 0.02
_HINT_SPREAD = 1.2
# Told this share of the noise, the Wiener estimate is nearly a plain fit within the examples' span, which is
# what `gp` lacks.
_WIENER_NOISE = 0.15

Triage = Callable[[Features], Flags]
"""From the first features to (sample, expert): which experts are worth asking."""


@dataclass(frozen=True, eq=False)
class Answers:
    """spectra: (sample, expert, band). stds, noises and converged: of `gp` and, if it is there, `peaks`.

    asked: (sample, expert). Where an expert was not asked, it has the answer of `gp`.
    evidence: the log density of each reading under the one of those two that explains it better.
    """

    gp: Prediction
    asked: Flags
    evidence: Floats
    spectra: Floats
    stds: Floats
    noises: Floats
    converged: Flags
    features: Features

    def note(self, rows: Flags, **features: Floats) -> None:
        for name, values in features.items():
            self.features[name] = np.full(len(rows), np.nan)
            self.features[name][rows] = values

    def blend(self, weights: Floats) -> Prediction:
        spectrum = np.vecmat(weights, self.spectra)
        shares = weights[:, : self.stds.shape[1]] + 1e-12
        # Experts with no spread of their own take that of the others.
        shares /= shares.sum(axis=1, keepdims=True)
        own, apart = np.vecmat(shares, self.stds), self.spectra - spectrum[:, None]
        std, deviations = np.hypot(own, np.vecmat(weights, np.abs(apart))), self.gp.deviations
        if draws := deviations.shape[1]:
            # Draws vary as those of gp do, at the blend's size, and along the experts' disagreement.
            normal = np.random.default_rng(1).standard_normal((draws, weights.shape[1]))
            deviations = deviations * (rms(own) / (rms(self.gp.std) + 1e-300))[:, None, None]
            deviations += normal @ (weights[..., None] * apart)
        return replace(
            self.gp,
            spectrum=spectrum,
            std=np.hypot(std, _SHARED_DOUBT * rms(std)[:, None]),
            deviations=deviations,
            noise=np.vecdot(shares, self.noises),
            evidence=self.evidence,
            converged=np.vecdot(shares, self.converged) > 0.5,
        )


class Panel:
    """others: the solvers of the experts that are methods in their own right."""

    def __init__(self, settings: Bayesian, others: dict[str, Solver], state: State, sensing: Sensing) -> None:
        self.gp, self.experts = Inference(settings, state, sensing), present(state)
        self.others = others
        if "neighbours" in self.experts:
            self._neighbours = Neighbours(unit_readings(sensing.matrix, state["examples"]), self.gp.process)
        if "wiener" in self.experts:
            examples = unit_readings(sensing.matrix, state["examples"])
            cross = sensing.matrix @ examples.T @ examples / len(examples)
            self._wiener = Ridge.of(cross @ sensing.matrix.T, cross)

    def __call__(self, batch: Batch, real: Batch | None = None, triage: Triage | None = None) -> Answers:
        """real: the readings as they came, for the expert that learned from such, if `batch` is corrected."""
        answers = self._first(batch, triage)
        for column, name in enumerate(self.experts):
            if not column or not (rows := answers.asked[:, column]).any():
                continue
            some = replace((real or batch) if name == "regression" else batch, draws=0)[rows]
            answers.spectra[rows, column] = spectrum = self._ask(name, some, answers, rows)
            own = answers.gp.spectrum[rows]
            answers.note(rows, **{f"{name}_distance": _log_share(own - spectrum, own)})
        answers.features["loud_noise"] = _log(answers.noises[:, -1] + _QUIET)
        return answers

    def _first(self, batch: Batch, triage: Triage | None) -> Answers:
        """The answer of `gp` in every expert's place."""
        gp, rows = self.gp(batch), batch.readings.shape[1]
        features = {
            "noise": _log(gp.noise),
            "spread": _log_share(gp.std, gp.spectrum),
            "adaptation": compressed(gp.evidence - rows * gp.typicality),
            "typicality": gp.typicality,
        }
        asked = np.ones((len(batch), len(self.experts)), bool) if triage is None else triage(features)
        spectra = gp.spectrum[:, None].repeat(len(self.experts), axis=1)
        with_spread = 1 + ("peaks" in self.experts)
        stds, noises = (each[:, None].repeat(with_spread, axis=1) for each in (gp.std, gp.noise))
        converged = gp.converged[:, None].repeat(with_spread, axis=1)
        return Answers(gp, asked, gp.evidence.copy(), spectra, stds, noises, converged, features)

    def _ask(self, name: str, batch: Batch, answers: Answers, rows: Flags) -> Floats:
        """The expert's spectra for `batch`, which is `rows` of the readings. The rest goes into `answers`."""
        if name == "peaks":
            return self._ask_peaks(batch, answers, rows)
        if name == "unrolled":
            # The network trusts the noise that it is told, so it is told what the others found.
            found = np.clip(answers.noises[rows, -1], NOISE_FLOOR, 1.0)
            if np.isfinite(batch.noise_spread):
                found = np.where(found > 1.5 * batch.noise, found, np.sqrt(batch.noise * found))
            return self.others[name](replace(batch, noise=found)).spectrum
        if name == "neighbours":
            noise = answers.noises[rows].min(axis=1)
            spectrum, support = self._neighbours(batch, noise, answers.gp.evidence[rows])
            answers.note(rows, support=support)
        elif name == "wiener":
            spectrum = self._wiener(batch.readings, _WIENER_NOISE * batch.noise)
        elif name == "nnls":
            assert self.gp.process.fit is not None
            spectrum = self.gp.process.fit(batch.readings)[2]
            answers.note(rows, lit_bands=np.log1p(np.count_nonzero(spectrum, axis=1)))
        else:
            spectrum = self.others[name](batch).spectrum
        return np.maximum(spectrum, self.gp.floor)

    def _ask_peaks(self, batch: Batch, answers: Answers, rows: Flags) -> Floats:
        gp = answers.gp
        if np.isfinite(batch.noise_spread):
            hint = replace(batch, noise=np.maximum(batch.noise, gp.stated_noise[rows]))
        else:
            hint = replace(batch, noise=np.minimum(gp.noise[rows], _MOST_HINTED), noise_spread=_HINT_SPREAD)
        lines = self.others["peaks"](hint)
        assert lines.upper is not None
        noise, evidence, count = (
            lines.extras[name].values for name in ("noise_std", "log_evidence", "line_count")
        )
        std, lead = (lines.upper - lines.spectrum) / Z_95, evidence - gp.evidence[rows]
        answers.stds[rows, 1], answers.noises[rows, 1] = std, noise
        answers.converged[rows, 1] = lines.converged
        answers.evidence[rows] += np.maximum(lead, 0)
        # The lead in log evidence enters as a size and as a verdict, which saturates.
        answers.note(
            rows,
            lead=compressed(lead),
            verdict=np.tanh(lead / 10),
            line_count=np.log1p(count),
            peaks_noise=_log(noise),
            peaks_spread=_log_share(std, gp.spectrum[rows]),
        )
        return lines.spectrum


def _log(share: Floats) -> Floats:
    return np.log(share + _NEGLIGIBLE)


def _log_share(curves: Floats, spectra: Floats) -> Floats:
    """How large each curve is beside its spectrum."""
    return _log(rms(curves) / (rms(spectra) + 1e-9))
