"""The compiled inner loops of the transfer-matrix routine."""

import math

import numpy as np

from prismless.arrays.kernels import compiler
from prismless.arrays.types import Floats
from prismless.optics.materials import Indices

_SINE = tuple((-1) ** order / math.factorial(2 * order + 1) for order in reversed(range(11)))
_COSINE = tuple((-1) ** order / math.factorial(2 * order) for order in reversed(range(11)))
_compiled = compiler("contract")


@_compiled
def _at(parts: Floats, row: int, band: int) -> complex:
    """Real and imaginary parts are kept in rows of their own, which lets loops over bands vectorise."""
    return complex(parts[row, band], parts[row + 1, band])


@_compiled
def _sincos(turns: float) -> tuple[float, float]:
    """Sine and cosine of 2π turns, to 1e-15. Unlike calls to the C library, this vectorises."""
    half = math.pi * (turns - np.rint(turns))
    sine = cosine = 0.0
    for order in range(len(_SINE)):
        sine = sine * (half * half) + _SINE[order]
        cosine = cosine * (half * half) + _COSINE[order]
    sine *= half
    return 2 * sine * cosine, (cosine - sine) * (cosine + sine)


@_compiled
def sweep(thickness: Floats, layers: Floats, fields: Floats, surviving: Floats) -> None:
    """Carry the two tangential fields through each layer's characteristic matrix, in place.

    thickness: (stack, layer).
    layers: (layer, 6, band): real and imaginary parts of turns per nm, admittance and 1 / admittance.
    fields: (stack, kept, 4, band): real and imaginary parts of both fields. Place 0 holds the start. With
        one place it ends as the result; with a place for each interface, all of them are filled.
    surviving: (stack, band), multiplied by each layer's attenuation of power. The fields are scaled by
        its square root, which is why no thickness of metal can overflow them.
    """
    bands = layers.shape[2]
    decay = np.ones(bands)
    absorbs = [layers[layer, 1].any() for layer in range(len(layers))]
    for stack in range(len(thickness)):
        for layer in range(len(layers)):
            depth, medium = thickness[stack, layer], layers[layer]
            field = fields[stack, min(layer + 1, fields.shape[1] - 1)]
            if fields.shape[1] > 1:
                for part in range(4):
                    for band in range(bands):
                        field[part, band] = fields[stack, layer, part, band]
            if absorbs[layer]:
                for band in range(bands):
                    decay[band] = math.exp(-4 * math.pi * depth * medium[1, band])
                    surviving[stack, band] *= decay[band]
            absorbing = absorbs[layer]
            for band in range(bands):
                sine, cosine = _sincos(depth * medium[0, band])
                even = (1 + decay[band]) / 2 if absorbing else 1.0
                diagonal = complex(cosine * even, -sine * (1 - even))
                across = complex(cosine * (1 - even), -sine * even)
                first, second = _at(field, 0, band), _at(field, 2, band)
                first, second = (
                    diagonal * first + across * _at(medium, 4, band) * second,
                    diagonal * second + across * _at(medium, 2, band) * first,
                )
                field[0, band], field[1, band] = first.real, first.imag
                field[2, band], field[3, band] = second.real, second.imag


@_compiled
def overlap(fields: Floats, dual: Floats, layers: Floats, factor: Indices, result: Floats) -> None:
    """Fill result (stack, layer, band) with Im(factor × d(incident field)/d(thickness) / (−2πi)).

    fields and dual are the sweeps from the exit and from the entrance, kept at every interface.
    """
    for stack in range(len(result)):
        for layer in range(len(layers)):
            one, other, medium = fields[stack, len(layers) - layer], dual[stack, layer], layers[layer]
            for band in range(result.shape[2]):
                first = _at(one, 0, band) * _at(other, 0, band) * _at(medium, 2, band)
                second = _at(one, 2, band) * _at(other, 2, band) * _at(medium, 4, band)
                result[stack, layer, band] = (
                    (first + second) * _at(medium, 0, band) * factor[stack, band]
                ).imag
