"""The tracker on scripted scenes, whose sightings are true poses with seeded noise."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ttacope_core import Config, Frame, ObjectPose
from ttacope_core.tracking.names import MAX_NAMES
from ttacope_core.tracking.tracker import Tracker

K = [[50, 0, 32], [0, 50, 24], [0, 0, 1]]
COLOR = np.zeros((48, 64, 3), np.uint8)
CAN = ObjectPose("can", np.zeros(3), np.array([0, 0, 0, 1.0]), np.array([0.07, 0.07, 0.12]))
CAN = replace(CAN, symmetry="continuous", score=0.9, inlier_share=0.95)
MUG = replace(
    CAN, category="mug", symmetry="none", has_handle=True, size=np.array([12, 9, 9]) / 100
)


def at(thing, x=0.0, y=0.0, spin=0.0):
    orientation = Rotation.from_euler("z", spin, degrees=True).as_quat()
    return replace(thing, position=np.array([x, y, 0.0]), orientation=orientation)


def camera_at(degrees):
    """Looks down at the origin from 0.7 m."""
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("xz", [-130, degrees], degrees=True).as_matrix()
    pose[:3, 3] = -0.7 * pose[:3, 2]
    return pose


def transformed(thing, transform):
    pose = transform @ thing.camera_from_object
    return replace(
        thing, position=pose[:3, 3], orientation=Rotation.from_matrix(pose[:3, :3]).as_quat()
    )


def degrees_apart(first, second):
    turn = Rotation.from_quat(first.orientation).inv() * Rotation.from_quat(second.orientation)
    return np.degrees(turn.magnitude())


def metres_apart(first, second):
    return np.linalg.norm(first.position - second.position)


class Scene:
    def __init__(self, seed=0, odometry=True, **settings):
        self.tracker, self.config = Tracker(), Config().updated(settings)
        self.random, self.odometry, self.stamp = np.random.default_rng(seed), odometry, 0

    def look(self, things, degrees=0.0, *, seconds=1 / 30, depth=0.3, error=None):
        """What is published, moved into the world."""
        camera = camera_at(degrees)
        self.stamp += round(seconds * 1e9)
        told = (camera if error is None else error @ camera) if self.odometry else None
        frame = Frame(COLOR, np.full((48, 64), depth), K, self.stamp, world_from_camera=told)
        seen = [self.noisy(transformed(thing, np.linalg.inv(camera))) for thing in things]
        self.tracked = self.tracker.update(frame, seen, self.config)
        return [transformed(found, camera) for found in self.tracked.objects]

    def noisy(self, thing):
        turn = Rotation.from_rotvec(self.random.normal(0, 0.8, 3), degrees=True)
        return replace(
            thing,
            position=thing.position + self.random.normal(0, 0.0012, 3),
            orientation=(turn * Rotation.from_quat(thing.orientation)).as_quat(),
            last_seen=self.stamp,
        )


@pytest.mark.parametrize("seed", range(3))
def test_a_still_object_is_fused_across_views(seed):
    scene = Scene(seed)
    track = [scene.look([MUG], frame)[0] for frame in range(90)]
    assert {(found.id, found.name) for found in track} == {(1, "mug_1")}
    assert max(degrees_apart(found, MUG) for found in track[30:]) < 0.6
    assert np.mean([metres_apart(found, MUG) ** 2 for found in track[30:]]) ** 0.5 < 0.001
    assert track[-1].views > 10
    assert np.trace(track[-1].covariance) < np.trace(track[0].covariance)
    assert np.linalg.eigvalsh(track[-1].covariance).min() > 0


def test_a_stare_does_not_outvote_other_viewpoints():
    scene = Scene()
    for frame in range(60):
        scene.look([MUG], frame)
    for _ in range(400):
        (found,) = scene.look([at(MUG, spin=3)], 60)
    assert degrees_apart(found, MUG) < 1


@pytest.mark.parametrize("odometry", [True, False])
def test_a_moved_object_is_published_at_its_new_place_by_the_second_frame(odometry):
    scene, moved = Scene(odometry=odometry), at(MUG, 0.05)
    for frame in range(40):
        scene.look([MUG], frame)
    track = [scene.look([moved], frame) for frame in range(40, 70)]
    assert all(len(objects) == 1 and objects[0].id == 1 for objects in track)
    assert max(metres_apart(found, moved) for (found,) in track[1:]) < 0.006


@pytest.mark.parametrize("speed", [0.01, 0.05, 0.3])
def test_a_sliding_object_is_not_lagged(speed):
    scene = Scene()
    for frame in range(90):
        truth = at(CAN, max(frame - 30, 0) * speed / 30)
        (found,) = scene.look([truth])
        assert found.id == 1
        assert metres_apart(found, truth) < (0.012 if frame > 32 else 0.012 + speed / 30)


def test_an_object_turning_on_the_spot_is_followed():
    scene, box = Scene(), replace(CAN, category="camera", symmetry="none")
    for frame in range(120):
        truth = at(box, spin=max(frame - 30, 0) * 2)
        (found,) = scene.look([truth])
        assert degrees_apart(found, truth) < (6 if frame > 45 else 18)


def test_a_flipped_estimate_is_not_published():
    scene, box = Scene(), replace(CAN, category="camera", symmetry="none")
    for frame in range(60):
        (found,) = scene.look([at(box, spin=180 * (30 <= frame < 36))], frame)
        assert degrees_apart(found, box) < 3


@pytest.mark.parametrize("odometry", [True, False])
@pytest.mark.parametrize("symmetry", ["continuous", "half_turn"])
def test_a_symmetric_object_does_not_spin(odometry, symmetry):
    scene, step = Scene(odometry=odometry), 77 if symmetry == "continuous" else 180
    thing = replace(CAN, symmetry=symmetry)
    track = [scene.look([at(thing, spin=step * frame)])[0] for frame in range(30)]
    assert max(degrees_apart(found, track[0]) for found in track) < 5
    assert track[-1].symmetry == symmetry


def test_a_handle_once_seen_is_remembered_when_it_is_hidden():
    scene = Scene()
    for frame in range(20):
        scene.look([MUG], frame)
    guess = replace(at(MUG, -0.015, 0.015, spin=90), symmetry="unknown_yaw")  # the same body
    for frame in range(20, 50):
        (found,) = scene.look([guess], frame)
    assert found.symmetry == "none"
    assert degrees_apart(found, MUG) < 1.5
    assert metres_apart(found, MUG) < 0.002


@pytest.mark.parametrize("odometry", [True, False])
def test_two_mugs_that_pass_each_other_do_not_swap(odometry):
    scene = Scene(odometry=odometry)
    for frame, x in enumerate(np.linspace(-0.3, 0.3, 21)):
        mugs = [at(MUG, x, 0.02), at(MUG, -x, -0.02)]
        order = slice(None, None, -1 if frame % 2 else 1)
        names = [found.name for found in scene.look(mugs[order])]
        assert names[order] == ["mug_1", "mug_2"]


def test_a_hidden_object_is_carried_then_withheld_and_keeps_its_id():
    scene = Scene()
    for _ in range(10):
        (last,) = scene.look([MUG])
    (carried,) = scene.look([], 5, seconds=0.2)
    assert (carried.seen, carried.id, carried.last_seen) == (False, 1, last.last_seen)
    assert metres_apart(carried, MUG) < 0.002
    assert np.trace(carried.covariance) > np.trace(last.covariance)
    assert scene.look([], 10, seconds=1) == []
    assert scene.look([MUG], 15)[0].id == 1


def test_an_object_is_not_carried_where_the_camera_sees_that_it_has_gone():
    scene = Scene()
    for _ in range(10):
        scene.look([MUG])
    assert scene.look([], depth=0.8) == []


def test_one_wrong_name_is_outvoted_and_a_lasting_one_is_taken():
    scene, bottle = Scene(), replace(CAN, category="bottle")
    names = [scene.look([thing])[0] for thing in [CAN] * 5 + [bottle, CAN] + [bottle] * 15]
    assert {(found.category, found.name) for found in names[:8]} == {("can", "can_1")}
    assert (names[-1].id, names[-1].category, names[-1].name) == (1, "bottle", "bottle_1")


def test_ids_are_never_reused_and_names_only_after_a_pause():
    scene = Scene()
    track = [scene.look([MUG], seconds=seconds)[0] for seconds in (1, 3, 11)]
    assert [(found.id, found.name) for found in track] == [(1, "mug_1"), (2, "mug_2"), (3, "mug_1")]


def test_names_and_tracks_stay_bounded_under_a_flood_of_objects():
    scene, names = Scene(odometry=False), set()
    for frame in range(40):
        found = scene.look([at(CAN, frame, row) for row in range(10)])
        assert len({one.name for one in found}) == 10
        names |= {one.name for one in found}
    assert len(names) <= MAX_NAMES >= len(scene.tracker.tracks)


def test_time_jumping_back_clears_tracks():
    scene = Scene()
    for _ in range(5):
        scene.look([MUG, at(CAN, 0.3)], seconds=0.1)
    (found,) = scene.look([MUG], seconds=-0.2)
    assert (found.id, found.name) == (3, "mug_1")


def test_frames_without_stamps_are_unrelated():
    tracker, frame = Tracker(), Frame(COLOR, np.ones((48, 64)), K, world_from_camera=np.eye(4))
    for number, thing in enumerate([at(CAN, 0.001), at(CAN, spin=40)], 1):
        (found,) = tracker.update(frame, [thing], Config()).objects
        assert (found.id, found.name) == (number, "can_1")
        assert metres_apart(found, thing) + degrees_apart(found, thing) < 1e-6


@pytest.mark.parametrize("jump", [0.04, 1.0])
def test_an_odometry_jump_costs_neither_ids_nor_accuracy(jump):
    scene, things, error = Scene(), [MUG, at(CAN, 0.2)], np.eye(4)
    for frame in range(60):
        error[0, 3] = jump * (frame >= 30)
        found = scene.look(things, frame, error=error)
        assert [one.id for one in found] == [1, 2]
        assert max(map(metres_apart, found, things)) < 0.006


def test_frozen_odometry_gives_no_baseline_to_learn_from():
    scene = Scene()
    for frame in range(90):
        frozen = camera_at(0) @ np.linalg.inv(camera_at(frame))
        (found,) = scene.look([at(MUG, 0.15)], frame, error=frozen)
        assert metres_apart(found, at(MUG, 0.15)) < 0.015
        assert all(view.fusion.baseline() < 0.01 for view in scene.tracked.views.values())
