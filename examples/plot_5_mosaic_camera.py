"""
A spectrum at every pixel of a mosaic camera
============================================

Each pixel of a snapshot camera sees one of 16 broad filters. The neighbouring pixels supply the other 15
channels, so one raw frame gives a whole spectrum at every pixel.
"""

# %%
# The filters repeat in tiles of 4 x 4. The scene is generated, from paints that the model never sees.

import matplotlib.pyplot as plt
import numpy as np

import prismless as pl
from prismless.datasets.scenes import dead_leaves, mosaic_frame, paints
from prismless.report.pictures import picture

rng = np.random.default_rng(3)
nm = np.arange(400.0, 701.0, 10.0)
response = 0.15 + np.exp(-(((nm - rng.permutation(np.linspace(410, 690, 16))[:, None]) / 35) ** 2))
camera = pl.Instrument(100 * response, wavelength=nm, mosaic=np.arange(16).reshape(4, 4))

scene = dead_leaves(paints(camera.axis, 30, rng), (400, 400), rng)[:144, :192]
frame = rng.poisson(10 * mosaic_frame(camera.measure(scene), camera.mosaic)) / 10

# %%
# The model needs example spectra, but no example images. It estimates the noise from the frame itself.

model = pl.fit("auto", camera, spectra=paints(camera.axis, 300, rng))
result = model.reconstruct_image(frame)

figure, (raw, found, curves) = plt.subplots(1, 3, figsize=(11, 3), layout="constrained")
raw.imshow(frame, cmap="gray", interpolation="nearest")
found.imshow(picture(result["spectrum"].values, camera.axis))
for number, (y, x) in enumerate([(30, 40), (75, 100), (115, 160)]):
    pixel, colour = result.isel(y=y, x=x), f"C{number}"
    found.plot(x, y, "o", color=colour, mec="white", mew=1.5, ms=8)
    curves.fill_between(nm, pixel["lower"], pixel["upper"], color=colour, alpha=0.2, lw=0)
    curves.plot(nm, pixel["spectrum"], color=colour)
    curves.plot(nm, scene[y, x], "k--", lw=1, label=None if number else "true")
raw.set(title="one raw frame", xticks=[], yticks=[])
found.set(title="its spectra, in sRGB", xticks=[], yticks=[])
curves.set(
    title="three pixels, with 95% intervals", xlabel="wavelength (nm)", xlim=(400, 700), ylim=(0, None)
)
curves.legend(frameon=False)
plt.show()

# %%
# The errors are largest at the edges between paints, where a tile holds two colours.

error = np.linalg.norm(result["spectrum"] - scene, axis=-1) / np.linalg.norm(scene, axis=-1)
print(f"median error of a pixel's spectrum: {np.median(error):.1%}")
