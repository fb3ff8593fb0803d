from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ttacope_core import ObjectPose
from ttacope_core.manipulation.planning_scene import PlanningScene
from ttacope_core.manipulation.search import Query

CAN = ObjectPose("can", np.zeros(3), np.array([0, 0, 0, 1.0]), np.array([0.07, 0.07, 0.12]))
CAN = replace(CAN, symmetry="continuous", name="can_1", stable=True)


def at(x, spin=0, **fields):
    turn = Rotation.from_euler("z", spin, degrees=True).as_quat()
    return replace(CAN, position=np.array([x, 0, 0]), orientation=turn, **fields)


@pytest.fixture
def tell():
    scene = PlanningScene()

    def tell(*objects, **attached):
        changes = scene.changes(objects, attached, 0.005)
        scene.record(changes, attached)
        return " ".join(f"{change.operation} {change.item.name}" for change in changes)

    return tell


def test_an_object_is_added_once_stable_and_then_only_real_changes_are_sent(tell):
    assert tell(at(0, stable=False)) == ""
    assert tell(at(0)) == "add can_1"
    assert tell(at(0.004, spin=70)) == ""
    assert tell(at(0.008)) == "move can_1"
    assert tell(at(0.02, stable=False)) == ""
    assert tell(at(0.008, size=CAN.size * 1.2)) == "add can_1"
    assert tell(at(0.1, stable=False)) == "remove can_1"
    assert tell(at(0.2)) == "add can_1"
    assert tell() == "remove can_1"
    assert tell() == ""


def test_a_box_that_turns_is_moved_unless_by_half_a_turn(tell):
    assert tell(at(0, symmetry="half_turn")) == "add can_1"
    assert tell(at(0, spin=180, symmetry="half_turn")) == ""
    assert tell(at(0, spin=20, symmetry="half_turn")) == "move can_1"


def test_an_attached_object_is_left_alone_under_any_name_until_it_is_seen_again(tell):
    in_hand = np.array([0.3, 0, 0.01])
    tell(at(0))
    assert tell(at(0.3), can_1=None) == ""
    assert tell(at(0.3, name="can_2"), at(0.6, name="can_3"), can_1=in_hand) == "add can_3"
    assert tell(at(0, seen=False)) == "remove can_3"
    assert tell(at(0)) == "add can_1"


def test_a_search_takes_the_nearest_that_qualifies_and_explains_the_rest():
    objects = [
        at(0.9, name="far"),
        at(0.4, name="good"),
        at(0.3, name="wide"),
        at(0.2, name="moving", stable=False),
        at(0.1, name="faint", score=0.4),
        at(0, name="mug_1", category="mug"),
    ]
    query, origin = Query(("CAN",), radius=0.5, min_score=0.5), np.zeros(3)
    assert query.nearest(objects, origin, lambda item: item.name != "wide")[0].name == "good"
    assert query.nearest(objects[:1] + objects[2:], origin, lambda item: False) == (
        None,
        "faint scores only 0.40; moving is not stable; wide has no grasp that fits the gripper; "
        "far is 0.90 m away, beyond the radius; also there: mug_1",
    )
