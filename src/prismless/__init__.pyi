from . import datasets as datasets
from . import files as files
from . import instruments as instruments
from . import methods as methods
from . import solvers as solvers
from .analysis.colour.colorimetry import colorimetry as colorimetry
from .analysis.datasheet import datasheet as datasheet
from .analysis.evaluation import evaluate as evaluate
from .benchmark.suite import Benchmark as Benchmark
from .calibration.interface import calibrate as calibrate
from .errors import InputError as InputError
from .errors import InputWarning as InputWarning
from .instruments.instrument import Instrument as Instrument
from .instruments.sensor import Sensor as Sensor
from .model.export.formats import export as export
from .model.fitting import fit as fit
from .model.model import Model as Model
from .model.model import load as load

__version__: str
