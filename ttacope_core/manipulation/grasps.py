"""A parallel gripper's grasps, from an object's category, pose and size."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from ttacope_core.config import Settings
from ttacope_core.errors import InputError
from ttacope_core.geometry.oriented_boxes import unit
from ttacope_core.geometry.pinhole import CORNERS
from ttacope_core.geometry.poses import quaternions_of, transform_points
from ttacope_core.manipulation.shapes import PROFILES, WALL, body_centre, wall_profile
from ttacope_core.objects import ObjectPose

# Metres.
MIN_CLEARANCE, CLEARANCE = 0.003, 0.015  # beside each finger: the least, and what is enough
PALM_GAP, SUPPORT_GAP = 0.008, 0.002
MIN_DEPTH, PAST_CENTRE = 0.008, 0.01  # how far the fingertips reach over the object
CAP_WIDTH, CAP_DEPTH = 0.03, 0.025
RIM_DEPTH, RIM_OPENING = 0.016, 0.036
PLATE_DEPTH, PLATE_OPENING, PLATE_LIFT = 0.012, 0.024, 0.004
BOTTLE_BODY = -0.15  # share of its height above its centre, which is below any shoulder
PLATE_TILT = np.radians(45)  # any flatter, and the palm meets the table
HANDLE_ANGLE, IN_SIGHT_ANGLE = np.radians(55), np.radians(50)
MAX_RISE = 0.1  # sine of the angle by which an approach may come from below
AZIMUTHS = np.radians([0, 45, -45, 90, -90, 135, -135, 180])
X, Y, Z = np.eye(3)

Kind = Literal["top", "side", "rim"]


class Gripper(Settings):
    """A parallel gripper. The defaults are about a Robotiq 2F-85's."""

    max_opening: float = Field(
        default=0.085, gt=0, le=0.5, description="Metres between the open fingers."
    )
    finger_length: float = Field(
        default=0.055, gt=0, le=0.5, description="Metres from the palm to the fingertips."
    )
    finger_width: float = Field(
        default=0.022, gt=0, le=0.2, description="Metres across a finger's pad."
    )
    finger_thickness: float = Field(
        default=0.008, gt=0, le=0.1, description="Metres from a finger's pad to its back."
    )
    palm_thickness: float = Field(
        default=0.075, gt=0, le=0.5, description="Metres across the palm, the way of finger_width."
    )


@dataclass(frozen=True, eq=False)
class Grasp:
    """The origin is midway between the fingertips; z approaches, and the fingers close along y."""

    kind: Kind
    pose: np.ndarray  # (4, 4), in the same frame as the object's pose
    width: float  # metres of object expected between the fingers
    opening: float  # metres between the fingers on the way in

    @property
    def position(self) -> np.ndarray:
        return self.pose[:3, 3]

    @property
    def orientation(self) -> np.ndarray:
        return quaternions_of(self.pose[:3, :3])

    @property
    def approach(self) -> np.ndarray:
        return self.pose[:3, 2]

    def transformed(self, transform: np.ndarray) -> "Grasp":
        return replace(self, pose=transform @ self.pose)


def find_grasps(
    item: ObjectPose,
    gripper: Gripper | None = None,
    *,
    up: ArrayLike | None = None,
    viewpoint: ArrayLike = (0, 0, 0),
) -> list[Grasp]:
    """The grasps that fit the gripper and clear the object's support, the best first.

    `up` and `viewpoint`, the camera's position, are in the frame of the object's pose. Without
    `up`, the object is taken to stand upright. Other objects are left to the motion planner.
    """
    gripper, pose = gripper or Gripper(), item.camera_from_object
    own_up = Z if up is None else unit(_vector(up, "up") @ pose[:3, :3])
    if not own_up.any():
        raise InputError("up must be a direction, not 0 0 0")
    view = unit((_vector(viewpoint, "viewpoint") - item.position) @ pose[:3, :3])
    make = _rim_grasps if item.category in PROFILES else _solid_grasps
    support = _lowest(item, own_up) + SUPPORT_GAP
    usable = [
        grasp
        for grasp in make(item, gripper, own_up, view)
        if grasp.opening >= grasp.width + 2 * MIN_CLEARANCE
        and grasp.approach @ own_up <= MAX_RISE
        and (_hand_corners(grasp, gripper) @ own_up).min() >= support
    ]

    def cost(grasp: Grasp) -> float:
        """From above, then from the camera's side, then narrow. A cap's size is only a guess."""
        is_cap = item.category == "bottle" and grasp.kind == "top"
        is_tight = grasp.opening < grasp.width + CLEARANCE
        direction = grasp.approach @ (own_up + view / 4) - grasp.position @ view
        return float(4 * is_cap + 2 * is_tight + direction + grasp.width)

    return [grasp.transformed(pose) for grasp in sorted(usable, key=cost)]


def _solid_grasps(
    item: ObjectPose, gripper: Gripper, up: np.ndarray, view: np.ndarray
) -> Iterator[Grasp]:
    is_round, is_bottle = item.symmetry == "continuous", item.category == "bottle"
    if is_round:  # one that lies is taken from straight above
        sides = _radials(view if abs(up @ Z) > 0.7 else up)
        half = np.array([*[item.size[:2].max() / 2] * 2, item.size[2] / 2])
    else:
        sides, half = np.array([X, Y, -X, -Y]), item.size / 2

    def extent(direction: np.ndarray) -> float:
        return float(np.linalg.norm(half * direction))

    def grasp(kind: Kind, outward: np.ndarray, closing: np.ndarray) -> Iterator[Grasp]:
        reach, width, centre = extent(outward), 2 * extent(closing), np.zeros(3)
        depth = min(gripper.finger_length - PALM_GAP, reach + min(PAST_CENTRE, reach / 2))
        opening = min(width + 2 * CLEARANCE, gripper.max_opening)
        if is_bottle and outward @ Z > 0:
            depth, width = min(depth, CAP_DEPTH), min(width, CAP_WIDTH)
        elif is_bottle and kind == "side":
            centre = Z * BOTTLE_BODY * item.size[2]
        # Fingers that stop short of a round side's widest point would squeeze it out.
        if depth >= (reach if is_round and kind == "side" else MIN_DEPTH):
            yield _grasp(
                kind, centre + outward * (reach - depth), -outward, closing, width, opening
            )

    for outward in sides:
        yield from grasp("side", outward, np.cross(Z, outward))
        if not (is_round or is_bottle):
            yield from grasp("side", outward, Z)
    for outward in (Z, -Z):
        for side in sides[[0, 1, 2, 3] if is_round else [0, 1]]:
            yield from grasp("top", outward, np.cross(Z, side))


def _rim_grasps(
    item: ObjectPose, gripper: Gripper, up: np.ndarray, view: np.ndarray
) -> Iterator[Grasp]:
    below, (radius, top) = wall_profile(item)[-2:]
    tilt = np.arctan2(radius - below[0], top - below[1])
    depth, opening, lift = RIM_DEPTH, RIM_OPENING, 0.0
    if item.category == "plate":
        tilt, depth, opening, lift = PLATE_TILT, PLATE_DEPTH, PLATE_OPENING, PLATE_LIFT
    depth = min(depth, gripper.finger_length - PALM_GAP)
    opening = min(opening, gripper.max_opening)
    if depth < MIN_DEPTH or opening / 2 + gripper.finger_thickness > 2 * (radius - CLEARANCE):
        return
    radials = _radials(view)
    if body_centre(item).any():
        radials = radials[radials @ X < np.cos(HANDLE_ANGLE)]
    if item.symmetry == "unknown_yaw":  # a handle could be wherever the camera cannot see
        radials = radials[radials @ _radials(view)[0] > np.cos(IN_SIGHT_ANGLE)]
    for radial in radials:
        approach = -radial * np.sin(tilt) - Z * np.cos(tilt)
        inward = Z * np.sin(tilt) - radial * np.cos(tilt)
        rim = body_centre(item) + radial * (radius - WALL / 2) + Z * top
        yield _grasp("rim", rim + approach * depth + inward * lift, approach, inward, WALL, opening)


def _radials(first: np.ndarray) -> np.ndarray:
    """(8, 3): directions round z, from the one nearest to `first`."""
    angles = np.arctan2(first[1], first[0]) + AZIMUTHS
    return np.stack([np.cos(angles), np.sin(angles), np.zeros_like(angles)], 1)


def _grasp(
    kind: Kind,
    tips: np.ndarray,
    approach: np.ndarray,
    closing: np.ndarray,
    width: float,
    opening: float,
) -> Grasp:
    pose = np.eye(4)
    pose[:3] = np.stack([np.cross(closing, approach), closing, approach, tips], 1)
    return Grasp(kind, pose, width, opening)


def _hand_corners(grasp: Grasp, gripper: Gripper) -> np.ndarray:
    """(16, 3): round the open fingers, and round the palm's face."""
    backs, length = 2 * gripper.finger_thickness, gripper.finger_length
    fingers = CORNERS * (gripper.finger_width, grasp.opening + backs, length) - Z * length / 2
    palm = CORNERS * (gripper.palm_thickness, gripper.max_opening + backs, 0) - Z * length
    return transform_points(np.r_[fingers, palm], grasp.pose)


def _lowest(item: ObjectPose, up: np.ndarray) -> float:
    """The height of what it rests on, from its centre."""
    half = item.size / 2
    if item.category in PROFILES:
        radii, heights = wall_profile(item).T
        return float((heights * up[2] - radii * np.hypot(*up[:2])).min() + body_centre(item) @ up)
    if item.symmetry == "continuous":
        return float(-np.hypot(*(half * up)[:2]) - abs(half[2] * up[2]))
    return float(-half @ np.abs(up))


def _vector(values: ArrayLike, what: str) -> np.ndarray:
    vector = np.asarray(values, float)
    if vector.shape != (3,) or not np.isfinite(vector).all():
        raise InputError(f"{what} must be three finite numbers, not {vector.tolist()}")
    return vector
