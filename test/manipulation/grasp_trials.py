"""A gripper made of boxes, tried on the true meshes of synthetic scenes."""

from dataclasses import replace

import numpy as np
import trimesh

from ttacope_core import ObjectPose
from ttacope_core.geometry.poses import quaternions_of, transform_points
from ttacope_core.manipulation.grasps import Gripper, find_grasps
from ttacope_core.synthesis import views
from ttacope_core.synthesis.clips import CPU, UP, Rig, render_frame, table_scene
from ttacope_core.synthesis.library import ShapeLibrary
from ttacope_core.synthesis.renderer import Renderer
from ttacope_core.synthesis.rng import Rng
from ttacope_core.synthesis.shapes.catalogue import TARGETS
from ttacope_core.synthesis.shifts import SHIFTS

CATEGORIES = ("bottle", "bowl", "box", "can", "mug", "plate")
RETREAT = 0.1  # metres from which the hand approaches
MIN_PURCHASE = 0.004  # metres of the pads that must be over the object


def surface_points(corners, count=20_000):
    """For triangles (T, 3, 3)."""
    mesh = trimesh.Trimesh(**trimesh.triangles.to_kwargs(corners), process=False)
    return trimesh.sample.sample_surface(mesh, count, seed=0)[0]


def outcome(grasp, gripper, points):
    """`holds`, or what goes wrong as the open hand moves in and closes."""
    x, y, z = transform_points(points, np.linalg.inv(grasp.pose)).T
    x, y, length = np.abs(x), np.abs(y), gripper.finger_length
    in_path = (x < gripper.finger_width / 2) & (z < 0) & (z > -length - RETREAT)
    is_between = y < grasp.opening / 2
    if (in_path & ~is_between & (y < grasp.opening / 2 + gripper.finger_thickness)).any():
        return "finger hits"
    is_under_palm = (x < gripper.palm_thickness / 2) & (y < gripper.max_opening / 2)
    if (is_under_palm & (z < -length) & (z > -length - RETREAT)).any():
        return "palm hits"
    return "holds" if (in_path & is_between & (z < -MIN_PURCHASE)).any() else "misses"


def trials(seed, scenes, pipeline=None):
    """The category and the outcome of the first grasp, for each object on each scene's table.

    The poses are the true ones, or else what `pipeline` makes of one picture.
    """
    gripper, rng = Gripper(), Rng(f"grasps {seed}")
    targets = [kind for kind in TARGETS if kind.name in CATEGORIES]
    library = ShapeLibrary(f"grasps {seed}", scenes, targets)
    renderer = pipeline and Renderer(library, CPU, seed, 64)
    for _ in range(scenes):
        layout = table_scene(library, rng, len(targets), 0, False, SHIFTS["none"])
        camera = views.orbit(np.array([0, 0, 0.04]), 0.9, rng(-0.8, 0.8), rng(0.6, 0.9))
        placed = [one for one in layout.placed if one.entry.kind.category]
        if pipeline:
            rig = Rig.draw(rng, (480, 640), None, SHIFTS["none"])
            frame = render_frame(renderer, layout.placed, rig, camera, 0, 0)[0]
            frame = replace(frame, instances=None, stamp=None)
            objects = [item.transformed(camera) for item in pipeline.process(frame)]
        else:
            objects = list(map(_true_pose, placed))
        for item in objects:
            one = min(placed, key=lambda one: np.linalg.norm(one.position - item.position))
            if item.category not in CATEGORIES:
                continue
            if not (grasps := find_grasps(item, gripper, up=UP, viewpoint=camera[:3, 3])):
                yield item.category, "no grasp"
                continue
            corners = (library.corners(one.entry) * one.scale) @ one.rotation.T + one.position
            yield item.category, outcome(grasps[0], gripper, surface_points(corners))


def _true_pose(one):
    rotation, size = one.labelled(UP)
    category = one.entry.kind.category
    return ObjectPose(
        category.name,
        one.position,
        quaternions_of(rotation),
        size,
        one.entry.traits.symmetry,
        has_handle=category.has_handle,
    )
