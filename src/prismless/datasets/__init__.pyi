from . import catalog as catalog
from .download import MissingData as MissingData
from .loading import from_user as from_user
from .loading import load as load
from .splits import Split as Split
from .splits import split as split
