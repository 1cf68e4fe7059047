"""A config's files are matched with the instrument as the command line matches them."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import prismless as pl
from prismless.benchmark.case import cases_of
from prismless.benchmark.config import DatasetSpec, parse_config
from prismless.benchmark.tasks import load_spectra, make_instrument

FALLING_NM = np.arange(539.0, 499.0, -1)
CHANNELS = ["red", "green", "blue", "cyan", "amber"]
SAMPLES = list("abcdefg")


@pytest.fixture
def lab(tmp_path):
    """The instrument of a response file with falling bands, and spectra and readings in that file's order."""
    rng = np.random.default_rng(0)
    response, spectra = rng.random((5, 40)), rng.random((7, 40))
    pd.DataFrame(response.T, pd.Index(FALLING_NM, name="wavelength (nm)"), CHANNELS).to_csv(
        tmp_path / "A.csv"
    )
    config = {"methods": ["pinv"], "instruments": {"mine": {"path": str(tmp_path / "A.csv")}}}
    ((case, _),) = cases_of(
        parse_config(config | {"cases": [{"instruments": ["mine"], "datasets": ["usgs"]}]})
    )
    make_instrument(case).save(tmp_path / "instrument.nc")
    readings = pd.DataFrame(spectra @ response.T, pd.Index(SAMPLES, name="sample"), CHANNELS)
    return pl.Instrument.load(tmp_path / "instrument.nc"), spectra, readings


def loaded(instrument, **paths):
    return load_spectra(DatasetSpec(**{key: str(path) for key, path in paths.items()}), instrument, 0)


def test_spectra_without_an_axis_follow_the_response_file(lab, tmp_path):
    instrument, spectra, readings = lab
    np.save(tmp_path / "spectra.npy", spectra)
    dataset = loaded(instrument, path=tmp_path / "spectra.npy")
    np.testing.assert_allclose(instrument.measure(dataset["spectrum"].values), readings)


def test_readings_are_matched_by_the_names_of_channels_and_samples(lab, tmp_path):
    instrument, spectra, readings = lab
    pd.DataFrame(spectra.T, pd.Index(FALLING_NM, name="wavelength (nm)"), SAMPLES).to_csv(tmp_path / "x.csv")
    readings.sort_index(ascending=False).sort_index(axis=1).to_csv(tmp_path / "y.csv")
    dataset = loaded(instrument, path=tmp_path / "x.csv", measurements=tmp_path / "y.csv")
    np.testing.assert_allclose(dataset["measurement"], readings)
    np.testing.assert_allclose(instrument.measure(dataset["spectrum"].values), readings)

    readings.rename(columns={"amber": "violet"}).to_csv(tmp_path / "y.csv")
    with pytest.raises(pl.InputError, match=r"y\.csv: .*another instrument"):
        loaded(instrument, path=tmp_path / "x.csv", measurements=tmp_path / "y.csv")


def test_labels_can_be_ignored(lab, tmp_path):
    instrument, spectra, readings = lab
    np.save(tmp_path / "x.npy", spectra)
    readings.set_axis(list("vwxyz"), axis=1).to_csv(tmp_path / "y.csv")
    files = {"path": str(tmp_path / "x.npy"), "measurements": str(tmp_path / "y.csv")}
    spec = DatasetSpec(**files, measurements_reading={"ignore_labels": True})
    np.testing.assert_allclose(load_spectra(spec, instrument, 0)["measurement"], readings)


def test_sample_names_pair_readings_that_lie_along_time(lab, tmp_path):
    instrument, spectra, readings = lab
    pd.DataFrame(spectra.T, pd.Index(FALLING_NM, name="wavelength (nm)"), SAMPLES).to_csv(tmp_path / "x.csv")
    coords = {"time": np.arange(7.0), "sample": ("time", SAMPLES[::-1])}
    xr.Dataset({"measurement": (("time", "channel"), readings.values[::-1])}, coords).to_netcdf(
        tmp_path / "y.nc"
    )
    dataset = loaded(instrument, path=tmp_path / "x.csv", measurements=tmp_path / "y.nc")
    np.testing.assert_allclose(dataset["measurement"], readings)
