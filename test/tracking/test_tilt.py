"""What fusion makes of a tilt: scripted sightings over a table whose depth is computed."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scripted import CAN, K, Scene, camera_at

from ttacope_core import Frame
from ttacope_core.geometry.oriented_boxes import AXIS
from ttacope_core.geometry.surfaces import Surfaces

COLOR = np.zeros((120, 160, 3), np.uint8)


def about_x(degrees):
    return Rotation.from_euler("x", degrees, degrees=True)


def published_error(true=0.0, bias=0.0, lean=0.0, noise=0.0, table=True, label=False, seed=0):
    """Degrees, after a quarter turn round a can whose tilt is `true`.

    Its sightings are off by `bias` in the world, by `lean` against the camera, and by `noise`.
    With `label`, it is the error of what adaptation would learn from.
    The depth has noise of 2% of the range, and only a quarter of its pixels.
    """
    scene = Scene(seed, noise=noise, table=table)
    scene.spoil = lambda depth: (
        depth
        * scene.random.normal(1, 0.02, depth.shape)
        * (scene.random.random(depth.shape) < 0.25)
    )
    can = replace(CAN, orientation=about_x(true).as_quat())
    for bearing in np.linspace(-50, 50, 24):
        turn = Rotation.from_matrix(camera_at(bearing)[:3, :3])
        seen = turn * about_x(lean) * turn.inv() * about_x(true + bias)
        (found,) = scene.look(
            [can], bearing, sees=[replace(can, orientation=seen.as_quat())], seconds=0.1
        )
    axis = found.camera_from_object[:3, 2]
    if label:
        (history,) = scene.tracker.tracks["history"]
        axis = history.around(history.newest).box[AXIS]
    return np.degrees(np.linalg.norm(axis - about_x(true).apply([0, 0, 1])))


def test_a_lean_that_turns_with_the_camera_is_mostly_taken_out_of_the_labels():
    assert published_error(lean=5, table=False, label=True) < 2.5  # the plain mean is 4.4 off


@pytest.mark.parametrize("true", [0, 180])
def test_an_object_with_unsteady_estimates_is_stood_on_the_table(true):
    def mean(table):
        return np.mean(
            [published_error(true, bias=3, noise=3, table=table, seed=x) for x in range(5)]
        )

    assert mean(table=False) > 2.5 and mean(table=True) < 1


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
                plane = surfaces.plane_under(np.array([[0, 0, distance], z, x, CAN.size]))
                assert plane is None or np.linalg.norm(plane.normal) == pytest.approx(1)
                found += plane is not None
    assert found
