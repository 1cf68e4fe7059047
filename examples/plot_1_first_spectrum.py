"""
A first spectrum
================

A device with 36 filters gives 36 numbers. This script recovers a spectrum from them. The spectrum has 350
wavelengths, which the manual calls bands.
"""

# %%
# An ``Instrument`` holds the response matrix, which says how strongly each filter responds to each
# wavelength. For your own device, write ``pl.Instrument(response, wavelength=nm)``.

import matplotlib.pyplot as plt
import numpy as np

import prismless as pl

instrument = pl.instruments.thin_film(seed=0)
nm = instrument.axis.values

# %%
# Examples of the light that you expect are optional, but they help. We keep one spectrum aside, and simulate
# its reading with 0.3% of noise.

spectra = pl.datasets.load("mixed_lines", instrument.axis, count=301)["spectrum"].values
truth, examples = spectra[0], spectra[1:]
reading = instrument.measure(truth)
reading += 0.003 * reading.mean() * np.random.default_rng(0).normal(size=reading.shape)

# %%
# ``fit`` prepares a method for the instrument. ``auto`` is the default method. It finds the noise level
# itself, and gives a 95% interval for each band.

model = pl.fit("auto", instrument, spectra=examples)
result = model.reconstruct(reading)
print(pl.evaluate(result, truth)[["relative_error", "coverage"]])

# %%

figure, (filters, readings, spectrum) = plt.subplots(
    1, 3, figsize=(11, 3), width_ratios=(1, 1, 1.5), layout="constrained"
)
colours = ["C0", "C1", "C2"] + ["0.75"] * 33
for response, colour in zip(instrument.response[:3], colours, strict=False):
    filters.plot(nm, response, color=colour, lw=1.2)
filters.set(title="3 of the 36 filters", xlabel="wavelength (nm)", ylabel="transmittance")
readings.bar(np.arange(1, 37), reading, color=colours)
readings.set(title="One reading", xlabel="filter", ylabel="signal")
spectrum.fill_between(
    nm, result["lower"], result["upper"], color="C3", alpha=0.25, lw=0, label="95% interval"
)
spectrum.plot(nm, result["spectrum"], "C3", label="recovered")
spectrum.plot(nm, truth, "k--", lw=1, label="true")
spectrum.set(title="The spectrum", xlabel="wavelength (nm)", ylabel="intensity")
spectrum.legend(frameon=False)
for panel in figure.axes:
    panel.spines[["top", "right"]].set_visible(False)
plt.show()
