from .instrument import read_instrument as read_instrument
from .measurements import read_measurements as read_measurements
from .options import Options as Options
from .spectra import read_spectra as read_spectra
from .writers import write_result as write_result
