"""Ids, names, categories, and what is published of objects that are out of sight."""

from dataclasses import replace

import numpy as np
import pytest
from scripted import CAN, HAND, MUG, Scene, at, camera_at, metres_apart

from ttacope_core.tracking.names import MAX_NAMES

IN_FRONT = at(HAND, 0, -0.25, 0.21)
AWAY = camera_at(pan=120)


def watched(things, frames=10, **settings):
    scene = Scene(**settings)
    for _ in range(frames):
        scene.last = scene.look(things)
    return scene


@pytest.mark.parametrize("odometry", [True, False])
def test_two_mugs_that_pass_each_other_do_not_swap(odometry):
    scene = Scene(odometry=odometry)
    for frame, x in enumerate(np.linspace(-0.3, 0.3, 21)):
        mugs = [at(replace(MUG, score=0.99), x, 0.06), at(MUG, -x, -0.06)]
        found = scene.look(mugs[:: -1 if frame % 2 else 1])
        assert [(one.name, one.position[1] > 0) for one in found] == [
            ("mug_1", True),
            ("mug_2", False),
        ]


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize("empty_frames", [0, 15])
def test_a_can_that_is_swapped_for_a_mug_gives_a_new_track(given, empty_frames):
    scene = watched([CAN], 30)
    for _ in range(empty_frames):
        assert scene.look([]) == []
    for _ in range(5):
        assert [(one.id, one.name) for one in scene.look([at(MUG)], given=given)] == [(2, "mug_1")]


def test_one_wrong_name_does_not_cost_the_track():
    scene = watched([CAN])
    (wrong,) = scene.look([CAN], sees=[replace(CAN, category="bottle")])
    assert not wrong.stable
    assert [one.name for _ in range(3) for one in scene.look([CAN])] == ["can_1"] * 3


def test_what_the_images_edge_leaves_of_a_bottle_does_not_become_a_can():
    bottle = replace(CAN, category="bottle")
    scene = watched([bottle])
    found = [one for _ in range(10) for one in scene.look([bottle], sees=[CAN], truncation=1)]
    assert {one.name for one in found} == {"bottle_1"}


def test_a_weak_detection_that_holds_becomes_a_track_and_a_ghost_is_never_stable():
    scene, faint = Scene(), replace(CAN, score=0.63)
    track = [scene.look([faint], detection=0.1) for _ in range(12)]
    assert track[0] == [] and [(one.id, one.stable) for one in track[-1]] == [(1, True)]
    scene = Scene()
    ghost = [scene.look([CAN], sees=None if frame == 0 else [None]) for frame in range(12)]
    assert [[one.stable for one in found] for found in ghost] == [[False]] + [[]] * 11


def test_without_poses_a_hidden_object_is_carried_then_withheld_and_keeps_its_id():
    scene = watched([MUG], odometry=False)
    (carried,) = scene.look([MUG, IN_FRONT], seconds=0.2)
    assert (carried.seen, carried.id, carried.last_seen) == (False, 1, scene.last[0].last_seen)
    assert metres_apart(carried, MUG) < 0.002 and not len(carried.points)
    assert np.trace(carried.covariance) > np.trace(scene.last[0].covariance)
    assert scene.look([MUG, IN_FRONT], seconds=1) == []
    assert scene.look([MUG])[0].id == 1


@pytest.mark.parametrize("camera", [camera_at(pan=3), camera_at(aside=0.03)])
def test_without_poses_a_missed_object_is_withheld_once_the_camera_moves(camera):
    assert watched([MUG], odometry=False).look([MUG, IN_FRONT], camera) == []


@pytest.mark.parametrize("odometry", [True, False])
def test_an_object_is_not_carried_where_the_camera_sees_that_it_has_gone(odometry):
    assert watched([MUG], odometry=odometry).look([]) == []


@pytest.mark.parametrize(("seconds", "drift"), [(3, 0), (600, 0.06)])
def test_objects_are_remembered_while_the_robot_is_away(seconds, drift):
    mugs = [at(MUG, -0.07), at(MUG, 0.07)]
    scene, error = watched(mugs), np.eye(4)
    for step in range(30):
        camera = camera_at(pan=120, aside=min(step, 29 - step) * 0.3)
        found = scene.look(mugs, camera, seconds=seconds / 30)
        assert [(one.seen, one.stable) for one in found] == [(False, True)] * 2
    error[0, 3] = drift
    for _ in range(3):  # they are in view for a moment before the segmenter finds them
        assert len(scene.look(mugs, told=error @ camera_at(), sees=[None, None])) == 2
    found = scene.look(mugs, told=error @ camera_at())
    before, after = (
        {(one.id, one.name, one.position[0] > 0) for one in x} for x in (scene.last, found)
    )
    assert before == after and all(one.seen for one in found)


def test_a_remembered_object_ends_when_its_place_is_seen_empty():
    scene = watched([MUG])
    assert len(scene.look([], AWAY, seconds=30)) == 1
    assert [scene.look([], seconds=1) for _ in range(4)] == [[]] * 4
    assert scene.look([], AWAY) == [] and scene.look([MUG])[0].name == "mug_2"


def test_a_glimpse_through_a_wrong_pose_does_not_cost_an_object_its_identity():
    scene = watched([MUG])
    assert scene.look([MUG], sees=[None], told=camera_at(aside=0.1)) == []
    for _ in range(5):
        scene.look([MUG], AWAY, seconds=0.3)
    scene.look([MUG], AWAY, seconds=5)
    assert [one.id for one in scene.look([MUG])] == [1]


def test_memory_can_be_switched_off():
    scene = watched([MUG], **{"tracking.remember": False})
    assert len(scene.look([], AWAY)) == 1 and scene.look([], AWAY, seconds=3) == []
    assert scene.look([MUG])[0].id == 2


def test_memory_is_bounded_and_never_crowds_out_what_is_seen():
    scene, names = Scene(), set()
    for table in range(25):
        cans = [at(CAN, table + x, y) for x in (-0.2, 0, 0.2) for y in (-0.1, 0.15)]
        scene.look([], camera_at(pan=120, aside=table), seconds=3)
        for _ in range(4):
            found = scene.look(cans, camera_at(aside=table), seconds=0.4)
        assert [one.seen for one in found[:7]] == [True] * 6 + [False] * (table > 0)
        assert len({one.name for one in found}) == len(found) <= 20
        names |= {one.name for one in found}
    assert len(names) == MAX_NAMES >= len(scene.tracker.tracks)


def test_time_jumping_back_clears_tracks():
    scene = watched([MUG, at(CAN, 0.3)])
    (found,) = scene.look([MUG], seconds=-0.2)
    assert (found.id, found.name) == (3, "mug_1")


def test_with_stamps_that_stand_still_nothing_piles_up():
    scene = Scene()
    for x in (-0.2, 0.2, 0, -0.2):
        assert len(scene.look([at(CAN, x)], seconds=0)) == 1
    assert len(scene.tracker.tracks) <= 2


def test_without_tracking_frames_stand_alone():
    scene = Scene(noise=0, **{"tracking.enabled": False})
    for number, thing in enumerate([at(CAN, 0.001), at(CAN, spin=40)], 1):
        (found,) = scene.look([thing])
        assert (found.id, found.name, found.stable) == (number, "can_1", False)
        assert found.camera_from_object == pytest.approx(thing.camera_from_object, abs=1e-6)


def test_a_weak_detection_does_not_inherit_the_track_of_an_object_that_was_taken_away():
    scene = watched([CAN])
    assert scene.look([]) == []
    lookalike = replace(CAN, score=0.5)
    assert not any(one.seen for one in scene.look([lookalike], detection=0.1))
