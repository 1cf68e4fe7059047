"""The Sensor's rules, one at a time. test_simulated_lab.py sends them along every path."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import prismless as pl
from prismless.instruments.exposure import Exposure, converted, counterparts
from prismless.instruments.response_curve import ResponseCurve

RNG = np.random.default_rng(0)
NM, NAMES = np.arange(500.0, 504), list("abcdef")
DEVICE = pl.Instrument(RNG.uniform(size=(6, 4)), wavelength=NM, channel=NAMES)
SPECTRA = RNG.uniform(0.5, 1, (3, 4))
SIGNAL = DEVICE.measure(SPECTRA)


def fitted(**raw):
    return pl.fit("pinv", DEVICE, snr_db=60, cutoff=1e-9, **raw)


def stating(counts, **settings):
    coords = {
        f"setting {name}": ("sample", np.resize(value, len(counts))) for name, value in settings.items()
    }
    return xr.DataArray(counts, coords, ("sample", "channel"))


@pytest.mark.parametrize(
    ("name", "other", "factor"),
    [
        ("Integration Time (sec)", "exposure_ms", 1000),
        ("exposure [µs]", "tint (ms)", 1e-3),
        ("ExposureTime_us", "exposure time (milliseconds)", 1e-3),
        ("exposure_ns", "exposure (min)", 1e-9 / 60),
        ("tint", "shutter", 1),
        ("AGAIN", "sensor gain", 1),
    ],
)
def test_one_setting_has_many_names(name, other, factor):
    assert counterparts([name], [other, "astep"]) == {name: other}
    assert converted(1.0, name, other) == pytest.approx(factor)


def test_a_register_is_no_time_and_two_gains_are_not_guessed():
    assert not counterparts(["atime"], ["exposure_ms"])
    assert not counterparts(["gain"], ["analog gain", "digital gain"])


def test_a_peak_at_a_full_scale_is_clipped_unless_most_readings_go_beyond_it():
    counts = np.array([[255.0, 10, 255], [100, 3000, 9], [4095, 4095, 255], [900, 1, 2], [40950, 1, 2]])
    assert np.argwhere(pl.Sensor().clipped(counts)).tolist() == [[2, 0], [2, 1]]
    assert pl.Sensor().clipped(counts[0]).tolist() == [True, False, True]
    assert pl.Sensor(saturation=np.inf).clipped(counts) is None


@pytest.mark.parametrize("brightness", [[0.5, 0.9, 1.3, 1.2], [1.3]])
def test_counts_that_pile_up_at_any_limit_give_the_spectra_of_that_stated_limit(brightness):
    rng = np.random.default_rng(0)
    response = rng.uniform(size=(24, 8))
    exact = np.outer(brightness, response.sum(axis=1)) * 18000 / response.sum(axis=1).max()
    counts = np.minimum(exact.round(), 18000)
    model = pl.fit("pinv", pl.Instrument(response, wavelength=np.arange(400.0, 408)))
    found, stated = model.reconstruct(counts), model.reconstruct(counts, saturation=18000)
    assert found["saturated"].values.tolist() == (exact > 18000).sum(axis=1).tolist()
    np.testing.assert_allclose(found["spectrum"], stated["spectrum"])


def test_repeated_rescaled_and_noisy_counts_are_not_taken_for_clipped():
    counts = np.random.default_rng(0).poisson(600, (2000, 16)).astype(float)
    rescaled = (1000 * counts / counts.max(axis=1, keepdims=True)).round()
    for sound in (counts, np.tile(counts[0], (9, 1)), rescaled, np.full((4, 16), 700.0)):
        assert pl.Sensor().clipped(sound) is None
    assert sum(pl.Sensor().clipped(each) is not None for each in counts) < 10


def test_a_saved_model_keeps_a_dark_level_for_each_exposure_and_its_clipping_level(tmp_path):
    times = np.array([10.0, 20, 40])
    dark = 5 + 0.3 * times[:, None] + np.zeros(6)
    counts = dark + times[:, None] * SIGNAL
    level = np.sort(counts.ravel())[-2:].mean()
    fitted(dark=stating(dark, exposure_ms=times), exposure="exposure_ms", saturation=level).save(
        tmp_path / "m.nc"
    )
    model = pl.load(tmp_path / "m.nc")
    result = model.reconstruct(counts.clip(max=level), exposure=times)
    np.testing.assert_allclose(result["spectrum"], SPECTRA)
    assert result["saturated"].sum() == 1
    with pytest.raises(pl.InputError, match=r"no dark frame has the exposure \(ms\) 30"):
        model.reconstruct(counts, exposure=30)


def test_a_dark_does_not_set_the_exposure_at_which_the_matrix_holds():
    model = fitted(dark=stating(np.full((2, 6), 5.0), exposure_ms=10))
    readings = stating(5 + 40 * SIGNAL, exposure_ms=40)
    with pytest.raises(pl.InputError, match=r"varies \(10, 40\)"):
        model.reconstruct(readings)
    with pytest.warns(pl.InputWarning, match="serves for 40 too"):
        np.testing.assert_allclose(model.reconstruct(readings, exposure="exposure_ms")["spectrum"], SPECTRA)


def test_a_model_remembers_that_readings_come_divided():
    readings = stating(SIGNAL, gain=[1, 4, 16])
    np.testing.assert_allclose(fitted(exposure="none").reconstruct(readings)["spectrum"], SPECTRA)


def test_dividing_by_the_time_does_not_excuse_the_gain():
    with pytest.raises(pl.InputError, match="gain varies"):
        fitted().reconstruct(stating(SIGNAL, exposure_ms=1, gain=[1, 2, 1]), exposure="exposure_ms")
    readings = stating(SIGNAL * [[1], [2], [4]], exposure_ms=[1, 2, 4], atime=[0, 1, 3])
    np.testing.assert_allclose(fitted().reconstruct(readings, exposure="exposure_ms")["spectrum"], SPECTRA)


def test_a_reading_that_lost_its_exposure_fails_alone():
    result = fitted().reconstruct(2 * SIGNAL, 0.01, exposure=[2, np.nan, 2])
    assert result["converged"].values.tolist() == [True, False, True]


@pytest.mark.parametrize("exposure", [0, -1, [1, 2], "no_such", "exposure_ms=fast", np.inf, {}])
def test_a_bad_exposure_is_refused(exposure):
    with pytest.raises(pl.InputError):
        fitted(exposure="exposure_ms").reconstruct(SIGNAL, exposure=exposure)


def test_a_reference_shares_the_one_exposure_of_the_readings():
    model, white = fitted(), 2 * SIGNAL[0]
    np.testing.assert_allclose(model.reconstruct(SIGNAL[0], exposure=7, reference=white)["spectrum"], 0.5)
    with pytest.raises(pl.InputError, match="reference_exposure"):
        model.reconstruct(SIGNAL, exposure=[1, 2, 3], reference=white)


def test_measure_gives_the_counts_of_a_sensor_with_a_curve():
    curve = ResponseCurve(terms=(0.1, -0.05, 0.08), full_scale=1.5)
    assert curve.linear(np.array([-1, 0.75])) == pytest.approx([-1, 0.75 * (1 + 0.05 - 0.0125 + 0.01)])
    device = DEVICE.replace(sensor=pl.Sensor(np.full((1, 6), 3.0), curve=curve))
    counts = device.measure(SPECTRA)
    assert (counts < 3 + SIGNAL).all() and counts.max() > 3 + curve.full_scale
    model = pl.fit("pinv", device, snr_db=60, cutoff=1e-9)
    np.testing.assert_allclose(model.reconstruct(counts)["spectrum"], SPECTRA)


def test_a_replaced_response_keeps_its_own_bands_and_channels():
    coords = {"channel": NAMES, "wavelength": ("band", NM, {"units": "nm"})}
    response = xr.DataArray(2 * DEVICE.response, coords, ("channel", "band"))
    for turned in (response[:, ::-1], response[::-1], response[::-1, ::-1].T):
        np.testing.assert_allclose(DEVICE.replace(response=turned).measure(SPECTRA), 2 * SIGNAL)
    assert DEVICE.replace(response=response[:, 1:]).axis.values.tolist() == NM[1:].tolist()


@pytest.mark.parametrize(
    ("settings", "exposure", "cause"),
    [
        ({"EXPTIME": 0.04}, None, "EXPTIME has no unit"),
        ({"exposure_ms": 10}, 40, "state another exposure_ms"),
        ({"exposure_ms": 10, "Integration time (ms)": [np.nan, 40, 40]}, None, "varies"),
        ({"exposure_ms": 10, "exposure_us": 1e4}, "exposure_ms,exposure_us", "both exposure times"),
    ],
)
def test_a_time_that_could_be_misunderstood_is_refused(settings, exposure, cause):
    with pytest.raises(pl.InputError, match=cause):
        fitted(exposure="exposure_ms").reconstruct(stating(SIGNAL, **settings), exposure=exposure)


def test_a_model_gives_one_result_for_a_time_in_any_unit():
    model, times = fitted(exposure="exposure"), np.array([10.0, 20, 40])
    for settings, exposure in (
        ({"Exposure (s)": times / 1e3}, None),
        ({"exposure_ms": times, "exposure_us": times * 1e3}, "exposure_ms"),
        ({"EXPTIME": times / 1e3}, "EXPTIME (s)"),
        ({}, times),
    ):
        result = model.reconstruct(stating(times[:, None] * SIGNAL, **settings), exposure=exposure)
        np.testing.assert_allclose(result["spectrum"], SPECTRA)


def calibrated_at(**settings):
    return DEVICE.replace(sensor=pl.Sensor(exposure=Exposure(settings)))


def test_readings_are_held_to_the_calibrations_settings():
    model = pl.fit("pinv", calibrated_at(exposure_ms=10, gain=4), snr_db=60)
    with pytest.raises(pl.InputError, match="may or may not be the same"):
        model.reconstruct(stating(SIGNAL, analog_gain=16, digital_gain=1))
    with pytest.raises(pl.InputError, match=r"varies \(10, 40\)"):
        model.reconstruct(SIGNAL, dark=stating(np.ones((2, 6)), exposure_ms=40))
    with pytest.raises(pl.InputError, match="--exposure exposure_ms to divide"):
        model.reconstruct(stating(SIGNAL, exposure_ms=40, gain=4))


def test_a_stored_dark_is_not_subtracted_from_divided_readings(tmp_path):
    model = fitted(exposure="exposure_ms", dark=5)
    for use in (
        lambda: model.reconstruct(SIGNAL, exposure="none"),
        lambda: model.reconstruct_arrays(SIGNAL, exposure="none"),
        lambda: model.reconstruct(5 + SIGNAL, exposure=1, reference=SIGNAL[0], reference_exposure="none"),
        lambda: pl.export(model, tmp_path / "matrix.csv", exposure="none"),
        lambda: pl.calibrate(model.instrument, SPECTRA, SIGNAL, exposure="none"),
    ):
        with pytest.raises(pl.InputError, match="in counts"):
            use()
    plain = model.reconstruct_arrays(SIGNAL, background=0, exposure="none")
    np.testing.assert_allclose(plain["spectrum"], SPECTRA)
    np.testing.assert_allclose(model.reconstruct(SIGNAL, exposure="none", dark=0)["spectrum"], SPECTRA)


def test_an_image_and_its_white_each_take_the_dark_image_of_their_exposure():
    def image(counts, tint):
        return xr.DataArray(counts * np.ones((2, 3, 1)), {"setting tint": tint}, ("y", "x", "channel"))

    darks = xr.concat([image(np.full(6, 0.5 * tint), tint) for tint in (10.0, 20.0)], "file", coords="all")
    scene, white = image(10 + 20 * SIGNAL[0] / 2, 20.0), image(5 + 10 * SIGNAL[0], 10.0)
    result = fitted().reconstruct(scene, dark=darks, reference=white, exposure="tint")
    np.testing.assert_allclose(result["spectrum"], 0.5)


def test_a_scan_that_lacks_the_dark_of_one_step_is_refused():
    steps = xr.DataArray(DEVICE.response.T + 1, {"sample": [f"{nm:g}nm" for nm in NM]}, ("sample", "channel"))
    with pytest.raises(pl.InputError, match="none for 503nm"):
        pl.instruments.from_scan(steps, wavelength=NM, dark=xr.ones_like(steps[:3]))


def test_what_a_reader_divided_keeps_its_units_and_survives_a_mean(tmp_path):
    path = tmp_path / "y.csv"
    pd.DataFrame(40 * SIGNAL + 5, columns=NAMES).assign(exposure_ms=40).to_csv(path, index=False)
    divided = pl.files.read_measurements(path, options=pl.files.Options(exposure="exposure_ms"))
    mean = fitted(dark=5).reconstruct(divided.mean("sample"))
    np.testing.assert_allclose(mean["spectrum"], SPECTRA.mean(axis=0))
    model = pl.fit("wiener", DEVICE, SPECTRA)
    np.testing.assert_allclose(
        model.reconstruct(divided, 0.3)["spectrum"], model.reconstruct(divided.values, 0.3)["spectrum"]
    )


@pytest.mark.parametrize(
    "dark", [5, [5.0] * 6, np.array([[2.0] * 6, [8.0] * 6])], ids=["one", "row", "frames"]
)
def test_a_sensor_takes_its_dark_level_in_the_forms_that_fit_does(dark):
    model = pl.fit("pinv", DEVICE.replace(sensor=pl.Sensor(dark)), snr_db=60, cutoff=1e-9)
    np.testing.assert_allclose(model.reconstruct(SIGNAL + 5)["spectrum"], SPECTRA)
