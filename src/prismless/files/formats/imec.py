"""The factory calibration of an imec mosaic sensor, in the older and the newer form of its XML."""

from xml.etree.ElementTree import Element

import numpy as np
import xarray as xr

from prismless.arrays.types import Floats
from prismless.errors import InputError

# Bands in which the camera's band-pass filter passes less than this share of its peak are left out.
_BLOCKED = 0.01


def imec_calibration(root: Element) -> xr.Dataset:
    """`response(channel, band)` behind the band-pass filter, and the `mosaic` of a frame of the whole sensor.

    The attribute `whole_frame` has that frame's shape, if the pattern does not start at its corner.
    """
    zones = root.findall(".//filter_zone") or root.findall("filter_info")
    if len(zones) != 1 or zones[0].get("layout") != "MOSAIC":
        raise InputError("of imec's calibrations, only those of a sensor with one mosaic are read")
    zone = zones[0]
    bands = sorted(
        zone.findall("bands/band"),
        key=lambda band: int(band.get("index") or band.attrib["pattern_position_index"]),
    )
    response = np.array([_values(band, "response", "response_composition") for band in bands])
    nm = _wavelengths(_child(root, "filter_info/calibration_info"), "measurement_range", response.shape[1])
    passed = np.ones(len(nm))
    for part in [*root.findall("system_info/optical_components/*"), *zone.findall("rejection_filter")]:
        curve = _values(part, "response", "filter_response")
        passed *= np.interp(nm, _wavelengths(part, "wavelength", len(curve)), curve, left=0, right=0)
    first, *_, last = np.flatnonzero(passed >= _BLOCKED * passed.max())
    kept = slice(first, last + 1)

    def sizes(within: Element, *names: str) -> list[int]:
        return [int(_child(within, name, f"{name}_px").text or "") for name in names]

    pattern = np.arange(len(bands)).reshape(sizes(zone, "pattern_height", "pattern_width"))
    filter_size = sizes(zone, "filter_height", "filter_width")
    if not all(0 < size <= 8 for size in filter_size):
        raise ValueError(f"a filter cannot be {filter_size} pixels")
    tile = pattern.repeat(filter_size[0], axis=0).repeat(filter_size[1], axis=1)
    mosaic = np.roll(tile, sizes(zone, "filter_area/offset_y", "filter_area/offset_x"), (0, 1))
    frame = sizes(root, "sensor_info/height", "sensor_info/width")
    return xr.Dataset(
        {
            "response": (("channel", "band"), (response * passed)[:, kept]),
            "mosaic": (("row", "column"), mosaic),
        },
        {"wavelength": ("band", nm[kept], {"units": "nm"})},
        {} if np.array_equal(mosaic, tile) else {"whole_frame": frame},
    )


def _child(parent: Element, *names: str) -> Element:
    """The first of these children, whose names differ between the versions of the format."""
    for name in names:
        if (found := parent.find(name)) is not None:
            return found
    raise InputError(f"the calibration's <{parent.tag}> has no <{names[0]}>")


def _values(parent: Element, *names: str) -> Floats:
    element = _child(parent, *names)
    text = element.get("values") or element.findtext("data") or element.text or ""
    return np.array(text.replace(",", " ").split(), float)


def _wavelengths(parent: Element, prefix: str, count: int) -> Floats:
    if parent.find("sample_points_nm") is not None:
        return _values(parent, "sample_points_nm")
    return np.linspace(
        _values(parent, f"{prefix}_start_nm")[0], _values(parent, f"{prefix}_end_nm")[0], count
    )
