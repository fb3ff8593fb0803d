from itertools import islice

import pytest

from ttacope_core import Config, Pipeline
from ttacope_core.synthesis.demo import demo_clip


@pytest.fixture(scope="session")
def desk_clip():
    """The first frames of the demo, with their masks, camera poses and labels."""
    return list(islice(demo_clip(), 5))


@pytest.fixture(scope="session")
def shared_pipeline():
    with Pipeline(Config().updated({"adaptation.enabled": False})) as pipeline:
        yield pipeline


@pytest.fixture
def pipeline(shared_pipeline):
    shared_pipeline.forget_tracks()
    return shared_pipeline
