import csv
import hashlib
import sys
import threading
import time
import zipfile
from dataclasses import replace
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from urllib.parse import unquote

import numpy as np
import pytest
from scipy.io import savemat

import prismless as pl
from prismless.arrays.axis import SpectralAxis
from prismless.datasets import MissingData, load, load_device, load_pairs
from prismless.datasets.catalog import CATALOG, DEVICES, SCENES, pinned
from prismless.datasets.download import locate, present_files

AXIS = SpectralAxis(np.arange(501.0, 505.0))
USGS = "ASCIIdata_splib07b_cvASD.zip"
PINNED = {source.path for source in pinned("*")}
MATRIX = np.arange(2 * 301.0).reshape(2, 301)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A loopback server in place of every host in the catalog.

    It serves `routes`, or else the file of that name in `folder`, after it has committed its `faults`.
    """
    state = SimpleNamespace(folder=tmp_path / "upstream", routes={}, faults=[], requests=0, waits=[])
    state.folder.mkdir()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests += 1
            address = unquote(self.path)
            file = state.routes.get(address, state.folder / address.split("?name=")[-1].split("/")[-1])
            fault = state.faults.pop(0) if state.faults else None
            state.agent = self.headers["User-Agent"]
            if isinstance(fault, tuple):
                status, retry_after = fault
                self.send_response(status)
                if retry_after:
                    self.send_header("Retry-After", retry_after)
                return self.end_headers()
            if fault == "busy" or not file.is_file():
                return self.send_error(503 if fault else 404)
            content = b"<html>Down for maintenance</html>" if fault == "page" else file.read_bytes()
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[: len(content) // 2] if fault == "cut" else content)

    http = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()

    def moved(source):
        url = source.url and f"http://127.0.0.1:{http.server_port}/{source.url.split('/', 3)[3]}"
        return replace(source, url=url)

    for entries in (CATALOG, DEVICES, SCENES):
        for name, entry in entries.items():
            bundles = tuple(tuple(map(moved, bundle)) for bundle in entry.bundles)
            monkeypatch.setitem(entries, name, replace(entry, bundles=bundles))
    monkeypatch.setattr("prismless.datasets.download.time", SimpleNamespace(sleep=state.waits.append))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("PRISMLESS_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("PRISMLESS_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("PRISMLESS_OFFLINE", raising=False)
    yield state
    http.shutdown()
    http.server_close()


@pytest.fixture
def upstream(server):
    return server.folder


@pytest.fixture
def photodiodes(upstream, monkeypatch):
    """A made-up file upstream, with its checksum in the catalog."""
    entry = DEVICES["photodiodes"]
    (source,) = entry.sources
    np.savetxt(upstream / source.name, MATRIX)
    source = replace(source, sha256=hashlib.sha256((upstream / source.name).read_bytes()).hexdigest())
    monkeypatch.setitem(DEVICES, "photodiodes", replace(entry, bundles=((source,),)))
    return source


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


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


@pytest.mark.parametrize("ending", ["_mat.zip", ".mat.zip"])
def test_both_glossy_sets_come_from_the_published_archive(upstream, ending):
    nm = np.arange(380, 781)
    with (
        zipfile.ZipFile(upstream / f"munsell380_780_1_glossy{ending}", "w") as archive,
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
    assert not files_in(tmp_path / "cache")


def test_nothing_is_downloaded_offline(server, monkeypatch):
    monkeypatch.setenv("PRISMLESS_OFFLINE", "1")
    with pytest.raises(MissingData, match=r"PRISMLESS_OFFLINE.*or provide .*lamps_and_leds\.csv") as caught:
        load("lamps", AXIS)
    assert caught.value.reason == "lamps-mspct.rda is missing"
    assert server.requests == 0


@pytest.mark.parametrize("fault", ["page", "flipped byte", "another archive"])
def test_a_wrong_archive_is_not_kept(upstream, tmp_path, fault):
    write_usgs(upstream)
    whole = (upstream / USGS).read_bytes()
    wrong = {
        "page": b"<html>Down for maintenance</html>",
        "flipped byte": whole.replace(b"0.501", b"0.511"),
        "another archive": whole.replace(b"Wavelengths", b"Frequencies"),
    }
    (upstream / USGS).write_bytes(wrong[fault])
    with pytest.raises(MissingData, match="sent a damaged or different file"):
        load("usgs", AXIS)
    assert not files_in(tmp_path / "cache")
    write_usgs(upstream)
    assert load("usgs", AXIS).sizes["sample"] == 2


@pytest.mark.parametrize("fault", ["busy", "cut", "page"])
def test_a_download_is_tried_three_times(server, photodiodes, tmp_path, fault):
    server.faults += [fault] * 5
    with pytest.raises(MissingData, match=photodiodes.url):
        load_device("photodiodes")
    assert server.requests == 3 and not files_in(tmp_path / "cache")
    np.testing.assert_array_equal(load_device("photodiodes").response, MATRIX)


def test_we_name_ourselves_and_wait_as_long_as_the_server_asks(server, photodiodes):
    in_two_minutes = formatdate(time.time() + 120, usegmt=True)
    server.faults += [(429, "10"), (403, "30"), (503, in_two_minutes), (429, None)]
    with pytest.warns(pl.InputWarning, match="waiting"):
        np.testing.assert_array_equal(load_device("photodiodes").response, MATRIX)
    assert server.waits == pytest.approx([10, 30, 120, 60], rel=0.05)
    assert server.agent.startswith("prismless/")


@pytest.mark.parametrize(
    ("fault", "message", "requests"),
    [
        ((403, None), "refuses access.*HTTP 403", 1),
        ((404, None), "no longer has it.*HTTP 404", 1),
        ((500, "soon"), "reported an error.*HTTP 500", 3),
        ((429, "1"), "limits requests.*HTTP 429", 6),
        ((429, "3600"), "try again in 3600 s", 1),
    ],
)
def test_each_refusal_has_its_own_message(server, photodiodes, fault, message, requests):
    server.faults += [fault] * 10
    with pytest.raises(MissingData, match=message):
        load_device("photodiodes")
    assert server.requests == requests


def test_a_changed_file_in_the_cache_is_fetched_again(server, photodiodes, tmp_path):
    load_device("photodiodes")
    np.savetxt(tmp_path / "cache" / photodiodes.path, 2 * MATRIX)
    np.testing.assert_array_equal(load_device("photodiodes").response, MATRIX)
    assert server.requests == 2


def test_a_cache_that_cannot_be_made_is_named(photodiodes, tmp_path):
    (tmp_path / "cache").write_text("a file")
    with pytest.raises(MissingData, match=r"cannot be stored in .*set PRISMLESS_CACHE"):
        load_device("photodiodes")


def test_only_the_files_that_the_data_folder_lacks_are_fetched(server, photodiodes, tmp_path):
    own = replace(photodiodes, path="github/photodiodes/own.txt")
    entry = replace(DEVICES["photodiodes"], bundles=((own, photodiodes),))
    copy = tmp_path / "data" / own.path
    copy.parent.mkdir(parents=True)
    copy.write_text("1")
    assert locate(entry) == {"own.txt": copy, photodiodes.name: tmp_path / "cache" / photodiodes.path}
    assert server.requests == 1 and files_in(tmp_path / "data") == [copy]
    assert present_files(entry) == [str(copy)]


def test_every_pinned_file_comes_from_its_address_and_has_its_checksum(data_dir, server, tmp_path):
    for name in ("sources.csv", "images/sources.csv"):
        with (data_dir / name).open() as table:
            for row in csv.DictReader(table):
                server.routes[f"/{row['repository']}/{row['commit']}/{row['path']}"] = data_dir / row["local"]
    for entry in (*CATALOG.values(), *DEVICES.values(), *SCENES.values()):
        if entry.bundles and entry.sources[0].path in PINNED:
            locate(entry)
    cache = tmp_path / "cache"
    assert {path.relative_to(cache).as_posix() for path in files_in(cache)} == PINNED
    assert load_pairs("as7341").sizes["sample"] == 10 and server.requests == len(PINNED)


@pytest.mark.parametrize(("name", "package"), [("lamps", "rdata"), ("sfpi_measured", "pdfplumber")])
def test_a_missing_extra_is_named(server, tmp_path, monkeypatch, name, package):
    monkeypatch.setitem(sys.modules, package, None)
    for source in CATALOG[name].bundles[0]:
        (tmp_path / "data" / source.path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "data" / source.path).touch()
    with pytest.raises(MissingData, match=rf"needs the package {package}.*pip install '\.\[measured\]"):
        load(name, SpectralAxis(np.linspace(*CATALOG[name].range_nm, 5)))


def test_a_damaged_file_is_named(upstream, tmp_path):
    write_usgs(tmp_path / "data/usgs", last=["x"] * 6)
    with pytest.raises(pl.InputError, match=f"{USGS}: damaged"):
        load("usgs", AXIS)
