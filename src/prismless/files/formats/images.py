"""TIFF and PNG images, whose pages or colours are the channels."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from prismless.errors import InputError
from prismless.files.file_checks import check_loadable, parsing

IMAGES = (".tif", ".tiff", ".png")


def open_image(path: Path) -> xr.Dataset:
    """`image(y, x, channel)`, after any dimensions of a series. A grey image has one channel."""
    is_png = path.suffix.lower() == ".png"
    with parsing("PNG" if is_png else "TIFF"):
        pixels = _png(path) if is_png else _tiff(path)
    series = [f"dim_{number}" for number in range(pixels.ndim - 3)]
    return xr.Dataset({"image": ((*series, "y", "x", "channel"), pixels)})


def is_single_band(content: xr.DataArray) -> bool:
    """Whether this is a grey image, of which a folder may hold one for each channel."""
    return content.dims == ("y", "x", "channel") and content.sizes["channel"] == 1


def as_channels(images: dict[str, xr.DataArray]) -> xr.DataArray:
    """Grey images as the channels of one. Their stems label the channels, unless they only count them."""
    first = next(iter(images))
    for stem, image in images.items():
        if image.shape != images[first].shape:
            raise InputError(f"{stem} has shape {image.shape}, but {first} has {images[first].shape}")
    check_loadable(image.shape for image in images.values())
    cube = xr.concat(list(images.values()), "channel")
    counted = len({re.sub(r"\d+", "", stem) for stem in images}) == 1
    return cube if counted else cube.assign_coords(channel=list(images))


def _tiff(path: Path) -> Any:
    import tifffile

    with _refusing_logged_errors(), tifffile.TiffFile(path) as file:
        # Counting the pages notices a damaged file in which they form a loop.
        if not len(file.pages):
            raise InputError("the TIFF file holds no image")
        first = file.series[0]
        # A program that appends pages one by one may describe each as an image of its own.
        alike = [each for each in file.series if each.shape == first.shape]
        check_loadable(each.shape for each in alike)
        pixels, axes = np.stack([each.asarray() for each in alike]), "I" + first.axes
    pixels = np.moveaxis(pixels, [axes.index("Y"), axes.index("X")], [-2, -1])
    others = {at: axis for at, axis in enumerate(re.sub("[YX]", "", axes)) if pixels.shape[at] > 1}
    # TIFF calls the channels C, and the colours of a pixel S. Otherwise they are the innermost pages.
    channel = max(others, key=lambda at: (others[at] in "CS", at), default=0)
    pixels = np.moveaxis(pixels, channel, -1)
    return pixels.reshape([size for size in pixels.shape[:-3] if size > 1] + list(pixels.shape[-3:]))


@contextmanager
def _refusing_logged_errors() -> Iterator[None]:
    """tifffile only logs that pages are missing or damaged, and returns the others."""
    errors: list[str] = []

    def keep(record: logging.LogRecord) -> bool:
        errors.extend([record.getMessage()] * (record.levelno >= logging.ERROR))
        return False

    logger = logging.getLogger("tifffile")
    logger.addFilter(keep)
    try:
        yield
    finally:
        logger.removeFilter(keep)
    if errors:
        raise ValueError(errors[0])


def _png(path: Path) -> Any:
    from PIL import Image

    with Image.open(path, formats=["PNG"]) as image:
        check_loadable([(*image.size, len(image.getbands()))])
        if image.mode != "I;16" and image.mode != "I" and ";16" in str(image.tile[0][3]):
            # Pillow would keep only the upper 8 bits.
            raise InputError("a colour PNG of 16 bits cannot be read exactly: save it as TIFF")
        plain = {"P": "RGB", "RGBA": "RGB", "LA": "L", "1": "L"}.get(image.mode)
        pixels = np.atleast_3d(np.asarray(image.convert(plain) if plain else image))
    # Grey images are often saved with three equal colours.
    return pixels[..., :1] if (pixels == pixels[..., :1]).all() else pixels
