import itertools

import pytest

from ttacope_core import Config, Pipeline
from ttacope_core.synthesis.clips import render_clip
from ttacope_core.synthesis.shapes.catalogue import TARGETS


@pytest.fixture(scope="session")
def clip():
    """Frames of a can and a bowl with their masks, a tenth of a second apart, and their labels."""
    targets = [kind for kind in TARGETS if kind.name in ("can", "bowl")]
    rendered = render_clip(1, 60, objects=2, clutter=0, size=(192, 256), targets=targets)
    return list(itertools.islice(rendered, 0, None, 3))


@pytest.fixture(scope="session")
def frames(clip):
    return [frame for frame, _ in clip]


@pytest.fixture
def pipeline():
    """Makes CPU pipelines that take a step on every frame, and closes them afterwards."""
    made = []

    def make(settings=(), background=False):
        eager = {"device": "cpu", "adaptation.interval": 1, "adaptation.max_duty": 1}
        made.append(Pipeline(Config().updated(eager | dict(settings)), background=background))
        return made[-1]

    yield make
    for one in made:
        one.close()


@pytest.fixture(scope="session")
def poses():
    """Gives a pipeline a frame, and returns all that it says of the poses, for exact comparison."""
    return lambda pipeline, frame: [
        [found.category, *found.position, *found.orientation, *found.size, found.score]
        for found in pipeline.process(frame)
    ]
