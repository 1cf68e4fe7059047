"""The experts of `auto` side by side: their spectra, the clues for the gate, and their blend."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from prismless.arrays.rows import rms
from prismless.arrays.types import Floats
from prismless.methods.contract import NOISE_FLOOR, Z_95, Batch, Solver


@dataclass(frozen=True, eq=False)
class Opinions:
    """spectra: (sample, expert, band). stds and noises likewise, of the experts that have them, gp first."""

    spectra: Floats
    stds: Floats
    noises: Floats
    clues: Floats

    def blend(self, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """The spectrum, its standard deviation and the noise."""
        spectrum = np.einsum("se,seb->sb", weights, self.spectra)
        shares = weights[:, : self.stds.shape[1]] + 1e-12
        shares = shares / shares.sum(axis=1, keepdims=True)
        own = np.einsum("se,seb->sb", shares, self.stds)
        between = np.einsum("se,seb->sb", weights, np.abs(self.spectra - spectrum[:, None]))
        std = np.hypot(own, between)
        # No band is certain while others are in doubt: a line may have been missed there.
        return spectrum, np.hypot(std, 0.2 * rms(std)[:, None]), np.sum(shares * self.noises, axis=1)


def consult(
    batch: Batch, spectrum: Floats, std: Floats, noise: Floats, evidence: Floats, others: Mapping[str, Solver]
) -> Opinions:
    """Set the other experts' answers beside that of the Gaussian process."""
    spectra, stds, noises, clues = [spectrum], [std], [noise], []
    if "peaks" in others:
        lines = others["peaks"](batch)
        assert lines.upper is not None
        spectra.append(lines.spectrum)
        stds.append((lines.upper - lines.spectrum) / Z_95)
        noises.append(lines.extras["noise_std"].values)
        lead = lines.extras["log_evidence"].values - evidence
        clues += [np.arcsinh(lead / 5), np.tanh(lead / 10), np.log1p(lines.extras["line_count"].values)]
    if "unrolled" in others:
        # The network trusts the noise that it is told, so it is told what the others found.
        found = np.clip(noises[-1], NOISE_FLOOR, 1.0)
        if np.isfinite(batch.noise_spread):
            found = np.where(found > 1.5 * batch.noise, found, batch.noise * (found / batch.noise) ** 0.5)
        spectra.append(others["unrolled"](replace(batch, noise=found)).spectrum)
    size = rms(spectrum) + 1e-9
    clues += [np.log(level + 1e-4) for level in noises] + [np.log(noises[-1] + 3e-3)]
    clues += [np.log(rms(spread) / size + 1e-4) for spread in stds]
    clues += [np.log(rms(one - other) / size + 1e-4) for one, other in combinations(spectra, 2)]
    return Opinions(*(np.stack(each, axis=1) for each in (spectra, stds, noises, clues)))
