"""CGATS, TM-27, JSON, HDF5, images and rarer forms of ENVI and JCAMP-DX give what was written."""

import json

import h5py
import numpy as np
import pandas as pd
import pytest
import tifffile
import xarray as xr
from PIL import Image
from spectral.io import envi

from prismless import InputError
from prismless.errors import InputWarning
from prismless.files import Options, read_instrument, read_measurements, read_spectra

pytestmark = pytest.mark.filterwarnings("ignore::prismless.errors.InputWarning")
NM = np.arange(400, 700, 30)
CURVES = np.random.default_rng(0).uniform(1, 9, (3, len(NM))).round(2)
CUBE = np.random.default_rng(1).integers(300, 4000, (5, 6, len(NM))).astype("u2")
TABLE = pd.DataFrame(CURVES.T, pd.Index(NM, name="wavelength"), list("RGB"))


def written(path, text):
    path.write_text(text)
    return path


def assert_spectra(path, expected=CURVES, nm=NM, **options):
    library = read_spectra(path, Options(**options))
    np.testing.assert_allclose(
        np.vstack([library["wavelength"], library["spectrum"]]), np.vstack([nm, expected])
    )


def cgats(fields, rows, keywords=""):
    data = "\n".join(" ".join(map(str, row)) for row in rows)
    header = f"CGATS.17\n{keywords}\nBEGIN_DATA_FORMAT\n{' '.join(fields)}\nEND_DATA_FORMAT"
    return f"{header}\nBEGIN_DATA\n{data}\nEND_DATA\n"


@pytest.mark.parametrize("field", ["SPEC_{}", "SPECTRAL_NM{}", "SPECTRAL_NM_{}", "nm{}", "SPECTRAL_{}"])
def test_cgats(tmp_path, field):
    rows = [[at, f'"patch {at}"', 50, *row[:4], "# wraps\n", *row[4:]] for at, row in enumerate(CURVES)]
    text = cgats(["SAMPLE_ID", "SAMPLE_NAME", "LAB_L", *map(field.format, NM)], rows)
    assert_spectra(written(tmp_path / "a.ti3", text))
    for damaged in (text[:-12], text.replace(" 50 ", " ", 1)):
        with pytest.raises(InputError, match="CGATS"):
            read_spectra(written(tmp_path / "a.ti3", damaged))


def test_cgats_with_rounded_names_a_norm_or_a_wavelength_before_each_value(tmp_path):
    nm = 400 + np.arange(len(NM)) * 10 / 3
    keywords = 'SPECTRAL_START_NM "400"\nSPECTRAL_END_NM "430"\nSPECTRAL_NORM "2"'
    assert_spectra(
        written(tmp_path / "a.sp", cgats([f"SPEC_{x:.0f}" for x in nm], CURVES, keywords)), CURVES / 2, nm
    )
    rows = [np.column_stack([NM, row]).ravel() for row in CURVES]
    assert_spectra(written(tmp_path / "a.txt", cgats(["SPECTRAL_NM", "SPECTRAL_DEC"] * len(NM), rows)))


def test_tm27_as_colour_science_writes_it_and_other_xml(tmp_path):
    colour = pytest.importorskip("colour")
    path = str(tmp_path / "a.spdx")
    colour.SpectralDistribution_IESTM2714(
        path, spectral_quantity="reflectance", data=CURVES[0], domain=NM
    ).write()
    assert_spectra(path, CURVES[:1])
    assert read_spectra(path)["spectrum"].attrs["quantity"] == "ratio"
    with pytest.raises(InputError, match="XML"):
        read_spectra(written(tmp_path / "a.xml", '<?xml version="1.0"?>\n<a>\n400 1\n500 2\n</a>'))


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "document",
    [
        TABLE.to_dict(),
        TABLE.T.to_dict(),
        TABLE.reset_index().to_dict("records"),
        {"meta": {"range": [400, 700]}, "data": TABLE.reset_index().to_dict("list")},
        {"wavelength": NM.tolist(), "names": list("RGB"), "response": CURVES.tolist()},
        {"columns": ["wavelength", *"RGB"], "data": TABLE.reset_index().values.tolist()},
    ],
)
def test_json_gives_every_channel(tmp_path, document, indent):
    text = json.dumps(document, indent=indent)
    instrument = read_instrument(written(tmp_path / "a.json", text))
    np.testing.assert_allclose([instrument.axis.nm, *instrument.response], [NM, *CURVES])
    assert list(instrument.channel) == list("RGB")
    with pytest.raises(InputError, match="JSON"):
        read_instrument(written(tmp_path / "a.json", text[:-20]))


def test_json_that_is_not_understood_is_refused_as_json(tmp_path):
    curves = [{"wavelength": NM.tolist(), "level": row.tolist()} for row in CURVES]
    with pytest.raises(InputError, match=r"JSON holds .*--variable"):
        read_spectra(path := written(tmp_path / "a.txt", json.dumps({"lamps": curves}, indent=1)))
    assert_spectra(path, CURVES[1:2], variable="lamps.1.wavelength")
    with pytest.raises(InputError, match="JSON"):
        read_spectra(written(path, json.dumps({"a": {"b": 1, "c": {"d": 2}}}, indent=1)))


def test_hdf5_with_groups_an_axis_and_an_exposure(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["run/spectra"], file["run/wavelength"], file["run/note"] = CURVES, NM, "text"
        file["raw/frames/measurement"] = CUBE
        file["raw/frames/measurement"].attrs["exposure_ms"] = 20
    assert_spectra(tmp_path / "a.h5")
    for variable in (None, "/raw/frames/measurement", "measurement"):
        readings = read_measurements(
            tmp_path / "a.h5", len(NM), Options(variable=variable, exposure="exposure_ms")
        )
        np.testing.assert_allclose(readings, CUBE / 20)


def test_netcdf_groups_keep_their_own_dimensions(tmp_path):
    def group(name, values, nm):
        return xr.Dataset(
            {name: (("n", "wavelength"), values)}, {"wavelength": ("wavelength", nm, {"units": "nm"})}
        )

    groups = {
        "a": group("coarse", CURVES[:2, ::2], NM[::2]),
        "b": group("spectrum", CURVES, NM),
        "c": group("far", CURVES, NM + 5),
    }
    xr.DataTree.from_dict(groups).to_netcdf(tmp_path / "a.nc")
    assert_spectra(tmp_path / "a.nc")
    assert_spectra(tmp_path / "a.nc", CURVES[:2, ::2], NM[::2], variable="a/coarse")
    assert_spectra(tmp_path / "a.nc", CURVES, NM + 5, variable="far")


@pytest.mark.parametrize("way", ["pages", "appended", "contig", "separate"])
def test_tiff(tmp_path, way):
    path, planes = tmp_path / "a.tif", CUBE.transpose(2, 0, 1)
    if way == "appended":
        for plane in planes:
            tifffile.imwrite(path, plane, append=True)
    else:
        config = None if way == "pages" else way
        tifffile.imwrite(
            path, CUBE if way == "contig" else planes, photometric="minisblack", planarconfig=config
        )
    readings = read_measurements(path, len(NM))
    assert readings.dims == ("y", "x", "channel")
    np.testing.assert_array_equal(readings, CUBE)
    assert_spectra(path, CUBE.reshape(-1, len(NM)), axis="400:670nm")
    path.write_bytes(path.read_bytes()[:700])
    with pytest.raises(InputError):
        read_measurements(path, len(NM))


def test_a_folder_of_bands_is_matched_by_name_and_a_plot_among_tables_is_left_out(tmp_path):
    names = np.array(["F1", "F2", "Clear", "NIR"])
    for name, plane in zip(names, CUBE.transpose(2, 0, 1), strict=False):
        Image.fromarray(plane).save(tmp_path / f"scene_{name}.png")
    readings = read_measurements(tmp_path, 4, labels=names)
    np.testing.assert_array_equal(readings.sel(channel=names), CUBE[..., :4])
    TABLE.to_csv(tmp_path / "lamps.csv")
    assert_spectra(tmp_path)


def test_a_cube_without_names_is_a_library(tmp_path):
    np.savez(tmp_path / "a.npz", cube=CUBE.transpose(2, 0, 1), wavelength=NM)
    assert_spectra(tmp_path / "a.npz", CUBE.reshape(-1, len(NM)))


def test_envi_reflectance_gains_centimetres_settings_and_spare_bytes(tmp_path):
    gains, pixels = np.linspace(1, 2, len(NM)), CUBE.reshape(-1, len(NM))
    metadata = {
        "wavelength": NM / 1e7,
        "wavelength units": "Centimeters",
        "shutter": 8,
        "shutter units": "ms",
    }
    metadata |= {
        "data reflectance gain values": gains.tolist(),
        "data reflectance offset values": [3] * len(NM),
    }
    metadata["wavelength"] = metadata["wavelength"].tolist()
    envi.save_image(str(path := tmp_path / "a.hdr"), CUBE, dtype="f8", metadata=metadata)
    assert_spectra(path, pixels * gains + 3)
    assert read_measurements(path, len(NM))["setting shutter (ms)"] == 8
    data = (tmp_path / "a.img").read_bytes()
    (tmp_path / "a.img").write_bytes(data + bytes(100))
    with pytest.warns(InputWarning, match="the rest was left out"):
        assert_spectra(path, pixels * gains + 3)
    (tmp_path / "a.img").write_bytes(data * 2)
    with pytest.raises(InputError, match=r"which is more: check .*`data type`"):
        read_spectra(path)


@pytest.mark.parametrize(
    ("data", "values"),
    [
        ("##XYPOINTS=(XYW..XYW)\n400,51,2\n410,55,2\n420,52,3", [51, 55, 52]),
        ("##XYPOINTS=(XY..XY)\n400,51,2; 410,55,2\n420,52,3", [51, 55, 52]),
        ("##XYPOINTS=(XY..XY)\n400.0, 5.1, 0.2\n410.0, 5.5, 0.2\n420.0, 5.2, 0.3", [5.1, 5.5, 5.2]),
        ("##XYPOINTS=(XY..XY)\n400, 5,1\n410, 5,5\n420, 5,2", [5.1, 5.5, 5.2]),
        ("##XYDATA=(X++(Y..Y))\n400E1E5E2", [51, 55, 52]),
        ("##XYDATA=(X++(Y..Y))\n400 E1 E5\n420 e2", [51, 55, -52]),
        ("##XYDATA=(X++(Y..Y))\n400 5.1E+1 5.5E+1 5.2E+1", [51, 55, 52]),
        ("##XYDATA=(X++(Y..Y))\n400 5.1E1 5.5E1 5.2E1", [51, 55, 52]),
    ],
)
def test_jcamp_triples_and_the_letter_e(tmp_path, data, values):
    header = "##TITLE=t\n##XUNITS=NANOMETERS\n##FIRSTX=400\n##LASTX=420\n##NPOINTS=3"
    assert_spectra(written(tmp_path / "a.jdx", f"{header}\n{data}\n##END="), [values], [400, 410, 420])
