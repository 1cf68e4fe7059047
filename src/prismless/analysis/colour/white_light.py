"""Colour temperature and colour rendering."""

from functools import cache

import numpy as np

from prismless.analysis.colour.tables import NM, PHOTONS, Y, colour_science, on_grid, weighting_functions
from prismless.arrays.types import Flags, Floats

# The ends of Robertson's table.
_TEMPERATURES = (1667.0, 99_000.0)
_DAYLIGHT_FROM = 5000.0


def white_light_indices(colours: Floats) -> dict[str, Floats]:
    """Colour temperature, Duv and the general rendering index of CIE 13.3, from (sample, colour, XYZ)."""
    with np.errstate(all="ignore"):
        white = _uv(colours[:, 0])
        found = colour_science().temperature.uv_to_CCT_Robertson1968(np.nan_to_num(white, posinf=0, neginf=0))
        cct, duv = np.reshape(found, (-1, 2)).T
        cct = np.where(np.isfinite(white).all(axis=1), cct, np.nan)
        mireds, table = _reference_lights()
        place = np.interp(1e6 / np.nan_to_num(cct, nan=_DAYLIGHT_FROM), mireds, np.arange(len(mireds)))
        below = np.minimum(place.astype(int), len(mireds) - 2)
        reference = table[below] + (place - below)[:, None, None] * (table[below + 1] - table[below])
        target = _uv(reference)
        shift = _uvw(colours, _adapted(_uv(colours), target[:, :1])) - _uvw(reference, target)
        cri = 100 - 4.6 * np.linalg.norm(shift[:, 1:], axis=-1).mean(axis=1)
    return {"cct": cct, "duv": np.where(np.isnan(cct), np.nan, duv), "cri": cri}


def on_table(cct: Floats) -> Flags:
    return (_TEMPERATURES[0] < cct) & (cct < _TEMPERATURES[1])


def _uv(xyz: Floats) -> Floats:
    return xyz[..., :2] * [4, 6] / (xyz @ [1, 15, 3])[..., None]


def _adapted(uv: Floats, target: Floats) -> Floats:
    """Von Kries' shift of the colours `uv`, of which the first is the light's own, to another white."""

    def terms(uv: Floats) -> Floats:
        u, v = np.moveaxis(uv, -1, 0)
        return np.array([4 - u - 10 * v, 1.708 * v + 0.404 - 1.481 * u]) / v

    c, d = terms(uv) * terms(target) / terms(uv[:, :1])
    divisor = 16.518 + 1.481 * c - d
    return np.stack([(10.872 + 0.404 * c - 4 * d) / divisor, 5.52 / divisor], axis=-1)


def _uvw(xyz: Floats, uv: Floats) -> Floats:
    """CIE 1964 coordinates, with the first colour as the white."""
    lightness = 25 * np.cbrt(100 * xyz[..., 1:2] / xyz[:, :1, 1:2]) - 17
    return np.concatenate([13 * lightness * (uv - uv[:, :1]), lightness], axis=-1)


@cache
def _reference_lights() -> tuple[Floats, Floats]:
    """Rising mireds, and the (mired, colour, XYZ) under daylight or, below 5000 K, a black body."""
    colour, change = colour_science(), 1e6 / _DAYLIGHT_FROM
    # The CIE's daylight ends at 25,000 K, and stands for any bluer light.
    cool, warm = np.linspace(40, change, 161), np.linspace(change + 1e-6, 600, 401)
    x, y = colour.temperature.CCT_to_xy_CIE_D(1e6 / cool).T
    mixture = [0.0241 + 0.2562 * x - 0.7341 * y, -1.3515 - 1.7703 * x + 5.9114 * y]
    mixture.append(0.03 - 31.4424 * x + 30.0717 * y)
    basis = colour.colorimetry.SDS_BASIS_FUNCTIONS_CIE_ILLUMINANT_D_SERIES
    daylight = np.transpose(mixture) @ [on_grid(basis[name]) for name in ("S0", "S1", "S2")]
    bodies = colour.colorimetry.planck_law(NM * 1e-9, 1e6 / warm).T
    sums = np.vstack([daylight, bodies]) @ weighting_functions()[:, :PHOTONS]
    return np.append(cool, warm), (sums / sums[:, Y, None]).reshape(-1, 9, 3)
