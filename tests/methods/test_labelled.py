"""Users' containers, channel labels, and dask cubes."""

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import prismless as pl

NAMES = [f"F{number}" for number in range(8)]
RNG = np.random.default_rng(0)
RESPONSE = RNG.uniform(size=(8, 5))
SPECTRA = RNG.uniform(0.5, 1, (6, 4, 5))
CUBE = xr.DataArray(
    SPECTRA @ RESPONSE.T,
    {"y": np.arange(6) * 0.5, "x": list("abcd")},
    ("y", "x", "channel"),
    attrs={"units": "W"},
)


@pytest.fixture(scope="module")
def model():
    """More channels than bands, so the true spectra are the answer."""
    instrument = pl.Instrument(RESPONSE, wavelength=np.arange(500, 505), channel=NAMES)
    return pl.fit("pinv", instrument, snr_db=np.inf, cutoff=1e-9)


def test_containers(model):
    rows = CUBE.values[0]
    frame = pd.DataFrame(rows, list("wxyz"), NAMES)
    for given in (rows.tolist(), frame, frame[NAMES[::-1]], xr.DataArray(rows.T, dims=("filter", "run"))):
        np.testing.assert_allclose(model.reconstruct(given)["spectrum"], SPECTRA[0])
    assert list(model.reconstruct(frame)["sample"]) == list("wxyz")
    np.testing.assert_allclose(model.reconstruct(frame.iloc[0][::-1])["spectrum"], SPECTRA[0, 0])
    counts = np.round(rows * 1e4).astype(np.uint16)
    np.testing.assert_allclose(
        model.reconstruct(counts, background=7)["spectrum"], (counts - 7.0) @ np.linalg.pinv(RESPONSE).T
    )


def test_labels_of_another_instrument_are_refused(model):
    with pytest.raises(pl.InputError, match="another instrument"):
        model.reconstruct(CUBE.assign_coords(channel=[f"G{number}" for number in range(8)]))
    with pytest.raises(pl.InputError, match="7 channels"):
        model.reconstruct(CUBE[..., :7])


def test_a_background_is_matched_by_labels_too(model):
    dark = xr.DataArray(RNG.uniform(size=(4, 8)), {"x": list("abcd"), "channel": NAMES})
    result = model.reconstruct(CUBE + dark, background=dark[::-1, ::-1].T)
    np.testing.assert_allclose(result["spectrum"], SPECTRA)
    with pytest.raises(pl.InputError, match="background"):
        model.reconstruct(CUBE, background=np.ones((3, 8)))


def test_pandas_labels_count_for_backgrounds_and_either_way_round(model):
    dark = pd.Series(RNG.uniform(size=8), NAMES)
    frame = pd.DataFrame(CUBE.values[0], columns=NAMES) + dark
    counted = frame.set_axis([f"ch {number}" for number in range(1, 9)], axis=1).iloc[:, ::-1]
    for given in (frame, frame.T, counted):
        result = model.reconstruct(given, background=dark[::-1])
        np.testing.assert_allclose(result["spectrum"], SPECTRA[0])
    with pytest.raises(pl.InputError, match="label those of the background"):
        model.reconstruct(counted, background=dark.to_numpy())
    with pytest.raises(pl.InputError, match="not a list of channels"):
        model.reconstruct(frame, mask=[3])


def test_samples_in_another_order_with_a_mistyped_name_are_not_paired_by_position(model):
    dark = xr.DataArray(np.zeros((4, 8)), {"x": list("dcbz")}, ("x", "channel"))
    with pytest.raises(pl.InputError, match="'z' has no match"):
        model.reconstruct(CUBE, background=dark)


def test_a_scan_keeps_its_own_wavelengths(model):
    scan = xr.DataArray(CUBE.values[0], {"wavelength": [1, 2, 3, 4]}, ("wavelength", "channel"))
    result = model.reconstruct(scan)
    assert result["spectrum"].dims == ("measured_wavelength", "band")
    assert result["wavelength"][0] == 500


@pytest.mark.parametrize("extras", [(), ("background",), ("mask", "noise_std")])
def test_dask_input_stays_lazy_and_gives_the_same(model, extras):
    cube = CUBE.copy()
    cube[1, 1, 1] = np.nan
    known = {
        "background": RNG.uniform(size=(4, 8)),
        "mask": (cube > 3).chunk(y=3),
        "noise_std": xr.DataArray(np.full(6, 0.01), dims="y"),
    }
    arguments = {name: known[name] for name in extras}
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("it was computed")):
        lazy = model.reconstruct(cube.transpose("channel", ...).chunk(y=2, channel=3), **arguments)
    assert max(lazy["spectrum"].chunksizes["y"]) == 2
    eager = model.reconstruct(
        cube, **{name: np.asarray(value) if name == "mask" else value for name, value in arguments.items()}
    )
    xr.testing.assert_allclose(lazy.compute(), eager)
    assert (lazy["spectrum"].attrs["units"], int((~eager["converged"]).sum())) == ("W", 1)
    assert list(lazy["x"]) == list("abcd")


def test_the_reference_divides_spectra_and_saturation_masks_each_reading(model):
    lamp, dark = np.array([0.2, 1, 3, 2, 0]), xr.DataArray(RNG.uniform(size=8), dims="channel")
    white = xr.DataArray([RESPONSE @ lamp] * 2, dims=("sample", "channel")) + dark
    readings = CUBE.copy(data=SPECTRA * lamp @ RESPONSE.T) + dark
    level = float(white.max()) * 0.85
    result = model.reconstruct(
        readings.clip(max=level), background=dark, reference=white.clip(max=level), saturation=level
    )
    np.testing.assert_allclose(result["spectrum"][..., :4], SPECTRA[..., :4])
    assert result["spectrum"][..., 4].isnull().all()
    np.testing.assert_array_equal(
        result["saturated"], ((readings >= level) | (white[0] >= level)).sum("channel")
    )
    assert result["saturated"].any()
