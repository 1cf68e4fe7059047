"""Finding an image's noise from the image itself, and whether it is a scene at all."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.optimize import nnls
from scipy.special import gammaincinv

from prismless.arrays.rows import evenly, rms, unit_rows
from prismless.arrays.types import Floats
from prismless.images.denoising import Image

_MOST_SQUARES = 40_000
_BINS, _LEAST_IN_BIN = 12, 40
# Texture raises the upper quantiles of the differences, so the noise is read from a lower one.
_QUANTILE = 0.3
# The variance of colour counts from this share of the noise's. In a scene, well under the second share of it
# lies within 2 x 2 pixels.
_LEAST_COLOUR, _UNRELATED = 0.2, 0.8


@dataclass(frozen=True)
class Noise:
    """A channel's variance: `constant + shot * its signal + proportional * its pixel's mean square`."""

    # No image is taken to be cleaner than 100 dB, which single precision can still hold.
    LEAST: ClassVar[float] = 1e-10

    constant: float
    shot: float = 0.0
    proportional: float = 0.0

    def variance(self, signal: Image, pixel_rms: Image) -> Image:
        return self.constant + self.shot * np.abs(signal) + self.proportional * pixel_rms**2

    @classmethod
    def of(cls, images: list[Image], is_mosaic: bool = False) -> "Noise":
        """The noise of these parts of one image, whose values are of about size 1, or NaN where missing.

        The diagonal difference of 2 x 2 pixels cancels most of a scene and keeps the variance of white
        noise. What is left of the scene lies along few directions among the channels, so the noise is read
        along the others, at each level of brightness. A mosaic is given with one pixel for each tile.
        """
        squares = _pooled_squares(images)
        if len(squares) < 2 * _LEAST_IN_BIN:
            return cls(0.0)
        differences, means = np.array([1, -1, -1, 1]) @ squares / 2, squares.mean(axis=1)
        levels = rms(means)
        # Each half is measured along the quiet directions of the other. Its own would be quiet by chance.
        energy, terms = np.empty(len(squares)), np.ones((len(squares), 3))
        for half in (0, 1):
            quiet = _quiet_directions(differences[1 - half :: 2], 4 if is_mosaic else 2)
            energy[half::2] = np.mean((differences[half::2] @ quiet) ** 2, axis=1)
            terms[half::2, 1] = np.abs(squares[half::2]).mean(axis=1) @ np.mean(quiet**2, axis=1)
        terms[:, 2] = np.mean(squares**2, axis=(1, 2))
        count = quiet.shape[1]
        expected = gammaincinv(count / 2, _QUANTILE) * 2 / count
        bins = np.array_split(np.argsort(levels), min(_BINS, len(levels) // _LEAST_IN_BIN))
        variances = np.array([np.quantile(energy[rows], _QUANTILE) / expected for rows in bins])
        design = (
            np.array([np.median(terms[rows], axis=0) for rows in bins]) / (variances + cls.LEAST)[:, None]
        )
        sizes = np.linalg.norm(design, axis=0)
        constant, shot, proportional = (
            nnls(design / sizes, variances / (variances + cls.LEAST))[0] / sizes
        ).tolist()
        # Texture grows with the square of the brightness too, and in a mosaic it reaches every direction.
        return cls(constant, shot, 0.0 if is_mosaic else proportional)


def neighbours_are_unrelated(images: list[Image], noise: Noise) -> bool:
    """Whether the colours vary well beyond the noise, and nearly as much next door as across the image.

    Such an array is a grid of samples, and not a scene.
    """
    squares = _pooled_squares(images)
    if len(squares) < 2 or squares.shape[-1] < 2:
        return False
    variance = noise.variance(squares, rms(squares)[..., None]).mean() * (squares.shape[-1] - 1)
    shading = unit_rows(squares.mean(axis=(0, 1)))
    colours = squares - (squares @ shading)[..., None] * shading
    overall = colours.var(axis=(0, 1)).sum() - variance
    local = colours.var(axis=1, ddof=1).mean(axis=0).sum() - variance
    return bool(overall > _LEAST_COLOUR * variance and local > _UNRELATED * overall)


def _pooled_squares(images: list[Image]) -> Floats:
    squares = np.concatenate([_squares(image) for image in images])
    squares = squares[np.isfinite(squares).all(axis=(1, 2))]
    # Padding, and whatever else is exactly flat, says nothing about the rest.
    squares = squares[(squares != squares[:, :1]).any(axis=(1, 2))]
    return squares[evenly(len(squares), _MOST_SQUARES)].astype(float)


def _squares(image: Image) -> Image:
    """(square, 4, channel): the image's squares of 2 x 2 pixels."""
    rows, columns, channels = image.shape[0] // 2, image.shape[1] // 2, image.shape[2]
    squares = image[: 2 * rows, : 2 * columns].reshape(rows, 2, columns, 2, channels)
    return squares.swapaxes(1, 2).reshape(-1, 4, channels)


def _quiet_directions(differences: Floats, one_in: int) -> Floats:
    directions = np.linalg.eigh(differences.T @ differences)[1]
    return directions[:, : max(len(directions) // one_in, 1)]
