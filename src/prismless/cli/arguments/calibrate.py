"""The arguments of `calibrate`."""

from prismless.cli.calibration_options import Evidence, Scan
from prismless.cli.options import Output, Plot, Reading, Response, with_groups


@with_groups
def calibrate(
    output: Output,
    instrument: Response,
    evidence: Evidence,
    steps: Scan,
    plot: Plot = None,
    *,
    reading: Reading,
) -> None:
    """Build a matrix from a scan or pairs, or repair a given one.

    prismless calibrate --scan scan --power power.csv --dark dark.csv --linewidth 4 -o device.nc

    prismless calibrate --response device.nc --spectra lamp.csv --measurements seen.csv -o repaired.nc
    """
    from prismless.cli.commands.calibrate import run

    run(output, plot, instrument, evidence, steps, reading)
