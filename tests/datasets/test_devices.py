import subprocess
import sys

import numpy as np
import pytest

import prismless as pl
from prismless.arrays.axis import SpectralAxis, axis_of
from prismless.arrays.netcdf import read_netcdf
from prismless.datasets import load, load_device, load_pairs
from prismless.datasets.catalog import CATALOG, DEVICES, has_matrix
from prismless.datasets.devices import chip_calibrations
from prismless.datasets.readers import registry


@pytest.fixture(scope="module", autouse=True)
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PRISMLESS_CACHE", str(folder := tmp_path_factory.mktemp("cache")))
        yield folder


def misfits(device, pairs):
    """Of each reading, after its own best factor."""
    predicted, readings = device.measure(pairs.spectrum.values), pairs.measurement.values
    if device.offset:
        predicted, readings = (rows - rows.mean(axis=1, keepdims=True) for rows in (predicted, readings))
    cosines = [
        p @ r / np.linalg.norm(p) / np.linalg.norm(r) for p, r in zip(predicted, readings, strict=True)
    ]
    return np.sqrt(1 - np.square(cosines))


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("chip", (64, 801)),
        ("as7341", (9, 211)),
        ("best_filters", (16, 301)),
        ("photodiodes", (16, 301)),
        ("imec", (25, 276)),
        ("nir_filters", (64, 657)),
        ("imspoc", (79, 343)),
    ],
)
def test_matrices_have_their_published_shape_and_range(data_dir, name, shape):
    device = load_device(name)
    assert device.response.shape == shape
    assert (device.axis.nm.min(), device.axis.nm.max()) == pytest.approx(DEVICES[name].range_nm)


def test_channels_peak_where_their_makers_say(data_dir):
    as7341, imec = load_device("as7341"), load_device("imec")
    data_sheet = [415, 445, 480, 515, 555, 590, 630, 680]
    assert as7341.axis.nm[as7341.response[:8].argmax(axis=1)] == pytest.approx(data_sheet, abs=7)
    assert imec.axis.nm[imec.response[:2].argmax(axis=1)] == pytest.approx([614.9, 622.5], abs=1.5)


def test_two_calibrations_of_the_chip_differ_by_the_known_amount(data_dir):
    first, second, _ = (device.response for device in chip_calibrations())
    assert np.linalg.norm(first - second) / np.linalg.norm(first) == pytest.approx(0.038, abs=0.001)


@pytest.mark.parametrize(
    ("name", "samples", "groups", "median_misfit"),
    [
        ("sfpi_measured", 83, 31, 0.1),
        ("chip", 4, 2, 0.012),
        ("chip_lasers", 8, 8, 0.12),
        ("as7341", 10, 10, 0.2),
        ("as7341_diffuser1", 10, 10, 0.2),
        ("as7341_diffuser2", 10, 10, 0.2),
        ("textiles", 816, 4, None),
        ("rainbow", 380, 47, None),
    ],
)
def test_pairs_are_whole_and_agree_with_their_devices_matrix(data_dir, name, samples, groups, median_misfit):
    pairs, device = load_pairs(name), load_device(CATALOG[name].instrument)
    assert (pairs.sizes["sample"], len(set(pairs.group.values))) == (samples, groups)
    assert pairs.keep_groups and (pairs.attrs.get("scale") == "free") == name.startswith("chip")
    assert load(name, axis_of(pairs)).identical(pairs)
    if median_misfit is None:
        assert device is None
    else:
        assert device.axis.matches(axis_of(pairs)) and np.median(misfits(device, pairs)) < median_misfit


@pytest.mark.parametrize("name", ["textiles", "rainbow"])
def test_readings_without_a_matrix_are_in_step_with_their_references(data_dir, name):
    pairs = load_pairs(name)
    spectra, readings = (
        rows - rows.mean(axis=0) for rows in (pairs.spectrum.values, pairs.measurement.values)
    )
    components = np.linalg.svd(spectra, full_matrices=False)[0][:, :12]
    assert np.linalg.norm(components.T @ readings) ** 2 > 0.95 * np.linalg.norm(readings) ** 2


def test_the_lasers_positions_follow_their_samples(data_dir):
    lasers = load("chip_lasers", load_device("chip").axis, count=3)
    for pair in (lasers.isel(sample=number) for number in range(3)):
        np.testing.assert_allclose(pair.wavelength[pair.spectrum > 0], pair.line_position)
        assert f"{np.ptp(pair.line_position.values):g} nm" == pair.group


def test_pairs_move_to_another_axis_and_keep_their_readings(data_dir):
    own, coarse = load_pairs("as7341"), load("as7341", SpectralAxis(np.arange(384.0, 800.0, 10.0)))
    np.testing.assert_allclose(5 * coarse.spectrum.sum("band"), own.spectrum.sum("band"), rtol=1e-3)
    np.testing.assert_array_equal(coarse.measurement, own.measurement)


def test_the_plots_give_what_a_separate_digitisation_gave(data_dir):
    ours, theirs = load_pairs("sfpi_measured"), read_netcdf(data_dir / "sfpi/pairs.nc")
    rows = [np.abs(ours.measurement.values - row).max(axis=1).argmin() for row in theirs.measurement.values]
    np.testing.assert_allclose(ours.measurement[rows], theirs.measurement, atol=2)
    np.testing.assert_allclose(ours.spectrum[rows], theirs.spectrum, atol=1e-3)
    for name in ("source_temperature", "published_rmse_direct", "published_rmse_dictionary"):
        np.testing.assert_array_equal(ours[name][rows], theirs[name])


def test_the_plots_are_read_once_and_again_when_they_change(data_dir, tmp_path, monkeypatch):
    first = load_pairs("sfpi_measured")
    monkeypatch.setitem(sys.modules, "pdfplumber", None)
    monkeypatch.setenv("PRISMLESS_DATA", str(tmp_path))
    for source in CATALOG["sfpi_measured"].sources:
        copy = tmp_path / source.path
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes((data_dir / source.path).read_bytes())
    assert load_pairs("sfpi_measured").identical(first)
    copy.write_bytes(copy.read_bytes() + b"\n")
    with pytest.raises(pl.datasets.MissingData, match="pdfplumber"):
        load_pairs("sfpi_measured")


def test_every_measured_entry_has_a_reader_and_can_be_downloaded():
    measured = {name for name, entry in CATALOG.items() if not entry.synthetic}
    assert measured == {*registry.LIBRARIES, *registry.PAIRS}
    assert set(filter(has_matrix, DEVICES)) == {*registry.MATRICES, "sfpi"}
    for entry in [CATALOG[name] for name in measured] + [DEVICES[name] for name in registry.MATRICES]:
        assert any(bundle and all(source.url for source in bundle) for bundle in entry.bundles)
        assert all(source.sha256 or source.member for source in entry.sources if source.url)


def test_a_mistyped_name_gets_the_nearest():
    with pytest.raises(pl.InputError, match="did you mean 'imspoc'"):
        load_device("imspok")
    with pytest.raises(pl.InputError, match="did you mean 'sfpi_measured'"):
        load_pairs("sfpi")


def test_the_catalog_imports_nothing_heavy():
    code = "import sys, prismless.datasets.download; print({'pandas', 'pooch', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
