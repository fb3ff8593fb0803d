"""Which sighting belongs to which track."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from ttacope_core.estimation.score import is_truncated
from ttacope_core.geometry.oriented_boxes import CENTRE, SIZE, lengths, moved
from ttacope_core.tracking.camera import Moment
from ttacope_core.tracking.presence import drift
from ttacope_core.tracking.tracks import MAX_COAST, MIN_DETECTIONS

MIN_REACH, REACH_PER_DIAGONAL = 0.07, 0.6  # metres from where a track is expected
SURPRISE_SPEED, MAX_SURPRISE = 0.5, 0.15  # metres a second, and metres, that nothing announced
MAX_SIZE_RATIO = 1.8
MIN_JUMP, JUMP_PER_DIAGONAL, SURE = 0.03, 0.2, 0.6  # metres; share; score
RECENT = 1.0  # seconds
UNPUBLISHED = 0.3  # added, so that a faint glimpse of a remembered object does not take its place
UNPROVEN = 0.15  # added for a track that is still a guess, on a scale where 1 is no match


@dataclass(frozen=True, eq=False)
class Matching:
    tracks: np.ndarray  # rows, in pairs
    sightings: np.ndarray
    cost: float


def has_jumped(tracks: np.ndarray, distances: np.ndarray, now: Moment) -> np.ndarray:
    """Whether a sighting so many metres away may just as well be of another object."""
    reach = np.maximum(lengths(tracks["box"][:, SIZE]) * JUMP_PER_DIAGONAL, MIN_JUMP)
    was_there = tracks["at_rest"] & (now.time - tracks["seen_at"] < RECENT)
    has_gone = tracks["at_rest"] & tracks["is_empty"]
    return has_gone | was_there & (distances > reach + drift(tracks, now))


def match(
    tracks: np.ndarray,
    sightings: np.ndarray,
    world_from_camera: np.ndarray,
    now: Moment,
    is_free: np.ndarray,
) -> Matching:
    """The cheapest assignment to free tracks of the same category, from this camera pose."""
    boxes, known, unseen = (
        moved(sightings["box"], world_from_camera),
        tracks["box"],
        now.time - tracks["seen_at"],
    )
    travel = tracks["velocity"] * (np.minimum(unseen, 2 * MAX_COAST) * ~tracks["is_fused"])[:, None]
    apart = boxes[:, None, CENTRE] - known[:, CENTRE]
    # An object may have gone on as it was going, or less likely, have stopped.
    distance = np.minimum(lengths(apart - travel), lengths(apart) + lengths(travel) / 4)
    diagonals = lengths(known[:, SIZE])
    reach = np.maximum(diagonals * REACH_PER_DIAGONAL, MIN_REACH) + lengths(travel) / 2
    reach += np.minimum(SURPRISE_SPEED * unseen, MAX_SURPRISE) + drift(tracks, now)
    resized = np.log(lengths(boxes[:, SIZE])[:, None] / diagonals) / np.log(MAX_SIZE_RATIO)
    # The last look at an object that left the view may have been of only a part.
    resized *= ~is_truncated(sightings)[:, None] * np.where(unseen > RECENT, 0.5, 1)
    # Squared, so that a shift which all objects share costs less than any swap.
    cost = (distance / reach) ** 2 + resized**2 + UNPROVEN * (tracks["detections"] < MIN_DETECTIONS)
    cost += UNPROVEN * (1 - sightings["score"][:, None]) + UNPROVEN * (
        unseen > max(2 * now.gap, MAX_COAST)
    )
    cost += UNPUBLISHED * (tracks["id"] == 0)
    is_same = sightings["category"][:, None] == tracks["sighting"]["category"]
    # What was at rest, and is suddenly elsewhere, must be convincing there without its track.
    is_same &= ~has_jumped(tracks, lengths(apart), now) | (sightings["score"][:, None] >= SURE)
    cost = np.where(is_same & is_free, np.minimum(cost, 1.0), 1.0)
    rows, columns = linear_sum_assignment(cost)
    rows, columns = (x[cost[rows, columns] < 1] for x in (rows, columns))
    return Matching(
        columns, rows, float(np.sqrt(cost[rows, columns]).sum() + len(sightings) - len(rows))
    )
