"""A 1024 x 768 x 150 cube through the command line, file to file, beside the bare read, product and write.

Each contender is a process of its own, so its imports count. Needs 2 GB of temporary disk space.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import netCDF4
import numpy as np
from harness import Row, python_process

import prismless as pl

WIDTH, HEIGHT, CHANNELS = 1024, 768, 150
REPEATS = 2
BARE_XARRAY = """
import numpy as np, xarray as xr
readings = xr.open_dataset("cube.nc")["measurement"].values
spectra = (readings.reshape(-1, 150) @ np.load("operator.npy")).reshape(*readings.shape[:2], -1)
xr.Dataset({"spectrum": (("y", "x", "band"), spectra)}).to_netcdf("out.nc")
"""
BARE_NETCDF4 = """
import netCDF4, numpy as np
operator = np.load("operator.npy")
with netCDF4.Dataset("cube.nc") as source, netCDF4.Dataset("out.nc", "w") as target:
    source.set_auto_mask(False)
    target.set_fill_off()
    readings = source["measurement"]
    for name, size in zip(("y", "x", "band"), (*readings.shape[:2], operator.shape[1])):
        target.createDimension(name, size)
    spectra = target.createVariable("spectrum", "f4", ("y", "x", "band"))
    for row in range(0, len(readings), 8):
        block = readings[row : row + 8]
        spectra[row : row + 8] = (block.reshape(-1, 150) @ operator).reshape(*block.shape[:2], -1)
"""
COMMAND = ["-m", "prismless", "reconstruct", "--model", "model.nc", "-o", "out.nc"]
OURS = {"netCDF": [*COMMAND, "cube.nc"], "ENVI": [*COMMAND, "cube.hdr"]}
BARE = {"bare xarray script": BARE_XARRAY, "bare netCDF4 loop": BARE_NETCDF4}


def write_cubes(folder: Path, height: int, line: np.ndarray) -> None:
    """The same line in every row: in netCDF pixel by pixel, and in ENVI band by band."""
    with netCDF4.Dataset(folder / "cube.nc", "w") as file:
        file.set_fill_off()
        for name, size in {"y": height, "x": WIDTH, "channel": CHANNELS}.items():
            file.createDimension(name, size)
        readings = file.createVariable("measurement", "f4", ("y", "x", "channel"))
        for row in range(height):
            readings[row] = line
    with (folder / "cube.img").open("wb") as file:
        for channel in line.T:
            np.tile(channel.astype("<f4"), height).tofile(file)
    fields = {"samples": WIDTH, "lines": height, "bands": CHANNELS, "data type": 4, "byte order": 0}
    header = ["ENVI", "interleave = bsq", *(f"{name} = {value}" for name, value in fields.items())]
    (folder / "cube.hdr").write_text("\n".join(header))


def cost(arguments: list[str], folder: Path) -> tuple[float, float]:
    """CPU seconds and peak memory in MB."""
    (folder / "out.nc").unlink(missing_ok=True)
    used = python_process(arguments, folder)
    return used.cpu_seconds, used.megabytes


def rows() -> Iterator[Row]:
    instrument = pl.instruments.sfpi()
    model = pl.fit("pinv", instrument, snr_db=40)
    operator = model.reconstruct(np.eye(CHANNELS), background=0)["spectrum"].values
    line = instrument.measure(np.random.default_rng(0).uniform(size=(WIDTH, instrument.bands)))
    expected = model.reconstruct(line)["spectrum"].values
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model.save(folder / "model.nc")
        np.save(folder / "operator.npy", operator.astype(np.float32))
        write_cubes(folder, HEIGHT // 10, line)
        tenth = {kind: cost(arguments, folder)[1] for kind, arguments in OURS.items()}
        write_cubes(folder, HEIGHT, line)
        bare = {peer: min(cost(["-c", code], folder) for _ in range(REPEATS)) for peer, code in BARE.items()}
        for kind, arguments in OURS.items():
            seconds, memory = min(cost(arguments, folder) for _ in range(REPEATS))
            with netCDF4.Dataset(folder / "out.nc") as result:
                np.testing.assert_allclose(result["spectrum"][-1], expected, atol=1e-3)
            for peer, (peer_seconds, peer_memory) in bare.items():
                quality = f"{memory:.0f} MB ({tenth[kind]:.0f} for a tenth of it); peer {peer_memory:.0f} MB"
                yield Row(f"cube from {kind}, pinv", peer, seconds, peer_seconds, quality, 1 / 1.5)
