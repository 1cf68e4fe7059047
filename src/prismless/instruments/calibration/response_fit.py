"""Calibration that keeps the instrument's structure: a smooth gain for each band, and a camera's geometry."""

from dataclasses import dataclass

import numpy as np

from prismless.arrays.types import Flags, Floats
from prismless.errors import InputError
from prismless.instruments.devices import fabry_perot
from prismless.instruments.instrument import Instrument
from prismless.instruments.pairs import Pairs

_KNOTS = 32
_SMOOTHNESS = 10.0 ** np.arange(3, -9, -1)
# Penalties on the terms other than gains, from leaving them as they are to freeing them.
_RESTRAINTS = (1e4, 1e-1, 1e-3, 1e-6)
_GAP_DEGREE = 3
_NEWTON_STEPS = 3


@dataclass(frozen=True, eq=False)
class ResponseFit:
    """The fitted instrument, and (fold, channel, band + 1) its response and background without each fold."""

    instrument: Instrument
    without_fold: Floats

    def held_out_residuals(self, pairs: Pairs) -> Floats:
        residuals = pairs.readings.copy()
        for held, model in zip(pairs.folds, self.without_fold, strict=True):
            residuals[held] -= pairs.spectra[held] @ model[:, :-1].T + model[:, -1]
        return residuals


def fit_response(instrument: Instrument, pairs: Pairs, geometry: bool) -> ResponseFit:
    count = min(_KNOTS, instrument.bands)
    places = instrument.axis.in_steps * (count - 1) / (instrument.bands - 1)
    knots = np.maximum(0, 1 - np.abs(places - np.arange(count)[:, None]))
    if instrument.physics.attrs.get("model") == fabry_perot.MODEL:
        return _fit_camera(instrument, pairs, knots, geometry)
    known = np.column_stack([0 * instrument.response, instrument.background])
    terms = np.pad(instrument.response * knots[:, None], ((0, 0), (0, 0), (0, 1)))
    if instrument.background.any():
        terms = np.concatenate([terms, [known]])
    values, without_fold = _regress(pairs, known, terms, len(knots))
    fitted = known + np.tensordot(values, terms, 1)
    return ResponseFit(instrument.replace(response=fitted[:, :-1], background=fitted[:, -1]), without_fold)


def _fit_camera(instrument: Instrument, pairs: Pairs, knots: Floats, geometry: bool) -> ResponseFit:
    """Gauss-Newton over the sensor's response and emission, a cubic error of the gaps, and the bow."""
    axis, physics = instrument.axis, instrument.physics
    shapes = np.polynomial.legendre.legvander(np.linspace(-1, 1, instrument.channels), _GAP_DEGREE).T
    # The change in emission, then in the bow and the gaps' terms.
    changes: Floats = np.zeros(2 + len(shapes) if geometry else 1)

    def settings() -> tuple[Floats, float, float]:
        gaps, bow = physics["gap"].values, physics.attrs["bow_nm"]
        if geometry:
            gaps, bow = gaps + changes[2:] @ shapes, bow + changes[1]
        return gaps, bow, emission + changes[0]

    def optics(gaps: Floats, bow: float) -> Floats:
        power = fabry_perot.interferometer(gaps, axis, bow_nm=bow)
        return np.array([power.transmittance, fabry_perot.self_emission(power, axis)]) * axis.widths

    def model(parts: Floats, sensor: Floats, brightness: float) -> Floats:
        return np.column_stack([parts[0] * sensor, brightness * parts[1] @ sensor])

    nominal = model(
        optics(physics["gap"].values, physics.attrs["bow_nm"]), physics["sensor_response"].values, 1.0
    )
    gain, emission = _first_guess(pairs, nominal[:, :-1], nominal[:, -1])
    sensor = gain * physics["sensor_response"].values
    for _ in range(_NEWTON_STEPS):
        gaps, bow, brightness = settings()
        parts = optics(gaps, bow)
        slopes = [model(parts * [[[0]], [[1]]], sensor, 1.0)]
        if geometry:
            slopes.append(model(optics(gaps, bow + 1) - parts, sensor, brightness))
            slopes.extend(model(optics(gaps + 1, bow) - parts, sensor, brightness) * shapes[..., None])
        terms = np.array([model(parts, knot, brightness) for knot in knots] + slopes)
        values, without_fold = _regress(pairs, -np.tensordot(changes, slopes, 1), terms, len(knots))
        sensor, changes = values[: len(knots)] @ knots, values[len(knots) :]
    gaps, bow, brightness = settings()
    fitted = fabry_perot.camera(axis, gaps, sensor, bow, brightness)
    return ResponseFit(fitted.replace(channel=instrument.channel, offset=instrument.offset), without_fold)


def _first_guess(pairs: Pairs, response: Floats, background: Floats) -> tuple[float, float]:
    """The factors that bring the sensor's response and its emission to the units of the pairs."""
    columns = np.array(np.broadcast_arrays(pairs.spectra @ response.T, background))
    columns = (pairs.visible(columns) * pairs.weights[:, None]).reshape(2, -1)
    sizes = np.linalg.norm(columns, axis=1)
    target = (pairs.visible(pairs.readings) * pairs.weights[:, None]).ravel()
    gain, emitted = np.linalg.lstsq(columns.T / sizes, target)[0] / sizes
    if gain <= 0:
        raise _unrelated()
    return gain, emitted / gain


def _regress(pairs: Pairs, known: Floats, terms: Floats, knots: int) -> tuple[Floats, Floats]:
    """Coefficients of `terms` (term, channel, band + 1), and the models that were fitted without each fold.

    The first `knots` are smooth and not negative, and the others are drawn to 0. The folds say how strongly.
    """
    inputs = np.column_stack([pairs.spectra, np.ones(len(pairs.spectra))]) * pairs.weights[:, None]
    target = pairs.visible(pairs.readings * pairs.weights[:, None] - inputs @ known.T)
    design = pairs.visible(inputs @ terms.transpose(0, 2, 1))
    sizes = np.sqrt(np.einsum("tsc,tsc->t", design, design))
    sizes[:knots] = sizes[:knots].mean()
    sizes[sizes == 0] = 1
    design /= sizes[:, None, None]

    def normal_equations(held: Flags) -> Floats:
        columns = design[:, held].reshape(len(terms), -1)
        return np.column_stack([columns @ columns.T, columns @ target[held].ravel()])

    folds = pairs.folds
    each = np.array([normal_equations(held) for held in folds])
    whole, without = each.sum(axis=0), each.sum(axis=0) - each
    slope, bend = (np.diff(np.eye(knots, len(terms)), order, axis=0) for order in (1, 2))
    roughness = bend.T @ bend + 0.01 * slope.T @ slope
    others = np.diag(np.arange(len(terms)) >= knots)

    def held_out_error(penalty: Floats) -> float:
        values = np.linalg.solve(without[..., :-1] + penalty, without[..., -1:])[..., 0]
        misses = [
            target[held] - np.tensordot(value, design[:, held], 1)
            for held, value in zip(folds, values, strict=True)
        ]
        return float(np.linalg.norm(np.vstack(misses), axis=1).sum())

    penalty = min(
        (
            smoothness * roughness + restraint * others + 1e-12 * np.eye(len(terms))
            for restraint in (_RESTRAINTS if others.any() else [0.0])
            for smoothness in _SMOOTHNESS
        ),
        key=held_out_error,
    )
    values = np.array([_bounded(equations, penalty, knots) for equations in (whole, *without)]) / sizes
    if not values[0, :knots].any():
        raise _unrelated()
    return values[0], known + np.tensordot(values[1:], terms, 1)


def _bounded(equations: Floats, penalty: Floats, knots: int) -> Floats:
    from scipy.optimize import lsq_linear

    root = np.linalg.cholesky(equations[:, :-1] + penalty)
    target = np.linalg.solve(root, equations[:, -1])
    lowest = np.where(np.arange(len(root)) < knots, 0, -np.inf)
    return lsq_linear(root.T, target, (lowest, np.inf), "bvls").x.clip(lowest)


def _unrelated() -> InputError:
    return InputError("the measurements do not follow the spectra: check their order, sign and background")
