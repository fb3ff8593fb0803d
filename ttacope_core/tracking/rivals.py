"""Settles which of several sightings of one object stands: a track's own, or a new one."""

import numpy as np

from ttacope_core.estimation.score import AGREEMENT, is_truncated, score_of
from ttacope_core.estimation.sightings import enclosing, overlapping
from ttacope_core.geometry.rows import joined, marked
from ttacope_core.tracking.camera import Moment
from ttacope_core.tracking.sizes import has_size
from ttacope_core.tracking.steps import Association
from ttacope_core.tracking.tracks import MIN_DETECTIONS, as_sightings, expected_boxes

SEEDED, MISSED = -1, -2  # in place of the row that a track's sighting came from
POOR_SCORE = 0.3  # of a tracked object's sighting, below which the depth may give a better one
MAX_SUMMED = 3  # detections
SURE_RIVAL = 0.7  # score from which a sighting of another category disputes a track
DISPUTES, DISPUTE_SECONDS = 4, 0.1  # in a row, after which even a proven track yields


def track_scores(tracks: np.ndarray, sightings: np.ndarray, is_seeded: bool) -> np.ndarray:
    """Detections add up, so a weak one that holds over several frames counts as strong.

    A proven track's category has half the say, beside what the pose network makes of this frame.
    """
    summed = 1 - (1 - tracks["detection"]) ** np.minimum(tracks["detections"], MAX_SUMMED)
    detection = summed if is_seeded else np.maximum(summed, sightings["detection"])
    own, sightings = sightings["cues"][:, AGREEMENT], sightings.copy()
    is_proven = tracks["detections"] >= MIN_DETECTIONS
    sightings["cues"][:, AGREEMENT] += np.maximum(tracks["agreement"] - own, 0) / 2 * is_proven
    return score_of(sightings, detection, has_size(tracks))


def resolve(
    tracks: np.ndarray, association: Association, seeded: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The tracks seen, their sightings and those rows (SEEDED if none), and the new rows."""
    sightings, matching, seeds = association.sightings, association.matching, association.seeds
    origins, own = np.full(len(tracks), MISSED), tracks["sighting"].copy()
    origins[matching.tracks], own[matching.tracks] = (
        matching.sightings,
        sightings[matching.sightings],
    )
    own["score"] = track_scores(tracks, own, False) * (origins >= 0)
    seeded["given_score"] = tracks["sighting"]["given_score"][seeds.rows]
    seeded["score"] = track_scores(tracks[seeds.rows], seeded, True)
    is_better = seeded["trusted"] & (
        seeded["score"] > np.maximum(own["score"][seeds.rows], POOR_SCORE / 2)
    )
    origins[seeds.rows[is_better]], own[seeds.rows[is_better]] = SEEDED, seeded[is_better]

    rows, fresh = (
        np.flatnonzero(origins != MISSED),
        np.flatnonzero(~marked(len(sightings), origins[origins >= 0])),
    )
    seen = tracks[rows]
    keeps, starts = _settle(
        seen, own[rows], origins[rows] == SEEDED, sightings[fresh], seeds.now.time
    )
    tracks[rows], rows, fresh = seen, rows[keeps], fresh[starts]
    is_known = _is_part_of_known(sightings[fresh], tracks, seeds.now)
    return rows, own[rows], origins[rows], fresh[~is_known]


def _is_part_of_known(fresh: np.ndarray, tracks: np.ndarray, now: Moment) -> np.ndarray:
    """What the image's edge leaves of a known object can look like anything."""
    is_cut = is_truncated(fresh) & ~fresh["given"]
    if not is_cut.any():
        return is_cut
    is_proven = (tracks["detections"] >= MIN_DETECTIONS) & has_size(tracks)
    known = tracks[is_proven & ~tracks["is_empty"]]
    known = as_sightings(known, expected_boxes(known, now.time), now.camera_from_world)
    return is_cut & enclosing(known, fresh).any(0)


def _settle(
    tracks: np.ndarray, own: np.ndarray, is_seeded: np.ndarray, fresh: np.ndarray, time: float
) -> tuple[np.ndarray, np.ndarray]:
    """Which tracks keep their `own` sightings, and which `fresh` ones start tracks.

    It counts the disputes in `tracks`.
    """
    everything = joined(fresh, own)
    same = overlapping(own, everything)
    same, twins, rivals = *np.hsplit(same, [len(fresh)]), same & is_seeded[:, None]
    rivals &= (own["category"][:, None] != everything["category"]) & np.r_[
        np.ones(len(fresh), bool), ~is_seeded
    ]
    is_proven = tracks["detections"] >= MIN_DETECTIONS
    needed = np.where(is_proven, SURE_RIVAL, np.minimum(own["score"], SURE_RIVAL))
    is_sure = (everything["score"] > needed[:, None]) & ~is_truncated(everything)
    disputed = (rivals & is_sure).any(1)
    tracks["disputed_at"][tracks["disputes"] == 0] = time
    tracks["disputes"] = (tracks["disputes"] + 1) * disputed
    has_lasted = (tracks["disputes"] >= DISPUTES) & (
        time - tracks["disputed_at"] >= DISPUTE_SECONDS
    )
    keeps = ~(has_lasted | disputed & ~is_proven | (rivals & everything["given"]).any(1))

    # Of two tracks on one object, the one that the caller named stays, or else the better proven.
    order = np.lexsort(
        (
            -own["score"],
            -np.minimum(tracks["detections"], 30),
            tracks["is_displaced"],
            ~own["given"],
        )
    )
    np.fill_diagonal(twins, False)
    for place in np.flatnonzero(twins[order].any(1)):
        row = order[place]
        keeps[row] &= not (twins[row] & keeps)[order[:place]].any()
    return keeps, ~(same & keeps[:, None]).any(0)
