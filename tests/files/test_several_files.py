"""Several files, a folder or a pattern, wherever one file goes."""

import numpy as np
import pandas as pd
import pytest

from prismless import InputError
from prismless.arrays.axis import SpectralAxis
from prismless.errors import InputWarning
from prismless.files import Options, read_instrument, read_measurements, read_spectra
from prismless.files.library import with_readings

NM = np.linspace(400, 700, 31)


def save(path, nm, *rows, names=None):
    table = pd.DataFrame(np.transpose(rows), pd.Index(nm, name="wavelength (nm)"), names or ["signal"])
    table.to_csv(path)
    return path


def test_spectra_on_different_axes_come_in_counting_order_under_their_stems(tmp_path):
    for number, nm in ((10, np.linspace(380, 720, 200)), (2, np.linspace(750, 350, 90)), (1, NM)):
        save(tmp_path / f"lamp{number}.csv", nm, number * nm)
    (tmp_path / ".DS_Store").write_bytes(b"\0")
    paths = [tmp_path / f"lamp{number}.csv" for number in (1, 2, 10)]
    for source in (tmp_path, tmp_path / "lamp*.csv", paths):
        library = read_spectra(source, grid=SpectralAxis(NM))
        assert list(library["sample"]) == ["lamp1", "lamp2", "lamp10"]
        np.testing.assert_allclose(library["spectrum"], np.outer([1, 2, 10], NM), rtol=1e-3)
    (tmp_path / "README.txt").write_text("3 lamps")
    with pytest.warns(InputWarning, match="left out README.txt"):
        assert read_spectra(tmp_path).sizes == {"sample": 3, "band": 31}
    with pytest.raises(InputError, match="no file matches"):
        read_spectra(tmp_path / "led*.csv")


def test_per_cent_and_fractions_come_to_one_scale(tmp_path):
    save(tmp_path / "a.csv", NM, np.full(31, 40), names=["%T"])
    save(tmp_path / "b.csv", NM, np.full(31, 0.4))
    with pytest.warns(InputWarning, match="per cent"):
        np.testing.assert_allclose(read_spectra(tmp_path)["spectrum"], 0.4)


def test_a_file_for_each_channel_or_for_each_calibration(tmp_path):
    matrix = np.random.default_rng(0).uniform(size=(3, 31))
    for name, row in zip(("blue", "green", "red"), matrix, strict=True):
        save(tmp_path / f"{name}.csv", NM, row)
    instrument = read_instrument(tmp_path)
    assert list(instrument.channel) == ["blue", "green", "red"]
    np.testing.assert_allclose(instrument.response, matrix)
    repeats = [save(tmp_path / f"{gain}.txt", NM, *gain * matrix, names=list("abc")) for gain in (0.99, 1.01)]
    np.testing.assert_allclose(read_instrument(repeats).response, matrix, rtol=1e-3)
    with pytest.raises(InputError, match="red holds one channel"):
        read_instrument([*repeats, tmp_path / "red.csv"])


def test_a_reading_in_each_file_whatever_its_order_of_channels(tmp_path):
    (tmp_path / "a.csv").write_text("red,green,blue\n5,2,7\n")
    (tmp_path / "b.csv").write_text("channel,counts\nblue,6\nred,4\ngreen,9\n")
    readings = read_measurements(tmp_path, 3)
    assert list(readings["sample"]) == ["a", "b"]
    np.testing.assert_array_equal(readings, [[5, 2, 7], [4, 9, 6]])
    (tmp_path / "c.csv").write_text("red,green,cyan\n5,2,7\n")
    with pytest.raises(InputError, match=r"c: its channels .* --ignore-labels"):
        read_measurements(tmp_path, 3)
    assert read_measurements(tmp_path, 3, Options(ignore_labels=True)).shape == (3, 3)


def test_images_are_stacked(tmp_path):
    cubes = np.random.default_rng(0).uniform(size=(2, 4, 5, 3))
    for name, cube in zip("ab", cubes, strict=True):
        np.save(tmp_path / f"{name}.npy", cube)
    readings = read_measurements(tmp_path, 3)
    assert readings.dims == ("file", "y", "x", "channel")
    np.testing.assert_array_equal(readings, cubes)


def test_pairs_match_by_the_distinctive_part_of_their_stems_and_frames_are_averaged(tmp_path):
    for name, level in (("warm", 1), ("cold", 2)):
        save(tmp_path / f"ref_{name}.csv", NM, level * NM)
        np.save(tmp_path / f"{name}-frames.npy", [[level, 7, 3], [level, 9, 5], [0, 0, 0], [level, 8, 4]])
    library = read_spectra([tmp_path / "ref_warm.csv", tmp_path / "ref_cold.csv"])
    with pytest.warns(InputWarning, match="averaged the frames in each file, without 2 of zeros"):
        pairs = with_readings(library, None, read_measurements(tmp_path / "*.npy"), "readings")
    np.testing.assert_array_equal(pairs["measurement"], [[1, 8, 4], [2, 8, 4]])


def test_the_rows_of_several_files_pair_up_in_any_order(tmp_path):
    for name, level in (("cotton", 1), ("nylon", 5)):
        np.savetxt(tmp_path / f"{name}.txt", np.outer([level, level + 1], NM % 70))
        np.savetxt(tmp_path / f"{name}_resp.dat", [[level, 9, 3], [level + 1, 8, 4]])
    library = read_spectra(tmp_path / "*.txt", grid=SpectralAxis(NM))
    readings = read_measurements([tmp_path / "nylon_resp.dat", tmp_path / "cotton_resp.dat"], 3)
    assert list(with_readings(library, None, readings, "readings")["measurement"][:, 0]) == [1, 2, 5, 6]
