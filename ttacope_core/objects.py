"""What the pipeline reports about one object."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from ttacope_core.geometry.poses import pose_matrix, quaternions_of, transform_points
from ttacope_core.geometry.symmetry import Symmetry, handle_offset


@dataclass(frozen=True, eq=False)
class Body:
    """The cylinder of an object with a handle, parallel to the object's z axis."""

    position: np.ndarray  # (3,) metres, the middle of its axis, in the same frame as the pose
    radius: float


@dataclass(frozen=True, eq=False)
class ObjectPose:
    """A tight box in the camera's optical frame: origin at its centre, z up (REP 103)."""

    category: str
    position: np.ndarray  # (3,) metres
    orientation: np.ndarray  # (4,) quaternion [x, y, z, w]
    size: np.ndarray  # (3,) metres, the full extent along the object's x, y, z
    symmetry: Symmetry = "none"  # about z
    score: float = 1.0
    id: int = 0  # the track's; never reused
    name: str = ""  # the track's TF frame, such as mug_3; reused as late as possible
    inlier_share: float = 1.0
    model: Literal["student", "teacher"] = "teacher"  # whose pose won the ensemble
    seen: bool = True  # this frame's depth confirms it; False when carried on or remembered
    last_seen: int | None = None  # nanoseconds
    has_handle: bool = False  # along +x, which makes the box wider than the body
    views: int = 1  # distinct viewpoints fused into the pose
    covariance: np.ndarray | None = field(  # (6, 6) position, then turns about the camera's axes
        default=None, repr=False
    )
    points: np.ndarray = field(  # (N, 3) metres, the depth samples that fit the pose
        default_factory=lambda: np.empty((0, 3), np.float32), repr=False
    )
    stable: bool = False  # confirmed over several frames and not moving: a gripper may go for it

    @property
    def camera_from_object(self) -> np.ndarray:
        """The pose as a 4x4 matrix."""
        return pose_matrix(self.position, self.orientation)

    @property
    def body(self) -> Body | None:
        """Where a gripper should close on a mug, whose handle pulls the box's centre aside."""
        if not self.has_handle:
            return None
        offset = self.camera_from_object[:3, 0] * handle_offset(self.size)
        return Body(self.position - offset, float(self.size[1] / 2))

    def transformed(self, target_from_camera: np.ndarray) -> "ObjectPose":
        """The same object, given in another frame."""
        pose, rotation = target_from_camera @ self.camera_from_object, target_from_camera[:3, :3]
        both = np.kron(np.eye(2), rotation)
        return replace(
            self,
            position=pose[:3, 3],
            orientation=quaternions_of(pose[:3, :3]),
            covariance=None if self.covariance is None else both @ self.covariance @ both.T,
            points=transform_points(self.points, target_from_camera),
        )
