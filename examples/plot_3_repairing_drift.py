"""
Repairing drift
===============

A device changes as it ages or warms. Eight readings of one lamp with a known spectrum are enough to find how
its wavelengths and gains have moved.
"""

# %%
# The simulated device's wavelengths have moved by 1 nm, and its channels' gains by 2%. We know only its old
# matrix.

import matplotlib.pyplot as plt
import numpy as np

import prismless as pl

rng = np.random.default_rng(0)
old = pl.instruments.thin_film(seed=0)
nm = old.axis.values
device = pl.instruments.Scenario(wavelength_shift_nm=1, gain_error=0.02).device(old, rng)


def read(spectra):
    signal = device.measure(spectra)
    return signal + 0.002 * signal.mean() * rng.normal(size=signal.shape)


# %%
# A lamp with lines across the whole range shows a shift best. These are lines of mercury and argon.

lines = np.array([546.1, 578.0, 696.5, 738.4, 763.5, 811.5])
lamp = np.exp(-(((nm - lines[:, None]) / 4) ** 2)).sum(axis=0)
repaired = pl.calibrate(old, lamp, read(np.tile(lamp, (8, 1))))
print(pl.instruments.describe(repaired))

# %%
# The report says that one lamp cannot show whether the repair holds for other light. In a simulation we can
# check, so we reconstruct another spectrum with each matrix.

truth = pl.datasets.load("mixed_lines", old.axis, count=1, seed=1)["spectrum"].values[0]
reading = read(truth)
figure, panels = plt.subplots(1, 2, figsize=(10, 3.2), sharey=True, layout="constrained")
for panel, title, instrument in zip(panels, ("Old matrix", "Repaired"), (old, repaired), strict=True):
    result = pl.fit("auto", instrument).reconstruct(reading)
    error = pl.evaluate(result, truth)["relative_error"].item()
    panel.plot(nm, result["spectrum"], "C3", label="recovered")
    panel.plot(nm, truth, "k--", lw=1, label="true")
    panel.set(title=f"{title}: {error:.0%} error", xlabel="wavelength (nm)")
panels[1].legend(frameon=False)
plt.show()
