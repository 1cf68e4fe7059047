"""Images on the command line: frames, cubes, imec's calibrations, ENVI and TIFF results, and pictures."""

from pathlib import Path

import numpy as np
import pytest
import spectral
import tifffile
import xarray as xr
from PIL import Image
from typer.testing import CliRunner

import prismless as pl
from prismless.arrays.axis import SpectralAxis
from prismless.cli.main import app
from prismless.datasets.scenes import dead_leaves, mosaic_frame, paints
from prismless.report import pictures

NM = np.arange(400.0, 701.0, 20.0)
TILE = np.arange(6).reshape(2, 3)
RESPONSE = 100 * (0.1 + np.exp(-(((NM - np.linspace(420, 680, 6)[:, None]) / 50) ** 2)))
RNG = np.random.default_rng(0)
LIBRARY = paints(SpectralAxis(NM), 60, RNG)
SCENE = dead_leaves(paints(SpectralAxis(NM), 8, RNG), (300, 300), RNG)[:96, :102]
CUBE = np.round(SCENE @ RESPONSE.T + 50 + RNG.normal(0, 4, (96, 102, 6))).astype(np.uint16)


def run(line, refused=None):
    result = CliRunner().invoke(app, ["reconstruct", *line.split()])
    if refused:
        assert refused in str(result.exception)
    elif result.exception:
        raise result.exception


def spectra(path):
    return xr.load_dataset(path)["spectrum"].values


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("camera")
    np.savetxt(folder / "response.csv", np.column_stack([NM, RESPONSE.T]), delimiter=",")
    np.savetxt(folder / "dark.csv", np.full((1, 6), 50), delimiter=",")
    pl.fit("auto", pl.Instrument(RESPONSE, wavelength=NM), LIBRARY, effort=0.1).save(folder / "auto.nc")
    tifffile.imwrite(folder / "cube.tif", CUBE.transpose(2, 0, 1), photometric="minisblack")
    tifffile.imwrite(folder / "frame.tif", mosaic_frame(CUBE, TILE))
    return folder


@pytest.fixture(autouse=True)
def in_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


def test_auto_shares_between_pixels_unless_told_not_to():
    np.save("small.npy", CUBE[:30, :30])
    run("small.npy --model auto.nc --dark dark.csv -o shared.nc")
    run("small.npy --model auto.nc --dark dark.csv -o alone.nc --per-pixel")
    alone = pl.load("auto.nc").reconstruct(CUBE[:2, :30] - 50.0)["spectrum"]
    np.testing.assert_allclose(spectra("alone.nc")[:2], alone, rtol=0.02, atol=0.002)
    shared, alone = (np.linalg.norm(spectra(name) - SCENE[:30, :30]) for name in ("shared.nc", "alone.nc"))
    assert shared < 0.9 * alone


def test_other_methods_take_each_pixel_and_envi_and_tiff_hold_the_same_cube():
    for name in ("pinv.nc", "pinv.hdr", "pinv.tif"):
        run(f"cube.tif --response response.csv -m pinv --snr-db 40 --saturation 400 -o {name}")
    model = pl.fit("pinv", pl.Instrument(RESPONSE, wavelength=NM), snr_db=40)
    expected = model.reconstruct(CUBE, saturation=400)
    np.testing.assert_allclose(spectra("pinv.nc"), expected["spectrum"], atol=1e-4)
    envi = spectral.envi.open("pinv.hdr")
    np.testing.assert_array_equal(envi.open_memmap(), spectra("pinv.nc"))
    assert envi.bands.centers == NM.tolist()
    np.testing.assert_array_equal(tifffile.imread("pinv.tif").transpose(1, 2, 0), spectra("pinv.nc"))
    assert (expected["saturated"] > 0).any()
    np.testing.assert_array_equal(tifffile.imread("pinv.flags.tif") >= 4, expected["saturated"] > 0)


def test_a_frame_gives_the_same_from_any_format_and_with_dark_frames():
    frame = mosaic_frame(CUBE, TILE)
    Image.fromarray(frame).save("frame.png")
    np.save("frame.npy", frame)
    # As many dark frames as there are channels are no cube.
    tifffile.imwrite("darks.tif", np.full((6, *frame.shape), 50, np.uint16), photometric="minisblack")
    common = "--response response.csv -m wiener --spectra sfu_like.csv"
    np.savetxt("sfu_like.csv", np.column_stack([NM, LIBRARY.T]), delimiter=",")
    run(f"frame.tif {common} --mosaic 2x3 --dark dark.csv -o a.nc")
    run(f"frame.png {common} --mosaic 1,2,3/4,5,6 --dark darks.tif -o b.nc")
    run(f"frame.npy {common} --mosaic 2x3 --dark darks.tif -o c.nc")
    assert np.linalg.norm(spectra("a.nc") - SCENE) < 0.12 * np.linalg.norm(SCENE)
    for name in ("b.nc", "c.nc"):
        np.testing.assert_allclose(spectra(name), spectra("a.nc"), atol=1e-3)
    run(f"frame.tif {common} --mosaic 2x3 --dark darks.tif -o tiles.nc --per-pixel")
    assert spectra("tiles.nc").shape == (48, 34, len(NM))
    run(f"cube.tif {common} --mosaic 2x3 -o cube.nc")
    assert spectra("cube.nc").shape == SCENE.shape


def test_a_saved_model_takes_a_mosaic_and_writes_intervals_and_a_picture():
    run("frame.tif --model auto.nc --mosaic 2x3 --dark dark.csv -o scene.hdr --intervals --plot scene.png")
    lower, upper = (spectral.envi.open(f"scene.{name}.hdr").open_memmap() for name in ("lower", "upper"))
    assert 0.9 < np.mean((lower <= SCENE) & (upper >= SCENE)) < 0.999
    assert Image.open("scene.png").width > 1000


def test_fewer_bands_read_a_straight_spectrum_alike():
    np.savetxt("ramp.csv", [RESPONSE @ (NM / 500)], delimiter=",")
    run("ramp.csv --response response.csv --bands 400:700:100 -m pinv --snr-db 100 -o ramp.nc")
    np.testing.assert_allclose(spectra("ramp.nc"), [[0.8, 1, 1.2, 1.4]], rtol=1e-6)


@pytest.mark.parametrize(
    "line, message",
    [
        ("frame.tif -o x.nc", "for a raw frame, give --mosaic"),
        ("frame.tif --mosaic 4x4 -o x.nc", "does not have the response's 6 channels"),
        ("frame.tif --mosaic 0,1,2/3,4,5 -o x.nc", "hold the channels 1 to 6"),
        ("cube.tif --bands 300:700:20 -o x.nc", "within the response's"),
        ("cube.tif --bands 400:700:0 -o x.nc", "no finer"),
        ("dark.csv -o x.hdr", "only one image"),
        ("cube.tif -o cube.tif", "it is also an input"),
        ("raw.dat -o raw.hdr", "it is also an input"),
        ("scene.img.hdr -o scene.hdr", "scene.img: it is also an input"),
    ],
)
def test_refusals(line, message):
    spectral.envi.save_image("raw.hdr", CUBE, ext=".dat", force=True)
    spectral.envi.save_image("scene.img.hdr", CUBE, ext="", force=True)
    run(f"{line} --response response.csv -m pinv", message)


def test_an_imec_calibration_has_its_band_pass_and_its_mosaic():
    def values(numbers):
        return f'values="{" ".join(map(str, numbers))}"'

    bands = "".join(f'<band index="{n}"><response {values(RESPONSE[n])}/></band>' for n in (1, 0, 2, 3, 4, 5))
    Path("sensor.xml").write_text(
        f"""<sensor_calibration><sensor_info><width_px>102</width_px><height_px>96</height_px></sensor_info>
        <filter_info><calibration_info><sample_points_nm {values(NM)}/></calibration_info>
        <filter_zones><filter_zone layout="MOSAIC">
        <filter_area><offset_x>1</offset_x><offset_y>0</offset_y></filter_area>
        <pattern_width>3</pattern_width><pattern_height>2</pattern_height>
        <filter_width>1</filter_width><filter_height>1</filter_height><bands>{bands}</bands>
        </filter_zone></filter_zones></filter_info><system_info><optical_components><optical_component>
        <sample_points_nm values="430 650"/><response values="0.5 0.5"/>
        </optical_component></optical_components></system_info></sensor_calibration>"""
    )
    camera = pl.files.read_instrument("sensor.xml")
    np.testing.assert_array_equal(camera.response, RESPONSE[:, 2:13] / 2)
    assert camera.mosaic.tolist() == [[2, 0, 1], [5, 3, 4]]
    run("frame.tif --response sensor.xml -m pinv -o imec.nc")
    assert spectra("imec.nc").shape == (96, 102, 11)
    tifffile.imwrite("cropped.tif", mosaic_frame(CUBE, TILE)[:, 1:])
    run("cropped.tif --response sensor.xml -m pinv -o x.nc", "give the tile at its corner with --mosaic")


def test_a_real_imec_calibration_peaks_where_it_says(data_dir):
    camera = pl.files.read_instrument(data_dir / "images/mosaic/CMV2K*.xml")
    assert camera.mosaic.shape == (4, 4)
    assert camera.axis.nm[camera.response[0].argmax()] == pytest.approx(570.5, abs=2)


def test_pictures_follow_the_cie_observer_and_keep_white():
    from prismless.analysis.colour.tables import colour_science

    nm = np.arange(400.0, 701.0, 5.0)
    true = colour_science().MSDS_CMFS["CIE 1931 2 Degree Standard Observer"][nm]
    assert np.abs(pictures.observer(nm) - true).max() < 0.03
    flat_and_long = np.array([[np.ones(len(nm)), nm > 610, np.full(len(nm), np.nan)]])
    white, red, lost = pictures.picture(flat_and_long, SpectralAxis(nm))[0]
    assert white.min() > 0.99 and red[0] > 0.7 and red[1:3].max() < 0.1 and lost[3] == 0
    assert pictures.primaries(SpectralAxis([900, 1000, 1100])).tolist() == [[0, 0, 1], [0, 1, 0], [1, 0, 0]]
