"""The prior, learned from example spectra by empirical Bayes."""

import numpy as np
from scipy.fft import dct
from scipy.ndimage import gaussian_filter1d

from prismless.arrays.types import Floats, rms
from prismless.methods.lines.atlas import WIDTH_STEP
from prismless.methods.lines.moments import draw
from prismless.methods.lines.posterior import infer
from prismless.methods.lines.prior import LEVELS, MOST_LINES, Prior, noise_prior, normalised
from prismless.methods.lines.problem import PEDESTAL, PER_LINE, SHAPE, SHARED, prepare
from prismless.methods.noise_level import unit_readings
from prismless.methods.sensing import Sensing

_EXAMPLES_BY_ROUND = (48, 96, 256)
_EFFORT = 0.4
# The vague prior counts as this many examples, so that a small library rules nothing out.
_DOUBT = 3.0


def learn_prior(vague: Prior, sensing: Sensing, spectra: Floats, rng: np.random.Generator) -> Prior:
    """Fit the examples' noiseless readings, set the prior to what was found, and repeat."""
    prior = vague
    for count in _EXAMPLES_BY_ROUND:
        chosen = spectra[rng.permutation(len(spectra))[:count]]
        prior = _update(prior, vague, sensing, unit_readings(sensing.matrix, chosen))
    return prior


def _update(prior: Prior, vague: Prior, sensing: Sensing, spectra: Floats) -> Prior:
    problem, noiseless = prepare(prior, sensing), noise_prior(LEVELS[:1], 0.0)[0]
    grid = problem.lines.grid
    found = [infer(problem, reading, noiseless, _EFFORT) for reading in spectra @ sensing.matrix.T]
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

    rest = spectra - [draw(each.fit, problem.place) for each in found]
    size = np.maximum(rms(rest @ sensing.matrix.T), 1e-3)
    power = np.mean(dct(rest / size[:, None], norm="ortho") ** 2, axis=0)
    tilt, height = _heights(area, width, owner, trust[owner], vague)
    return Prior(
        count=_counts(counts, vague),
        width=histogram((width - grid.narrowest) / WIDTH_STEP, trust[owner], vague.width, 0.6),
        shape=_normal(shared[:, SHAPE], trust * (counts > 0), vague.shape),
        tilt=np.array(tilt),
        height=np.array(height / problem.lone_height if height else vague.height),
        pedestal=_normal(shared[:, PEDESTAL] / problem.unit, trust, vague.pedestal),
        level=histogram(np.array([each.level for each in found]), None, vague.level, 1.5),
        power=normalised(normalised(gaussian_filter1d(power, 1.0) + 1e-300) + vague.power / len(found)),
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


def _heights(area: Floats, width: Floats, owner: Floats, trust: Floats, vague: Prior) -> tuple[float, float]:
    """The tilt, from how heights fall with width within a spectrum, and the typical tilted height."""
    if not len(area):
        return float(vague.tilt), 0.0

    def centred(values: Floats) -> Floats:
        return values - np.bincount(owner, values)[owner] / np.bincount(owner)[owner]

    spread, log_height = centred(width), np.log(area) - width
    slope = (_DOUBT * vague.tilt - trust @ (spread * centred(log_height))) / (_DOUBT + trust @ spread**2)
    tilt = float(np.clip(slope, 0, 1))
    return tilt, float(np.exp(np.average(log_height + tilt * width, weights=trust)))
