"""The arguments of `design`."""

from pathlib import Path
from typing import Annotated

from prismless.cli.options import Plot, Reading, Seed, option, paths, with_groups


@with_groups
def design(
    output: Annotated[
        Path,
        option("The instrument, as .nc. Its layer table goes beside it.", "--output", "-o", metavar="FILE"),
    ],
    spectra: Annotated[list[str], paths("What it will measure, or a dataset's name.")],
    filters: Annotated[
        str, option("How many filters. A list, such as 9,16,36, sweeps them.", metavar="N,...")
    ] = "36",
    bands: Annotated[
        str | None,
        option(
            "The instrument's bands in nm.",
            metavar="START:STOP:COUNT",
            show_default="the file's, else 500:849:350",
        ),
    ] = None,
    snr_db: Annotated[float, option("Signal-to-noise ratio of the readings.", metavar="DB")] = 50.0,
    tolerance_nm: Annotated[
        float, option("Standard deviation of each layer's thickness.", min=0, metavar="NM")
    ] = 0.0,
    steps: Annotated[int | None, option("Gradient steps.", min=1, metavar="N")] = None,
    seed: Seed = 0,
    plot: Plot = None,
    *,
    reading: Reading,
) -> None:
    """Optimise a thin-film filter array for a library.

    prismless design --spectra library.csv --filters 36 --tolerance-nm 1 -o array.nc

    Several numbers of filters give array_9.nc and so on, and array_sweep.csv. That has the RMSE of wiener
    on a held-out sixth of the library, over eight simulated builds within the tolerance, for the designed
    array and for one from the low-coherence search.
    """
    from prismless.cli.commands.design import run

    settings = {"snr_db": snr_db, "tolerance_nm": tolerance_nm, "seed": seed} | (
        {"steps": steps} if steps else {}
    )
    run(output, plot, spectra, filters, bands, settings, reading)
