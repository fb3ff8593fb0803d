"""What fusion makes of a tilt: scripted sightings over a table whose depth is computed."""

from itertools import product

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ttacope_core import Config, Frame, ObjectPose
from ttacope_core.tracking.support import Surfaces
from ttacope_core.tracking.tracker import Tracker

K = np.array([[150, 0, 79.5], [0, 150, 59.5], [0, 0, 1]])
SIZE = np.array([0.07, 0.07, 0.12])
COLOR = np.zeros((120, 160, 3), np.uint8)


def about_x(degrees):
    return Rotation.from_euler("x", degrees, degrees=True)


def table_depth(camera, random):
    """With noise of 2% of the range, and at only a quarter of the pixels."""
    rows, columns = np.indices(COLOR.shape[:2])
    rays = np.stack([columns, rows, np.ones_like(rows)], -1) @ np.linalg.inv(K).T
    depth = -(camera[2, 3] + SIZE[2] / 2) / (rays @ camera[2, :3])
    return depth * random.normal(1, 0.02, depth.shape) * (random.random(depth.shape) < 0.25)


def published_error(true=0.0, bias=0.0, lean=0.0, noise=0.0, table=True):
    """Degrees, after a quarter turn round a can whose tilt is `true`.

    Its sightings are off by `bias` in the world, by `lean` against the camera, and by `noise`.
    """
    tracker, config, random = Tracker(), Config(), np.random.default_rng(0)
    for index, bearing in enumerate(np.linspace(-50, 50, 24)):
        turn, camera = Rotation.from_euler("xz", [-140, bearing], degrees=True), np.eye(4)
        camera[:3, :3], camera[:3, 3] = turn.as_matrix(), turn.apply([0, 0, -0.7])
        shake = Rotation.from_rotvec(random.normal(0, noise, 3), degrees=True)
        seen = about_x(lean) * turn.inv() * shake * about_x(true + bias)
        can = ObjectPose("can", np.array([0, 0, 0.7]), seen.as_quat(), SIZE, "continuous")
        depth = table_depth(camera, random) * table
        frame = Frame(COLOR, depth, K, (index + 1) * 10**8, world_from_camera=camera)
        (found,) = tracker.update(frame, [can], config).objects
    axis = (camera @ found.camera_from_object)[:3, 2]
    return np.degrees(np.linalg.norm(axis - about_x(true).apply([0, 0, 1])))


def test_a_lean_that_turns_with_the_camera_is_mostly_taken_out():
    assert published_error(lean=5, table=False) < 2.5  # the plain mean is 4.4 off


@pytest.mark.parametrize("true", [0, 180])
def test_an_object_with_unsteady_estimates_is_stood_on_the_table(true):
    assert published_error(true, bias=3, noise=3, table=False) > 2.5
    assert published_error(true, bias=3, noise=3) < 1


@pytest.mark.parametrize(("true", "noise"), [(4, 0.5), (12, 2), (90, 2)])
def test_an_object_that_really_leans_or_lies_is_left_so(true, noise):
    assert published_error(true, noise=noise) < 1.5


def test_degenerate_depth_gives_a_unit_normal_or_none():
    random, shape, found = np.random.default_rng(0), COLOR.shape[:2], 0
    rows, columns = np.indices(shape)
    kept = [rows == 70, rows == columns, rows < 0, rows >= 0, random.random(shape) < 0.002]
    for mask, depth in product(kept, (0.7, 1e-6, random.uniform(0.6, 0.8, shape))):
        surfaces = Surfaces(Frame(COLOR, depth * mask, K))
        for x, _, z in Rotation.random(30, random_state=0).as_matrix().transpose(0, 2, 1):
            for distance in (0, 0.65):
                normal = surfaces.normal_under(np.array([[0, 0, distance], z, x, SIZE]))
                assert normal is None or np.linalg.norm(normal) == pytest.approx(1)
                found += normal is not None
    assert found
