"""What the pipeline reports about one object."""

from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np
from scipy.spatial.transform import Rotation

Symmetry = Literal["none", "continuous", "half_turn", "unknown_yaw"]
SYMMETRIES: tuple[Symmetry, ...] = get_args(Symmetry)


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
    name: str = ""  # the track's TF frame, such as mug_3; reused after a pause
    inlier_share: float = 1.0
    model: Literal["student", "teacher"] = "teacher"  # whose pose won the ensemble
    seen: bool = True  # False when carried on from earlier frames
    last_seen: int | None = None  # nanoseconds
    has_handle: bool = False  # along +x, which makes the box wider than the body
    views: int = 1  # distinct viewpoints fused into the pose
    covariance: np.ndarray | None = field(  # (6, 6) position, then turns about the camera's axes
        default=None, repr=False
    )
    points: np.ndarray = field(  # (N, 3) metres, the depth samples that fit the pose
        default_factory=lambda: np.empty((0, 3), np.float32), repr=False
    )

    @property
    def camera_from_object(self) -> np.ndarray:
        """The pose as a 4x4 matrix."""
        matrix = np.eye(4)
        matrix[:3, :3] = Rotation.from_quat(self.orientation).as_matrix()
        matrix[:3, 3] = self.position
        return matrix

    @property
    def body(self) -> Body | None:
        """Where a gripper should close on a mug, whose handle pulls the box's centre aside."""
        if not self.has_handle:
            return None
        toward_handle = self.camera_from_object[:3, 0]
        overhang = max(self.size[0] - self.size[1], 0.0)
        return Body(self.position - toward_handle * overhang / 2, float(self.size[1] / 2))
