"""Binary and vendor formats, resampling on reading, and the writers."""

import csv
import os

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import xarray as xr
from spectral.io import envi

from prismless import InputError, Instrument
from prismless.arrays.axis import SpectralAxis
from prismless.files import Options, read_instrument, read_measurements, read_spectra, write_result
from prismless.files.writers import check_outputs

NM = np.linspace(500, 590, 10)
MATRIX = np.random.default_rng(0).uniform(size=(4, 10))
CUBE = np.random.default_rng(1).integers(0, 4000, (3, 5, 4))
JCAMP = """##TITLE=gas
##JCAMP-DX=4.24
##XUNITS=1/CM
##YUNITS=TRANSMITTANCE
##XFACTOR=1
##YFACTOR=0.01
##FIRSTX=1000
##LASTX=1005
##NPOINTS=6
##XYDATA=(X++(Y..Y))
{}
##END=
"""


def save_mat73(path, **arrays):
    """As MATLAB does: HDF5 behind a text header, with the dimensions reversed."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in arrays.items():
            file.create_dataset(name, data=np.atleast_2d(values).T).attrs["MATLAB_class"] = np.bytes_(
                "double"
            )
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def save_netcdf(path, format):
    coords = {"lambda": ("n", NM[::-1] / 1e3, {"units": "micron"})}
    xr.Dataset({"T": (("n", "filter"), MATRIX.T[::-1])}, coords).to_netcdf(path, format=format)


SAVERS = {
    "a.npz": lambda path: np.savez_compressed(path, T=MATRIX.T, wavelength_nm=NM),
    "a.mat": lambda path: scipy.io.savemat(path, {"cal": {"T": MATRIX, "wl_nm": NM}, "note": "text"}),
    "v73.mat": lambda path: save_mat73(path, T=MATRIX, wavelength_nm=NM),
    "a.nc": lambda path: save_netcdf(path, "NETCDF4"),
    "classic.nc": lambda path: save_netcdf(path, "NETCDF3_CLASSIC"),
    "saved.nc": lambda path: Instrument(MATRIX, wavelength=NM).save(path),
    "a.xlsx": lambda path: pd.DataFrame(
        MATRIX.T, pd.Index(NM, name="wavelength (nm)"), list("abcd")
    ).to_excel(path),
}


@pytest.mark.parametrize("name", SAVERS)
def test_each_format_gives_the_matrix_and_notices_truncation(tmp_path, name):
    SAVERS[name](tmp_path / name)
    instrument = read_instrument(tmp_path / name)
    np.testing.assert_allclose(instrument.response, MATRIX, rtol=1e-14)
    np.testing.assert_allclose(instrument.axis.nm, NM)
    content = (tmp_path / name).read_bytes()
    for size in (len(content) // 2, len(content) - 9):
        (tmp_path / f"cut{size}{name}").write_bytes(content[:size])
        with pytest.raises(InputError, match=f"cut{size}{name}: not a readable"):
            read_instrument(tmp_path / f"cut{size}{name}")


def test_an_axis_from_another_file_or_variable(tmp_path):
    np.save(tmp_path / "a.npy", np.asfortranarray(MATRIX))
    np.save(tmp_path / "axis.npy", 1e3 / NM[::-1])
    np.savetxt(tmp_path / "axis.txt", NM, header="wavelength (nm)")
    np.savez(tmp_path / "a.npz", T=MATRIX, bands=NM)
    for name, options in (
        ("a.npy", {"axis": str(tmp_path / "axis.txt")}),
        ("a.npz", {"axis": "bands", "unit": "nm"}),
    ):
        instrument = read_instrument(tmp_path / name, Options(**options))
        np.testing.assert_array_equal(np.vstack([instrument.axis.nm, instrument.response]), [NM, *MATRIX])
    uneven = Options(axis=str(tmp_path / "axis.npy"), unit="µm⁻¹", band_widths="included")
    inverse = read_instrument(tmp_path / "a.npy", uneven)
    np.testing.assert_allclose(inverse.axis.per_cm, 1e7 / NM[::-1])


def test_several_arrays_or_sheets_need_a_choice(tmp_path):
    np.savez(tmp_path / "two.npz", first=MATRIX[0, :4], second=MATRIX[1, :4])
    with pd.ExcelWriter(tmp_path / "two.xlsx") as book:
        for name, row in (("first", 0), ("second", 1)):
            pd.DataFrame(MATRIX[[row], :4], columns=list("abcd")).to_excel(book, sheet_name=name, index=False)
    for name, option in (("two.npz", "variable"), ("two.xlsx", "sheet")):
        with pytest.raises(InputError, match=f"first, second.*--{option}"):
            read_measurements(tmp_path / name, 4)
        np.testing.assert_allclose(
            read_measurements(tmp_path / name, 4, Options(**{option: "second"})), MATRIX[[1], :4]
        )


def test_pickles_are_never_run(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    objects = np.array([MakesFolder()] * 4)
    np.save(tmp_path / "a.npy", objects)
    np.savez(tmp_path / "a.npz", measurement=objects)
    for name in ("a.npy", "a.npz"):
        with pytest.raises(InputError):
            read_measurements(tmp_path / name, 4)
    assert not (tmp_path / "ran").exists()


def test_complex_and_oversized_arrays_are_refused(tmp_path):
    np.save(tmp_path / "complex.npy", MATRIX + 1j)
    with pytest.raises(InputError, match="real numbers"):
        read_measurements(tmp_path / "complex.npy", 10)
    np.lib.format.open_memmap(tmp_path / "huge.npy", "w+", np.uint8, (20_000, 20_000))
    with pytest.raises(InputError, match="over the limit"):
        read_instrument(tmp_path / "huge.npy", Options(axis="1:2", unit="nm"))


@pytest.mark.parametrize("data", ["1000 10 20 30\n1003 30 30 25", "1000A0J0J0\n1002C0%%n\n1005B5"])
def test_jcamp_plain_and_compressed(tmp_path, data):
    (tmp_path / "a.jdx").write_text(JCAMP.format(data))
    library = read_spectra(tmp_path / "a.jdx")
    np.testing.assert_allclose(library["spectrum"], [[0.1, 0.2, 0.3, 0.3, 0.3, 0.25]])
    np.testing.assert_allclose(library["wavenumber"], np.arange(1000, 1006))
    assert library["spectrum"].attrs["quantity"] == "ratio"
    (tmp_path / "a.jdx").write_text(JCAMP.format(data.split("\n")[0]))
    with pytest.raises(InputError, match="truncated"):
        read_spectra(tmp_path / "a.jdx")


@pytest.mark.parametrize(("interleave", "order"), [("bsq", 0), ("bil", 1), ("bip", 0)])
def test_envi_cubes(tmp_path, interleave, order):
    metadata = {"map info": ["UTM", 1, 1, 1000, 5000, 2, 2], "data ignore value": CUBE[0, 0, 0]}
    envi.save_image(
        str(tmp_path / "c.hdr"), CUBE, dtype="u2", interleave=interleave, byteorder=order, metadata=metadata
    )
    for name in ("c.hdr", "c.img"):
        cube = read_measurements(tmp_path / name, 4)
        assert cube.dims == ("y", "x", "channel")
        np.testing.assert_array_equal(cube, np.where(CUBE[0, 0, 0] == CUBE, np.nan, CUBE))
        assert (list(cube["y"]), cube["x"][0]) == ([4999, 4997, 4995], 1001)
    os.truncate(tmp_path / "c.img", 100)
    with pytest.raises(InputError, match="truncated"):
        read_measurements(tmp_path / "c.hdr", 4)


def test_cubes_without_names(tmp_path):
    np.save(tmp_path / "first.npy", CUBE.transpose(2, 0, 1))
    save_mat73(tmp_path / "last.mat", cube=CUBE.astype(float))
    for name in ("first.npy", "last.mat"):
        np.testing.assert_array_equal(read_measurements(tmp_path / name, 4), CUBE)
    np.save(tmp_path / "both.npy", np.ones((4, 2, 4)))
    with pytest.raises(InputError, match="--layout"):
        read_measurements(tmp_path / "both.npy", 4)


def test_resampling_keeps_area_and_only_a_density_takes_the_jacobian(tmp_path):
    per_cm = np.linspace(21_000, 16_000, 5001)
    line = np.exp(-0.5 * ((per_cm - 18_400) / 5) ** 2)
    np.savetxt(
        tmp_path / "a.txt", np.c_[per_cm, line, np.ones_like(line)], header="wavenumber(cm-1) line flat"
    )
    grid = SpectralAxis(NM)
    with pytest.raises(InputError, match="--quantity"):
        read_spectra(tmp_path / "a.txt", grid=grid)
    density = read_spectra(tmp_path / "a.txt", Options(quantity="density"), grid)["spectrum"]
    assert float(density[0].sum()) * 10 == pytest.approx(5 * np.sqrt(2 * np.pi), rel=1e-4)
    np.testing.assert_allclose(density[1], 1e7 / NM**2, rtol=1e-3)
    np.testing.assert_allclose(
        read_spectra(tmp_path / "a.txt", Options(quantity="ratio"), grid)["spectrum"][1], 1
    )
    with pytest.raises(InputError, match=r"a\.txt: .*does not cover"):
        read_spectra(tmp_path / "a.txt", Options(quantity="ratio"), SpectralAxis(NM + 100))


def test_csv_output_round_trips_and_keeps_names_as_text(tmp_path):
    names = ["=1+1", "@sum, of all", "-x", 'plain "name"']
    variables = {"spectrum": (("sample", "band"), MATRIX), "converged": ("sample", [True] * 4)}
    write_result(xr.Dataset(variables, {"sample": names, **SpectralAxis(NM).coords()}), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open() as file:
        assert next(csv.reader(file)) == ["wavelength (nm)", "'=1+1", "'@sum, of all", "'-x", 'plain "name"']
    np.testing.assert_array_equal(read_spectra(tmp_path / "out.csv")["spectrum"], MATRIX)


def test_an_output_may_not_be_an_input_under_any_name(tmp_path):
    (tmp_path / "in.csv").write_text("1")
    (tmp_path / "link.csv").symlink_to(tmp_path / "in.csv")
    (tmp_path / "hard.csv").hardlink_to(tmp_path / "in.csv")
    for name in ("in.csv", "link.csv", "hard.csv"):
        with pytest.raises(InputError, match="also an input"):
            check_outputs([tmp_path / name], [tmp_path / "in.csv"])
