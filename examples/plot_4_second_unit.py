"""
A second unit from two lamps
============================

Units of a cheap sensor differ. Each channel has its own gain, and its filter is shifted by a few nm from the
curve in the data sheet. Readings of two lamps with known spectra reveal these gains and shifts, so that only
the first unit needs a full scan.
"""

# %%
# The data sheet describes a typical sensor with eight band-pass channels. Our unit has gain errors of 8% and
# shifts of 3 nm.

import matplotlib.pyplot as plt
import numpy as np

import prismless as pl

rng = np.random.default_rng(1)
nm, centres = np.arange(380.0, 731.0, 2.0), np.linspace(415, 680, 8)


def bell(centre, width):
    return np.exp(-4 * np.log(2) * ((nm - np.reshape(centre, (-1, 1))) / width) ** 2)


typical = pl.Instrument(bell(centres, 40), wavelength=nm)
unit = bell(centres + rng.normal(0, 3, 8), 40) * rng.normal(1, 0.08, (8, 1))


def read(spectra):
    signal = spectra @ unit.T
    return signal * rng.normal(1, 0.002, signal.shape)


# %%
# A smooth lamp shows the gains. A shift shows only where the spectrum is steep, so the second lamp should
# rise or fall across each channel. We take eight readings of each lamp. They have no dark level, so we give
# ``dark=0``.

halogen = np.exp((nm - 730) / 200)
leds = bell([440, 520, 590, 660], 30).sum(axis=0)
lamps = np.repeat([halogen, leds], 8, axis=0)
calibrated = pl.calibrate(typical, lamps, read(lamps), dark=0)
print(pl.instruments.describe(calibrated))

# %%
# The error in this report comes from fitting one lamp and testing on the other, so it is too pessimistic.
# The final matrix uses both lamps. It matches the unit's true matrix, and predicts the readings of other
# light.

other = bell(rng.uniform(420, 680, 100), 50)
for name, instrument in {"typical": typical, "calibrated": calibrated}.items():
    error = np.linalg.norm(instrument.measure(other) - other @ unit.T) / np.linalg.norm(other @ unit.T)
    print(f"{name}: readings are predicted to {error:.1%}")

figure, panel = plt.subplots(figsize=(9, 3.2), layout="constrained")
curves = [
    panel.plot(nm, typical.response.T, color="0.75")[0],
    panel.plot(nm, calibrated.response.T, "C3")[0],
    panel.plot(nm, unit.T, "k--", lw=1)[0],
]
figure.legend(
    curves, ["data sheet", "calibrated", "true"], loc="outside upper center", ncols=3, frameon=False
)
panel.set(xlabel="wavelength (nm)", ylabel="response")
plt.show()
