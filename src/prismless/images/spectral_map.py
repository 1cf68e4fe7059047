"""A scene's own map from readings to spectra, learned from a method's answers for a few of its pixels.

A scene has far fewer materials than pixels, and a brighter reading has the same spectrum but for a factor.
So a slow method answers a sample of the readings, and kernel ridge regression on their directions carries
its answers over to the rest.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from prismless.arrays.rows import evenly, rms
from prismless.arrays.types import Floats
from prismless.images.denoising import Image

# Readings (sample, row) to answers (sample, column). The first columns are the spectrum, any next ones the
# half-widths of its intervals, and the last is a flag times the reading's norm. A failure is NaN.
Solve = Callable[[Floats], Floats]

_SAMPLE, _CENTRES, _CANDIDATES = 640, 128, 8192
# Readings unlike any of the sample get a further map, from this many answers of their own.
_NOVEL_SAMPLE, _NOVEL_RIDGE = 64, 0.01
# They lie further from the centres than this share of the sample, plus this share of what their error allows.
_KNOWN, _ALLOWANCE = 0.98, 0.3
# The further map fades in over this share of that distance, so that a gradient of colour shows no step.
_FADE = 0.3
_RIDGES = np.logspace(-5, 0, 6)
_ROWS_AT_ONCE = 2048
# A map is not used if its typical error is more than the half-width of the method's interval
# times the first of these, and more than the second as a share of the spectrum.
_OF_INTERVAL, _OF_SPECTRUM = 0.5, 0.05


@dataclass(frozen=True, eq=False)
class SpectralMap:
    """answer = norm * ([direction, kernel(direction, centres)] @ weights)

    metric: (row, feature). Directions are compared as a linear estimate of their spectra would be.
    radius: the distance from the nearest centre beyond which the sample had few directions.
    error: (band,) the typical error on held-out answers, for a reading of norm 1.
    slope: (band,) how much the scene's spectra vary for a unit of variation in its readings.
    floor: the least value of a spectrum.
    """

    metric: Image
    centres: Image
    width: float
    weights: Image
    radius: float
    error: Image
    slope: Image
    floor: float
    is_faithful: bool

    @classmethod
    def learn(cls, readings: Image, error: Image, solve: Solve, linear: Floats) -> "SpectralMap | None":
        """From `readings` (pixel, row) with the norm of their `error`. None if too few can be solved.

        `linear` (row, band) is a linear estimate, which holds in the directions that the sample lacks.
        """
        left, strengths, _ = np.linalg.svd(linear, full_matrices=False)
        metric = (left * strengths).astype(np.float32)
        lit = np.flatnonzero(readings.any(axis=1))
        if len(lit) <= _SAMPLE:
            return None
        rows = np.random.default_rng(0).choice(lit, min(_CANDIDATES, len(lit)), replace=False)
        directions, norms = _directions(readings[rows])
        features = directions @ metric
        # Half of the centres are spread over all that the scene holds, and half lie where most pixels do.
        far = _far_apart(features, np.clip(1 - 3 * error[rows] / norms, 0.01, 1), _CENTRES // 2)
        chosen = np.concatenate([far, np.setdiff1d(np.arange(_SAMPLE), far)])[:_SAMPLE]
        answers = solve(readings[rows[chosen]].astype(float)) / norms[chosen, None]
        solved = np.isfinite(answers).all(axis=1)
        if solved.sum() < _SAMPLE / 2:
            return None
        answers, directions, features = answers[solved], directions[chosen[solved]], features[chosen[solved]]
        centres, bands = features[:_CENTRES], linear.shape[1]
        distances = _squared_distances(features, centres)
        width = max(float(np.median(distances)), 1e-6 * float(np.mean(centres**2))) / 2
        design = np.hstack([directions, width / (width + distances)]).astype(float)
        prior = np.zeros((design.shape[1], answers.shape[1]))
        prior[: len(linear), :bands] = linear
        weights, residuals = _ridge(design, answers - design @ prior, bands)
        spectra, widths = answers[:, :bands], answers[:, bands:-1]
        allowed = np.maximum(_OF_INTERVAL * rms(widths) if widths.size else 0, _OF_SPECTRUM * rms(spectra))
        variation = np.sqrt(np.sum(np.var(directions, axis=0))) + 1e-6
        return cls(
            metric,
            centres,
            width,
            (prior + weights).astype(np.float32),
            float(np.sqrt(np.quantile(distances[_CENTRES:].min(axis=1), _KNOWN))),
            np.quantile(np.abs(residuals), 0.68, axis=0).astype(np.float32),
            (np.std(spectra, axis=0) / variation).astype(np.float32),
            0.0 if spectra.min() >= 0 else -np.inf,
            bool(np.quantile(rms(residuals) / (allowed + 1e-300), 0.75) < 1),
        )

    def __call__(self, readings: Image, error: Image, solve: Solve) -> Image:
        """The answers for `readings` (pixel, row), with the norm of their `error`."""
        answers = np.empty((len(readings), self.weights.shape[1]), np.float32)
        directions, norms = _directions(readings)
        nearest = np.empty(len(readings), np.float32)
        for start in range(0, len(readings), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            distances = _squared_distances(directions[rows] @ self.metric, self.centres)
            nearest[rows] = distances.min(axis=1)
            distances += self.width
            design = np.hstack([directions[rows], np.divide(self.width, distances, out=distances)])
            np.multiply(design @ self.weights, norms[rows, None], out=answers[rows])
        excess = np.sqrt(nearest) - self.radius - _ALLOWANCE * np.linalg.norm(self.slope) * error / norms
        novel = np.flatnonzero((excess > 0) & readings.any(axis=1))
        if len(novel):
            answers[novel] += self._correction(readings[novel], answers[novel], excess[novel], solve)
        return answers

    def _correction(self, readings: Image, answers: Image, excess: Image, solve: Solve) -> Image:
        """What the method adds to the map's answers for novel readings, interpolated between a few."""
        directions, norms = _directions(readings)
        features = directions @ self.metric
        candidates = np.union1d(evenly(len(excess), _CANDIDATES), np.argsort(excess)[-_CANDIDATES // 8 :])
        chosen = candidates[_far_apart(features[candidates], excess[candidates], _NOVEL_SAMPLE)]
        residuals = (
            np.nan_to_num(solve(readings[chosen].astype(float)) - answers[chosen]) / norms[chosen, None]
        )
        kernel = self.width / (self.width + _squared_distances(features, features[chosen]))
        weights = np.linalg.solve(kernel[chosen] + _NOVEL_RIDGE * np.eye(len(chosen)), residuals)
        return (
            kernel
            @ weights.astype(np.float32)
            * (norms * excess / np.maximum(excess, _FADE * self.radius))[:, None]
        )


def _directions(readings: Image) -> tuple[Image, Image]:
    norms = np.sqrt(np.einsum("pr,pr->p", readings, readings)) + np.float32(1e-20)
    return readings / norms[:, None], norms


def _squared_distances(points: Image, centres: Image) -> Image:
    # Measured from the first centre, or rounding would swamp the distances of a scene of one material.
    points, centres = points - centres[0], centres - centres[0]
    squares = points @ (-2 * centres.T)
    squares += np.einsum("pf,pf->p", points, points)[:, None]
    squares += np.einsum("cf,cf->c", centres, centres)
    return np.maximum(squares, 0, out=squares)


def _far_apart(points: Image, weights: Image, count: int) -> Image:
    """Farthest-point sampling, in which a point's distance counts by its weight."""
    chosen, distances = [int(np.argmax(weights))], np.full(len(points), np.inf)
    for _ in range(count - 1):
        step = points - points[chosen[-1]]
        distances = np.minimum(distances, np.einsum("pf,pf->p", step, step))
        chosen.append(int(np.argmax(distances * weights)))
    return np.unique(chosen)


def _ridge(design: Floats, targets: Floats, bands: int) -> tuple[Floats, Floats]:
    """The weights at the penalty with the least leave-one-out error in the spectra, and those errors."""
    left, strengths, right = np.linalg.svd(design, full_matrices=False)
    projected, fits = left.T @ targets, []
    for ridge in _RIDGES:
        kept = strengths**2 / (strengths**2 + ridge)
        residuals = (targets[:, :bands] - left * kept @ projected[:, :bands]) / (1 - left**2 @ kept)[:, None]
        fits.append((rms(residuals).mean(), ridge, residuals))
    _, ridge, residuals = min(fits, key=lambda fit: fit[0])
    return right.T * (strengths / (strengths**2 + ridge)) @ projected, residuals
