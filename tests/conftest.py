import os
from pathlib import Path

import pytest

# Tests run side by side, and results depend on the thread count.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["PRISMLESS_OFFLINE"] = "1"


@pytest.fixture(scope="session")
def data_dir():
    if "PRISMLESS_DATA" not in os.environ:
        pytest.skip("needs the measured data: set PRISMLESS_DATA")
    return Path(os.environ["PRISMLESS_DATA"])
