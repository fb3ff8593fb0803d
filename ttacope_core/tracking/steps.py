"""What each of the tracker's steps hands to the next, and to the pipeline's other stages."""

from dataclasses import dataclass

import numpy as np

from ttacope_core.segmentation.segmenter import Expected
from ttacope_core.tracking.association import Matching
from ttacope_core.tracking.camera import Moment
from ttacope_core.tracking.fusion import View
from ttacope_core.tracking.keyframe import Carried
from ttacope_core.tracking.seeding import Seeds


@dataclass(frozen=True, eq=False)
class Forecast:
    now: Moment
    expected: Expected
    roll: float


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
    """Published tracks in this frame's camera, as the refiner takes and returns them."""

    ids: np.ndarray
    sightings: np.ndarray
    seen: np.ndarray
    detected: np.ndarray  # seen, and from a mask that was not seeded
    is_fused: np.ndarray
    is_settled: np.ndarray  # proven, and not known to be moving in the scene
    may_turn: np.ndarray
    unseen: np.ndarray  # seconds since each was last located
    count: np.ndarray  # of its detections

    def __getitem__(self, rows: np.ndarray) -> "Located":
        return Located(*(column[rows] for column in vars(self).values()))
