"""`prismless inspect`."""

from pathlib import Path

from prismless.analysis.datasheet import SNR_LEVELS_DB, datasheet
from prismless.cli import tables
from prismless.cli.inputs import Inputs
from prismless.cli.options import Reading, Response
from prismless.cli.outputs import check_files, save_plot
from prismless.report.datasheet import describe, draw


def run(
    device: Response, snr_db: list[float] | None, output: Path | None, plot: Path | None, reading: Reading
) -> None:
    check_files(output, (".csv",), plot, [device.response], reading)
    sheet = datasheet(Inputs(reading, "response").instrument(device), snr_db or SNR_LEVELS_DB)
    print(describe(sheet))
    if output is not None:
        tables.save(sheet.performance.reset_index(), output)
    title = ", ".join(Path(name).name for name in (device.response or [])[:3])
    save_plot(plot, lambda plots: draw(sheet, title))
