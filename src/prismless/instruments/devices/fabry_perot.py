"""A thermal camera behind a scanning Fabry-Perot interferometer."""

from typing import Any

import numpy as np

from prismless.arrays.axis import NM_TIMES_PER_CM, SpectralAxis
from prismless.arrays.types import Floats
from prismless.instruments.instrument import Instrument
from prismless.optics.materials import indices
from prismless.optics.planck import ROOM_KELVIN, exitance_on
from prismless.optics.transfer_matrix import Polarisation, Power, stack_power

MODEL = "sfpi"
BOW_NM = 300.0
# Both in the order that light meets them on its way to the gap. Between them lies the ZnSe substrate.
_COATING = [("ThF4", 4350.0), ("ZnSe", 250.0), ("ThF4", 940.0), ("ZnSe", 500.0), ("ThF4", 340.0)]
_MIRROR = [("Ge", 1255.0), ("ZnS", 20.0), ("ThF4", 1785.0), ("ZnS", 20.0), ("Ge", 510.0)]
LAYERS = 2 * (len(_COATING) + len(_MIRROR))
_SENSOR_RESPONSE = {
    600: 0.01, 650: 0.08, 700: 0.30, 800: 0.53, 900: 0.87, 940: 0.97,
    1020: 0.97, 1130: 0.91, 1200: 1.0, 1250: 0.55, 1300: 0.02, 1350: 0.0,
}  # fmt: skip
_RINGS = 5
_SCAN_STEP_NM = 40.0


def sfpi() -> Instrument:
    """Make the model of M. N. Larsen's scanning Fabry-Perot thermal camera.

    Returns
    -------
    Instrument
        150 mirror gaps by 256 wavenumbers, for spectra in mW/m² per m⁻¹. The channels' labels are gaps in µm.
    """
    axis = SpectralAxis(np.linspace(1350.0, 600.0, 256), "wavenumber")
    gap_um = np.linspace(3.0406, 13.112, 150)
    sensor = np.interp(axis.values, list(_SENSOR_RESPONSE), list(_SENSOR_RESPONSE.values()))
    return camera(axis, 1e3 * gap_um, sensor).replace(channel=gap_um)


def camera(
    axis: SpectralAxis,
    gap_nm: Floats,
    sensor: Floats,
    bow_nm: float = BOW_NM,
    emission: float = 1.0,
    **errors: Any,
) -> Instrument:
    """emission: the sensor's exitance over that of a black body at 25 °C, times the spectra's unit."""
    import xarray as xr

    optics = interferometer(gap_nm, axis, bow_nm=bow_nm, **errors)
    finesse, resolution = _resolving_power(axis, gap_nm.max(), bow_nm)
    physics = xr.Dataset(
        {
            "transmission": (("channel", "band"), optics.transmittance, {"units": "1"}),
            "sensor_response": ("band", sensor, {"units": "1"}),
            "finesse": ("band", finesse, {"units": "1"}),
            "resolution": ("band", resolution, {"units": axis.units}),
            "gap": ("channel", gap_nm, {"units": "nm"}),
        },
        attrs={"model": MODEL, "bow_nm": bow_nm, "emission": emission, **errors},
    )
    return Instrument(
        xr.DataArray(optics.transmittance * sensor * axis.widths, axis.coords(), ("channel", "band")),
        background=emission * self_emission(optics, axis) @ (sensor * axis.widths),
        offset=True,
        physics=physics,
    )


def self_emission(optics: Power, axis: SpectralAxis) -> Floats:
    """(gap, band) what the sensor gets back of its own emission, less what it gave."""
    return (optics.reflectance - 1) * exitance_on(axis, ROOM_KELVIN)


def interferometer(
    gap_nm: Floats,
    axis: SpectralAxis,
    angle_deg: float = 0.0,
    bow_nm: float = BOW_NM,
    layer_error_nm: Floats | float = 0.0,
) -> Power:
    """(gap, band) transmittance, and reflectance as the sensor sees it, averaged over the aperture."""
    nominal = _COATING + _MIRROR + _MIRROR[::-1] + _COATING[::-1]
    names = [name for name, _ in nominal]
    thickness = np.maximum(np.array([depth for _, depth in nominal]) + layer_error_nm, 0)
    front, middle, back = len(_COATING), LAYERS // 2, LAYERS - len(_COATING)
    # The gap closes linearly with the area enclosed, so Gauss-Legendre nodes average it.
    nodes, weights = np.polynomial.legendre.leggauss(_RINGS)
    gaps = np.maximum(gap_nm - bow_nm * (nodes[:, None] + 1) / 2, 0)
    cavity = np.tile(np.insert(thickness[front:back], middle - front, 0), (*gaps.shape, 1))
    cavity[..., middle - front] = gaps
    parts = [
        (["air", *names[:front], "ZnSe"], thickness[:front]),
        (["ZnSe", *names[front:middle], "air", *names[middle:back], "ZnSe"], cavity),
        (["ZnSe", *names[back:], "air"], thickness[back:]),
    ]
    total = np.zeros((2, len(gap_nm), len(axis)))
    polarisations: list[Polarisation] = ["TE", "TM"] if angle_deg else ["TE"]
    for polarisation in polarisations:
        # The substrates are millimetres thick, so powers add across them instead of fields.
        through, returned = np.ones(1), np.zeros(1)
        for materials, depths in parts:
            media = indices(materials, axis.nm)
            inward = stack_power(media, depths, axis.nm, angle_deg, polarisation, from_air=True)
            outward = stack_power(
                media[::-1], depths[..., ::-1], axis.nm, angle_deg, polarisation, from_air=True
            )
            echoes = inward.transmittance / (1 - returned * inward.reflectance)
            through, returned = (
                through * echoes,
                outward.reflectance + outward.transmittance * returned * echoes,
            )
        total += np.tensordot(weights / 2, [returned, through], (0, 1))
    return Power(*total / len(polarisations))


def _resolving_power(axis: SpectralAxis, widest_gap_nm: float, bow_nm: float) -> tuple[Floats, Floats]:
    """Each band's finesse, and its FWHM in cm⁻¹ at the widest gap that transmits it."""
    gaps = widest_gap_nm - np.arange(0, axis.nm.max() / 2 + _SCAN_STEP_NM, _SCAN_STEP_NM)
    scans = interferometer(gaps, axis, bow_nm=bow_nm).transmittance.T
    period = widest_gap_nm - np.outer(axis.nm / 2, np.arange(4096) / 4096)
    fine = np.array([np.interp(-places, -gaps, scan) for places, scan in zip(period, scans, strict=True)])
    finesse = 1 / np.mean(fine > fine.max(axis=1, keepdims=True) / 2, axis=1)
    peak = period[np.arange(len(axis)), fine.argmax(axis=1)]
    return finesse, NM_TIMES_PER_CM / (2 * finesse * peak)
