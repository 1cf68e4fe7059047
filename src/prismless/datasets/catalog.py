"""What is known of each dataset and measured device without loading it, and where its files are published."""

import csv
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from prismless.arrays.axis import SpectralAxis


@dataclass(frozen=True)
class Source:
    """A data file, by its path below PRISMLESS_DATA.

    member: for an archive without a known checksum, part of the name of a file that it must hold.
    """

    path: str
    url: str | None = None
    sha256: str | None = None
    member: str | None = None

    @property
    def name(self) -> str:
        return Path(self.path).name


Bundle = tuple[Source, ...]
"""Files that are needed together."""

Files = dict[str, Path]
"""A bundle on this machine, by file name."""

_TABLE = Path(__file__).with_name("pinned_files.csv").read_text(encoding="utf-8")
_PINNED = [Source(**row) for row in csv.DictReader(_TABLE.splitlines())]


def pinned(*patterns: str) -> Bundle:
    """The files, each at a fixed commit of its owner's repository, whose paths match any of the patterns."""
    return tuple(source for source in _PINNED if any(fnmatchcase(source.path, glob) for glob in patterns))


@dataclass(frozen=True)
class Entry:
    """A dataset or a device.

    range_nm: the wavelengths that it can supply.
    bundles: sets of files of which any one will do; none for a synthetic set, or a device without a matrix.
    instrument: for a set with real readings, the device that made them.
    keep_groups: whether even a single split keeps its groups whole. The paper's libraries do not.
    """

    summary: str
    range_nm: tuple[float, float] = (0.0, float("inf"))
    bundles: tuple[Bundle, ...] = ()
    credit: str = ""
    terms: str = "none stated"
    instrument: str | None = None
    keep_groups: bool = False

    @property
    def sources(self) -> tuple[Source, ...]:
        return tuple(source for bundle in self.bundles for source in bundle)

    @property
    def synthetic(self) -> bool:
        return not self.bundles

    def unsuitable(self, axis: SpectralAxis) -> str | None:
        """Why the dataset cannot be put on this axis, if so."""
        low, high = self.range_nm
        if low <= axis.nm.min() and axis.nm.max() <= high:
            return None
        return f"it covers {low:g}-{high:g} nm, and the instrument {axis.nm.min():g}-{axis.nm.max():g} nm"


DEVICES = {
    "sfpi": Entry(
        "A thermal camera behind a scanning Fabry-Perot interferometer, at 150 mirror gaps",
        (7400, 16_670),
        credit="M. N. Larsen, mrnibe.github.io",
    ),
    "chip": Entry(
        "An on-chip Fourier spectrometer with 64 channels",
        (1550, 1570),
        (pinned("chip/A?.csv"),),
        "github.com/joshualchen/simulation-dFT",
    ),
    "as7341": Entry(
        "The ams AS7341 sensor's eight colour channels and its clear one, with the maker's typical curves",
        (380, 800),
        (pinned("github/as7341/*.xlsx"),),
        "G. Silveira (UFSM, 2024), github.com/GuilhermeRS11/LightSense-Calib",
        "GPL-3",
    ),
    "textiles": Entry(
        "A camera with 16 filters, without a matrix", (400, 700), credit="github.com/tendence/refl_L1"
    ),
    "rainbow": Entry(
        "A plasmonic grating on 187 rows of a camera, without a matrix",
        (396.5, 814.62),
        credit="Tua et al., github.com/rlu25/AI-spectrometer-on-a-plasmonic-rainbow-chip",
    ),
    "best_filters": Entry(
        "16 broadband filters with their lens and camera",
        (400, 700),
        (pinned("github/best_filters/*"),),
        "Hao laboratory, github.com/Hao-Laboratory/BEST",
    ),
    "photodiodes": Entry(
        "16 photodiodes, of which three dominate",
        (400, 700),
        (pinned("github/photodiodes/*"),),
        '"Sim2Real in Reconstructive Spectroscopy", github.com/j1goblue/Rec_Spectrometer',
    ),
    "imec": Entry(
        "An imec 5 x 5 Fabry-Perot mosaic, from one sensor's factory file",
        (600, 875),
        (pinned("github/imec/*"),),
        "github.com/ethz-asl/plant_stress_phenotyping",
        "BSD-3",
    ),
    "nir_filters": Entry(
        "64 near-infrared filters",
        (1000, 1656),
        (pinned("github/nir_filters/newF.mat"),),
        "Kung laboratory, github.com/kunglab/compressive-spectrometer",
    ),
    "imspoc": Entry(
        "An array of 79 Fabry-Perot interferometers",
        (1000, 1600),
        (pinned("imspoc/*"),),
        "github.com/Danaroth83/irca",
        "MIT",
    ),
}


def _pairs(device: str, summary: str, *patterns: str) -> Entry:
    bundles = (pinned(*patterns),)
    return replace(DEVICES[device], summary=summary, bundles=bundles, instrument=device, keep_groups=True)


def _as7341(view: str, suffix: str) -> Entry:
    patterns = (f"github/as7341/*_100{suffix}{ending}" for ending in ("-100_amostras.mat", "_S.txt"))
    return _pairs("as7341", f"Ten settings of an RGBW lamp, seen {view}", *patterns)


def _usgs(summary: str, range_nm: tuple[float, float], name: str, **check: str) -> Entry:
    address = f"https://www.sciencebase.gov/catalog/file/get/586e8c88e4b0f5ce109fccae?name={name}"
    credit = "USGS Spectral Library v7, Kokaly et al. 2017, doi:10.5066/F7RR1WDJ"
    bundle = (Source(f"usgs/{name}", address, **check),)
    return Entry(summary, range_nm, (bundle,), credit, "reported as public domain")


def _munsell(summary: str, last_nm: float, stem: str, record: int, *tables: str) -> Entry:
    """From a CSV copy, the MATLAB file, or its archive, whose published name is one of two."""
    copies = [Source(f"munsell/{name}") for name in (*tables, f"{stem}.mat")]
    archives = [
        Source(f"munsell/{name}", f"https://zenodo.org/records/{record}/files/{name}", member=".mat")
        for name in (f"{stem}_mat.zip", f"{stem}.mat.zip")
    ]
    credit = f"University of Eastern Finland, doi:10.5281/zenodo.{record}"
    bundles = tuple((source,) for source in copies + archives)
    return Entry(summary, (380, last_nm), bundles, credit, "unconfirmed")


_GLOSSY = 880, "munsell380_780_1_glossy", 3269918
_THERMAL_NM = (2000.0, 200_000.0)

CATALOG = {
    "gaussian": Entry("Sums of Gaussian lines"),
    "lorentzian": Entry("Sums of Lorentzian lines"),
    "mixed_lines": Entry("Voigt and asymmetric lines at fractional positions, on a continuum"),
    "generic_light": Entry("Lines and continua of every width, which stand in for a missing library"),
    "thermal_lines": Entry("Black bodies seen through absorption bands", _THERMAL_NM),
    "usgs": _usgs(
        "Reflectances of minerals, plants and other materials",
        (350, 2500),
        "ASCIIdata_splib07b_cvASD.zip",
        member="Wavelengths_ASD",
    ),
    "usgs_thermal": _usgs(
        "Infrared reflectances as heated opaque samples",
        _THERMAL_NM,
        "ASCIIdata_splib07a.zip",
        sha256="d232645740869a82aafcad5839448c50b1dc72965ce042d1374f29b7a798a91c",
    ),
    "munsell_glossy": _munsell("Glossy Munsell chips, measured at 1 nm", *_GLOSSY),
    "munsell_glossy_5nm": _munsell(
        "Glossy Munsell chips, interpolated from 5 nm", *_GLOSSY, "glossy_5nm.csv"
    ),
    "munsell_matt": _munsell(
        "Matt Munsell chips, measured at 1 nm", 900, "munsell380_800_1", 3269912, "matt_1nm.csv"
    ),
    "lamps": Entry(
        "Measured lamps and LEDs",
        (380, 895),
        (pinned("github/lamps/*"), (Source("lamps/lamps_and_leds.csv"),)),
        "P. J. Aphalo, R packages photobiologyLamps and photobiologyLEDs",
        "GPL ≥ 2",
        keep_groups=True,
    ),
    "tm30": Entry(
        "The measured light sources of IES TM-30-15",
        (380, 780),
        (pinned("github/tm30/*"),),
        "IES TM-30-15, as in github.com/ksmet1977/luxpy",
        "GPL-3",
        keep_groups=True,
    ),
    "sfu": Entry(
        "Reflectances of paints, colour charts and natural surfaces",
        (380, 780),
        (pinned("github/sfu/*"),),
        '"A Data Set for Colour Research", Simon Fraser University',
        "from a repository under MIT",
        keep_groups=True,
    ),
    "plastics": Entry(
        "Near-infrared reflectances of plastics",
        (1000, 2149),
        (pinned("github/nir_filters/*.xlsx"),),
        DEVICES["nir_filters"].credit,
        keep_groups=True,
    ),
    "sfpi_measured": _pairs("sfpi", "Gases, films, filters and black bodies at 50-300 °C", "github/sfpi/*"),
    "chip": _pairs("chip", "Two broadband sources, each read twice", "chip/MZI*", "chip/interferogram_*"),
    "chip_lasers": _pairs("chip", "Two lasers, from 0.1 to 15 nm apart", "chip/2laser_*"),
    "as7341": _as7341("bare", ""),
    "as7341_diffuser1": _as7341("through the first diffuser", "_difo1"),
    "as7341_diffuser2": _as7341("through the second diffuser", "_difo2"),
    "textiles": _pairs("textiles", "Coloured cotton, nylon, paper and polyester", "github/textiles/*"),
    "rainbow": _pairs("rainbow", "Mixtures of nine LEDs", "github/rainbow/*"),
}


def _cave(summary: str, pattern: str) -> Entry:
    credit = "CAVE multispectral database: Yasuma, Mitsunaga, Iso and Nayar, Columbia University"
    return Entry(summary, (400, 700), (pinned(f"images/cave/{pattern}"),), credit, "for research")


SCENES = {
    "chart_and_stuffed_toy": _cave("A colour chart, a line chart and a toy", "chart_and_stuffed_toy/*"),
    "sponges": _cave("Coloured sponges", "sponges/*"),
    "stuffed_toys": _cave("Stuffed toys", "stuffed_toys/*"),
    "cloth": _cave("A finely patterned cloth, at half its resolution", "testMSI_2.mat"),
    "jasper_ridge": Entry(
        "Trees, water, soil and a road from the air",
        (410, 1340),
        (pinned("images/jasperRidge*"),),
        "AVIRIS, Jasper Ridge",
        "not seen",
    ),
    "gas_plume": Entry("Generated hot surfaces behind a plume of gas", _THERMAL_NM),
}


def has_matrix(device: str) -> bool:
    """Whether a device comes with a matrix. That of `sfpi` is computed, and needs no file."""
    return device == "sfpi" or bool(DEVICES[device].bundles)
