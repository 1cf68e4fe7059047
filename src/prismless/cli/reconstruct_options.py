"""The groups of options that only `reconstruct` has."""

from dataclasses import dataclass
from typing import Annotated

from prismless.cli.options import Each, option, paths


@dataclass(frozen=True)
class Raw:
    reference: Annotated[
        Each, paths("Readings of the lamp or a white tile. Spectra are divided by its spectrum.")
    ] = None
    saturation: Annotated[
        float | None, option("Ignore channels that read this or more.", metavar="LEVEL")
    ] = None
    noise_std: Annotated[
        float | None, option("A channel's noise, in the readings' units.", metavar="STD", min=0)
    ] = None


@dataclass(frozen=True)
class Results:
    intervals: Annotated[bool, option("Add the 95% intervals to CSV output.", "--intervals")] = False
    draws: Annotated[
        int, option("Keep so many draws from each posterior in a .nc file.", min=0, max=10_000, metavar="N")
    ] = 0
    colour: Annotated[
        bool, option("Add colour values and light levels, with intervals.", "--colour", "--color")
    ] = False
    spectrum_units: Annotated[
        str | None,
        option("Of a calibrated device's spectra, such as W/m2/nm; or ratio or absorbance.", metavar="UNITS"),
    ] = None
