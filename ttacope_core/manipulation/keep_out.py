"""Where objects cannot be: outside the workspace, and inside the robot."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ttacope_core.errors import InputError
from ttacope_core.geometry.oriented_boxes import dot, lengths, position_of
from ttacope_core.geometry.poses import checked_pose, transform_points
from ttacope_core.objects import ObjectPose

ROBOT_SHARE = 0.5  # of an object's points, above which it is a part of the robot


@dataclass(frozen=True, eq=False)
class Workspace:
    """A box between two corners, along the axes of a frame of its own."""

    camera_from_frame: np.ndarray  # (4, 4)
    low: Sequence[float]
    high: Sequence[float]

    def __post_init__(self) -> None:
        pose = checked_pose(self.camera_from_frame, "the workspace's pose")
        object.__setattr__(self, "camera_from_frame", pose)
        if not (np.shape(self.low) == np.shape(self.high) == (3,)):
            raise InputError("each corner of the workspace must be three numbers")
        if not np.less(self.low, self.high).all():
            raise InputError(f"the workspace is empty: {self.low} is not below {self.high}")

    def contains(self, points: np.ndarray) -> np.ndarray:
        local = transform_points(points, np.linalg.inv(self.camera_from_frame))
        return np.asarray(((local >= self.low) & (local <= self.high)).all(-1))


@dataclass(frozen=True, eq=False)
class Capsule:
    """All that is within `radius` of a line between two points; a ball if they are the same."""

    start: np.ndarray
    end: np.ndarray
    radius: float

    def __post_init__(self) -> None:
        ends = self.start, self.end
        if not all(np.shape(end) == (3,) and np.isfinite(end).all() for end in ends):
            raise InputError("each end of a capsule must be three finite numbers")
        if not self.radius >= 0:
            raise InputError(f"a capsule's radius must be 0 or more, not {self.radius}")

    def contains(self, points: np.ndarray) -> np.ndarray:
        course, apart = np.subtract(self.end, self.start), points - self.start
        along = (dot(apart, course) / max(course @ course, 1e-12)).clip(0, 1)
        return lengths(apart - along[..., None] * course) < self.radius


@dataclass(frozen=True, eq=False)
class KeepOut:
    """In metres, in the camera's frame at the time of one image."""

    workspace: Workspace | None = None
    robot: Sequence[Capsule] = ()
    grips: Sequence[Capsule] = ()  # cut out of the robot, so that what it holds is still an object

    def allows(self, centres: np.ndarray, points: np.ndarray) -> np.ndarray:
        """(N,) for objects with these centres (N, 3) and points (N, P, 3)."""
        in_robot = np.zeros(points.shape[:-1], bool)
        for capsule in self.robot:
            in_robot |= capsule.contains(points)
        for grip in self.grips:
            in_robot &= ~grip.contains(points)
        allowed = in_robot.mean(-1) <= ROBOT_SHARE
        return allowed & self.workspace.contains(centres) if self.workspace else allowed

    def distrust(self, sightings: np.ndarray) -> None:
        """Marks the sightings that are kept out, which are then neither tracked nor learned."""
        centres = position_of(sightings["box"], sightings["has_handle"])
        sightings["trusted"] &= self.allows(centres, sightings["surface"])

    def allows_object(self, item: ObjectPose) -> bool:
        """One that is not seen has no points, so the middles of its box's faces stand for them."""
        points = item.points
        if not len(points):
            faces = np.r_[np.eye(3), -np.eye(3)] * item.size / 2
            points = transform_points(faces, item.camera_from_object)
        return bool(self.allows(item.position, points))
