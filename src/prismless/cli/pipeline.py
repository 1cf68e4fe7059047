"""From raw readings to spectra and their colour: the same steps for a file and for a stream."""

from dataclasses import dataclass
from functools import cached_property

import xarray as xr

from prismless.analysis.colour.colorimetry import Colorimeter
from prismless.analysis.datasheet import usable_range
from prismless.arrays.units import unit_attrs
from prismless.cli.options import Response
from prismless.cli.reconstruct_options import Raw, Results
from prismless.errors import InputError, warn
from prismless.files.exposure import dark_for
from prismless.files.file_checks import naming
from prismless.files.frames import dark_level, one_each
from prismless.files.sources import described
from prismless.methods.contract import Progress, no_progress
from prismless.model.corrections import reconstruct_raw
from prismless.model.model import Model

# The fifth from either end of so many draws bounds 95% of a posterior, on average.
_COLOUR_DRAWS = 200
_DRAWN_AT_ONCE = 2**23


@dataclass(frozen=True, eq=False)
class Pipeline:
    """frames: the readings of the device's --dark or --background. reference: those of --reference."""

    model: Model
    device: Response
    frames: xr.DataArray | None
    reference: xr.DataArray | None
    raw: Raw
    results: Results

    def __call__(self, readings: xr.DataArray, progress: Progress = no_progress) -> xr.Dataset:
        background, reference_background = None, None
        if self.frames is not None:
            with naming(described(self.device.dark or self.device.background or "")):
                background = (dark_level if self.device.dark else one_each)(self.frames, readings)
                if self.reference is not None and self.device.dark:
                    reference_background = dark_for(self.frames, self.reference)
        result = reconstruct_raw(
            self.model,
            readings,
            background=background,
            reference=self.reference,
            reference_background=reference_background,
            saturation=self.raw.saturation,
            noise_std=self.raw.noise_std,
            draws=self.draws,
            progress=progress,
        )
        if (units := self.results.spectrum_units) and self.reference is None:
            for name in {"spectrum", "lower", "upper", "draws"} & set(result):
                result[name].attrs = unit_attrs(units)
        if self.colorimeter is not None:
            result = result.assign(self.colorimeter.variables(result))
        return result if self.results.draws else result.drop_vars("draws", errors="ignore")

    def in_blocks(self, readings: xr.DataArray) -> xr.DataArray:
        """The readings, made lazy if all their draws at once would fill the memory."""
        rows = max(_DRAWN_AT_ONCE // (max(self.draws, 1) * self.model.instrument.bands), 1)
        if not self.draws or readings.size <= rows * readings.sizes["channel"]:
            return readings
        chunks = {}
        for name in readings.dims[-2::-1]:
            chunks[name] = min(rows, readings.sizes[name])
            rows //= chunks[name]
        return readings.chunk(chunks)

    @cached_property
    def draws(self) -> int:
        if self.results.draws or self.colorimeter is None or not self.colorimeter.quantities:
            return self.results.draws
        try:
            self.model.reconstruct_arrays(self.model.instrument.response.sum(axis=1), background=0, draws=1)
        except InputError:
            warn(f"{self.model.name} has no posterior to draw from, so the colour values have no intervals")
            return 0
        return _COLOUR_DRAWS

    @cached_property
    def colorimeter(self) -> Colorimeter | None:
        if not self.results.colour:
            return None
        instrument, usable = self.model.instrument, usable_range(self.model.instrument)
        units = self.results.spectrum_units or instrument.physics.attrs.get("spectrum_units")
        attrs = unit_attrs(units if self.reference is None else "ratio")
        meter = Colorimeter(instrument.axis, attrs.get("units"), "quantity" in attrs, usable)
        if meter.uncovered:
            warn(
                f"the device sees {usable[0]:g}-{usable[1]:g} {instrument.axis.units}, which does not cover "
                f"what these need (400-700 nm suffices), so they are left out: {', '.join(meter.uncovered)}"
            )
        return meter
