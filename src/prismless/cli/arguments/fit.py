"""The arguments of `fit`."""

from prismless.cli.options import Fitting, Output, Reading, Response, with_groups


@with_groups
def fit(output: Output, instrument: Response, fitting: Fitting, reading: Reading) -> None:
    """Fit a method to an instrument once, and save the model.

    prismless fit --response response.csv --spectra library.csv -o model.nc
    """
    from prismless.cli.commands.fit import run

    run(output, instrument, fitting, reading)
