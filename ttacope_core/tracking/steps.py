"""What each of the tracker's steps hands to the next, and to the pipeline's other stages."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ttacope_core.estimation.sightings import SIGHTING
from ttacope_core.segmentation.focus import Focus, focus_on
from ttacope_core.tracking.association import Matching
from ttacope_core.tracking.camera import Moment
from ttacope_core.tracking.fusion import View
from ttacope_core.tracking.seeding import Seeds


@dataclass(frozen=True, eq=False)
class Forecast:
    now: Moment
    tracks: "Located"  # where they are expected
    roll: float

    @cached_property
    def focus(self) -> Focus:
        return focus_on(self.now.frame, self.tracks.sightings, self.roll)


@dataclass(frozen=True, eq=False)
class Carried:
    """Tracks that this frame confirms where they were, without a network."""

    ids: np.ndarray
    sightings: np.ndarray  # in this frame's camera
    is_doubted: np.ndarray  # it is to be estimated from the depth all the same

    def __getitem__(self, rows: np.ndarray) -> "Carried":
        return Carried(self.ids[rows], self.sightings[rows], self.is_doubted[rows])


NOTHING = Carried(np.zeros(0, int), np.zeros(0, SIGHTING), np.zeros(0, bool))


@dataclass(frozen=True, eq=False)
class Association:
    rows: np.ndarray  # of the frame's sightings, for each of `sightings`
    sightings: np.ndarray
    matching: Matching
    carried: Carried
    seeds: Seeds  # the tracks that got no sighting, or a poor one


@dataclass(frozen=True, eq=False)
class Update:
    """By row of the frame's sightings."""

    ids: dict[int, int]  # the published track that took it in
    views: dict[int, View]  # those that show a still object from a new viewpoint
    circled: frozenset[int]  # those of objects that other viewpoints can label
    mirror: list[int]  # those that are due to be estimated from the mirrored image too


@dataclass(frozen=True, eq=False)
class Located:
    """Published tracks in this frame's camera, for the schedule and the refiner."""

    ids: np.ndarray
    sightings: np.ndarray
    seen: np.ndarray
    detected: np.ndarray  # seen, and from a mask that was not seeded
    is_fused: np.ndarray
    is_carried: np.ndarray
    is_settled: np.ndarray  # proven, and at rest
    is_disputed: np.ndarray  # its last sighting disagreed with it
    is_doubted: np.ndarray  # it may have turned, by too little to change its look
    depth_noise: np.ndarray  # metres along the view, from one sighting to the next
    since_turn: np.ndarray  # seconds since the segmenter last looked for it and it was estimated
    unseen: np.ndarray  # seconds since each was last located
    count: np.ndarray  # of its detections

    def __getitem__(self, rows: np.ndarray) -> "Located":
        return Located(*(column[rows] for column in vars(self).values()))
