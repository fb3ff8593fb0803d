from itertools import islice

import pytest

from ttacope_core.synthesis.demo import demo_clip


@pytest.fixture(scope="session")
def desk_clip():
    """The first frames of the demo, with their masks, camera poses and labels."""
    return list(islice(demo_clip(), 5))
