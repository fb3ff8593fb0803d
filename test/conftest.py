import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real test frames, which is not part of the repository."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("TTACOPE_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip("no real test data: set TTACOPE_TEST_DATA")
    return folder
