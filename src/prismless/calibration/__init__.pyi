from .interface import calibrate as calibrate
from .interface import held_out_readings as held_out_readings
from .record import describe as describe
from .repeats import combine as combine
from .scan import from_scan as from_scan
