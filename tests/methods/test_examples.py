"""No method is tuned on spectra that it has learned from."""

import sys
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pytest
import xarray as xr

import prismless as pl
from prismless.arrays.groups import group_numbers
from prismless.arrays.rows import unit_rows
from prismless.datasets.generic import generic_spectra
from prismless.instruments.noise import simulate
from prismless.methods import Estimate, Method
from prismless.model.examples import prepare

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
def test_tuning_never_meets_a_training_spectrum(given):
    Witness.closest.clear()
    pl.fit(Witness(), INSTRUMENT, **given)
    assert 0 < max(Witness.closest) < 0.9995


def test_intervals_hold_when_examples_repeat():
    library, truth = np.split(generic_spectra(INSTRUMENT.axis, 300, np.random.default_rng(1)), [100])
    model = pl.fit("gp", INSTRUMENT, np.tile(library, (5, 1)), snr_db=50)
    result = model.reconstruct(simulate(INSTRUMENT, truth, 50, np.random.default_rng(2)))
    assert 0.9 < np.mean((result.lower.values <= truth) & (truth <= result.upper.values)) < 0.99


def test_a_gradual_series_is_not_one_group():
    series = SPECTRA[0] + np.linspace(0, 1, 500)[:, None] * SPECTRA[1]
    assert len(np.unique(group_numbers(series))) > 10


def test_a_library_may_cover_part_of_the_range():
    library = xr.DataArray(SPECTRA, INSTRUMENT.axis.coords(), ("sample", "band")).isel(band=slice(10, 45))
    examples = prepare(INSTRUMENT, library)
    np.testing.assert_array_equal(np.flatnonzero(examples.covered), np.arange(10, 45))
    np.testing.assert_array_equal(examples.spectra[:, 10:45], library)
    assert not examples.scored[~examples.covered].any()


def test_real_readings_reach_a_method_on_the_scale_of_their_spectra():
    class Learner(Witness):
        def learn(self, training):
            np.testing.assert_allclose(training.readings, training.spectra @ training.sensing.matrix.T)
            return super().learn(training) | {"checked": np.array(1)}

    lit = INSTRUMENT.replace(background=5.0)
    assert pl.fit(Learner, lit, 1e3 * SPECTRA, lit.measure(1e3 * SPECTRA), calibrate=False).state["checked"]


@pytest.mark.parametrize(("baseline", "clipped"), [(0.0, True), (-0.5, False)])
def test_clipping_is_chosen_on_the_examples(baseline, clipped):
    assert pl.fit("pinv", INSTRUMENT, SPECTRA + baseline, snr_db=40).tuned_method().clip is clipped


def test_a_method_in_a_loose_file_is_fitted_but_a_stored_model_imports_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "loose.py").write_text(
        "from prismless.methods.families.linear import PseudoInverse\nclass Mine(PseudoInverse): pass\n"
    )
    pl.fit(f"{tmp_path / 'loose.py'}:Mine", INSTRUMENT, snr_db=40).save(tmp_path / "model.nc")
    assert type(pl.load(tmp_path / "model.nc").method).__name__ == "Mine"
    (tmp_path / "never_run.py").write_text("raise SystemExit")
    replace(pl.load(tmp_path / "model.nc"), name="never_run:Mine").save(tmp_path / "other.nc")
    with pytest.raises(pl.InputError, match="import it first"):
        pl.load(tmp_path / "other.nc")
