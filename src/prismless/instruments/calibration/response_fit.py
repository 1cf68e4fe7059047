"""Calibration that keeps the instrument's structure: a smooth gain for each band, and a camera's geometry."""

from dataclasses import dataclass

import numpy as np

from prismless.arrays.types import Flags, Floats
from prismless.errors import InputError
from prismless.instruments.devices.physical import device_of
from prismless.instruments.instrument import Instrument
from prismless.instruments.pairs import Pairs

_SMOOTHNESS = 10.0 ** np.arange(3, -9, -1)
# Penalties on the terms other than gains, from leaving them as they are to freeing them.
_RESTRAINTS = (1e4, 1e-1, 1e-3, 1e-6)
_GEOMETRY = ("gap", "gap_shape", "bow")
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
    """Gauss-Newton steps, after the response and the background are brought to the units of the pairs."""
    device = device_of(instrument)
    backgrounds = [name for name in ("emission", "background") if name in device.parameters]
    inputs = np.column_stack([pairs.spectra, np.ones(len(pairs.spectra))]) * pairs.weights[:, None]
    emitted = device.slopes("emission")[0] if "emission" in backgrounds else 0 * device.matrix({})
    dark = device.slopes("background")[0] - emitted
    columns = pairs.visible(inputs @ np.array([device.slopes("scale")[0], emitted, dark]).mT).reshape(3, -1)
    sizes = np.linalg.norm(columns, axis=1) + 1e-300
    target = pairs.visible(pairs.readings * pairs.weights[:, None]).ravel()
    gain, emission, _ = np.linalg.lstsq(columns.T / sizes, target)[0] / sizes
    if gain <= 0:
        raise _unrelated()
    instrument = device.at({"scale": np.log(gain), "emission": emission - 1})
    moving = [name for name in _GEOMETRY if geometry and name in device.parameters]
    fitted = instrument
    for _ in range(_NEWTON_STEPS if moving else 1):
        # The gain over bands starts afresh in each step, or it would keep what a wrong geometry put there.
        device, current = device_of(instrument), device_of(fitted)
        knots = device.slopes("sensitivity")
        slopes = {name: current.slopes(name) for name in [*backgrounds, *moving]}
        terms = np.concatenate([knots, *slopes.values()])
        values, without_fold = _regress(pairs, device.matrix({}) - knots.sum(axis=0), terms, len(knots))
        gains, *parts = np.split(values, np.cumsum([len(knots), *map(len, slopes.values())]))
        instrument = device.at(dict(zip(slopes, parts, strict=False)))
        fitted = device_of(instrument).at({"sensitivity": gains - 1})
    return ResponseFit(fitted, without_fold)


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
