"""The experts of `auto` side by side: their spectra, the features for the gate, and their blend."""

from dataclasses import dataclass, replace

import numpy as np

from prismless.arrays.rows import rms
from prismless.arrays.types import Flags, Floats
from prismless.methods.contract import NOISE_FLOOR, Z_95, Batch, Method, State
from prismless.methods.families.auto.neighbours import Neighbours
from prismless.methods.families.gp.belief import Bayesian, Belief
from prismless.methods.families.gp.method import Inference
from prismless.methods.sensing import Sensing, unit_readings

EXPERTS = ("gp", "peaks", "unrolled", "neighbours", "regression", "nnls")
# No band is certain while others are in doubt, since a line may have been missed there.
_SHARED_DOUBT = 0.2
# Below this share of a spectrum or reading, differences tell the gate nothing.
_NEGLIGIBLE = 1e-4
# The noise is a feature twice: as it is, and with all levels below this share alike.
_QUIET = 3e-3
# Unstated noise reaches `peaks` as a loose prior about what `gp` found, which sharp lines may have inflated.
_MOST_HINTED = 0.02
_HINT_SPREAD = 1.2


def present(state: State) -> list[str]:
    """The experts that a model has. Format 1 knew only the first three."""
    return [name for name, used in zip(EXPERTS, state["experts"], strict=False) if used]


def prefixed(name: str, state: State) -> State:
    return {f"{name}.{key}": values for key, values in state.items()}


def part(name: str, state: State) -> State:
    return {
        key.removeprefix(f"{name}."): values for key, values in state.items() if key.startswith(f"{name}.")
    }


@dataclass(frozen=True, eq=False)
class Answers:
    """spectra: (sample, expert, band). stds, noises and converged: of `gp` and, if it is there, `peaks`.

    evidence: the log density of each reading under the one of those two that explains it better.
    """

    gp: Belief
    evidence: Floats
    spectra: Floats
    stds: Floats
    noises: Floats
    converged: Flags
    features: Floats

    def blend(self, weights: Floats) -> Belief:
        spectrum = np.einsum("se,seb->sb", weights, self.spectra)
        shares = weights[:, : self.stds.shape[1]] + 1e-12
        # Experts with no spread of their own take that of the others.
        shares /= shares.sum(axis=1, keepdims=True)
        own, apart = np.einsum("se,seb->sb", shares, self.stds), self.spectra - spectrum[:, None]
        std = np.hypot(own, np.einsum("se,seb->sb", weights, np.abs(apart)))
        # Draws vary as those of gp do, at the blend's size, and along the experts' disagreement.
        normal = np.random.default_rng(1).standard_normal((self.gp.deviations.shape[1], weights.shape[1]))
        deviations = self.gp.deviations * (rms(own) / (rms(self.gp.std) + 1e-300))[:, None, None]
        return replace(
            self.gp,
            spectrum=spectrum,
            std=np.hypot(std, _SHARED_DOUBT * rms(std)[:, None]),
            deviations=deviations + normal @ (weights[..., None] * apart),
            noise=np.sum(shares * self.noises, axis=1),
            converged=np.sum(shares * self.converged, axis=1) > 0.5,
        )


class Panel:
    """others: the experts that are methods in their own right."""

    def __init__(self, settings: Bayesian, others: dict[str, Method], state: State, sensing: Sensing) -> None:
        self.gp = Inference(settings, state, sensing)
        self._others = {name: expert.solver(part(name, state), sensing) for name, expert in others.items()}
        self._neighbours, self._present = None, present(state)
        if "neighbours" in present(state):
            self._neighbours = Neighbours(unit_readings(sensing.matrix, state["examples"]), self.gp.process)

    def has(self, expert: str) -> bool:
        return expert in self._present

    def __call__(self, batch: Batch, real: Batch | None = None) -> Answers:
        """real: the readings as they came, for the expert that learned from such, if `batch` is corrected."""
        model = self.gp.adapt(batch)
        gp, known = self.gp.belief(model, batch), np.isfinite(batch.noise_spread)
        spectra, stds, noises, converged, features = [gp.spectrum], [gp.std], [gp.noise], [gp.converged], []
        batch, best_evidence = replace(batch, draws=0), gp.evidence
        if "peaks" in self._others:
            hint = replace(batch, noise=np.maximum(batch.noise, gp.stated_noise))
            if not known:
                hint = replace(batch, noise=np.minimum(gp.noise, _MOST_HINTED), noise_spread=_HINT_SPREAD)
            lines = self._others["peaks"](hint)
            assert lines.upper is not None
            spectra.append(lines.spectrum)
            stds.append((lines.upper - lines.spectrum) / Z_95)
            noises.append(lines.extras["noise_std"].values)
            converged.append(np.broadcast_to(lines.converged, len(batch)))
            lead = lines.extras["log_evidence"].values - gp.evidence
            best_evidence = gp.evidence + np.maximum(lead, 0)
            # The lead in log evidence enters as a size and as a verdict, which saturates.
            features += [
                np.arcsinh(lead / 5),
                np.tanh(lead / 10),
                np.log1p(lines.extras["line_count"].values),
            ]
        if "unrolled" in self._others:
            # The network trusts the noise that it is told, so it is told what the others found.
            found = np.clip(noises[-1], NOISE_FLOOR, 1.0)
            if known:
                found = np.where(found > 1.5 * batch.noise, found, np.sqrt(batch.noise * found))
            spectra.append(self._others["unrolled"](replace(batch, noise=found)).spectrum)
        if self._neighbours is not None:
            spectrum, support = self._neighbours(batch, np.min(noises, axis=0), gp.evidence)
            spectra.append(np.maximum(spectrum, self.gp.floor))
            features.append(support)
        if "regression" in self._others:
            spectra.append(np.maximum(self._others["regression"](real or batch).spectrum, self.gp.floor))
        if self.has("nnls") and (closest := model.closest) is not None:
            spectra.append(closest)
            features.append(np.log1p(np.count_nonzero(closest, axis=1)))
        size = rms(gp.spectrum) + 1e-9
        sizes = [*noises, noises[-1] + _QUIET, *(rms(std) / size for std in stds)]
        sizes += [rms(gp.spectrum - other) / size for other in spectra[1:]]
        features += [np.log(each + _NEGLIGIBLE) for each in sizes]
        stacked = [np.stack(each, axis=1) for each in (spectra, stds, noises, converged, features)]
        return Answers(gp, best_evidence, *stacked)
