"""The prior, learned from example spectra by empirical Bayes."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from prismless.arrays.rows import rms
from prismless.arrays.types import Floats
from prismless.methods.contract import NOISE_FLOOR, Batch
from prismless.methods.families.peaks.atlas import WIDTH_STEP, Grid
from prismless.methods.families.peaks.posterior import Posterior, infer
from prismless.methods.families.peaks.prior import MOST_LINES, Prior, normalised
from prismless.methods.families.peaks.problem import prepare
from prismless.methods.families.peaks.records import PEDESTAL, SHAPE, lines_of
from prismless.methods.sensing import Sensing, unit_readings

# The first passes only have to find the kind of lines. The last one sets the histograms.
_FEW_EXAMPLES, _MOST_EXAMPLES = 48, 256
_SMOOTHNESSES = (1.0, 2.0, 3.0)
# Examples with so many lines that they need more than this are not trusted anyway.
_EFFORT = 0.35
# The vague prior counts as this many examples, so that a small library rules nothing out.
_PSEUDO_COUNT = 3.0


def learn_prior(sensing: Sensing, spectra: Floats, rng: np.random.Generator) -> Prior:
    """Fit the examples' noiseless readings, set the prior to what was found, and repeat."""
    # With many rows a fit costs more and tells more.
    vague, share = Prior.vague(sensing), np.clip(48 / len(sensing.matrix), 1 / 3, 1)
    chosen = rng.permutation(len(spectra))[: int(share * _MOST_EXAMPLES)]
    spectra = unit_readings(sensing.matrix, spectra[chosen])
    few = spectra[: int(share * _FEW_EXAMPLES)]
    prior = _update(vague, vague, few, _fits(vague, sensing, few))
    candidates = [replace(prior, smoothness=np.array(smoothness)) for smoothness in _SMOOTHNESSES]
    prior, found = max(
        ((each, _fits(each, sensing, few)) for each in candidates),
        key=lambda pair: pair[1].log_evidence.sum(),
    )
    prior = _update(prior, vague, few, found)
    return _update(prior, vague, spectra, _fits(prior, sensing, spectra))


def _fits(prior: Prior, sensing: Sensing, spectra: Floats) -> Posterior:
    noiseless = Batch(spectra @ sensing.matrix.T, np.full(len(spectra), NOISE_FLOOR))
    return infer(prepare(prior, sensing), noiseless, _EFFORT)


def _update(prior: Prior, vague: Prior, spectra: Floats, found: Posterior) -> Prior:
    grid = Grid.over(spectra.shape[1])
    errors = rms(found.mean - spectra) / rms(spectra)
    # Lines that did not reproduce their spectrum say little about real ones.
    trust = 1 / (1 + (errors / max(np.median(errors), 1e-3)) ** 2)
    lines, shared = lines_of(found.best), found.best["values"]
    present = np.isfinite(lines[0])
    (area, _, width), counts, owner = lines[:, present], present.sum(axis=1), np.nonzero(present)[0]

    def histogram(indices: Floats, weights: Floats | None, start: Floats, blur: float) -> Floats:
        """blur: in bins, about the error with which one fit finds the quantity."""
        tally = np.bincount(np.rint(indices).astype(int), weights, len(start)).astype(float)
        return normalised(gaussian_filter1d(tally, blur) + _PSEUDO_COUNT * start)

    log_height = np.log(area) + (vague.tilt - 1) * width
    return Prior(
        count=_counts(counts, vague),
        width=histogram((width - grid.narrowest) / WIDTH_STEP, trust[owner], vague.width, 0.6),
        shape=_normal(shared[:, SHAPE], trust * (counts > 0), vague.shape),
        tilt=vague.tilt,
        height=np.array(np.exp(np.average(log_height, weights=trust[owner]))) if len(area) else vague.height,
        pedestal=_normal(shared[:, PEDESTAL], trust, vague.pedestal),
        level=histogram(found.best["level"], None, vague.level, 1.5),
        smoothness=prior.smoothness,
    )


def _counts(counts: Floats, vague: Prior) -> Floats:
    """Geometric from one line up. A histogram would have no tail, where lines are too many to be found."""
    some = counts[counts > 0]
    # As if there were one more example, with the vague prior's mean of five lines.
    ratio = 1 - (len(some) + 1) / (some.sum() + 5)
    tally = np.append(len(counts) - len(some), len(some) * normalised(ratio ** np.arange(MOST_LINES)))
    return normalised(tally + _PSEUDO_COUNT * vague.count)


def _normal(values: Floats, trust: Floats, vague: Floats) -> Floats:
    """A weighted mean and standard deviation, which stay near the vague ones while examples are few."""
    vague_weight = _PSEUDO_COUNT / (1 + trust.sum())
    mean = (trust @ values + vague_weight * vague[0]) / (trust.sum() + vague_weight)
    return np.array(
        [
            mean,
            np.sqrt(
                (trust @ (values - mean) ** 2 + vague_weight * vague[1] ** 2) / (trust.sum() + vague_weight)
            ),
        ]
    )
