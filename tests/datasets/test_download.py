import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

import prismless as pl
from prismless.arrays.axis import SpectralAxis
from prismless.datasets import MissingData, load
from prismless.datasets.catalog import CATALOG

AXIS = SpectralAxis(np.arange(501.0, 505.0))
USGS = "ASCIIdata_splib07b_cvASD.zip"


@pytest.fixture
def upstream(tmp_path, monkeypatch):
    """A folder served on loopback, in place of every address in the catalogue."""
    folder = tmp_path / "upstream"
    folder.mkdir()
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    for name, entry in CATALOG.items():
        sources = tuple(
            replace(
                source, url=source.url and f"http://127.0.0.1:{server.server_port}/{Path(source.path).name}"
            )
            for source in entry.sources
        )
        monkeypatch.setitem(CATALOG, name, replace(entry, sources=sources))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("PRISMLESS_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("PRISMLESS_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("PRISMLESS_OFFLINE", raising=False)
    yield folder
    server.shutdown()
    server.server_close()


def write_usgs(folder, last=(6, 5, 4, 3, 2, 1)):
    members = {
        "s07_ASD_Wavelengths_ASD.txt": np.arange(500, 506) / 1e3,
        "ChapterM/s07_ASD_Opal_A1_AREF.txt": [-1.23e34, 1, 2, 3, 5, 9],
        "ChapterM/s07_ASD_Opal_A2_AREF.txt": [0, 2, 4, 6, 10, 0],
        "ChapterM/s07_ASD_Quartz_AREF.txt": [1, 2, -1.23e34, 4, 5, 6],
        "ChapterV/s07_ASD_Oak_leaf_AREF.txt": last,
        "errorbars/errorbars_for_s07_ASD_Oak_AREF.txt": [1, 5, 1, 7, 1, 3],
    }
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(folder / USGS, "w") as archive:
        for name, values in members.items():
            archive.writestr(f"library/{name}", "\r\n".join(["title", *map(str, values), ""]))


def test_downloads_once_and_drops_incomplete_and_repeated_spectra(upstream):
    write_usgs(upstream)
    dataset = load("usgs", AXIS)
    np.testing.assert_allclose(dataset.spectrum, [[0, 0.25, 0.5, 1], [1, 2 / 3, 1 / 3, 0]])
    assert list(dataset.group) == ["opal", "oak"]
    (upstream / USGS).unlink()
    assert load("usgs", AXIS).identical(dataset)


def test_the_data_folder_comes_first(upstream, tmp_path):
    write_usgs(upstream)
    write_usgs(tmp_path / "data/usgs", last=(0, 0, 1, 0, 0, 0))
    assert list(load("usgs", AXIS).spectrum[1]) == [0, 1, 0, 0]
    assert not (tmp_path / "cache").exists()


def test_both_glossy_sets_come_from_the_published_archive(upstream):
    nm = np.arange(380, 781)
    with (
        zipfile.ZipFile(upstream / "munsell380_780_1_glossy_mat.zip", "w") as archive,
        archive.open("munsell380_780_1_glossy.mat", "w") as member,
    ):
        savemat(upstream / "chips.mat", {"X": (nm + 9.0 * (nm == 502))[:, None]})
        member.write((upstream / "chips.mat").read_bytes())
    assert load("munsell_glossy", AXIS).spectrum.argmax("band") == 1
    np.testing.assert_allclose(load("munsell_glossy_5nm", AXIS).spectrum[0], np.arange(4) / 3)


def test_a_failed_download_names_the_file_the_address_and_the_place(upstream, tmp_path):
    with pytest.raises(MissingData) as caught:
        load("usgs", AXIS)
    assert CATALOG["usgs"].sources[0].url in str(caught.value)
    assert f"put it at {tmp_path / 'data/usgs' / USGS}" in str(caught.value)
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_nothing_is_downloaded_offline_or_without_an_address(upstream, monkeypatch):
    with pytest.raises(MissingData, match="has no download"):
        load("lamps", AXIS)
    write_usgs(upstream)
    monkeypatch.setenv("PRISMLESS_OFFLINE", "1")
    with pytest.raises(MissingData, match="PRISMLESS_OFFLINE"):
        load("usgs", AXIS)


def test_a_page_served_in_place_of_the_file_is_not_kept(upstream):
    (upstream / USGS).write_text("<html>Down for maintenance</html>")
    with pytest.raises(MissingData, match="could not be downloaded"):
        load("usgs", AXIS)
    write_usgs(upstream)
    assert load("usgs", AXIS).sizes["sample"] == 2


def test_a_damaged_file_is_named(upstream, tmp_path):
    write_usgs(tmp_path / "data/usgs", last=["x"] * 6)
    with pytest.raises(pl.InputError, match=f"{USGS}: damaged"):
        load("usgs", AXIS)
