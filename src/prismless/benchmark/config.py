"""The config file's models. Every key and name is checked before any job runs."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    model_validator,
)

from prismless.benchmark.results import CONTROLS
from prismless.datasets.catalog import CATALOG, DEVICES, SCENES
from prismless.errors import InputError, unknown_name, validating
from prismless.files.options import Options
from prismless.instruments.instrument import BUILT_IN
from prismless.instruments.scenarios import Scenario
from prismless.methods import registry

NO_MATRIX = "none"
INSTRUMENTS = tuple(dict.fromkeys((*BUILT_IN, *DEVICES, NO_MATRIX)))
_SPATIAL = ("per_pixel", "gaussian", "nlm", "bilinear", "ppid")
NAME = "[A-Za-z0-9][A-Za-z0-9_.-]*"


def _known(kind: str, names: Iterable[str], valid: Iterable[str]) -> None:
    choices = list(valid)
    for name in names:
        if name not in choices:
            raise unknown_name(kind, str(name), choices)


def _with_keys(valid: Iterable[str]) -> BeforeValidator:
    def check(value: Any) -> Any:
        _known("key", value if isinstance(value, Mapping) else (), valid)
        return value

    return BeforeValidator(check)


def _one_of(kind: str, *valid: str) -> BeforeValidator:
    def check(value: Any) -> Any:
        _known(kind, [value], valid)
        return value

    return BeforeValidator(check)


def _distinct(values: list[Any]) -> list[Any]:
    for value in values:
        if values.count(value) > 1:
            raise ValueError(f"{value} is listed twice")
    return values


def _existing(path: str, info: ValidationInfo, folders_too: bool = False) -> str:
    found = Path((info.context or {}).get("folder", ""), Path(path).expanduser()).absolute()
    if not (found.is_file() or (folders_too and found.is_dir())):
        raise ValueError(f"there is no file {found}")
    if {"{", "}"} & set(str(found)):
        raise ValueError(f"Snakemake takes braces in a path for a wildcard; rename {found}")
    return str(found)


def _file_or_folder(path: str, info: ValidationInfo) -> str:
    return _existing(path, info, folders_too=True)


def _located(method: str, info: ValidationInfo) -> str:
    return registry.located(method, (info.context or {}).get("folder", Path()))


Name = Annotated[str, Field(pattern=f"^{NAME}$")]
Names = Annotated[list[Name], AfterValidator(_distinct)]
Levels = Annotated[list[Annotated[float, Field(ge=-100)]], AfterValidator(_distinct), Field(min_length=1)]
File = Annotated[str, AfterValidator(_existing)]
Reading = Annotated[Options, _with_keys(Options.model_fields)]


class Section(BaseModel):
    """A part of a config. It refuses unknown keys, and names the nearest known one."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        ser_json_inf_nan="constants",
        use_attribute_docstrings=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _keys_are_known(cls, value: Any) -> Any:
        _known("key", value if isinstance(value, Mapping) else (), cls.model_fields)
        return {} if value is None else value


class Design(Section):
    """Layer thicknesses optimised for the training part of a named dataset."""

    dataset: Annotated[str, _one_of("dataset", *CATALOG)]
    """The named dataset whose training spectra the filters are designed for."""
    snr_db: float = 50.0
    """The noise level that they are designed for."""
    tolerance_nm: NonNegativeFloat = 0.0
    """The standard deviation of each layer's thickness that the design must bear."""
    steps: PositiveInt | None = None
    """The number of optimisation steps, in place of the usual one."""


class InstrumentSpec(Section):
    """An entry of `instruments`: a built-in instrument, a real device or a file."""

    kind: Annotated[str, _one_of("instrument", *INSTRUMENTS)] | None = None
    """A built-in instrument, a real device, or `none` for no matrix. By default the entry's own name."""
    filters: PositiveInt = 36
    """For `thin_film`: the number of filters."""
    rounds: NonNegativeInt | None = None
    """For `thin_film`: the rounds of the search for filters of low coherence."""
    design: Design | None = None
    """For `thin_film`: optimise the layers for a dataset, in place of that search."""
    path: File | None = None
    """A file with the response matrix, in place of a kind."""
    reading: Reading = Options()
    """The options for reading that file."""
    bands: str | None = None
    """Fewer bands than the response has, as in `--bands`. Put it in quotes."""
    mosaic: str | None = None
    """The tile of a mosaic camera, as in `--mosaic`. It counts for datasets with `scenes`."""

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        if self.path and self.kind:
            raise ValueError("give a path or a kind, not both")
        return self


class Calibration(Section):
    """How each fold's real pairs calibrate the instrument."""

    fit: Annotated[str, _one_of("calibration", "auto", "response", "matrix", "blend", "none")] = "auto"
    """What is fitted, as in `prismless.calibrate`. `none` keeps the given matrix."""
    blend: Annotated[float, Field(ge=0, le=1)] | None = None
    """As in `prismless.calibrate`."""
    smoothness: NonNegativeFloat | None = None
    """As in `prismless.calibrate`."""


class DatasetSpec(Section):
    """An entry of `datasets`: a named dataset or a file, and how it is split and scored."""

    kind: Annotated[str, _one_of("dataset", *CATALOG)] | None = None
    """A named dataset. By default the entry's own name."""
    count: PositiveInt | None = None
    """How many spectra to generate, or the most to take from a library."""
    folds: PositiveInt = 1
    """The number of folds by group, in which each spectrum is tested once. With 1, a sixth is tested."""
    optional: bool = False
    """Whether a missing data file skips the dataset's cases, where it would fail them."""
    path: File | None = None
    """A file of spectra, in place of a kind."""
    reading: Reading = Options()
    """The options for reading that file."""
    measurements: File | None = None
    """A file with real readings of those spectra."""
    measurements_reading: Reading = Options()
    """The options for reading that file."""
    scored_range: tuple[float, float] | None = None
    """The limits between which errors count, in the axis' units. By default, where the instrument sees."""
    calibration: Calibration = Field(default_factory=Calibration)
    """How real pairs calibrate the instrument."""
    without: dict[Name, list[str]] = {}
    """For each label, patterns of groups. The dataset is then also scored without those groups."""
    examples: bool = True
    """Whether methods may learn from the spectra that are not tested. If not, they get the matrix alone."""
    keep_groups: bool = False
    """Whether the single split of `folds: 1` keeps each group whole."""
    scale: Annotated[str, _one_of("scale", "fixed", "free")] | None = None
    """`free` fits one factor to each answer before it is scored, for readings of unknown scale."""
    readings_per_unit: PositiveFloat = 1.0
    """Real readings are divided by this, to bring them to the units of the matrix."""
    scenes: list[Annotated[str, _one_of("scene", *SCENES)]] = []
    """Named scenes. Their pixels are the test spectra, and all of the dataset's own are examples."""
    side: Annotated[int, Field(ge=16)] = 96
    """The side of the square, in pixels, that is taken from the middle of each scene."""

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        if self.path and self.kind:
            raise ValueError("give a path or a kind, not both")
        if self.measurements and not self.path:
            raise ValueError("measurements need the path of their spectra")
        if self.scenes and (self.folds > 1 or self.measurements or self.without or not self.examples):
            raise ValueError("scenes go with plain examples: no folds, measurements or `without`")
        return self


class Resolution(Section):
    """Pairs of Gaussian lines. Spacings and the width (FWHM) are counted in bands."""

    spacings: Annotated[list[PositiveFloat], Field(min_length=1)] = [4, 5, 6, 8, 10, 13, 16, 20, 26, 32]
    """The distances between the two lines of a pair."""
    width: PositiveFloat = 3.0
    """Each line's full width at half maximum."""
    places: PositiveInt = 8
    """The number of places along the axis at which each pair is tried."""
    methods: Names | None = None
    """The methods that take part. All by default."""


class Shared(Section):
    """What a case takes from the top level unless it gives its own."""

    methods: Names = []
    """The methods to run, by name."""
    settings: dict[Name, dict[str, Any]] = {}
    """Settings for each method. One that is given is not tuned. A case's settings are merged in."""
    snr_db: Levels = [math.inf]
    """The noise levels, in dB. Real readings get no added noise."""
    scenario_snr_db: Levels = [50.0]
    """The noise levels in scenarios and on the datasets of `test_on`."""
    scenario_methods: Names | None = None
    """The methods that run in scenarios. All by default."""
    state_noise: bool = True
    """Whether methods are told the noise level, and tuned for it."""
    read_by: Name | None = None
    """The scenario that makes the nominal readings."""
    max_validation: PositiveInt = 192
    """The most pairs of spectrum and reading for one tuning."""
    max_test: PositiveInt | None = None
    """The most test spectra, taken at even steps. All by default."""
    max_scenario_test: PositiveInt | None = None
    """The most test spectra in a scenario."""


class CaseSpec(Shared):
    """An entry of `cases`: instruments and datasets, which are run in every pairing."""

    instruments: Annotated[Names, Field(min_length=1)]
    """Entries of `instruments`, or built-in names."""
    datasets: Annotated[Names, Field(min_length=1)]
    """Entries of `datasets`, or named datasets."""
    scenarios: Names = []
    """Entries of `scenarios`. In each, methods keep the model of the nominal instrument."""
    test_on: Names = []
    """Other datasets on which the same models are tested."""
    resolution: Resolution | None = None
    """A study of how close two lines can be and still be told apart."""
    supplied: dict[Name, Annotated[str, AfterValidator(_file_or_folder)]] = {}
    """Answers that were made elsewhere: a folder or a file under each method's name."""
    inspect: bool = False
    """Whether the report draws the matrix and what the methods have learned."""


class Config(Shared):
    """The top level of a config file."""

    name: Name
    """Results go to `results/NAME/`. By default the file's name."""
    smoke_test: bool = False
    """Marks a run that only tests the code, so that its report ranks nothing."""
    against: Name | None = None
    """A shipped reference, among whose scores this run's methods are ranked."""
    made_by: str | None = None
    """The command that wrote this config, which the report then shows."""
    version: PositiveInt = 1
    """Raised when the tasks change, so that old scores are not ranked with new ones."""
    error: Annotated[str, _one_of("error", "rmse", "relative_l2")] = "rmse"
    """What methods are ranked by: `rmse` or `relative_l2`."""
    seeds: Annotated[list[NonNegativeInt], AfterValidator(_distinct), Field(min_length=1)] = [0]
    """Each seed gives its own simulated matrix, split, noise and training."""
    device: Annotated[str, Field(pattern=r"^(cpu|cuda(:\d+)?)$")] = "cpu"
    """Where networks train: `cpu` or `cuda`."""
    snr_reference: Annotated[str, _one_of("snr_reference", "readings", "spectrum")] = "readings"
    """Whose mean square is divided by the noise variance: that of the `readings` or of the `spectrum`."""
    instruments: dict[Name, InstrumentSpec] = {}
    """Instruments by name."""
    datasets: dict[Name, DatasetSpec] = {}
    """Datasets by name."""
    scenarios: dict[Name, Annotated[Scenario, _with_keys(Scenario.model_fields)]] = {}
    """Faults and further noise by name, each with the fields of a `Scenario`."""
    variants: dict[Name, Annotated[str, AfterValidator(_located)]] = {}
    """Further names for methods: each maps to a method, `module:Class` or `file.py:Class`."""
    spatial: dict[Name, Annotated[str, _one_of("baseline", *_SPATIAL)]] = {}
    """For methods on scenes: `per_pixel`, or a baseline to use in place of `reconstruct_image`."""
    pairs: list[tuple[Name, Name]] = []
    """Pairs of methods whose paired difference gets a table."""
    cases: Annotated[list[CaseSpec], Field(min_length=1)]
    """What is run."""

    def instrument(self, name: str) -> InstrumentSpec:
        spec = self.instruments.get(name) or InstrumentSpec()
        return spec if spec.kind or spec.path else spec.model_copy(update={"kind": name})

    def dataset(self, name: str) -> DatasetSpec:
        spec = self.datasets.get(name) or DatasetSpec()
        return spec if spec.kind or spec.path else spec.model_copy(update={"kind": name})

    def method(self, name: str) -> str:
        """The registry's name for a method or a variant. A class in a user's module is imported."""
        return registry.resolve(self.variants.get(name, name))

    def completed(self, case: CaseSpec) -> CaseSpec:
        """The case with what it inherits. Settings are merged one by one."""
        inherited = {key: getattr(self, key) for key in Shared.model_fields.keys() - case.model_fields_set}
        settings = {
            name: self.settings.get(name, {}) | case.settings.get(name, {})
            for name in self.settings | case.settings
        }
        return case.model_copy(update=inherited | {"settings": settings})

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        if self.name == "reference":
            raise ValueError("results/reference/ holds the committed results; choose another name")
        if reserved := self.scenarios.keys() & {"nominal", "two_lines"}:
            raise ValueError(f"the scenario name {reserved.pop()!r} is taken")
        for name in self.instruments:
            self._check_instrument(name)
        for name, spec in self.datasets.items():
            _known("dataset", [] if spec.kind or spec.path else [name], CATALOG)
        built_in = registry.names()
        _known("method", [method for method in self.variants.values() if ":" not in method], built_in)
        methods = [*built_in, *self.variants]
        supplied = [name for case in self.cases for name in case.supplied]
        if taken := set(CONTROLS) & {*self.variants, *supplied}:
            raise ValueError(f"{taken.pop()} is the name of a control")
        _known(
            "method",
            [*self.methods, *self.spatial, *(name for pair in self.pairs for name in pair)],
            methods + supplied,
        )
        for case in map(self.completed, self.cases):
            self._check_case(case, methods)
        cases = [f"{i} with {d}" for case in self.cases for i in case.instruments for d in case.datasets]
        _distinct(cases)
        return self

    def _check_instrument(self, name: str) -> None:
        spec = self.instrument(name)
        _known("instrument", [spec.kind] if spec.kind else [], INSTRUMENTS)
        if spec.kind != "thin_film" and (keys := spec.model_fields_set & {"filters", "rounds", "design"}):
            raise ValueError(f"instrument {name}: {keys.pop()} is for thin_film only")
        if spec.design and self.dataset(spec.design.dataset).folds > 1:
            raise ValueError(f"instrument {name}: its dataset needs `folds: 1`, or it would see test spectra")

    def _check_case(self, case: CaseSpec, methods: list[str]) -> None:
        _known("instrument", case.instruments, {*INSTRUMENTS, *self.instruments})
        _known("dataset", case.datasets + case.test_on, {*CATALOG, *self.datasets})
        _known("scenario", [*case.scenarios, *filter(None, [case.read_by])], self.scenarios)
        subsets = (case.scenario_methods or []) + ((case.resolution and case.resolution.methods) or [])
        _known("method", [*case.methods, *case.settings, *subsets], methods)
        for name, settings in case.settings.items():
            registry.create(self.method(name), **settings)
        for name in case.methods:
            self.method(name)
        if not _distinct([*case.methods, *case.supplied]):
            raise ValueError(f"the case of {case.instruments[0]} with {case.datasets[0]} has no methods")
        studies = case.scenarios or case.test_on or case.resolution or case.read_by or case.max_test
        if studies and any(self.dataset(name).scenes for name in case.datasets):
            raise ValueError("scenes are tested whole and as they are: no scenarios, test_on or max_test")
        several = len(case.instruments) * len(case.datasets) * len(self.seeds) > 1
        if several and any(Path(path).is_file() for path in case.supplied.values()):
            raise ValueError(
                "a supplied file answers one instrument, dataset and seed; for more, supply a folder with a "
                "file for each fold of prismless.Benchmark"
            )


def parse_config(values: Any, source: Path | None = None) -> Config:
    """The checked config. `source` is its file, from whose folder relative paths count."""
    if not isinstance(values, Mapping):
        raise InputError(f"{source}: a config is a mapping of keys to values")
    named = {"name": source.stem if source else "benchmark", **values}
    with validating(f"{source or 'config'}: "):
        return Config.model_validate(named, context={"folder": source.parent if source else Path()})
