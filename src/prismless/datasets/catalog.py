"""What is known of each dataset without loading it."""

from dataclasses import dataclass

from prismless.arrays.axis import SpectralAxis


@dataclass(frozen=True)
class Source:
    """A data file: its path below PRISMLESS_DATA, who publishes it, and its address if it has one."""

    path: str
    origin: str
    url: str | None = None


@dataclass(frozen=True)
class Entry:
    """sources: files of which any one will do; none for a synthetic set.

    range_nm: the wavelengths that it can supply.
    instrument: for a set with real measurements, the instrument that made them.
    """

    summary: str
    sources: tuple[Source, ...] = ()
    range_nm: tuple[float, float] = (0.0, float("inf"))
    instrument: str | None = None

    @property
    def synthetic(self) -> bool:
        return not self.sources

    def unsuitable(self, axis: SpectralAxis) -> str | None:
        """Why the dataset cannot be put on this axis, if so."""
        low, high = self.range_nm
        if low <= axis.nm.min() and axis.nm.max() <= high:
            return None
        return f"it covers {low:g}-{high:g} nm, and the instrument {axis.nm.min():g}-{axis.nm.max():g} nm"


def _usgs(name: str) -> Source:
    address = f"https://www.sciencebase.gov/catalog/file/get/586e8c88e4b0f5ce109fccae?name={name}"
    return Source(f"usgs/{name}", "USGS Spectral Library v7, doi:10.5066/F7RR1WDJ", address)


def _munsell(stem: str, record: int, *tables: str) -> tuple[Source, ...]:
    """Any CSV copies, the MATLAB file, and the archive that it is published in."""
    origin, archive = f"University of Eastern Finland, doi:10.5281/zenodo.{record}", f"{stem}_mat.zip"
    copies = (Source(f"munsell/{name}", origin) for name in (*tables, f"{stem}.mat"))
    return *copies, Source(
        f"munsell/{archive}", origin, f"https://zenodo.org/records/{record}/files/{archive}"
    )


_GLOSSY = "munsell380_780_1_glossy", 3269918
_THERMAL_NM = (2000.0, 200_000.0)

CATALOG = {
    "gaussian": Entry("Sums of Gaussian lines"),
    "lorentzian": Entry("Sums of Lorentzian lines"),
    "mixed_lines": Entry("Voigt and asymmetric lines at fractional positions, on a continuum"),
    "thermal_lines": Entry("Black bodies seen through absorption bands", range_nm=_THERMAL_NM),
    "usgs": Entry(
        "Reflectances of minerals, plants and other materials",
        (_usgs("ASCIIdata_splib07b_cvASD.zip"),),
        (350, 2500),
    ),
    "munsell_glossy": Entry("Glossy Munsell chips, measured at 1 nm", _munsell(*_GLOSSY), (380, 880)),
    "munsell_glossy_5nm": Entry(
        "Glossy Munsell chips, interpolated from 5 nm",
        _munsell(*_GLOSSY, "glossy_5nm.csv"),
        (380, 880),
    ),
    "munsell_matt": Entry(
        "Matt Munsell chips, measured at 1 nm",
        _munsell("munsell380_800_1", 3269912, "matt_1nm.csv"),
        (380, 900),
    ),
    "lamps": Entry(
        "Measured lamps and LEDs",
        (
            Source(
                "lamps/lamps_and_leds.csv", "P. J. Aphalo's R packages photobiologyLamps and photobiologyLEDs"
            ),
        ),
        (380, 850),
    ),
    "usgs_thermal": Entry(
        "Infrared reflectances as heated opaque samples", (_usgs("ASCIIdata_splib07a.zip"),), _THERMAL_NM
    ),
    "sfpi_measured": Entry(
        "Real interferograms with reference spectra",
        (Source("sfpi/pairs.nc", "digitised from M. N. Larsen's plots at mrnibe.github.io"),),
        (7400, 16_670),
        instrument="sfpi",
    ),
}
