"""No method is tuned on spectra that it has learned from."""

from typing import ClassVar

import numpy as np
import pytest

import prismless as pl
from prismless.arrays.groups import group_numbers
from prismless.arrays.rows import unit_rows
from prismless.datasets.generic import generic_spectra
from prismless.instruments.noise import simulate
from prismless.methods import Estimate, Method, Preset, registry

RNG = np.random.default_rng(0)
INSTRUMENT = pl.Instrument(RNG.uniform(size=(12, 60)), wavelength=np.linspace(400, 700, 60))
SPECTRA = generic_spectra(INSTRUMENT.axis, 30, RNG)
REPEATED = np.tile(SPECTRA, (4, 1)) * RNG.uniform(0.5, 2, (120, 1))


class Witness(Method):
    """Records how alike its training and tuning spectra are."""

    closest: ClassVar[list[float]] = []

    def learn(self, training):
        return {"shapes": unit_rows(training.spectra)}

    def solver(self, state, sensing):
        return lambda batch: Estimate(batch.readings @ sensing.matrix)

    def tune(self, state, trial):
        self.closest.append((unit_rows(trial.truth) @ state["shapes"].T).max())
        return {}


@pytest.mark.parametrize(
    "given",
    [
        {"spectra": REPEATED},
        {"spectra": REPEATED * RNG.normal(1, 0.003, REPEATED.shape)},
        {"spectra": REPEATED, "groups": np.arange(120)},
        {"spectra": SPECTRA, "groups": np.arange(30) % 5},
        {"spectra": SPECTRA[:2]},
        {"spectra": SPECTRA[:1]},
        {
            "spectra": SPECTRA,
            "measurements": simulate(INSTRUMENT, SPECTRA, 40, RNG),
            "validation": SPECTRA**2 + 0.3,
        },
    ],
    ids=["repeats", "noisy repeats", "repeats under new labels", "five groups", "two", "one", "both"],
)
def test_tuning_never_meets_a_training_spectrum(given, monkeypatch):
    monkeypatch.setattr(registry, "preset", lambda name: Preset(Witness, ""))
    Witness.closest.clear()
    pl.fit("witness", INSTRUMENT, **given)
    assert 0 < max(Witness.closest) < 0.9995


def test_intervals_hold_when_examples_repeat():
    library, truth = np.split(generic_spectra(INSTRUMENT.axis, 300, np.random.default_rng(1)), [100])
    model = pl.fit("gp", INSTRUMENT, np.tile(library, (5, 1)), snr_db=50)
    result = model.reconstruct(simulate(INSTRUMENT, truth, 50, np.random.default_rng(2)))
    assert 0.9 < np.mean((result.lower.values <= truth) & (truth <= result.upper.values)) < 0.99


def test_a_gradual_series_is_not_one_group():
    series = SPECTRA[0] + np.linspace(0, 1, 500)[:, None] * SPECTRA[1]
    assert len(np.unique(group_numbers(series))) > 10
