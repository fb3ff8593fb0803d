import numpy as np
import pytest
from rig import SECOND, documented_example, messages, poses


def test_the_refiner_is_turned_on_live_and_finds_what_has_jumped(rig, labelled_clip):
    example = {}
    exec(documented_example("instances_message"), example)
    rig.start({"input.instances": True, "tracking.carry": 0}).ready()

    def can_in(index):
        return next(o for o in labelled_clip[index][1] if o.category == "can")

    def ask(index, stamp, is_masked):
        frame, can = labelled_clip[index][0], can_in(index)
        color, depth, info = messages(frame, stamp)
        found = [(frame.instances.ids == can.id, "can", 1.0)] if is_masked else []
        rig.publish("instances", example["instances_message"](color, found))
        return rig.ask(color, depth, info)

    def after_one_sighting():
        stamp = rig.fresh_stamp()
        assert [o.seen for o in ask(1, stamp, True).objects] == [True]
        return ask(3, stamp + SECOND // 10, False)

    assert not after_one_sighting().objects
    assert rig.set({"refinement.enabled": True}).successful
    answer = after_one_sighting()
    assert [(o.category, o.seen) for o in answer.objects] == [("can", False)]
    assert np.linalg.norm(can_in(3).position - can_in(1).position) > 0.08
    assert poses(answer)[0, :3, 3] == pytest.approx(can_in(3).position, abs=0.01)
