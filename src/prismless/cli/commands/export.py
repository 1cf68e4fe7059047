"""`prismless export`."""

from pathlib import Path

from prismless.cli.inputs import Inputs, check_pair_options
from prismless.cli.options import Reading
from prismless.cli.outputs import check_files
from prismless.cli.terminal import note, progress_bars
from prismless.model.export.c_header import c_name
from prismless.model.export.formats import ENDINGS, export
from prismless.model.model import load


def run(
    path: Path,
    output: Path,
    spectra: list[str] | None,
    measurements: list[str] | None,
    snr_db: float | None,
    reading: Reading,
) -> None:
    check_files(output, ENDINGS, None, [path, spectra, measurements], reading)
    check_pair_options(spectra, measurements)
    model = load(path)
    library = Inputs(reading, "spectra").library(spectra, model.instrument, measurements) if spectra else None
    with progress_bars() as progress:
        readings = None if library is None else library.get("measurement")
        linear = export(model, output, library, readings, snr_db, progress=progress)
    if (cost := linear.approximation) is None:
        print(f"{model.name} is one matrix, so the export adds no error")
    else:
        print(
            f"{model.name} is not one matrix, so this is the closest one on {cost.examples} at "
            f"{cost.snr_db:.0f} dB. It differs from the model by {cost.distance:.2%}.\n"
            f"mean relative error: {cost.map_error:.2%} against the model's {cost.model_error:.2%}, "
            f"which adds {100 * (cost.map_error - cost.model_error):.2f} points"
        )
    bands, channels = linear.matrix.shape
    call = f", as {c_name(output)}_reconstruct(readings, spectrum)" if output.suffix.lower() == ".h" else ""
    note(f"wrote {output}: {channels} channels to {bands} bands{call}")
