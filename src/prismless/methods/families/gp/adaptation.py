"""Adapting the prior and the noise to each reading, by steps up its marginal likelihood.

With `a_k` the reading of atom k and `v_k` its variance, a reading y is normal with the covariance

    C = sum_k v_k a_k a_k' + noise.

The slope of its log density in `v_k` is `(q_k² - s_k) / 2`, where `q_k = a_k' C⁻¹ y` is the atom's dual
weight and `s_k = a_k' C⁻¹ a_k` is the variance that the model expects of it. MacKay's update (Bayesian
interpolation, 1992; for one variance an atom, Tipping's relevance vector machine, 2001) is

    v_k <- v_k q_k² / s_k.

One reading is too little to set hundreds of variances, so four things restrain the update here. Beside each
is the largest rise in error, on any validation task, when it is taken out.

- Each ratio is damped to `(q² / s + n) / (1 + n)`, as if n more readings had agreed with the model (49%).
- Atoms of one width, and narrow atoms of one stretch of the axis, also move together (127%).
- Noisy readings get fewer steps (12%), and the steps are averaged by their evidence less a penalty (9%).
- Since light is not negative, a negative dual weight counts only where there is light to take from. Counting
  every one costs 26%, and counting none costs 77% on absorption dips.
"""

from dataclasses import dataclass

import numpy as np

from prismless.arrays.rows import dots
from prismless.arrays.types import Flags, Floats
from prismless.methods.contract import NOISE_FLOOR, Batch
from prismless.methods.families.gp.noise import NoiseKinds, NonNegativeFit, starting_levels, starting_scales
from prismless.methods.families.gp.prior import Prior
from prismless.methods.noise_evidence import LEAST_SPREAD, SENSOR_NOISE, NoiseEvidence, Scales, principal_axes
from prismless.methods.sensing import Sensing

# Only the strongest directions of the readings adapt, as the cost grows with the square of their number.
# Between these two numbers, a direction adapts if it is within 70 dB of the mean power.
_FEWEST_ADAPTING, _MOST_ADAPTING = 40, 64
# The damping n of a bump, and of a noise level. Examples and groups have 1: they fit noise less easily.
_BUMP_DAMPING = 7.0
_NOISE_DAMPING = 3.0
# About what a step gains in log evidence, for each direction above the noise, by fitting noise alone.
_STEP_PENALTY = 0.06
# A bump may become a dip of up to this share of the light that is there.
_DEEPEST_DIP = 0.1
# What a dual weight of either sign then counts for. At 1, bumps would gain on examples, which only add light.
_EITHER_SIGN = 0.7


@dataclass(frozen=True, eq=False)
class Adapted:
    """The model of each reading. Matrices are in the adapting directions.

    start: the noise and the prior's size before the first step.
    readings: (sample, row) in all the prior's principal directions.
    variances: (sample, atom).
    noise: the level on a row. stated_noise: the part of that which the matrix's stated error explains.
    rest_size: the factor on the starting prior in the directions that do not adapt.
    leading_evidence: the log density of the reading's adapting directions.
    """

    start: Scales
    readings: Floats
    variances: Floats
    noise_covariance: Floats
    covariance: Floats
    precision: Floats
    noise: Floats
    stated_noise: Floats
    rest_size: Floats
    leading_evidence: Floats
    converged: Flags


class Process:
    """A prior as one instrument sees it.

    power, directions: the eigenvalues and eigenvectors of the readings' starting covariance.
    seen: (atom, row) the atoms' readings in those directions. leading: its first `rows` columns, which adapt.
    basis: (atom, row) the columns of `seen`, made orthonormal.
    cross: (row, band) the starting covariance of readings and spectrum.
    start: the noise and the candidate prior that each reading suggests, before it adapts.
    """

    def __init__(self, sensing: Sensing, prior: Prior, nonnegative: bool) -> None:
        self.prior, self.nonnegative = prior, nonnegative
        seen = prior.atoms @ sensing.matrix.T
        candidates = prior.candidates / (prior.candidates @ np.mean(seen**2, axis=1))[:, None]
        self._log_candidates = np.log(candidates)
        self.fit = NonNegativeFit(sensing.matrix) if nonnegative else None
        self.start = NoiseEvidence((seen * np.sqrt(each)[:, None] for each in candidates), prior.odds)
        self.power, self.directions = principal_axes(seen)
        strong = np.count_nonzero(self.power > 1e-7 * self.power.mean())
        self.rows = rows = min(len(self.power), int(np.clip(strong, _FEWEST_ADAPTING, _MOST_ADAPTING)))
        self.seen, self.matrix = seen @ self.directions, self.directions.T @ sensing.matrix
        self.leading = np.ascontiguousarray(self.seen[:, :rows])
        # The columns of `seen` are orthogonal but for rounding, which would swamp the weakest directions.
        self.basis, lengths = np.linalg.qr(self.seen)
        self.cross = np.zeros_like(self.matrix)
        self.cross[: len(lengths)] = lengths.diagonal()[:, None] * self.basis.T @ prior.atoms
        self.kinds = NoiseKinds(sensing, self.directions[:, :rows])
        bumps = prior.atoms[: prior.bumps]
        # From a spectrum to the largest weight that it can spare for a dip of each bump's shape.
        self._to_headroom = _DEEPEST_DIP * bumps.T / dots(bumps, bumps)
        # Each atom's share of the power in the directions that do not adapt.
        self._beyond = np.sum(self.seen[:, rows:] ** 2, axis=1) + 1e-300
        self._beyond /= self._beyond.sum()
        self._squares = dots(self.leading, self.leading) + 1e-80
        self._damping = np.where(np.arange(len(seen)) < prior.bumps, _BUMP_DAMPING, 1.0)
        # Products of pairs of rows turn all the covariances of a batch into one matrix product.
        first, second = np.triu_indices(rows)
        self._pairs, self._twice = self.leading[:, first] * self.leading[:, second], 2.0 - (first == second)
        self._pack, self._unpack = first * rows + second, np.zeros((rows, rows), dtype=int)
        self._unpack[first, second] = self._unpack[second, first] = np.arange(len(first))

    def first_guess(self, readings: Floats, noise: Floats) -> Floats:
        """The spectra under the starting prior, which is of about the size of a unit reading."""
        return readings @ self.directions / (self.power + noise[:, None] ** 2) @ self.cross

    def adapt(self, batch: Batch, steps: int) -> Adapted:
        """The model of each reading after at most `steps` steps."""
        start = starting_scales(self.start, self.fit, batch)
        readings = batch.readings @ self.directions
        guess = self.first_guess(batch.readings, start.noise)
        kinds, (stated, stated_level) = self.kinds.shapes(guess), self.kinds.stated(guess)
        # Only the adapting directions need the floor, to keep their covariance invertible.
        level = np.maximum(start.noise, NOISE_FLOOR) ** 2
        known = np.isfinite(batch.noise_spread) & start.as_expected
        # A known level includes the stated error, but never consists of it alone.
        level = np.maximum(level - known * stated_level, level / 10)
        # A stated level is worth as many rows as would measure it equally well.
        damping = _NOISE_DAMPING + known * 0.5 / max(batch.noise_spread, LEAST_SPREAD) ** 2
        noise = _Noise(starting_levels(level, known), damping[:, None], kinds, stated)
        variances = start.size[:, None] * np.exp(start.candidates @ self._log_candidates)
        leading, levels, converged = readings[:, : self.rows], noise.levels, np.ones(len(batch), bool)
        if steps:
            # At twice a usual sensor's noise there are half as many steps.
            counts = np.ceil(steps / (1 + np.sqrt(np.sqrt(level) / (2 * SENSOR_NOISE))))
            headroom = np.maximum(guess @ self._to_headroom, 0) ** 2
            penalty = _STEP_PENALTY * steps / counts
            variances, levels, converged = self._climb(leading, variances, noise, headroom, counts, penalty)
        noise_covariance = noise.covariance(levels)
        covariance = self._covariance(variances, noise_covariance)
        precision, _, evidence = _invert(leading, covariance)
        return Adapted(
            start,
            readings,
            variances,
            noise_covariance,
            covariance,
            precision,
            np.sqrt(levels.sum(axis=1) + stated_level),
            np.sqrt(stated_level),
            variances @ self._beyond,
            evidence,
            converged,
        )

    def _climb(
        self,
        readings: Floats,
        variances: Floats,
        noise: "_Noise",
        headroom: Floats,
        counts: Floats,
        penalty: Floats,
    ) -> tuple[Floats, Floats, Flags]:
        """The atoms' variances and the noise levels, averaged over the steps, and whether they settled.

        counts: (sample,) the number of steps. penalty: (sample,) for each step and direction above the noise.
        """
        steps, samples = int(counts.max()) + 1, np.arange(len(readings))
        scores = np.full((steps, len(readings)), -np.inf)
        all_variances, all_levels = (
            np.zeros((steps, *variances.shape)),
            np.zeros((steps, *noise.levels.shape)),
        )
        live, levels = samples, noise.levels
        for step in range(steps):
            precision, weighted, evidence = _invert(
                readings, self._covariance(variances, noise.covariance(levels))
            )
            all_variances[step, live], all_levels[step, live] = variances, levels
            levels, noise_freedom = noise.updated(levels, precision, weighted)
            if not step:
                penalty = penalty * (self.rows - noise_freedom)
            scores[step, live] = evidence - step * penalty[live]
            # To save time, a reading stops once its score has fallen 1 below its best.
            going = (step < counts[live]) & (scores[step, live] > scores[:, live].max(axis=0) - 1)
            if not going.any():
                break
            if not going.all():
                live, readings, variances, levels, precision, weighted, headroom = (
                    each[going] for each in (live, readings, variances, levels, precision, weighted, headroom)
                )
                noise = noise[going]
            variances = variances * self._factors(variances, precision, weighted, headroom)
        odds = np.exp(np.maximum(scores - scores.max(axis=0), -200))
        weights = (odds / odds.sum(axis=0)).T
        # A last step that gains more than 1 in log evidence for each row has stopped far short.
        last = counts.astype(int)
        converged = scores[last, samples] <= scores[last - 1, samples] + self.rows
        variances, levels = (np.vecmat(weights, each.swapaxes(0, 1)) for each in (all_variances, all_levels))
        return variances, levels, converged

    def _factors(self, variances: Floats, precision: Floats, weighted: Floats, headroom: Floats) -> Floats:
        """MacKay's factor on each variance, damped, times the factors of the atom's groups.

        weighted: `C⁻¹ y`. headroom: (sample, bump) the variance up to which a bump may be a dip.
        """
        dual = weighted @ self.leading.T
        found = np.square(dual)
        if self.nonnegative:
            counted, bumps = (dual > 0).astype(float), slice(self.prior.bumps)
            may_dip = headroom / (headroom + variances[:, bumps])
            counted[:, bumps] += (_EITHER_SIGN - counted[:, bumps]) * may_dip
            found *= counted
        packed = precision.reshape(len(precision), -1).take(self._pack, axis=1)
        # Without noise, rounding swamps the value for an atom that explains the whole reading.
        rounding = 1e-15 * precision.trace(axis1=1, axis2=2)[:, None] * self._squares
        expected = np.maximum(packed * self._twice @ self._pairs.T, rounding)
        own = (found / expected + self._damping) / (1 + self._damping)
        groups = self.prior.groups
        together = ((variances * found) @ groups + 1) / ((variances * expected) @ groups + 1)
        return own * np.exp(np.log(together) @ groups.T)

    def _covariance(self, variances: Floats, noise: Floats) -> Floats:
        covariance = (variances @ self._pairs).take(self._unpack, axis=1) + noise
        covariance.reshape(len(noise), -1)[:, :: self.rows + 1] *= 1 + 1e-12
        return covariance


@dataclass(frozen=True, eq=False)
class _Noise:
    """The noise covariance of each reading: a level times each kind's shape, plus the matrix's stated error.

    levels: (sample, kind) at the start. damping: (sample, 1) how many rows' worth of trust they have.
    """

    levels: Floats
    damping: Floats
    kinds: Floats
    stated: Floats

    def __getitem__(self, samples: Flags) -> "_Noise":
        return _Noise(*(values[samples] for values in vars(self).values()))

    def covariance(self, levels: Floats) -> Floats:
        flat = levels[:, None] @ self.kinds.reshape(*levels.shape, -1)
        return flat.reshape(self.kinds[:, 0].shape) + self.stated

    def updated(self, levels: Floats, precision: Floats, weighted: Floats) -> tuple[Floats, Floats]:
        """MacKay's update: each kind's squared residual over its degrees of freedom; and their total."""
        flat = self.kinds.reshape(*levels.shape, -1)
        freedom = levels * np.matvec(flat, precision.reshape(len(levels), -1))
        squares = levels**2 * np.matvec(np.matvec(self.kinds, weighted[:, None]), weighted)
        return (squares + self.damping * self.levels) / (freedom + self.damping), freedom.sum(axis=1)


def _invert(readings: Floats, covariance: Floats) -> tuple[Floats, Floats, Floats]:
    """The readings' precision, the readings times that, and their log density."""
    precision = np.linalg.inv(covariance)
    weighted = np.matvec(precision, readings)
    volume = np.linalg.slogdet(covariance)[1] + readings.shape[1] * np.log(2 * np.pi)
    return precision, weighted, -0.5 * (dots(weighted, readings) + volume)
