"""The error that a layered fit leaves in the matrix, in the form that an Instrument keeps."""

from dataclasses import replace

import numpy as np

from prismless.arrays.rows import rms
from prismless.arrays.types import Floats
from prismless.instruments.calibration.layered_fit import LayeredFit
from prismless.instruments.calibration.regression import ENTRIES
from prismless.instruments.entry_error import EntryError

# These change the spectrum that is found, but no reading shows them as noise.
_SILENT = ("scale", "sensitivity")


def remaining_error(fit: LayeredFit) -> tuple[dict[str, float], EntryError | None]:
    """The posterior standard deviations of single parameters, and the posterior of everything else."""
    point, posterior, design = fit.point, fit.posterior, fit.regression.design
    given, names, rows = point.device.instrument, posterior.names, rms(fit.matrix[:, :-1])
    own = [name for name in fit.values if point.is_own(name)]
    single = [name for name in fit.values if name not in (*own, *_SILENT) and np.sum(names == name) == 1]
    covariance, modes = posterior.errors(single)
    uncertainty = {name: std for name, std in given.uncertainty.items() if name not in fit.values}
    if not own and ENTRIES not in posterior.variances.layers:
        stds = {name: point.typical[name] * np.linalg.norm(modes[:, 0, names == name]) for name in single}
        return uncertainty | stds, given.entry_error

    # An error of the shift, say, went into the gains too. Together they err in one direction, which a method
    # can discount at little cost.
    inverse = np.divide(1, rows, out=np.zeros_like(rows), where=rows > 0)[:, None]
    shared = np.zeros((len(modes), *fit.matrix.shape))
    for name in [*own, *single]:
        shared += np.einsum("mct,tcb->mcb", modes[..., names == name], point.slopes[name]) * inverse
    if own == ["gain"] and ENTRIES not in posterior.variances.layers:
        uncertainty["gain"] = point.typical["gain"] * np.sqrt(covariance.mean())
        left = given.entry_error or EntryError(np.ones(len(rows)), np.zeros((0, given.bands + 1)))
        return uncertainty, replace(left, shared=shared) if len(shared) else given.entry_error

    # Each channel has a covariance of its own over the bands. Their mean stands for all.
    slopes = np.concatenate([shared[:0], *(point.slopes[name] for name in own)])
    slopes = slopes.swapaxes(0, 1) * inverse[..., None]
    regression = fit.regression
    total: Floats = np.zeros((1, 1))
    if regression.free is not None and ENTRIES in posterior.variances.layers:
        prior = posterior.variances.layers[ENTRIES] * regression.free.size**2
        ratio = np.median(prior / posterior.variances.noise)
        weighted = regression.modes * np.sqrt(ratio / (1 + ratio * regression.power))
        seen, spread = weighted.T @ design.inputs, weighted.T @ regression.free.spread
        # What the free entries cannot make up for, of any error in a row.
        slopes, shared = (each - np.tensordot(each, seen, (2, 1)) @ spread for each in (slopes, shared))
        total = regression.free.kernel.matrix()
        total -= spread.T @ spread
        total *= np.median(prior * inverse[:, 0] ** 2)
    elif given.entry_error:
        total = given.entry_error.covariance
    total = total + np.tensordot(slopes, covariance @ slopes / len(rows), ((0, 1), (0, 1)))
    return uncertainty, replace(
        EntryError.of(np.ones(len(rows)), total), shared=shared if len(shared) else None
    )
