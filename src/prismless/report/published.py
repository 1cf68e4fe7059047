"""Figures printed by the sources. They come from other matrices, so they do not rank our methods.

C. Kim, D. Park and H.-N. Lee, Sensors 20(3), 594, 2020: Tables 1-4.
M. N. Larsen, mrnibe.github.io: mean RMSE on his 83 real pairs.
"""

import math

PAPER_METHODS = ("l1_gaussian1", "l1_gaussian2", "l1_ksvd", "l1_mod", "l1_odl", "cnn", "rescnn")
SYNTHETIC, MEASURED = (
    ("gaussian", "lorentzian"),
    ("usgs", "munsell_glossy", "munsell_glossy_5nm", "munsell_matt"),
)
STAND_INS = {"munsell_glossy_5nm": "munsell_glossy"}

# Training, validation and test spectra, and the mean number of bands that are not zero.
DATASETS = {
    "gaussian": (8000, 2000, 2000, 336.8),
    "lorentzian": (8000, 2000, 2000, 349.0),
    "usgs": (982, 246, 245, 348.9),
    "munsell_glossy": (1066, 267, 267, 349.0),
}

# RMSE, then PSNR in dB, in the order of PAPER_METHODS.
_NOISE_FREE = {
    "gaussian": (
        (0.0226, 0.0112, 0.0172, 0.0174, 0.0161, 0.0132, 0.0094),
        (43.1, 49.7, 40.3, 40.3, 41.1, 40.5, 47.2),
    ),
    "lorentzian": (
        (0.0146, 0.0094, 0.0136, 0.0137, 0.0127, 0.0101, 0.0073),
        (44.9, 47.5, 42.3, 42.3, 42.9, 42.8, 49.0),
    ),
    "usgs": (
        (0.0081, 0.0061, 0.0070, 0.0081, 0.0074, 0.0116, 0.0048),
        (45.3, 48.4, 48.5, 47.4, 47.6, 40.8, 52.4),
    ),
    "munsell_glossy": (
        (0.0068, 0.0050, 0.0040, 0.0040, 0.0042, 0.0076, 0.0040),
        (44.6, 47.5, 49.8, 49.9, 49.5, 43.0, 50.0),
    ),
}
_LEVELS_DB = (15.0, 20.0, 25.0, 30.0, 35.0, 40.0)
_NOISY = {
    ("gaussian", "l1_gaussian2"): (
        (0.0796, 0.0482, 0.0308, 0.0215, 0.0166, 0.0138),
        (22.7, 27.1, 31.2, 34.8, 37.9, 40.7),
    ),
    ("gaussian", "rescnn"): (
        (0.0671, 0.0401, 0.0251, 0.0171, 0.0130, 0.0110),
        (24.2, 28.7, 32.9, 36.6, 39.8, 42.4),
    ),
    ("lorentzian", "l1_gaussian2"): (
        (0.0817, 0.0483, 0.0300, 0.0201, 0.0147, 0.0119),
        (22.6, 27.1, 31.2, 35.0, 38.5, 41.4),
    ),
    ("lorentzian", "rescnn"): (
        (0.0689, 0.0404, 0.0243, 0.0157, 0.0113, 0.0091),
        (24.1, 28.7, 33.1, 37.1, 40.6, 43.4),
    ),
}

# (dataset, method, SNR in dB on the spectrum): (RMSE, PSNR in dB)
SCORES = {
    (dataset, method, math.inf): (rmse, psnr)
    for dataset, figures in _NOISE_FREE.items()
    for method, rmse, psnr in zip(PAPER_METHODS, *figures, strict=True)
} | {
    (dataset, method, level): (rmse, psnr)
    for (dataset, method), figures in _NOISY.items()
    for level, rmse, psnr in zip(_LEVELS_DB, *figures, strict=True)
}

# Solved directly, and with a dictionary.
REAL_PAIRS_RMSE = (2.02, 1.88)


def is_published(method: str) -> bool:
    """Whether the paper or the post has this method."""
    return method in PAPER_METHODS or (method.startswith("nmf_") and method != "nmf_learned")
