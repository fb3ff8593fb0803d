"""The surface round a place in the scene, where no pose says which way to look for it."""

import numpy as np

from ttacope_core.frame import Frame
from ttacope_core.geometry.oriented_boxes import lengths
from ttacope_core.geometry.pinhole import back_project
from ttacope_core.geometry.surfaces import REACH, Plane, fit_plane
from ttacope_core.objects import ObjectPose

COLUMNS, MAX_POINTS = 160, 600  # of samples across the image; that a plane is fitted to


def scene_points(frame: Frame) -> np.ndarray:
    """(N, 3) in the camera, on a sparse grid."""
    step = max(frame.depth.shape[1] // COLUMNS, 1)
    rows, columns = (step * x for x in np.nonzero(frame.depth[::step, ::step]))
    return back_project(frame, np.stack([columns, rows], 1) + 0.5, frame.depth[rows, columns])


def support_near(points: np.ndarray, place: np.ndarray, up: np.ndarray | None) -> Plane | None:
    """The plane that many of the points round `place` lie on, for choice one facing `up`."""
    near = points[lengths(points - place) < REACH]
    near = near[:: len(near) // MAX_POINTS + 1]
    return (None if up is None else fit_plane(near, -up)) or fit_plane(near)


def up_at(frame: Frame, item: ObjectPose) -> np.ndarray | None:
    """In the camera: the fixed frame's z axis, or else the normal of the surface round `item`."""
    if frame.world_from_camera is not None:
        return frame.world_from_camera[2, :3]
    plane = support_near(scene_points(frame), item.position, item.camera_from_object[:3, 2])
    return None if plane is None else plane.normal
