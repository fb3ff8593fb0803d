import itertools

import pytest
from rig import SECOND, messages, poses

from ttacope_core import Config, Pipeline


def test_the_node_runs_and_adapts_the_papers_network(rig, frame, paper_weights):
    settings = {"weights.pose": str(paper_weights), "filter.max_objects": 1}
    with Pipeline(Config().updated({**settings, "adaptation.enabled": False})) as pipeline:
        (offline,) = pipeline.process(frame)
    node = rig.start({**settings, "adaptation.interval": 1}).ready()
    assert poses(node.see(frame))[0] == pytest.approx(offline.camera_from_object, abs=1e-3)

    stamps = itertools.count(node.fresh_stamp(), SECOND // 10)
    with node.having({"adaptation.enabled": True}):
        status = node.status(
            lambda status: int(status["steps"]) > 0,
            meanwhile=lambda: node.send(*messages(frame, next(stamps))),
        )
    assert status["rejected_steps"] == "0"
