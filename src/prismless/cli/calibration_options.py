"""What `calibrate` can be given."""

from dataclasses import dataclass
from typing import Annotated, Literal

from prismless.cli.options import Each, option, paths


@dataclass(frozen=True)
class Evidence:
    spectra: Annotated[Each, paths("Reference spectra, or a netCDF file of pairs.")] = None
    measurements: Annotated[Each, paths("The readings of those spectra, or of unknown light.")] = None
    library: Annotated[Each, paths("Examples of that unknown light, or a dataset's name.")] = None
    fit: Annotated[
        Literal["auto", "response", "matrix", "blend"],
        option("auto fits what the pairs call for. The others: a gain over bands, every entry, or a blend."),
    ] = "auto"
    shifted: Annotated[
        Literal["auto", "matrix", "references"], option("Whose wavelengths are off, if a shift is found.")
    ] = "auto"


@dataclass(frozen=True)
class Scan:
    scan: Annotated[
        Each, paths("Readings of a narrow source: a table, or a file a wavelength.", "--scan")
    ] = None
    power: Annotated[Each, paths("The source's power against wavelength.")] = None
    linewidth: Annotated[float | None, option("The source's full width at half maximum.", metavar="NM")] = (
        None
    )
