from dataclasses import replace

import pytest

from ttacope_core.synthesis.demo import demo_clip


@pytest.fixture(scope="session")
def desk():
    """A rendered frame with one object of each category."""
    ((frame, _),) = demo_clip(1)
    return replace(frame, instances=None, world_from_camera=None)
