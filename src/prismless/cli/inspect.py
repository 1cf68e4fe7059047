"""`prismless inspect`."""

from pathlib import Path
from typing import Annotated

import typer

from prismless.cli.options import Offset, Plot, Reading, Response, Table, option, with_groups
from prismless.cli.output import check_files, save_plot, save_table


@with_groups
def inspect(
    response: Annotated[
        list[str],
        typer.Argument(metavar="RESPONSE", help="A response matrix, a model, or a device's name."),
    ],
    output: Table = None,
    plot: Plot = None,
    snr_db: Annotated[
        list[float] | None,
        option("A signal-to-noise ratio to report on.", metavar="DB", show_default="20, 30, 40, 50 and 60"),
    ] = None,
    offset: Offset = False,
    *,
    reading: Reading,
) -> None:
    """Print an instrument's range, channels and resolution.

    prismless inspect response.csv --plot datasheet.png
    """
    from prismless.analysis.datasheet import SNR_LEVELS_DB, datasheet
    from prismless.cli.inputs import Inputs
    from prismless.report.datasheet import describe, draw

    check_files(output, (".csv",), plot, [response], reading.axis)
    instrument = Inputs(reading, "response").instrument(Response(response, offset))
    assert instrument is not None
    sheet = datasheet(instrument, snr_db or SNR_LEVELS_DB)
    print(describe(sheet))
    if output is not None:
        save_table(sheet.performance.reset_index(), output)
    save_plot(plot, lambda plots: draw(sheet, ", ".join(Path(name).name for name in response[:3])))
