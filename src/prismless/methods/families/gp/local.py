"""Adapting the prior and the noise to each reading, by steps up its marginal likelihood.

Each step moves the variance of every atom, width, stretch of the axis and kind of noise towards what the
reading suggests (MacKay's update). The steps are then averaged by their evidence, less a penalty for each.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from prismless.arrays.rows import dots
from prismless.arrays.types import Flags, Floats
from prismless.methods.contract import NOISE_FLOOR, Batch
from prismless.methods.families.gp.closest import NonNegativeFit
from prismless.methods.families.gp.noise import NoiseKinds, starting_levels
from prismless.methods.families.gp.prior import Prior
from prismless.methods.noise_evidence import (
    LEAST_SPREAD,
    NoiseEvidence,
    Scales,
    principal_axes,
)
from prismless.methods.sensing import Sensing

# Only the strongest directions of the readings adapt, as the cost grows with the square of their number.
_FEWEST_ADAPTING, _MOST_ADAPTING = 40, 64
# Between those numbers, a direction adapts if it has this share of the mean power: 70 dB below it.
_WEAKEST_ADAPTING = 1e-7
# The weight of the current variance, in readings, against what one reading suggests. Examples follow
# the reading more readily than bumps, since there are fewer ways to fit noise with them.
_BUMP_INERTIA = 7.0
_EXAMPLE_INERTIA = 1.0
_GROUP_INERTIA = 0.7
_NOISE_INERTIA = 3.0
# At this much noise, the prior moves half as far.
_SLOWING_NOISE = 0.01
# Short steps are merged into ones of up to this many times MacKay's. Longer ones overshoot.
_LONGEST_STEP = 1.4
# About what a step gains in log evidence, for each direction above the noise, by fitting noise alone.
_STEP_PENALTY = 0.06
# Adaptation ends once the penalised log evidence is this far below its best.
_PATIENCE = 1.0
# A bump may be a dip, once there is ten times its height of light to take from.
_ROOM = 0.1
# What a pull of either sign then counts for. At 1 bumps would gain on the examples, which only add light.
_EITHER_SIGN = 0.7
# A last step that gains more than this for each row has stopped far short.
_UNCONVERGED_GAIN = 1.0


@dataclass(frozen=True, eq=False)
class Adapted:
    """The model of each reading. Matrices are in the adapting directions.

    readings: (sample, row) in all the prior's principal directions. variances: (sample, atom).
    noise: the level on a row, stated_noise: the part of that which the matrix's stated error explains.
    rest_size: the factor on the starting prior in the other directions.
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


class LocalProcess:
    """`power` and `directions` are the eigenvalues and eigenvectors of the readings' starting covariance.

    seen: (atom, row) the atoms' readings in those directions, of which the first `rows` adapt.
    cross: (row, band) the starting covariance of readings and spectrum.
    """

    def __init__(self, sensing: Sensing, prior: Prior, nonnegative: bool, entry_error: float = 0.0) -> None:
        self.prior, self.nonnegative = prior, nonnegative
        seen = prior.atoms @ sensing.matrix.T
        self._rivals = prior.rivals / (prior.rivals @ np.mean(seen**2, axis=1))[:, None]
        self.fit = NonNegativeFit(sensing.matrix) if nonnegative else None
        self.start = NoiseEvidence(seen * np.sqrt(each)[:, None] for each in self._rivals)
        self.power, self.directions = principal_axes(seen)
        strong = np.count_nonzero(self.power > _WEAKEST_ADAPTING * self.power.mean())
        self.rows = rows = min(len(self.power), int(np.clip(strong, _FEWEST_ADAPTING, _MOST_ADAPTING)))
        self.seen, self.matrix = seen @ self.directions, self.directions.T @ sensing.matrix
        self.leading, self.cross = np.ascontiguousarray(self.seen[:, :rows]), self.seen.T @ prior.atoms
        self.kinds = NoiseKinds(sensing, self.directions[:, :rows], entry_error)
        bumps = prior.atoms[~prior.is_example]
        # From a spectrum to the largest weight that it can spare for a dip of each bump's shape.
        self._to_room = _ROOM * bumps.T / dots(bumps, bumps)
        # Each atom's share of the power in the directions that do not adapt.
        self._beyond = np.sum(self.seen[:, rows:] ** 2, axis=1) + 1e-300
        self._beyond /= self._beyond.sum()
        self._squares = dots(self.leading, self.leading) + 1e-80
        self._inertia = np.where(prior.is_example, _EXAMPLE_INERTIA, _BUMP_INERTIA)
        # Products of pairs of rows turn all the covariances of a batch into one matrix product.
        first, second = np.triu_indices(rows)
        self._pairs, self._twice = self.leading[:, first] * self.leading[:, second], 2.0 - (first == second)
        self._pack, self._unpack = first * rows + second, np.zeros((rows, rows), dtype=int)
        self._unpack[first, second] = self._unpack[second, first] = np.arange(len(first))

    def first_guess(self, readings: Floats, noise: Floats) -> Floats:
        """The spectra under the starting prior, which is of about the size of a unit reading."""
        return readings @ self.directions / (self.power + noise[:, None] ** 2) @ self.cross

    def adapt(self, batch: Batch, start: Scales, steps: int) -> Adapted:
        readings = batch.readings @ self.directions
        guess = self.first_guess(batch.readings, start.noise)
        shapes, (stated, stated_level) = self.kinds.shapes(guess), self.kinds.stated(guess)
        stated = np.broadcast_to(stated, shapes[:, 0].shape)
        # Only the adapting directions need the floor, to keep their covariance invertible.
        level = np.maximum(start.noise, NOISE_FLOOR) ** 2
        known = np.isfinite(batch.noise_spread) & start.as_expected
        # A known level includes the stated error, but never consists of it alone.
        level = np.maximum(level - known * stated_level, level / 10)
        levels = starting_levels(level, known)
        # Directions that hold only noise vouch for its level, and so does a statement of it.
        quiet = np.sum((1 + self.power[self.rows :] * (start.size / level)[:, None]) ** -2, axis=1)
        inertia = _NOISE_INERTIA + quiet + known * 0.5 / max(batch.noise_spread, LEAST_SPREAD) ** 2
        variances = start.size[:, None] * np.exp(start.rivals @ np.log(self._rivals))
        leading, converged = readings[:, : self.rows], np.ones(len(batch), bool)
        if steps:
            room = np.maximum(guess @ self._to_room, 0) ** 2
            variances, levels, converged = self._climb(
                leading, variances, levels, inertia, shapes, stated, steps, room
            )
        noise = np.einsum("sk,skij->sij", levels, shapes) + stated
        covariance = self._covariance(variances, noise)
        precision, _, evidence = _invert(leading, covariance)
        return Adapted(
            start,
            readings,
            variances,
            noise,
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
        levels: Floats,
        inertia: Floats,
        shapes: Floats,
        stated: Floats,
        steps: int,
        room: Floats,
    ) -> tuple[Floats, Floats, Flags]:
        """The atoms' variances and the noise levels, averaged over the steps, and whether they settled."""
        count, inertia, first = len(readings), inertia[:, None], levels
        distance = steps / (1 + (levels.sum(axis=1) / _SLOWING_NOISE**2) ** 0.25)
        last = np.ceil(distance / _LONGEST_STEP)
        pace = (distance / last)[:, None]
        sums, converged = np.zeros((count, variances.shape[1] + levels.shape[1] + 1)), np.ones(count, bool)
        best, penalty, live = np.full(count, -np.inf), np.zeros(count), np.arange(count)
        for step in itertools.count():
            kinds = shapes[live].reshape(*levels.shape, -1)
            noise = (levels[:, None] @ kinds).reshape(-1, self.rows, self.rows) + stated[live]
            precision, weighted, evidence = _invert(readings[live], self._covariance(variances, noise))
            noise_freedom = levels * (kinds @ precision.reshape(len(live), -1, 1))[..., 0]
            if not step:
                penalty = _STEP_PENALTY * steps / last * (self.rows - noise_freedom.sum(axis=1))
            gain = evidence - step * penalty[live] - best[live]
            # The sums are kept relative to the best step so far.
            terms = np.column_stack([variances, levels, np.ones(len(live))])
            old, new = np.exp(np.array([-gain, gain]).clip(-200, 0))[..., None]
            sums[live] = old * sums[live] + new * terms
            best[live] = np.maximum(best[live], evidence - step * penalty[live])
            ended = step == last[live]
            converged[live[ended]] = gain[ended] < _UNCONVERGED_GAIN * self.rows
            if not (going := (gain > -_PATIENCE) & ~ended).any():
                break
            products = (weighted[:, :, None] * weighted[:, None]).reshape(len(live), -1, 1)
            found = levels**2 * (kinds @ products)[..., 0]
            levels = ((found + inertia[live] * first[live]) / (noise_freedom + inertia[live]))[going]
            live, variances = live[going], variances[going]
            variances *= np.exp(
                pace[live] * self._change(variances, precision[going], weighted[going], room[live])
            )
        means = sums[:, :-1] / sums[:, -1:]
        return means[:, : -first.shape[1]], means[:, -first.shape[1] :], converged

    def _change(self, variances: Floats, precision: Floats, weighted: Floats, room: Floats) -> Floats:
        """The change of each log variance: how far each atom's pull exceeds what the model expects.

        room: (sample, bump) the variance up to which the light leaves room for a dip.
        """
        pull = weighted @ self.leading.T
        found = np.square(pull)
        if self.nonnegative:
            # Light cannot be negative, so in the dark only a positive pull counts for an atom.
            counts, bumps = (pull > 0).astype(float), slice(room.shape[1])
            counts[:, bumps] += (_EITHER_SIGN - counts[:, bumps]) * room / (room + variances[:, bumps])
            found *= counts
        packed = precision.reshape(len(precision), -1).take(self._pack, axis=1)
        # Without noise, rounding swamps the value for an atom that explains the whole reading.
        rounding = 1e-15 * np.outer(precision.trace(axis1=1, axis2=2), self._squares)
        expected = np.maximum(packed * self._twice @ self._pairs.T, rounding)
        own = np.log((found / expected + self._inertia) / (1 + self._inertia))
        found, expected = (
            (variances * each) @ self.prior.groups + _GROUP_INERTIA for each in (found, expected)
        )
        return own + np.log(found / expected) @ self.prior.groups.T

    def _covariance(self, variances: Floats, noise: Floats) -> Floats:
        covariance = (variances @ self._pairs).take(self._unpack, axis=1) + noise
        covariance.reshape(len(noise), -1)[:, :: self.rows + 1] *= 1 + 1e-12
        return covariance


def _invert(readings: Floats, covariance: Floats) -> tuple[Floats, Floats, Floats]:
    """The readings' precision, the readings times that, and their log density."""
    precision = np.linalg.inv(covariance)
    weighted = np.matvec(precision, readings)
    volume = np.linalg.slogdet(covariance)[1] + readings.shape[1] * np.log(2 * np.pi)
    return precision, weighted, -0.5 * (dots(weighted, readings) + volume)
