import prismless.calibration

from . import scenarios as scenarios
from .devices.fabry_perot import sfpi as sfpi
from .devices.filter_array import thin_film as thin_film
from .devices.physical import device_of as device_of
from .filter_design.optimise import design as design
from .filter_design.optimise import layer_table as layer_table
from .instrument import Instrument as Instrument
from .scenarios import Scenario as Scenario

calibrate = prismless.calibration.calibrate
combine = prismless.calibration.combine
describe = prismless.calibration.describe
from_scan = prismless.calibration.from_scan
held_out_readings = prismless.calibration.held_out_readings
