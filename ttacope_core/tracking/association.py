"""Which sighting belongs to which track."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from ttacope_core.objects import ObjectPose
from ttacope_core.tracking.box import CENTRE, SIZE, lengths
from ttacope_core.tracking.track import Track

MIN_REACH, REACH_PER_DIAGONAL = 0.07, 0.6  # metres from where a track is expected
SURPRISE_SPEED, MAX_SURPRISE = 0.5, 0.15  # metres a second, and metres, that nothing announced
MAX_SIZE_RATIO = 1.8
OTHER_CATEGORY = 0.3  # on a scale where 1 is no match


@dataclass(frozen=True)
class Matching:
    tracks: dict[int, Track]  # by the sighting's row
    cost: float


def match(
    tracks: Sequence[Track],
    objects: Sequence[ObjectPose],
    boxes: np.ndarray,
    camera_from_previous: np.ndarray,
    time: float,
    frame_gap: float,
) -> Matching:
    """The cheapest assignment of `boxes` (N, 4, 3), if the camera moved in this way."""
    if not tracks or not objects:
        return Matching({}, len(objects))
    known = np.array([track.box for track in tracks])
    travel = np.array([track.velocity * (time - track.seen_at) for track in tracks])
    rotation, shift = camera_from_previous[:3, :3], camera_from_previous[:3, 3]
    apart = boxes[:, None, CENTRE] - (known[:, CENTRE] @ rotation.T + shift)
    travel = travel @ rotation.T
    # An object may have gone on as it was going, or less likely, have stopped.
    distance = np.minimum(lengths(apart - travel), lengths(apart) + lengths(travel) / 4)
    diagonals = lengths(known[:, SIZE])
    reach = np.maximum(diagonals * REACH_PER_DIAGONAL, MIN_REACH) + lengths(travel) / 2
    reach += min(SURPRISE_SPEED * frame_gap, MAX_SURPRISE)
    resized = np.abs(np.log(lengths(boxes[:, SIZE])[:, None] / diagonals)) / np.log(MAX_SIZE_RATIO)
    renamed = np.array([[o.category != t.found.category for t in tracks] for o in objects])
    cost = np.minimum(np.hypot(distance / reach, resized) + OTHER_CATEGORY * renamed, 1.0)
    pairs = [pair for pair in zip(*linear_sum_assignment(cost), strict=True) if cost[pair] < 1]
    total = sum(cost[pair] for pair in pairs) + len(objects) - len(pairs)
    return Matching({int(row): tracks[column] for row, column in pairs}, float(total))
