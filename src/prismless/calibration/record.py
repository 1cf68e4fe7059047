"""What a calibration did, as it is kept with the instrument and told to the user."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from prismless.errors import InputError, validating
from prismless.instruments.instrument import Instrument

Fit = Literal["auto", "response", "matrix", "blend"]
Shifted = Literal["auto", "matrix", "references"]
# Scales that spread more than this are no fluctuation: such a device does not measure brightness at all.
_ARBITRARY = 0.3
_WORDING = {
    "scale": "scale x {:.4g}",
    "shift": "shift {:.2f} nm",
    "gain": "gains {:.1%}",
    "channel_shift": "each channel's own shift {:.2f} nm",
    "width": "widths {:.1%}",
    "leak": "stray light {:+.1%}",
    "curve": "response curve {:+.1%} at the highest count",
    "baseline": "a baseline of {:.3g} in the references",
    "dark": "dark levels {:.1%} of a reading",
    "tilt": "tilt {:.1f} degrees",
    "thickness": "thicknesses {:.2f} nm",
    "gap": "gap {:.0f} nm",
    "gap_shape": "shape of the scan {:.0f} nm",
    "bow": "bow {:+.0f} nm",
    "background": "background {:+.1%}",
    "emission": "emission {:+.1%}",
    "sensitivity": "gain over bands {:.1%}",
    "entries": "free entries {:.1%}",
}


class Settings(BaseModel):
    """How a calibration is made."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    fit: Fit = "auto"
    blend: Annotated[float, Field(ge=0, le=1)] | None = None
    smoothness: tuple[NonNegativeFloat, PositiveFloat] | None = None
    anchored: bool | None = None
    steps: PositiveInt | None = None
    geometry: bool = True
    shifted: Shifted = "auto"

    @classmethod
    def checked(cls, options: dict[str, Any]) -> "Settings":
        if isinstance(one := options.get("smoothness"), int | float):
            options = options | {"smoothness": (one, one)}
        with validating("calibrate: "):
            settings = cls(**options)
        if settings.blend is not None and settings.fit in ("response", "matrix"):
            raise InputError(f"calibrate: blend has no meaning with fit={settings.fit!r}")
        if settings.steps and (settings.anchored or settings.fit not in ("matrix", "blend")):
            raise InputError("calibrate: steps needs fit='matrix' or 'blend', and is never anchored")
        if settings.fit == "auto" and (settings.blend, settings.smoothness, settings.anchored) != (None,) * 3:
            return settings.but(fit="blend")
        return settings

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Record(Settings):
    """The settings as they were chosen, and what was found."""

    moved: dict[str, float] = {}
    """How far each correction moved: a signed value, or the root mean square of several."""
    error_before: float | None = None
    error_after: float | None = None
    """The relative error of predicted readings: of held-out groups, unless there is only one."""
    groups: int | None = None
    """How many groups of pairs there were."""
    scales: float | None = None
    """The spread of the pairs' own scales, if they have them."""
    reference_shift: float | None = None
    undetermined: list[str] = []
    channels: dict[str, list[float]] = {}
    """For each channel: its "gain", "shift", "width" and "dark", and its residuals "before" and "after"."""

    @classmethod
    def of(cls, instrument: Instrument) -> "Record":
        if instrument.calibration is None:
            raise InputError("the instrument is not the result of calibrate")
        return cls.model_validate_json(instrument.calibration)

    def stamped(self, calibrated: Instrument, given: Instrument | None) -> Instrument:
        """`calibrated` with this record, and with what tells the matrix that it came from."""
        origin = None if given is None else given.fingerprint
        return calibrated.replace(calibration=self.model_dump_json(), origin=origin)

    @property
    def unit_error(self) -> float:
        """The relative standard error of the unit, where the median of the pairs' own scales has set it."""
        if not self.scales or not self.groups or self.scales >= _ARBITRARY:
            return 0.0
        return self.scales * float(np.sqrt(np.pi / 2 / self.groups))

    def __str__(self) -> str:
        if self.groups is None:
            return f"calibrated with fit={self.fit!r} by an earlier release, which kept no report"
        moved = [text.format(self.moved[name]) for name, text in _WORDING.items() if name in self.moved]
        moved = [text for text in moved if " 0.0%" not in text] or moved
        if self.error_before is None and "entries" in self.moved:
            moved = ["every entry, from the pairs alone", *moved[:-1]]
        lines = [
            f"fitted: {', '.join(moved)}" if moved else "no gain could be shown, so the matrix is as given"
        ]
        if self.error_after is not None:
            where = (
                f"{self.groups} held-out groups" if self.groups != 1 else "the one spectrum that was fitted"
            )
            before = "" if self.error_before is None or not moved else f"{self.error_before:.2%} before, "
            lines.append(f"error on {where}: {before}{self.error_after:.2%}{' after' * bool(before)}")
        if self.scales is not None:
            spread = (
                f"{self.scales:.1%}" if self.scales < _ARBITRARY else f"a factor of {np.exp(self.scales):.2g}"
            )
            lines.append(f"pairs have their own scales, which vary by {spread}")
        if self.reference_shift is not None:
            way = "long" if self.reference_shift > 0 else "short"
            lines.append(f"the references' wavelengths were {abs(self.reference_shift):.2f} nm too {way}")
        return "\n".join([*lines, *(f"not determined: {text}" for text in self.undetermined)])


def describe(instrument: Instrument) -> str:
    """Say which corrections a calibration fitted, how far they moved, and what that gained.

    Parameters
    ----------
    instrument : Instrument
        A result of `calibrate`, or the instrument of a model that was fitted on pairs.

    Returns
    -------
    str
    """
    return str(Record.of(instrument))
