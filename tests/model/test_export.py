import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat

import prismless as pl
from prismless.arrays.profiles import gaussian
from prismless.instruments.noise import simulate
from prismless.instruments.response_curve import ResponseCurve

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


def exposed_model():
    """A model that divides by the exposure, with a dark level, an intercept and a response curve."""
    rng = np.random.default_rng(5)
    sensor = pl.Sensor(
        rng.uniform(5, 9, (1, 6)), curve=ResponseCurve(terms=(0.1, -0.03, 0.05), full_scale=15)
    )
    device = pl.Instrument(
        rng.uniform(size=(6, 4)), wavelength=np.arange(500, 504), sensor=sensor, intercept=0.2
    )
    spectra = rng.uniform(0.1, 1, (30, 4))
    counts = sensor.dark + sensor.curve.counts(10 * (spectra @ device.response.T + 0.2))
    return pl.fit("pinv", device, spectra, snr_db=60, cutoff=1e-9, exposure="exposure_ms"), spectra, counts


def test_an_export_applies_the_sensor_at_one_exposure(tmp_path, run_header):
    model, spectra, counts = exposed_model()
    with pytest.raises(pl.InputError, match="--exposure exposure_ms=VALUE"):
        pl.export(model, tmp_path / "sensor.h")
    linear = pl.export(model, tmp_path / "sensor.h", exposure={"exposure_ms": 10})
    np.testing.assert_allclose(linear(counts), spectra)
    np.testing.assert_allclose(run_header("sensor.h", "sensor", counts), spectra, atol=1e-4)
    assert "exposure_ms = 10" in (tmp_path / "sensor.h").read_text()

    pl.export(model, tmp_path / "sensor.mat", exposure=10)
    held = loadmat(tmp_path / "sensor.mat", squeeze_me=True)
    signal = counts - held["dark"]
    beyond = np.maximum(signal - held["full_scale"], 0) * np.polyval(np.polyder(held["curve"]), 1)
    signal = signal * np.polyval(held["curve"], np.clip(signal / held["full_scale"], 0, 1)) + beyond
    np.testing.assert_allclose((signal - held["constant"]) @ held["matrix"].T, spectra)


def test_a_table_stands_in_for_the_curve_and_says_what_that_costs(tmp_path):
    model, spectra, counts = exposed_model()
    cost = pl.export(model, tmp_path / "sensor.csv", exposure=10).approximation
    table = pd.read_csv(tmp_path / "sensor.csv", index_col=0)
    found = counts @ table.iloc[:, :6].to_numpy().T + table["constant"].to_numpy()
    error = np.mean(np.linalg.norm(found - spectra, axis=1) / np.linalg.norm(spectra, axis=1))
    assert error == pytest.approx(cost.map_error, rel=0.3) and error < 0.05


@pytest.mark.skipif(not shutil.which("avr-gcc"), reason="needs avr-gcc")
def test_a_header_links_for_an_arduino_uno_with_its_tables_in_flash(tmp_path):
    rng = np.random.default_rng(0)
    device = pl.Instrument(rng.uniform(size=(9, 621)), wavelength=np.arange(380, 1001))
    pl.export(pl.fit("tikhonov", device, snr_db=40), tmp_path / "sensor.h")
    (tmp_path / "main.c").write_text(
        '#include "sensor.h"\nfloat readings[SENSOR_CHANNELS]; volatile float out;\nint main(void) {\n'
        "for (int i = 0; i < SENSOR_BANDS; i++) out = sensor_band(readings, i) + sensor_position(i); }\n"
    )
    flags = ["-mmcu=atmega328p", "-Os", "-Wall", "-Werror"]
    subprocess.run(["avr-gcc", *flags, "main.c", "-o", "main.elf"], cwd=tmp_path, check=True)
    sizes = subprocess.run(["avr-size", "main.elf"], cwd=tmp_path, check=True, capture_output=True).stdout
    flash, data, zeroed = map(int, sizes.split()[6:9])
    assert 9 * 621 * 4 < flash < 32256 and data + zeroed < 100
