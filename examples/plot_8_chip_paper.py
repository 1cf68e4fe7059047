"""
The figures of a chip paper
===========================

A paper on a new spectrometer usually shows its response, lasers across its range, the closest pair of lines
that it resolves, and a broad spectrum. The command line draws each of them from your files.
"""

# %%
# We simulate a chip with 32 channels. Each has three cavities in a row, so its response is a product of three
# Airy functions. The files are what a lab would save: a matrix, and a row of readings for each source.

import shlex
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

rng = np.random.default_rng(0)
nm = np.linspace(1540, 1560, 401)
periods, phases = rng.uniform(0.6, 6, (3, 32, 1)), rng.uniform(0, np.pi, (3, 32, 1))
response = np.prod(1 / (1 + 3 * np.sin(np.pi * nm / periods + phases) ** 2), axis=0)
channels = [f"ch{number}" for number in range(1, 33)]


def line(centre, width=0.08):
    return np.exp(-4 * np.log(2) * ((nm - centre) / width) ** 2)


def save_spectra(path, spectra):
    pd.DataFrame(spectra, pd.Index(nm, name="wavelength (nm)")).to_csv(path)


def save_sources(name, spectra):
    save_spectra(f"{name}_true.csv", spectra)
    signal = np.array(list(spectra.values())) @ response.T
    signal += 0.003 * signal.mean(axis=1, keepdims=True) * rng.normal(size=signal.shape)
    pd.DataFrame(signal, pd.Index(spectra, name="name"), channels).to_csv(f"{name}.csv")


save_spectra("response.csv", dict(zip(channels, response, strict=True)))
save_sources(
    "lasers", {f"laser {centre}": line(centre) for centre in np.linspace(1541.23, 1558.87, 10).round(2)}
)
save_sources("pair", {"0.3 nm apart": line(1549.87) + line(1550.17)})
save_sources("broad", {"two broad sources": line(1546, 4) + 0.6 * line(1554, 5)})


def prismless(command):
    """Runs a command as a shell would, and shows its figure."""
    words = shlex.split(command)
    print(
        subprocess.run(
            [sys.executable, "-m", "prismless", *words], check=True, capture_output=True, text=True
        ).stdout
    )
    if "--plot" in words:
        picture = plt.imread(words[-1])
        plt.figure(figsize=np.array(picture.shape[1::-1]) / 130).add_axes((0, 0, 1, 1)).imshow(picture)
        plt.axis("off")
        plt.show()


# %%
# ``inspect`` computes a datasheet from the matrix alone. To get a figure as PDF, end its file name in
# ``.pdf``.

prismless("inspect response.csv --plot datasheet.png")

# %%
# ``evaluate`` draws the spectra of many lasers in one panel. Below it are each laser's position error and
# width.

prismless("fit --response response.csv -o model.nc")
prismless("reconstruct lasers.csv --model model.nc -o lasers.nc")
prismless("evaluate lasers.nc lasers_true.csv --plot lasers.png")

# %%
# Where there is no reference spectrum, give the wavelengths of the lines.

prismless("reconstruct pair.csv --model model.nc -o pair.nc")
prismless("evaluate pair.nc --lines 1549.87,1550.17 --plot pair.png")

# %%
# A broad spectrum is drawn over its reference.

prismless("reconstruct broad.csv --model model.nc -o broad.nc")
prismless("evaluate broad.nc broad_true.csv --plot broad.png")
