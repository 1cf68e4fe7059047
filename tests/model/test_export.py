import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat

import prismless as pl
from prismless.arrays.profiles import gaussian
from prismless.instruments.noise import simulate

NM = np.linspace(400, 700, 40)
RNG = np.random.default_rng(100)
LABELS = ['a"*/ #error', "=cmd|x", "??/", "µ\n", *"efghijkl"]
SPECTRA = RNG.uniform(size=(60, 6)) ** 3 @ gaussian((NM - np.linspace(430, 670, 6)[:, None]) / 40)


def instrument(width=40.0, scale=1.0, **more):
    response = gaussian((NM - np.linspace(410, 690, len(LABELS))[:, None]) / width)
    return pl.Instrument(scale * response, wavelength=NM, channel=LABELS, **more)


def readings_of(device, snr_db=40):
    return simulate(device, SPECTRA, snr_db, np.random.default_rng(101)).astype(np.float32).astype(float)


@pytest.mark.parametrize(
    ("device", "method", "settings"),
    [
        (instrument(), "wiener", {"clip": False}),
        (instrument(background=np.arange(12.0), offset=True), "tikhonov", {"clip": True}),
        (instrument(width=150), "pinv", {"cutoff": 1e-6}),
        (instrument(scale=1e-30), "pinv", {}),
    ],
    ids=["plain", "dark, offset and clipping", "ill-conditioned", "tiny units"],
)
def test_every_format_gives_the_models_spectra(device, method, settings, tmp_path, run_header):
    model, readings = pl.fit(method, device, SPECTRA, snr_db=40, **settings), readings_of(device)
    for name in ("2 sensor.h", "sensor.mat", "sensor.csv"):
        assert pl.export(model, tmp_path / name).approximation is None
    stored, table = loadmat(tmp_path / "sensor.mat"), pd.read_csv(tmp_path / "sensor.csv")
    found = [
        run_header(tmp_path / "2 sensor.h", "model_2_sensor", readings),
        np.maximum(stored["matrix"] @ (readings.T - stored["dark"]), stored["minimum"]).T,
        np.maximum(readings @ table.values[:, 1:-2].T + table["constant"].values, table["minimum"].values),
    ]
    expected = model.reconstruct(readings).spectrum.values
    assert (np.abs(found - expected).max(axis=-1) <= 1e-5 * expected.max(axis=-1)).all()
    assert table.columns[2] == "'=cmd|x"
    assert [label.item() for label in stored["channels"].ravel()] == LABELS


def test_a_well_conditioned_model_needs_only_single_precision(tmp_path):
    pl.export(pl.fit("wiener", instrument(), SPECTRA, snr_db=40), tmp_path / "sensor.h")
    assert "double" not in (tmp_path / "sensor.h").read_text()


def test_the_stated_cost_of_an_approximation_holds_on_new_readings(tmp_path):
    device = instrument(background=np.arange(12.0), offset=True)
    model, readings = pl.fit("gp", device, SPECTRA, snr_db=30), readings_of(device, 30)
    linear, own = pl.export(model, tmp_path / "sensor.h"), model.reconstruct(readings).spectrum.values

    def error(found, truth):
        return np.mean(np.linalg.norm(found - truth, axis=1) / np.linalg.norm(truth, axis=1))

    cost = linear.approximation
    assert (cost.snr_db, linear.minimum) == (pytest.approx(30, abs=1), 0)
    assert cost.distance == pytest.approx(error(linear(readings), own), rel=0.25)
    assert cost.map_error == pytest.approx(error(linear(readings), SPECTRA), rel=0.25)
    assert cost.model_error == pytest.approx(error(own, SPECTRA), rel=0.25)
    best_linear = pl.fit("wiener", device, SPECTRA, snr_db=30).reconstruct(readings).spectrum.values
    assert error(linear(readings), own) < 1.25 * error(best_linear, own)
    np.testing.assert_allclose(linear(readings + 7), linear(readings), atol=1e-9)


def test_a_model_without_examples_or_noise_level_is_followed_on_generic_spectra(tmp_path):
    cost = pl.export(pl.fit("tikhonov", instrument()), tmp_path / "sensor.csv").approximation
    assert (cost.examples, cost.snr_db) == ("generic spectra", 40)
    assert cost.map_error < 1.3 * cost.model_error


@pytest.mark.parametrize(("examples", "readings"), [(50, 1000), (1200, 1200), (2000, 1500)])
def test_many_channels_take_more_readings_only_of_new_examples(examples, readings, tmp_path, monkeypatch):
    rng, counts = np.random.default_rng(100), []
    model = pl.fit("tikhonov", pl.Instrument(rng.uniform(size=(300, 20)), wavelength=np.arange(400, 420)))
    run = model.engine.run
    monkeypatch.setattr(model.engine, "run", lambda seen, *more: counts.append(len(seen)) or run(seen, *more))
    cost = pl.export(model, tmp_path / "many.csv", rng.uniform(size=(examples, 20))).approximation
    assert counts == [readings] and cost.map_error < 1.3 * cost.model_error
