"""Camera poses that are missing, late or wrong, and cameras that are rolled."""

import numpy as np
import pytest
from scripted import CAN, HAND, MUG, Scene, at, camera_at, degrees_apart, metres_apart

THINGS = [MUG, at(CAN, 0.2, 0.05), at(CAN, -0.15, 0.15)]


def swing(frame):
    return 45 * np.sin(frame / 50)


@pytest.mark.parametrize("missing", [1, 5])
def test_frames_without_a_pose_change_nothing_in_the_fixed_frame(missing):
    scene, things = Scene(), [at(MUG, 0.15), at(MUG, -0.15)]
    for frame in range(30):
        scene.look(things, 2 * frame)
    for frame in range(30, 32 + missing):
        found = scene.look(
            things,
            2 * frame,
            sees=[things[0], None],
            told=False if 30 < frame <= 30 + missing else None,
        )
        assert metres_apart(found[0], things[0]) < 0.005
        if frame == 30:
            before = found[1]
    assert metres_apart(found[1], before) + degrees_apart(found[1], before) < 1e-4
    assert found[0].views > 5


def test_tracks_go_on_through_a_long_gap_in_the_poses():
    scene = Scene()
    for frame in range(120):
        found = scene.look([MUG], frame / 2, told=None if not 20 < frame < 90 else False)
        assert [one.id for one in found] == [1] and metres_apart(found[0], MUG) < 0.008


@pytest.mark.parametrize("jump", [0.04, 1.0])
def test_an_odometry_jump_costs_neither_ids_nor_accuracy(jump):
    scene, things, error = Scene(), [MUG, at(CAN, 0.2)], np.eye(4)
    for frame in range(60):
        error[0, 3] = jump * (frame >= 30)
        found = sorted(
            scene.look(things, frame, told=error @ camera_at(frame)),
            key=lambda one: -one.has_handle,
        )
        assert sorted(one.id for one in found) == [1, 2]
        assert max(map(metres_apart, found, things)) < 0.006


def test_frozen_odometry_gives_no_viewpoints_to_learn_from():
    scene = Scene()
    for frame in range(90):
        (found,) = scene.look([at(MUG, 0.15)], frame, told=camera_at(0))
        assert metres_apart(found, at(MUG, 0.15)) < 0.01 and found.views == 1


@pytest.mark.parametrize(
    "told",
    [lambda frame: camera_at(swing(frame), roll=10), lambda frame: camera_at(swing(frame - 9))],
    ids=["hand-eye", "late"],
)
def test_wrong_poses_are_named_and_neither_fused_nor_learned_from(told):
    scene, errors = Scene(), []
    for frame in range(240):
        found = scene.look(THINGS, swing(frame), told=told(frame))
        errors += [degrees_apart(one, MUG) for one in found if one.has_handle]
        if frame > 130:
            assert "hand-eye calibration" in scene.tracker.odometry.fault
            assert not scene.update.views and {one.views for one in found} == {1}
    assert max(errors) < 5


def test_ordinary_odometry_and_moved_objects_raise_no_alarm():
    scene, things = Scene(), list(THINGS)
    for frame in range(240):
        things[1] = at(CAN, 0.2, 0.05 - max(frame - 100, 0) * 0.001)
        told = camera_at(swing(frame) * 1.01, roll=0.5, aside=frame * 1e-4)
        scene.look(things, swing(frame), told=told)
        assert not scene.tracker.odometry.fault


@pytest.mark.parametrize("roll", [0, 10, 90, 150, 180, -60])
@pytest.mark.parametrize(("odometry", "things"), [(False, [CAN]), (True, [HAND])])
def test_the_roll_is_found_from_the_scene_or_from_gravity(roll, odometry, things):
    scene = Scene(odometry=odometry)
    scene.look(things, camera_at(roll=roll))
    assert np.cos(scene.roll + np.radians(roll)) > np.cos(np.radians(11))


def test_a_fixed_frame_whose_z_is_not_up_rolls_nothing():
    scene, sideways = Scene(), np.eye(4)[[1, 2, 0, 3]]
    for things in ([], [CAN]):
        scene.look(things, told=sideways @ camera_at(), seconds=1)
        assert scene.roll == 0
