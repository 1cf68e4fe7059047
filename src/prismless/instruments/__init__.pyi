from . import scenarios as scenarios
from .fabry_perot import sfpi as sfpi
from .filter_array import thin_film as thin_film
from .instrument import Instrument as Instrument
from .scenarios import Scenario as Scenario
