"""
A light meter
=============

A sensor with ten channels can report illuminance and colour temperature. This script goes from raw counts to
those values, and then writes C code for a microcontroller. It needs the ``colour`` extra.
"""

# %%
# The sensor's matrix turns a spectrum in W/m²/nm into counts for an exposure of 1 ms. The examples are white
# LED lamps: a blue chip with a green and a red phosphor.

import matplotlib.pyplot as plt
import numpy as np

import prismless as pl

rng = np.random.default_rng(0)
nm = np.arange(380.0, 781.0, 5.0)


def bell(centre, width):
    return np.exp(-4 * np.log(2) * ((nm - np.reshape(centre, (-1, 1))) / width) ** 2)


def lamps(count):
    parts = [(450, 22, 0.3, 1.2), (545, 110, 0.6, 0.8), (620, 90, 0.2, 0.9)]
    return 0.01 * sum(
        rng.uniform(least, most, (count, 1)) * bell(rng.normal(centre, 5, count), width)
        for centre, width, least, most in parts
    )


sensor = pl.Instrument(500 * bell(np.linspace(410, 720, 10), 45), wavelength=nm, spectrum_units="W/m2/nm")
model = pl.fit("auto", sensor, spectra=lamps(200), dark=20, exposure="exposure_ms")

# %%
# The model subtracts the dark level and divides by the exposure time. ``draws`` are random spectra that are
# all plausible for the reading. Their spread gives each colour value its 95% interval. ``cct`` is the colour
# temperature, and ``cri`` is the colour rendering index.

truth, exposure_ms = lamps(3), np.array([50, 100, 200])
counts = rng.poisson(20 + exposure_ms[:, None] * sensor.measure(truth))
result = model.reconstruct(counts, exposure=exposure_ms, draws=200)
values = pl.colorimetry(result)
print(values[["illuminance", "cct", "cct_lower", "cct_upper", "cri"]].to_dataframe().round())

figure, panel = plt.subplots(figsize=(8, 3.2), layout="constrained")
for number, spectrum in enumerate(result["spectrum"]):
    label = f"{values['cct'][number]:.0f} K, {values['illuminance'][number]:.0f} lx"
    panel.plot(nm, spectrum, label=label)
panel.plot(nm, truth.T, "k--", lw=0.8, label=["true", None, None])
panel.set(xlabel="wavelength (nm)", ylabel="W/m²/nm")
panel.legend(frameon=False)
plt.show()

# %%
# A microcontroller cannot run ``auto``, so ``export`` finds the one matrix that comes closest to it, for the
# exposure that the firmware will use. It reports how much accuracy this loses.

cost = pl.export(model, "meter.h", exposure=100).approximation
print(f"error of the C code: {cost.map_error:.1%}, and of the model: {cost.model_error:.1%}")
