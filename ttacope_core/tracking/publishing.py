"""Which tracks are published in a frame, and as what."""

import numpy as np

from ttacope_core.config import Config
from ttacope_core.estimation.sightings import objects_of
from ttacope_core.geometry.oriented_boxes import lengths
from ttacope_core.objects import ObjectPose
from ttacope_core.tracking.camera import Moment
from ttacope_core.tracking.presence import drift
from ttacope_core.tracking.tracks import MIN_DETECTIONS
from ttacope_core.tracking.uncertainty import covariances

CARRY_SPEED = 0.05  # metres a second
FOLLOWED_DRIFT = 0.02  # metres, as for odometry: how unsure a pose from the refiner is
NO_POINTS = np.empty((0, 3), np.float32)


def published_rows(
    tracks: np.ndarray, located: np.ndarray, seen: np.ndarray, now: Moment, config: Config
) -> np.ndarray:
    """Those seen, the best first; then those located by the refiner; then those that are hidden."""
    settings, unseen = config.tracking, now.time - tracks["seen_at"]
    is_carried = (
        (unseen <= settings.carry)
        & (tracks["sightings"] >= MIN_DETECTIONS)
        & (tracks["is_fused"] | (lengths(tracks["velocity"]) < CARRY_SPEED))
    )
    is_remembered = tracks["stable"] & settings.remember & now.is_placed
    is_remembered &= now.time - tracks["refuted_at"] <= settings.carry
    knows_place = now.is_placed | (tracks["seen_at"] >= now.still_since)
    is_hidden = (is_carried | is_remembered) & knows_place & ~tracks["is_empty"]
    wanted = config.filter.accepts(
        tracks["sighting"]["category"], tracks["score"], tracks["distance"]
    )
    order = np.lexsort((-tracks["score"], unseen, ~seen))
    return order[((located | is_hidden) & wanted)[order]][: config.filter.max_objects]


def describe(
    tracks: np.ndarray, shown: np.ndarray, located: np.ndarray, seen: np.ndarray, now: Moment
) -> list[ObjectPose]:
    """`shown` holds the tracks as sightings in this frame's camera."""
    unsure = np.where(located, FOLLOWED_DRIFT, drift(tracks, now))
    stamped = now.frame.stamp is not None
    return objects_of(
        shown,
        id=tracks["id"].tolist(),
        name=tracks["name"].tolist(),
        seen=seen.tolist(),
        stable=(tracks["stable"] & (seen | ~located | tracks["is_fused"])).tolist(),
        last_seen=tracks["last_seen"].tolist() if stamped else [None] * len(tracks),
        views=np.where(tracks["is_fused"], tracks["views"], 1).tolist(),
        covariance=list(covariances(tracks, shown["box"], unsure, seen)),
        points=[
            x if is_seen else NO_POINTS for x, is_seen in zip(shown["points"], seen, strict=True)
        ],
    )
