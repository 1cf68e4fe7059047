from .instrument import Instrument as Instrument
