"""Training the gate of `auto` on simulated readings."""

from collections.abc import Callable

import numpy as np

from prismless.arrays.rows import rms
from prismless.arrays.seeds import named_rng
from prismless.datasets.generic import generic_spectra
from prismless.methods.contract import Batch, State, Training
from prismless.methods.families.auto import gate
from prismless.methods.families.auto.panel import Opinions

_SNR_DB = (120, 65, 50, 40, 30, 20, 10)
_PAIRS_A_LEVEL = 96
# The gate also meets generic spectra, which count as this many examples, and never as less than this share.
_GENERIC_WORTH = 6
_LEAST_GENERIC_SHARE = 0.05


def train_gate(consult: Callable[[Batch], Opinions], training: Training, effort: float) -> State:
    """Fit the gate on validation spectra across noise levels, each level counting equally."""
    sensing, rng = training.sensing, named_rng(training.seed, "gate")
    count = max(int(_PAIRS_A_LEVEL * min(effort, 1)), 8)
    own = np.arange(count) >= count // 6
    share = max(_GENERIC_WORTH / (_GENERIC_WORTH + len(training.validation)), _LEAST_GENERIC_SHARE)
    order = np.resize(rng.permutation(len(training.validation)), (len(_SNR_DB), count))
    clues, errors = [], []
    for done, (snr_db, chosen) in enumerate(zip(_SNR_DB, order, strict=True), 1):
        generic = generic_spectra(sensing.instrument.axis, count, rng)
        truth = np.where(own[:, None], training.validation[chosen], generic)
        clean, noise = truth @ sensing.matrix.T, 10 ** (-snr_db / 20)
        readings = clean + noise * rms(clean)[:, None] * rng.standard_normal(clean.shape)
        size = rms(readings)[:, None] + 1e-300
        opinions = consult(Batch(readings / size, np.full(count, noise), 0.5))
        wrong = opinions.spectra * size[..., None] - truth[:, None]
        for part, worth in ((own, 1 - share), (~own, share)):
            wrong[part] *= worth / (rms(wrong[part]).sum(axis=0).min() + 1e-300)
        clues.append(opinions.clues)
        errors.append(wrong)
        training.progress("blending", done / len(_SNR_DB))
    return gate.fit_gate(np.vstack(clues), np.vstack(errors))
