"""When a track that was missed is taken to have gone, and how long one is remembered."""

import numpy as np

from ttacope_core.config import TrackingConfig
from ttacope_core.estimation.sightings import overlapping
from ttacope_core.geometry.rows import is_among, marked
from ttacope_core.tracking.camera import BRIEF, Moment
from ttacope_core.tracking.names import MAX_NAMES
from ttacope_core.tracking.presence import presence
from ttacope_core.tracking.rivals import POOR_SCORE
from ttacope_core.tracking.tracks import MIN_DETECTIONS, as_sightings

GUESS_AGE = 0.3  # seconds for which a track that was never published waits for another sighting
CONFIRMED = 0.5  # seconds for which a place must have been in view for its verdict to stand
MAX_TRACKS = MAX_NAMES // 2  # which leaves names for a whole frame of new objects


def check_missed(
    tracks: np.ndarray, now: Moment, seen: np.ndarray, sightings: np.ndarray, seeded: np.ndarray
) -> None:
    """Notes in `tracks` what the depth, the network and other objects say of those missed."""
    rows = np.flatnonzero(~marked(len(tracks), seen))
    if not len(rows) or now.is_guessed:
        return
    missed = tracks[rows]
    found, places = (
        presence(missed, now),
        as_sightings(missed, missed["box"], now.camera_from_world),
    )
    is_taken = overlapping(places, sightings[sightings["score"] >= POOR_SCORE]).any(1)
    is_empty = found.is_empty | is_taken | missed["is_empty"] & ~found.is_unmoved
    is_refuted = is_empty | found.is_in_sight & is_among(rows, seeded)
    # A glimpse at the image's edge stops it being published, but does not cost it its identity.
    is_refuted &= (found.in_image > 0.9) | (now.time - missed["refuted_at"] >= CONFIRMED)
    tracks["is_empty"][rows] = is_empty
    tracks["is_displaced"][rows] = is_taken | missed["is_displaced"] & is_empty
    tracks["refuted_at"][rows] = np.where(
        is_refuted, np.minimum(missed["refuted_at"], now.time), np.inf
    )


def survivors(
    tracks: np.ndarray,
    now: Moment,
    settings: TrackingConfig,
    placed_at: float,
    only: np.ndarray | None,
) -> np.ndarray:
    """Which tracks go on. `placed_at` is when the camera last had a pose, before this frame."""
    unseen, is_published = now.time - tracks["seen_at"], tracks["id"] > 0
    is_remembered = is_published & (tracks["detections"] >= MIN_DETECTIONS) & settings.remember
    is_remembered &= tracks["seen_at"] <= placed_at + BRIEF
    is_remembered &= now.time - tracks["refuted_at"] <= settings.max_age
    guess_age = min(settings.max_age, max(GUESS_AGE + settings.keyframe_period, 2 * now.gap))
    is_recent = unseen <= np.where(is_published, settings.max_age, guess_age)
    if only is not None:
        is_recent &= only
    order = np.lexsort((unseen, ~(is_recent | tracks["stable"]), ~(is_recent | is_remembered)))
    return (is_recent | is_remembered) & (np.argsort(order) < MAX_TRACKS)
