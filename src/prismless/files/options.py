"""What a user can say about a file that the file does not say itself."""

import codecs
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, NonNegativeInt, field_validator

_ROLE_WORDS = {
    "dark": ("dark",),
    "background": ("background", "bg"),
    "reference": ("reference", "white"),
}


class Options(BaseModel):
    """How to read one file. Each field is the command-line option of the same name."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        coerce_numbers_to_str=True,
        defer_build=True,
        use_attribute_docstrings=True,
    )

    axis: str | None = None
    """The bands of a file that has none: START:STOP, START:STOP:COUNT, a file or a variable."""
    unit: str | None = None
    """nm, um, m, cm-1 or um-1, for an axis that states none."""
    quantity: Literal["density", "ratio"] | None = None
    """Whether spectra take the Jacobian between nm and cm-1 (density) or not (ratio)."""
    band_widths: Literal["included", "multiply"] | None = None
    """Whether a response on an uneven grid has them included, or is to be multiplied by them."""
    exposure: str | None = None
    """The settings that readings are divided by, separated by commas; or `none`."""
    column: str | None = None
    """Names, numbers from 1 or ranges such as 2-37, separated by commas."""
    sheet: str | None = None
    """A workbook's sheet, by name or by number from 1."""
    variable: str | None = None
    """The array in a netCDF, HDF5, .npz or .mat file, or the table in a JSON file."""
    layout: Literal["rows", "columns"] | None = None
    """Whether each spectrum, reading or channel's response is a row or a column."""
    header: bool | None = None
    """Whether the first row of numbers is labels rather than data."""
    labels: bool | None = None
    """Whether the first column of numbers is labels rather than data."""
    skip: NonNegativeInt = 0
    """Lines to ignore at the top."""
    missing: FiniteFloat | None = None
    """The value of the missing cells in a table of spectra or responses."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark, where a number such as 1,234 leaves it open."""
    encoding: str | None = None
    """A code page such as cp932."""
    ignore_labels: bool = False
    """Match the channels of readings by position, whatever their labels."""
    # What the command line calls this file, so that messages can spell out the option.
    role: str | None = Field(default=None, exclude=True)
    # `unit` was given for several files, so one that states its own does not contradict it.
    unit_is_shared: bool = Field(default=False, exclude=True)
    is_one_of_several: bool = Field(default=False, exclude=True)

    @field_validator("encoding")
    @classmethod
    def _python_name(cls, name: str | None) -> str | None:
        try:
            return name and codecs.lookup(name).name.removesuffix("-sig")
        except LookupError:
            raise ValueError("no such encoding") from None

    @property
    def exposure_names(self) -> list[str]:
        """The settings that the user asks to divide by, without those whose value the option gives."""
        parts = [] if self.exposure in (None, "none") else str(self.exposure).split(",")
        return [name.strip() for name in parts if "=" not in name]

    def is_role(self, name: str) -> bool:
        """Whether an array or a sheet is named for this file's role, as `dark_frames` is for `--dark`."""
        words = _ROLE_WORDS.get(self.role or "", ())
        return name.lower() == self.role or name.lower().startswith(words)

    def flag(self, name: str, *values: str) -> str:
        """The option as it is typed, once for each of `values`."""
        prefix = f"{self.role}=" if self.role else ""
        return " or ".join(f"--{name.replace('_', '-')} {prefix}{value}" for value in values)


DEFAULTS = Options()
