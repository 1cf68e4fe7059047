"""The prior, learned from example spectra by empirical Bayes."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from prismless.arrays.rows import rms
from prismless.arrays.types import Floats
from prismless.methods.families.peaks.atlas import WIDTH_STEP, Grid
from prismless.methods.families.peaks.posterior import Posterior, infer
from prismless.methods.families.peaks.prior import LEVELS, MOST_LINES, Prior, noise_prior, normalised
from prismless.methods.families.peaks.problem import PEDESTAL, PER_LINE, SHAPE, SHARED, prepare
from prismless.methods.sensing import Sensing, unit_readings

_FEW_EXAMPLES = 48
_MOST_EXAMPLES = 256
_SMOOTHNESSES = (1.0, 2.0, 3.0)
_EFFORT = 0.6
# The vague prior counts as this many examples, so that a small library rules nothing out.
_DOUBT = 3.0


def learn_prior(vague: Prior, sensing: Sensing, spectra: Floats, rng: np.random.Generator) -> Prior:
    """Fit the examples' noiseless readings, set the prior to what was found, and repeat."""
    # With many rows a fit costs more and tells more.
    share = np.clip(48 / len(sensing.matrix), 1 / 3, 1)
    chosen = rng.permutation(len(spectra))[: int(share * _MOST_EXAMPLES)]
    spectra = unit_readings(sensing.matrix, spectra[chosen])
    few = spectra[: int(share * _FEW_EXAMPLES)]
    prior = _update(vague, vague, few, _fits(vague, sensing, few))
    rivals = [replace(prior, smoothness=np.array(smoothness)) for smoothness in _SMOOTHNESSES]
    prior, found = max(
        ((rival, _fits(rival, sensing, few)) for rival in rivals),
        key=lambda pair: sum(each.log_evidence for each in pair[1]),
    )
    prior = _update(prior, vague, few, found)
    return _update(prior, vague, spectra, _fits(prior, sensing, spectra))


def _fits(prior: Prior, sensing: Sensing, spectra: Floats) -> list[Posterior]:
    problem, noiseless = prepare(prior, sensing), noise_prior(LEVELS[:1], 0.0)[0]
    return [infer(problem, reading, noiseless, _EFFORT) for reading in spectra @ sensing.matrix.T]


def _update(prior: Prior, vague: Prior, spectra: Floats, found: list[Posterior]) -> Prior:
    grid = Grid.over(spectra.shape[1])
    errors = rms(np.array([each.mean for each in found]) - spectra) / rms(spectra)
    # Lines that did not reproduce their spectrum say little about real ones.
    trust = 1 / (1 + (errors / max(np.median(errors), 1e-3)) ** 2)
    counts = np.array([(len(each.fit) - SHARED) // PER_LINE for each in found])
    shared = np.array([each.fit[:SHARED] for each in found])
    area, _, width = np.concatenate([each.fit[SHARED:] for each in found]).reshape(-1, PER_LINE).T
    owner = np.repeat(np.arange(len(found)), counts)

    def histogram(indices: Floats, weights: Floats | None, start: Floats, blur: float) -> Floats:
        tally = np.bincount(np.rint(indices).astype(int), weights, len(start)).astype(float)
        return normalised(gaussian_filter1d(tally, blur) + _DOUBT * start)

    tilt, height = _heights(area, width, owner, trust[owner], vague)
    return Prior(
        count=_counts(counts, vague),
        width=histogram((width - grid.narrowest) / WIDTH_STEP, trust[owner], vague.width, 0.6),
        shape=_normal(shared[:, SHAPE], trust * (counts > 0), vague.shape),
        tilt=np.array(tilt),
        height=np.array(height or vague.height),
        pedestal=_normal(shared[:, PEDESTAL], trust, vague.pedestal),
        level=histogram(np.array([each.level for each in found]), None, vague.level, 1.5),
        smoothness=prior.smoothness,
    )


def _counts(counts: Floats, vague: Prior) -> Floats:
    """Geometric from one line up. A histogram would have no tail, where lines are too many to be found."""
    some = counts[counts > 0]
    ratio = 1 - (len(some) + 1) / (some.sum() + 5)
    tally = np.append(len(counts) - len(some), len(some) * normalised(ratio ** np.arange(MOST_LINES)))
    return normalised(tally + _DOUBT * vague.count)


def _normal(values: Floats, trust: Floats, vague: Floats) -> Floats:
    """A weighted mean and standard deviation, which stay near the vague ones while examples are few."""
    doubt = _DOUBT / (1 + trust.sum())
    mean = (trust @ values + doubt * vague[0]) / (trust.sum() + doubt)
    return np.array(
        [mean, np.sqrt((trust @ (values - mean) ** 2 + doubt * vague[1] ** 2) / (trust.sum() + doubt))]
    )


def _heights(
    area: Floats, width: Floats, owner: NDArray[np.intp], trust: Floats, vague: Prior
) -> tuple[float, float]:
    """The tilt, from how heights fall with width within a spectrum, and the typical tilted height."""
    if not len(area):
        return float(vague.tilt), 0.0

    def centred(values: Floats) -> Floats:
        return values - np.bincount(owner, values)[owner] / np.bincount(owner)[owner]

    spread, log_height = centred(width), np.log(area) - width
    slope = (_DOUBT * vague.tilt - trust @ (spread * centred(log_height))) / (_DOUBT + trust @ spread**2)
    tilt = float(np.clip(slope, 0, 1))
    return tilt, float(np.exp(np.average(log_height + tilt * width, weights=trust)))
