import os
from pathlib import Path

import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real images, weights and reference values that docs/development.md describes."""
    folder = os.environ.get("TOWERLINE_TEST_DATA")
    if not folder:
        pytest.skip("needs real data: set TOWERLINE_TEST_DATA")
    return Path(folder).resolve()
