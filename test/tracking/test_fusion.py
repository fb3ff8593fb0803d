"""An object at rest is fused, one that moves is followed, and memory yields to the evidence."""

from dataclasses import replace

import numpy as np
import pytest
from scripted import CAMERA, CAN, HAND, MUG, Scene, at, camera_at, degrees_apart, metres_apart

MUG_AT_REST = at(MUG)


@pytest.mark.parametrize("seed", range(3))
def test_a_still_object_is_fused_across_views(seed):
    scene = Scene(seed)
    track = [scene.look([MUG], frame)[0] for frame in range(90)]
    assert {(found.id, found.name) for found in track} == {(1, "mug_1")}
    assert np.percentile([degrees_apart(found, MUG) for found in track[30:]], 95) < 0.6
    assert np.mean([metres_apart(found, MUG) ** 2 for found in track[30:]]) ** 0.5 < 0.001
    assert track[-1].views > 10
    assert [found.stable for found in track[:2]] == [False] * 2
    assert all(found.stable for found in track[5:])
    assert np.trace(track[-1].covariance) < np.trace(track[0].covariance)
    assert np.linalg.eigvalsh(track[-1].covariance).min() > 0


def test_a_fixed_camera_fuses_without_poses():
    scene = Scene(odometry=False)
    track = [scene.look([MUG])[0] for _ in range(60)]
    assert np.percentile([degrees_apart(found, MUG) for found in track[30:]], 90) < 0.6
    assert track[-1].stable


def test_with_fusion_off_each_frames_own_estimate_is_published():
    scene = Scene(noise=0, **{"tracking.fuse": False})
    for frame in range(20):
        own = replace(at(MUG, 0.002 * (frame % 2)), size=MUG.size + 0.002 * (frame % 3))
        (found,) = scene.look([MUG], frame, sees=[own])
        assert metres_apart(found, own) + degrees_apart(found, own) < 1e-5
        assert found.size == pytest.approx(own.size)
    assert found.stable


def test_a_stare_does_not_outvote_other_viewpoints():
    scene = Scene()
    for frame in range(60):
        scene.look([MUG], frame)
    for _ in range(200):
        (found,) = scene.look([MUG], 60, sees=[at(MUG, -0.015, tilt=3)])
    assert np.degrees(np.arccos(found.camera_from_object[2, 2])) < 1


@pytest.mark.parametrize("odometry", [True, False])
def test_a_moved_object_is_published_at_its_new_place_at_once(odometry):
    scene, moved = Scene(odometry=odometry), at(MUG, 0.05)
    for frame in range(40):
        scene.look([MUG], frame * odometry)
    track = [scene.look([moved], frame * odometry) for frame in range(40, 70)]
    assert all(len(objects) == 1 and objects[0].id == 1 for objects in track)
    assert max(metres_apart(found, moved) for (found,) in track) < 0.006
    assert not any(found.stable for (found,) in track[:12]) and track[-1][0].stable


@pytest.mark.parametrize("speed", [0.01, 0.05, 0.15])
def test_a_sliding_object_is_not_lagged(speed):
    scene, stable = Scene(), []
    for frame in range(90):
        truth = at(CAN, max(frame - 30, 0) * speed / 30)
        (found,) = scene.look([truth])
        assert found.id == 1 and metres_apart(found, truth) < 0.01
        stable.append(found.stable)
    assert speed < 0.05 or not any(stable[45:])


@pytest.mark.parametrize("rate", [2, 5, 20, 60])
def test_a_turning_mug_is_never_much_worse_than_the_frames_own_estimate(rate):
    scene = Scene(noise=0)
    for frame in range(150):
        truth = at(MUG, spin=max(frame - 30, 0) * rate / 30)
        (found,) = scene.look([truth], 40 * np.sin(frame / 50))
        assert degrees_apart(found, truth) < 3


def test_a_flipped_estimate_is_not_published_unless_it_lasts():
    scene, flipped = Scene(), at(CAMERA, spin=180)
    for frame in range(60):
        (found,) = scene.look([CAMERA], frame, sees=[flipped] if 30 <= frame < 36 else None)
        assert degrees_apart(found, CAMERA) < 3
    for frame in range(60, 70):
        (found,) = scene.look([flipped], frame)
    assert degrees_apart(found, flipped) < 3


@pytest.mark.parametrize("hertz", [30, 6, 2])
@pytest.mark.parametrize("outlier", [at(CAMERA, 0.03), at(CAMERA, spin=90), at(CAMERA, tilt=30)])
def test_one_outlier_is_overruled_at_any_rate(hertz, outlier):
    scene = Scene()
    for frame in range(22):
        sees = [outlier] if frame == 20 else None
        (found,) = scene.look([CAMERA], 3 * frame, sees=sees, seconds=1 / hertz)
        assert frame < 20 or (
            metres_apart(found, CAMERA) < 0.004 and degrees_apart(found, CAMERA) < 2
        )
    assert found.views >= 6 and found.stable


@pytest.mark.parametrize("odometry", [True, False])
@pytest.mark.parametrize(
    ("symmetry", "width", "step"),
    [("continuous", 0.07, 77), ("half_turn", 0.04, 180), ("half_turn", 0.066, 90)],
)
def test_a_symmetric_object_does_not_spin(odometry, symmetry, width, step):
    scene = Scene(odometry=odometry)
    thing = replace(CAN, symmetry=symmetry, size=np.array([0.07, width, 0.12]))
    track = [scene.look([thing], sees=[at(thing, spin=step * frame)])[0] for frame in range(30)]
    assert max(degrees_apart(found, track[0]) for found in track) < 5
    assert track[-1].symmetry == symmetry and track[-1].stable


def test_a_swap_for_a_thinner_can_shows_within_a_few_frames():
    scene, thin = Scene(), replace(CAN, size=CAN.size * (0.75, 0.75, 1))
    for frame in range(90):
        scene.look([CAN], frame / 2)
    widths = [scene.look([thin], 45)[0].size[0] for _ in range(10)]
    assert widths[2:] == pytest.approx([thin.size[0]] * 8, abs=0.002)


def hidden_handle(degrees):
    """What the network makes of a mug at the origin whose handle it does not see."""
    return replace(at(MUG, spin=90 + degrees), symmetry="unknown_yaw")


def test_a_handle_is_remembered_while_the_body_hides_it():
    scene = Scene()
    for degrees in range(0, -100, -2):
        sees = [hidden_handle(degrees)] if degrees < -70 else None
        (found,) = scene.look([MUG_AT_REST], degrees, sees=sees)
    assert found.symmetry == "none"
    assert degrees_apart(found, MUG_AT_REST) < 1.5 and metres_apart(found, MUG_AT_REST) < 0.002


def test_a_handle_is_remembered_while_something_else_hides_it():
    scene = Scene()
    for _ in range(20):
        scene.look([MUG_AT_REST])
    for _ in range(10):
        (found,) = scene.look([MUG_AT_REST, at(HAND, 0.11, -0.2, 0.17)], sees=[hidden_handle(0)])
    assert found.symmetry == "none"


@pytest.mark.parametrize("lifted", [0, 10])
def test_a_handle_that_should_be_in_sight_and_is_not_is_forgotten(lifted):
    scene = Scene()
    for frame in range(40):
        scene.look([MUG_AT_REST], frame / 4)
    for _ in range(lifted):
        scene.look([], 10)
    track = [scene.look([hidden_handle(10)], 10)[0] for _ in range(10)]
    assert {found.symmetry for found in track[2:]} == {"unknown_yaw"}


def test_the_images_edge_changes_neither_the_size_nor_the_pose():
    scene, stump = Scene(), replace(at(CAN, z=-0.02), size=CAN.size * (1, 1, 0.6))
    for _ in range(10):
        scene.look([CAN])
    for _ in range(30):
        (found,) = scene.look([CAN], sees=[stump], truncation=1)
        assert found.size == pytest.approx(CAN.size) and metres_apart(found, CAN) < 0.002
        assert found.seen and found.score > 0.9


def test_an_object_that_was_only_ever_cut_scores_low_and_is_not_stable():
    scene = Scene()
    track = [found for _ in range(20) for found in scene.look([CAN], truncation=1)]
    assert track and all(found.score <= 0.5 and not found.stable for found in track)


def test_the_covariance_is_wider_along_the_view_where_estimates_disagree_that_way():
    scene, ray = Scene(noise=0.2), camera_at()[:3, 2]
    for _ in range(40):
        (found,) = scene.look([CAN], sees=[at(CAN, *ray * scene.random.normal(0, 0.008))])
    position = found.covariance[:3, :3]
    assert ray @ position @ ray > 2 * position[0, 0]
