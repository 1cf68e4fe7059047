"""Reflectance and transmittance of layer stacks, and the transmittance's gradient."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from prismless.arrays.types import Floats, finite_array
from prismless.errors import InputError, unknown_name
from prismless.optics.materials import Indices

Polarisation = Literal["TE", "TM", "unpolarised"]
# Exactly at a critical angle the admittance is 0, and a layer's matrix is 0 / 0.
_GRAZING = 1e-7
_CACHED_VALUES = 2**14


@dataclass(frozen=True, eq=False)
class Power:
    """Fractions of the incident power (..., band), and d transmittance / d thickness (..., layer, band)."""

    reflectance: Floats
    transmittance: Floats
    gradient: Floats | None = None


def stack_power(
    indices: ArrayLike,
    thickness_nm: ArrayLike,
    wavelength_nm: ArrayLike,
    angle_deg: float = 0.0,
    polarisation: Polarisation = "unpolarised",
    gradient: bool = False,
    from_air: bool = False,
) -> Power:
    """Reflectance and transmittance of coherent stacks that share their materials, by transfer matrices.

    Parameters
    ----------
    indices : (layer + 2, band) or (layer + 2,) array
        Refractive indices n + ik, from the lossless entrance medium to the exit medium.
    thickness_nm : (..., layer) array
        Each leading index is one stack.
    wavelength_nm : (band,) array
    angle_deg : float
        From the normal, in the entrance medium, or in air if `from_air`.
    polarisation : {"unpolarised", "TE", "TM"}
    gradient : bool
        Whether to give the transmittance's derivative with respect to each thickness.
    from_air : bool

    Returns
    -------
    Power
    """
    thickness, wavelength = finite_array(thickness_nm, "thickness"), finite_array(wavelength_nm, "wavelength")
    index = _checked_indices(indices, thickness, wavelength)
    if not abs(angle_deg) < 90:
        raise InputError(f"the angle of incidence must be under 90°; it is {angle_deg}")
    if polarisation not in ("TE", "TM", "unpolarised"):
        raise unknown_name("polarisation", polarisation, ["TE", "TM", "unpolarised"])

    normal = index
    if angle_deg:
        normal = np.sqrt(index**2 - ((1 if from_air else index[0].real) * np.sin(np.radians(angle_deg))) ** 2)
        # The wave must decay into the stack, whatever the sign of a zero imaginary part.
        normal = np.where(normal == 0, _GRAZING, normal.real + 1j * np.abs(normal.imag))
    # TM is solved for the magnetic field, whose "admittance" stays finite at the critical angle.
    admittances = [normal] if polarisation != "TM" or not angle_deg else []
    if polarisation != "TE" and angle_deg:
        admittances.append(normal / index**2)
    stacks, turns = thickness.reshape(-1, thickness.shape[-1]), normal[1:-1] / wavelength
    shapes = [wavelength.shape] * 2 + [turns.shape] * gradient
    totals = [np.zeros((len(stacks), *shape)) for shape in shapes]
    step = max(_CACHED_VALUES // int(np.prod(shapes[-1])), 1)
    for admittance in admittances:
        solve = _solver(turns, admittance, gradient)
        for start in range(0, len(stacks), step):
            for total, part in zip(totals, solve(stacks[start : start + step]), strict=True):
                total[start : start + step] += part / len(admittances)
    return Power(*(total.reshape(thickness.shape[:-1] + total.shape[1:]) for total in totals))


def _checked_indices(indices: ArrayLike, thickness: Floats, wavelength: Floats) -> Indices:
    index = np.asarray(indices, dtype=np.complex128)
    if wavelength.ndim != 1 or not thickness.ndim or wavelength.min() <= 0 or thickness.min() < 0:
        raise InputError("give a list of positive wavelengths, and thicknesses that are not negative")
    shape = (thickness.shape[-1] + 2, len(wavelength))
    if index.shape not in (shape, shape[:1]):
        raise InputError(f"indices have shape {index.shape}, but entrance, layers and exit need {shape}")
    if not (np.all((index.real > 0) & (index.imag >= 0)) and np.isfinite(index).all()) or index[0].imag.any():
        raise InputError("indices must be n + ik with n > 0 and k >= 0, and k = 0 at the entrance")
    return np.broadcast_to(index.reshape(len(index), -1), shape)


def _solver(turns: Indices, admittance: Indices, gradient: bool) -> Callable[[Floats], list[Floats]]:
    """The function from thicknesses (stack, layer) to the parts of a Power, for one polarisation."""
    from prismless.optics.sweep import overlap, sweep

    entrance, inner, leaving = admittance[0].real, admittance[1:-1], admittance[-1]
    layers = np.stack([part for value in (turns, inner, 1 / inner) for part in (value.real, value.imag)], 1)
    backwards = layers[::-1].copy()

    def swept(thickness: Floats, media: Floats, start: Indices) -> tuple[Floats, Floats]:
        fields = np.empty((len(thickness), len(media) + 1 if gradient else 1, 4, len(start)))
        fields[:, 0, :2], fields[:, 0, 2:] = [[1], [0]], [start.real, start.imag]
        surviving = np.ones((len(thickness), len(start)))
        sweep(thickness.copy(), media, fields, surviving)
        return fields, surviving

    def solve(thickness: Floats) -> list[Floats]:
        fields, surviving = swept(thickness[:, ::-1], backwards, leaving)
        first, second = entrance * fields[:, -1, :2], fields[:, -1, 2:]
        incident = first + second
        power = np.square(incident).sum(axis=1)
        transmittance = 4 * entrance * leaving.real * surviving / power
        results = [np.square(first - second).sum(axis=1) / power, transmittance]
        if gradient:
            # By reciprocity, the adjoint is the field of the same stack lit from the other side.
            dual, _ = swept(thickness, layers, admittance[0])
            factor = -4 * np.pi * transmittance / (incident[:, 0] + 1j * incident[:, 1])
            results.append(np.empty((len(thickness), *turns.shape)))
            overlap(fields, dual, layers, factor, results[-1])
        return results

    return solve
