from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from grasp_trials import CATEGORIES, outcome, surface_points, trials
from scipy.spatial.transform import Rotation

from ttacope_core import InputError, ObjectPose
from ttacope_core.geometry.poses import pose_matrix
from ttacope_core.manipulation.grasps import Gripper, find_grasps
from ttacope_core.manipulation.shapes import Box, Cylinder, collision_shapes

EYE, UP = np.array([0.6, 0.1, 0.5]), np.array([0, 0, 1.0])


def thing(category, size, symmetry="continuous", **fields):
    return ObjectPose(
        category, np.zeros(3), np.array([0, 0, 0, 1.0]), np.array(size), symmetry, **fields
    )


CAN, BOTTLE = thing("can", (0.066, 0.066, 0.12)), thing("bottle", (0.06, 0.06, 0.25))
BOX = thing("box", (0.15, 0.05, 0.2), "half_turn")
BOWL, PLATE = thing("bowl", (0.16, 0.16, 0.07)), thing("plate", (0.24, 0.24, 0.03))
MUG = thing("mug", (0.12, 0.085, 0.1), "none", has_handle=True)


def grasps_of(item, gripper=None):
    return find_grasps(item, gripper, up=UP, viewpoint=EYE)


def test_nine_in_ten_first_choices_hold_the_true_mesh():
    results = list(trials(seed=0, scenes=15))
    counts = Counter(result for _, result in results)
    offered = counts.total() - counts["no grasp"]
    assert counts["holds"] >= 0.9 * offered
    assert offered >= 0.7 * counts.total()
    assert {category for category, result in results if result == "holds"} == set(CATEGORIES)


@pytest.mark.parametrize(
    ("item", "kinds"),
    [(x, {"side", "top"}) for x in (CAN, BOTTLE, BOX)] + [(x, {"rim"}) for x in (BOWL, PLATE, MUG)],
)
def test_each_category_has_its_kinds_of_grasp_and_none_hits_its_collision_shape(item, kinds):
    grasps, parts = grasps_of(item), []
    assert {grasp.kind for grasp in grasps} == kinds
    for shape in collision_shapes(item):
        if isinstance(shape, Box):
            parts.append(trimesh.creation.box(shape.size).apply_translation(shape.centre))
        elif isinstance(shape, Cylinder):
            parts.append(trimesh.creation.cylinder(shape.radius, shape.height))
        else:
            parts.append(trimesh.Trimesh(shape.vertices, shape.triangles))
        assert parts[-1].is_volume
    solid = trimesh.util.concatenate(parts)
    assert solid.extents == pytest.approx(item.size, abs=1e-3)
    points = surface_points(solid.triangles)
    assert {outcome(grasp, Gripper(), points) for grasp in grasps} == {"holds"}


@pytest.mark.parametrize("seed", range(5))
def test_grasps_move_with_the_frame(seed):
    rng = np.random.default_rng(seed)
    moved = pose_matrix(rng.normal(size=3), rng.normal(size=4))
    for item in (replace(BOX, size=np.array([0.07, 0.05, 0.2])), MUG):
        up, eye = moved[:3, :3] @ UP, (moved @ [*EYE, 1])[:3]
        there, here = find_grasps(item.transformed(moved), up=up, viewpoint=eye), grasps_of(item)
        assert len(there) == len(here)
        assert there[0].pose == pytest.approx(moved @ here[0].pose)
        assert all(np.linalg.det(grasp.pose) == pytest.approx(1) for grasp in there)


@pytest.mark.parametrize("yaw", range(0, 360, 40))
def test_a_mug_is_taken_clear_of_a_handle_that_is_or_may_be_there(yaw):
    turn = Rotation.from_euler("z", yaw, degrees=True)
    mug = replace(MUG, orientation=turn.as_quat())
    cup = replace(mug, size=np.array([0.085, 0.085, 0.1]), symmetry="unknown_yaw")

    def cosines(item, direction):
        radials = np.array([(grasp.position - item.body.position)[:2] for grasp in grasps_of(item)])
        return radials @ direction[:2] / np.hypot(*radials.T) / np.hypot(*direction[:2])

    assert cosines(mug, turn.apply([1, 0, 0])).max() < 0.6
    assert cosines(cup, EYE).min() > 0.6


def test_a_lying_can_is_taken_from_above():
    lying = replace(CAN, orientation=Rotation.from_euler("x", 90, degrees=True).as_quat())
    best = grasps_of(lying)[0]
    assert (best.kind, best.width) == ("side", pytest.approx(0.066))
    assert best.approach == pytest.approx(-UP)


def test_what_cannot_be_held_has_no_grasp():
    wide = thing("box", (0.2, 0.12, 0.1), "half_turn")
    assert not grasps_of(wide)
    assert grasps_of(wide, Gripper(max_opening=0.14))[0].width == pytest.approx(0.12)
    assert not grasps_of(thing("box", (0.2, 0.15, 0.03), "half_turn"))  # no finger fits under it
    assert not grasps_of(replace(BOWL, orientation=np.array([1.0, 0, 0, 0])))


@pytest.mark.parametrize("up", [(0, 0, 0), (0, 1), (0, 0, np.nan)])
def test_up_must_be_a_direction(up):
    with pytest.raises(InputError, match="up must be"):
        find_grasps(CAN, up=up)
