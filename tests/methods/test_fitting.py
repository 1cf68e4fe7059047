from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import prismless as pl
from prismless.arrays.rows import rms
from prismless.datasets.generic import generic_spectra
from prismless.instruments.noise import simulate
from prismless.methods import registry
from prismless.solvers.search import climb

NM = np.linspace(400, 700, 60)
RNG = np.random.default_rng(0)
INSTRUMENT = pl.Instrument(np.exp(-(((NM - RNG.uniform(400, 700, (20, 1))) / 40) ** 2)), wavelength=NM)
SPECTRA = generic_spectra(INSTRUMENT.axis, 200, RNG)


def test_wiener_is_the_closed_form_on_all_the_examples():
    model = pl.fit("wiener", INSTRUMENT, SPECTRA, snr_db=30, noise_factor=1.0, validation=SPECTRA)
    matrix, moment = INSTRUMENT.response, SPECTRA.T @ SPECTRA / len(SPECTRA)
    reading = INSTRUMENT.measure(SPECTRA[0])
    variance = (0.01 * np.median(rms(INSTRUMENT.measure(SPECTRA)))) ** 2
    expected = (
        moment @ matrix.T @ np.linalg.solve(matrix @ moment @ matrix.T + variance * np.eye(20), reading)
    )
    np.testing.assert_allclose(
        model.reconstruct(reading, noise_std=0.01 * rms(reading)).spectrum, expected, atol=1e-8
    )


@pytest.mark.parametrize("name", ["pinv", "wiener", "tikhonov"])
@pytest.mark.parametrize("snr_db", [20, 60])
def test_unknown_noise_costs_little(name, snr_db):
    truth = SPECTRA[150:]
    readings = simulate(INSTRUMENT, truth, snr_db, np.random.default_rng(1))
    known, unknown = (
        rms(
            pl.fit(name, INSTRUMENT, SPECTRA[:150], snr_db=level).reconstruct(readings).spectrum.values
            - truth
        ).mean()
        for level in (snr_db, None)
    )
    assert unknown < 1.25 * known


def test_a_noise_covariance_keeps_a_noisy_channel_out():
    covariance = np.diag(np.where(np.arange(20) == 4, 1e4, 1.0))
    informed = INSTRUMENT.replace(noise_covariance=covariance)
    readings = simulate(informed, SPECTRA[150:], 25, np.random.default_rng(1))
    errors = [
        rms(
            pl.fit("wiener", device, SPECTRA[:150], snr_db=25).reconstruct(readings).spectrum.values
            - SPECTRA[150:]
        ).mean()
        for device in (informed, INSTRUMENT)
    ]
    assert errors[0] < 0.8 * errors[1]


def test_real_pairs_set_the_noise_level():
    readings = simulate(INSTRUMENT, SPECTRA, 40, np.random.default_rng(1))
    assert pl.fit("wiener", INSTRUMENT, SPECTRA, readings).levels[0].noise == pytest.approx(0.01, rel=0.15)


@pytest.mark.parametrize("name", ["pinv", "gp"])
def test_dead_and_duplicated_channels_change_nothing(name):
    padded = INSTRUMENT.replace(
        response=np.vstack([INSTRUMENT.response, np.zeros(60), INSTRUMENT.response[0]]),
        channel=None,
        background=None,
    )
    plain, other = (
        rms(
            pl.fit(name, device, SPECTRA[:60], snr_db=60)
            .reconstruct(device.measure(SPECTRA[150:]))
            .spectrum.values
            - SPECTRA[150:]
        ).mean()
        for device in (INSTRUMENT, padded)
    )
    assert other == pytest.approx(plain, rel=0.1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "weiner"}, "did you mean 'wiener'"),
        ({"method": "wiener"}, "needs example spectra"),
        ({"method": "pinv", "cutof": 0.1}, "did you mean 'cutoff'"),
        ({"method": "pinv", "cutoff": -1}, "greater than 0"),
        ({"method": "pinv", "snr_db": np.nan}, "snr_db must be a number"),
        ({"method": "pinv", "spectra": SPECTRA.T}, "samples are rows"),
        ({"method": "pinv", "spectra": SPECTRA * 0}, "any signal"),
        ({"method": "pinv", "spectra": SPECTRA, "groups": [1, 2]}, "2 group labels for 200"),
        ({"method": "pinv", "spectra": SPECTRA, "measurements": np.ones((3, 20))}, "3 measurements for 200"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(pl.InputError, match=message):
        pl.fit(instrument=INSTRUMENT, **arguments)


def test_files_that_are_not_models_are_refused(tmp_path):
    INSTRUMENT.save(tmp_path / "instrument.nc")
    with pytest.raises(pl.InputError, match="not a prismless model"):
        pl.load(tmp_path / "instrument.nc")
    xr.Dataset(attrs={"prismless_format": 99}).to_netcdf(tmp_path / "future.nc")
    with pytest.raises(pl.InputError, match="newer"):
        pl.load(tmp_path / "future.nc")


def test_climb_follows_a_slanted_valley():
    knobs = {"a": range(20), "b": range(20)}
    found = climb(
        lambda at: 1 + (at["a"] - 13) ** 2 + 0.3 * (at["b"] - at["a"]) ** 2, knobs, {"a": 0, "b": 19}
    )
    assert found == {"a": 13, "b": 13}


NAMES = [f"filter {letter}" for letter in "abcdefghijklmnopqrst"]


def test_pairs_are_matched_by_name():
    names = {"sample": [f"s{number}" for number in range(len(SPECTRA))]}
    spectra = xr.DataArray(SPECTRA, names | INSTRUMENT.axis.coords(), ("sample", "band"))
    readings = xr.DataArray(
        simulate(INSTRUMENT, SPECTRA, 40, np.random.default_rng(1)), names, ("sample", "channel")
    )
    assert pl.fit("wiener", INSTRUMENT, spectra, readings[::-1]).levels[0].noise == pytest.approx(
        0.01, rel=0.15
    )


def test_pandas_labels_set_the_order():
    frame, dark = pd.DataFrame(INSTRUMENT.response, NAMES, NM), pd.Series(np.arange(20.0), NAMES)
    instrument = pl.Instrument(frame.iloc[:, ::-1], wavelength=NM, background=dark[::-1])
    np.testing.assert_array_equal(instrument.response, INSTRUMENT.response)
    np.testing.assert_array_equal(instrument.background, dark)
    assert list(instrument.channel) == NAMES
    library = pd.DataFrame(SPECTRA, columns=NM)
    expected, found = (
        pl.fit("wiener", instrument, each, snr_db=40) for each in (SPECTRA, library.iloc[:, ::-1])
    )
    np.testing.assert_array_equal(found.state["moment"], expected.state["moment"])
    with pytest.raises(pl.InputError, match="other numbers"):
        pl.fit("wiener", instrument, pd.DataFrame(SPECTRA, columns=NM + 50))


def test_single_precision_readings_are_safe_on_an_ill_conditioned_instrument():
    instrument = pl.instruments.sfpi()
    spectra = pl.datasets.load("thermal_lines", instrument.axis, count=66).spectrum.values
    model = pl.fit("tikhonov", instrument, spectra[:60])
    found = model.reconstruct(instrument.measure(spectra[60:]).astype(np.float32)).spectrum.values
    assert np.mean(rms(found - spectra[60:]) / rms(spectra[60:])) < 0.01


@pytest.mark.parametrize("name", ["pinv", "wiener", "nmf_direct", "l1_gaussian2"])
def test_noise_std_overrides_the_level_that_the_model_was_fitted_for(name):
    truth = SPECTRA[150:]
    readings = simulate(INSTRUMENT, truth, 30, np.random.default_rng(1))
    right, overridden = (
        pl.fit(name, INSTRUMENT, SPECTRA[:15], snr_db=level).reconstruct(readings, rms(readings) / 10**1.5)
        for level in (30, np.inf)
    )
    assert rms(overridden.spectrum.values - truth).mean() < 1.2 * rms(right.spectrum.values - truth).mean()


@pytest.mark.parametrize("name", registry.names())
def test_a_method_object_is_named_after_the_preset_that_it_equals(name):
    assert registry.chosen(registry.create(name), {})[0] == name


def test_a_model_prints_the_settings_that_it_uses():
    rng = np.random.default_rng(0)
    device = pl.Instrument(rng.random((12, 40)), wavelength=np.linspace(400, 700, 40))
    model = pl.fit("tikhonov", device, snr_db=40, order=2)
    weight = model.tuned_method().weight
    assert weight != model.method.weight
    given, tuned = repr(model).splitlines()[1:3]
    assert given == "  settings: order=2"
    assert tuned.endswith(f" dB: clip=True, weight={weight:.3g}")
    assert float(tuned.split()[3]) == pytest.approx(40, abs=1)


def test_a_knob_is_tuned_even_if_its_values_lack_the_default():
    class Damped(pl.methods.Method):
        knobs: ClassVar = {"weight": [1e-9, 1e-3, 10.0]}
        weight: float = 5.0

        def solver(self, state, sensing):
            A = sensing.matrix
            inverse = np.linalg.solve(A @ A.T + self.weight * np.eye(len(A)), A)
            return lambda batch: pl.methods.Estimate(batch.readings @ inverse)

    device = pl.Instrument(np.random.default_rng(0).random((30, 40)), wavelength=np.linspace(400, 700, 40))
    assert pl.fit(Damped, device, snr_db=30).tuned_method().weight == 1e-3
    assert pl.fit(Damped, device, snr_db=115).tuned_method().weight == 1e-9
