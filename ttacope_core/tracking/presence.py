"""What a frame's depth says of an object at rest, from the points that it was last seen to have."""

from dataclasses import dataclass

import numpy as np

from ttacope_core.geometry.oriented_boxes import CENTRE, SIZE
from ttacope_core.geometry.pinhole import depth_at, in_image, project
from ttacope_core.geometry.poses import transform_points
from ttacope_core.tracking.camera import Moment

MIN_TOLERANCE, MAX_TOLERANCE, DEPTH_ERROR = 0.006, 0.015, 0.005  # metres; the last at one metre
DRIFT_PER_METRE, DRIFT_PER_SECOND, MAX_DRIFT = 0.02, 1e-4, 0.1  # of odometry, in metres
MIN_IN_VIEW = 0.15  # of its points
MAX_RANGE = 2.0  # metres beyond which the depth is no evidence
SHIFTS = np.indices((3, 3, 3)).reshape(3, -1).T - 1


@dataclass(frozen=True, eq=False)
class Presence:
    is_unmoved: np.ndarray  # its surface is where it was, wherever that is in the image
    in_image: np.ndarray  # the share of its points that are
    may_be_there: np.ndarray  # the camera sees through few of those
    is_in_sight: np.ndarray  # nothing hides it, so the network should know it
    is_empty: np.ndarray  # the camera sees through where it was


def drift(tracks: np.ndarray, now: Moment) -> np.ndarray:
    """Metres by which odometry may have gone wrong since each was seen."""
    travel, seconds = now.travelled - tracks["travelled"], now.time - tracks["seen_at"]
    return np.minimum(DRIFT_PER_METRE * travel + DRIFT_PER_SECOND * seconds, MAX_DRIFT)


def presence(tracks: np.ndarray, now: Moment) -> Presence:
    points = tracks["surface"] + tracks["box"][:, None, CENTRE]
    inside, on, behind = _compare(tracks, points[:, None], now)
    inside, on, behind = (x[:, 0].mean(1) for x in (inside, on, behind))
    is_unmoved = (on > 0.6 * inside) & (behind < 0.12 * inside) & (inside > MIN_IN_VIEW)
    is_in_sight, is_empty = (inside > 0.95) & (on + behind > 0.7), behind > 0.5
    in_image_share, may_be_there = inside, (behind < 0.35 * inside) | (inside <= MIN_IN_VIEW)
    slack = drift(tracks, now)
    if (unsure := (is_empty | is_in_sight) & (slack > MIN_TOLERANCE)).any():
        # Wherever odometry may have put it must be in view, and none of those places taken.
        shifts = slack[unsure, None, None, None] * SHIFTS[:, None] * 0.6
        inside, on, _ = _compare(tracks[unsure], points[unsure, None] + shifts, now)
        in_view = inside.mean((1, 2)) > 0.98
        is_in_sight[unsure] &= in_view
        is_empty[unsure] &= in_view & (on.mean(2).max(1) < 0.4)
    return Presence(is_unmoved, in_image_share, may_be_there, is_in_sight, is_empty)


def _compare(tracks: np.ndarray, points: np.ndarray, now: Moment) -> tuple[np.ndarray, ...]:
    """For points (N, K, P, 3): whether each is in view, has its depth, or has depth behind it."""
    points = transform_points(points, now.camera_from_world)
    pixels, z = project(now.frame, points), points[..., 2]
    depth = depth_at(now.frame, pixels) * (z < MAX_RANGE)
    thin = np.clip(tracks["box"][:, SIZE].min(1) * 0.4, MIN_TOLERANCE, MAX_TOLERANCE)
    tolerance = thin[:, None, None] + DEPTH_ERROR * z * z
    on = (depth > 0) & (np.abs(depth - z) < tolerance)
    return in_image(now.frame, pixels), on, (depth > 0) & (depth - z >= tolerance)
