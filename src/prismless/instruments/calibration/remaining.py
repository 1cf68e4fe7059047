"""The error that a layered fit leaves in the matrix, in the form that an Instrument keeps."""

import numpy as np

from prismless.arrays.rows import rms
from prismless.instruments.calibration.layers import LayeredFit
from prismless.instruments.calibration.regression import ENTRIES
from prismless.instruments.entry_error import EntryError

# These change the spectrum that is found, but no reading shows them as noise.
_SILENT = ("scale", "sensitivity")


def remaining_error(fit: LayeredFit) -> tuple[dict[str, float], EntryError | None]:
    """The posterior standard deviations of single parameters, and the posterior of everything else."""
    point, posterior, design = fit.point, fit.posterior, fit.regression.design
    given, (covariance, shared) = point.device.instrument, posterior.covariances(_SILENT)
    names, variances = (
        posterior.names,
        np.append(covariance.diagonal(0, 1, 2).mean(axis=0), shared.diagonal()).clip(0),
    )

    own = [name for name in fit.values if point.is_own(name)]
    in_entries = own not in ([], ["gain"]) or ENTRIES in posterior.variances.layers
    uncertainty = {name: std for name, std in given.uncertainty.items() if name not in fit.values}
    for name in fit.values:
        if (names == name).sum() == 1 and name not in _SILENT and not (in_entries and name in own):
            uncertainty[name] = float(point.typical[name] * np.sqrt(variances[names == name][0]))
    if not in_entries:
        return uncertainty, given.entry_error

    # Each channel has a covariance of its own over the bands. Their mean stands for all.
    rows = rms(fit.matrix[:, :-1])
    inverse = np.divide(1, rows, out=np.zeros_like(rows), where=rows > 0)
    total = np.zeros((given.bands + 1,) * 2)
    if own:
        slopes = np.concatenate([point.slopes[name] for name in own]).swapaxes(0, 1) * inverse[:, None, None]
        spread = covariance @ slopes
        total = np.tensordot(slopes, spread, ((0, 1), (0, 1))) / len(rows)
    regression = fit.regression
    if regression.free is not None and ENTRIES in posterior.variances.layers:
        prior = posterior.variances.layers[ENTRIES] * regression.free.size**2
        ratio = np.median(prior / posterior.variances.noise)
        seen = regression.modes.T @ design.inputs
        # What the free entries cannot make up for, of any error in a row.
        unseen = np.eye(len(total)) - (seen.T * ratio / (1 + ratio * regression.power)) @ (
            seen @ regression.free.kernel
        )
        total = unseen.T @ total @ unseen + np.median(prior * inverse**2) * regression.free.kernel @ unseen
    elif given.entry_error:
        total += given.entry_error.covariance
    return uncertainty, EntryError.of(np.ones(len(rows)), total)
