"""
A matrix from a scan
====================

The usual way to measure a response matrix is to step a monochromator across the range, and to read the device
at each step. This script turns such a scan into an instrument.
"""

# %%
# We simulate the scan. The source has a line width of 4 nm and an uneven power. The device adds a dark level
# and noise.

import matplotlib.pyplot as plt
import numpy as np

import prismless as pl

rng = np.random.default_rng(0)
device = pl.instruments.thin_film(seed=0)
steps = np.arange(500.0, 850.0, 2.0)
power = 200 + 120 * np.sin(steps / 70)
lines = np.exp(-4 * np.log(2) * ((device.axis.values - steps[:, None]) / 4) ** 2)
lines *= (power / lines.sum(axis=1))[:, None]
dark = rng.uniform(90, 110, device.channels)
counts = device.measure(lines) + dark + rng.normal(0, 1, (len(steps), device.channels))

# %%
# ``from_scan`` corrects for the dark level, the power and the line width. It smooths each channel, more
# strongly the noisier it is. It also estimates the error that is left in the matrix, so that the spectra's
# 95% intervals allow for it.

instrument = pl.instruments.from_scan(counts, wavelength=steps, power=power, dark=dark, linewidth=4)
instrument.save("device.nc")

# %%
# The instrument knows its dark level, so it takes raw counts.

truth = pl.datasets.load("mixed_lines", device.axis, count=1)["spectrum"] * 30
reading = device.measure(truth.values[0]) + dark + rng.normal(0, 1, device.channels)
result = pl.fit("auto", pl.Instrument.load("device.nc")).reconstruct(reading)

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.2), layout="constrained")
left.plot(steps, (counts[:, 0] - dark[0]) / power, ".", color="0.6", ms=4, label="scan")
left.plot(steps, instrument.response[0] / instrument.axis.widths, "C0", label="fitted")
left.set(title="One channel's response", xlabel="wavelength (nm)")
right.fill_between(steps, result["lower"], result["upper"], color="C3", alpha=0.25, lw=0)
right.plot(steps, result["spectrum"], "C3", label="recovered")
right.plot(device.axis.values, truth[0], "k--", lw=1, label="true")
right.set(title="A spectrum measured with it", xlabel="wavelength (nm)")
left.legend(frameon=False)
right.legend(frameon=False)
plt.show()
