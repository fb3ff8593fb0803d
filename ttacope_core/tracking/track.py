"""One object over time: where it is, what it is, and the pose that is published for it."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from ttacope_core.frame import Frame
from ttacope_core.geometry.symmetry import FREE_SPIN, Symmetry
from ttacope_core.objects import ObjectPose
from ttacope_core.tracking.box import (
    CENTRE,
    HEADING,
    SIZE,
    headed,
    length,
    lengths,
    moved,
    spun_like,
)
from ttacope_core.tracking.fusion import Fused, View
from ttacope_core.tracking.stillness import Stillness
from ttacope_core.tracking.support import Surfaces

VELOCITY_SECONDS, MIN_TRAVEL = 0.15, 0.003  # metres in that time that count as motion
VOTE_KEEP = 0.95  # per sighting
VOTE_LEAD = 1.2  # by which a challenger must win, so that a near tie does not flicker
HEADING_VOTES = 0.5  # from which a handle that has gone out of sight is known to be there
UNMOVED = np.array([0.01, 0.1, 0.1])  # metres, radians, radians: within the refiner's own error

Choice = TypeVar("Choice", bound=str)


class Vote(Generic[Choice]):
    def __init__(self, first: Choice) -> None:
        self.winner = first
        self._totals = {first: 0.0}

    def cast(self, choice: Choice, weight: float) -> None:
        totals = self._totals = {key: total * VOTE_KEEP for key, total in self._totals.items()}
        totals[choice] = totals.get(choice, 0.0) + weight
        if totals[choice] > VOTE_LEAD * totals[self.winner]:
            self.winner = choice


@dataclass(frozen=True, eq=False)
class Moment:
    time: float  # seconds since the tracks began
    world_from_camera: np.ndarray | None
    camera_from_world: np.ndarray | None
    surfaces: Surfaces


class Track:
    """`box` and `velocity` are in the newest frame's camera.

    `seen_at` is when it was last located: by a sighting, or by the refiner following it.
    """

    def __init__(self, number: int, found: ObjectPose, box: np.ndarray, time: float) -> None:
        self.id, self.name = number, ""
        self.box, self.velocity, self.seen_at = box, np.zeros(3), time
        self._unfused = np.zeros(3)  # from `box`'s centre to the last sighting's
        self.sighting, self.sightings = found, 0
        self._begin(found)

    def _begin(self, found: ObjectPose) -> None:
        self.found = found  # the last sighting that agreed with the category vote
        self.symmetry: Symmetry = found.symmetry
        self.score, self.inlier_share = found.score, found.inlier_share
        self.fused: Fused | None = None  # what `box` was made from, if not from one frame
        self._category, self._shape = Vote(found.category), Vote(found.symmetry)
        self._stillness = Stillness()

    @property
    def views(self) -> int:
        """From how many viewpoints the object has been seen where it is now."""
        fusion = self._stillness.fusion
        return fusion.newest - fusion.oldest + 1 if fusion else 1

    def restart(self) -> None:
        """Keeps the identity, and forgets what other weights made of the object."""
        self.sightings = 0

    def follow_camera(self, camera_from_previous: np.ndarray) -> None:
        self.box = moved(self.box, camera_from_previous)
        turn = camera_from_previous[:3, :3]
        self.velocity, self._unfused = turn @ self.velocity, turn @ self._unfused

    def update(self, found: ObjectPose, box: np.ndarray, now: Moment, fuse: bool) -> View | None:
        """Takes in a sighting. Returns it as a view if it is from a new viewpoint."""
        self._update_velocity(box, now.time)
        if self.sightings:
            box = spun_like(box, found.symmetry, self.box)
        else:
            self._begin(found)
        self.sightings += 1
        self.sighting, self.seen_at = found, now.time
        self._vote(found)

        view = None
        self.box, self.fused = box, None
        if now.world_from_camera is not None and now.camera_from_world is not None:
            is_new = self._stillness.add(
                moved(box, now.world_from_camera),
                has_heading=found.symmetry not in FREE_SPIN,
                quality=found.inlier_share,
                camera=now.world_from_camera[:3, 3],
                time=now.time,
            )
            fusion = self._stillness.fusion
            assert fusion is not None
            if self._stillness.is_still(now.time):
                if is_new and (normal := now.surfaces.normal_under(box)) is not None:
                    fusion.rest_on(now.world_from_camera[:3, :3] @ normal)
                if is_new and found is self.found:
                    view = View(fusion, fusion.newest, now.camera_from_world)
                if fuse and not self._is_setting_off():
                    self._take_fused(fusion.latest, now.camera_from_world)
        self._unfused = box[CENTRE] - self.box[CENTRE]
        rate = 1.0 if self.fused is None else max(1 / self.sightings, 1 - VOTE_KEEP)
        self.score += (found.score - self.score) * rate
        self.inlier_share += (found.inlier_share - self.inlier_share) * rate
        return view

    def follow(self, box: np.ndarray, time: float, has_heading: bool) -> None:
        """Takes in where the refiner found it. A fused box is better, while it still fits."""
        self._update_velocity(box, time)
        self.seen_at = time
        if self.found.has_handle and not has_heading:
            box = headed(box, self.box[HEADING])
        if self.fused is None or (lengths(box - self.box)[:SIZE] > UNMOVED).any():
            self.box, self.fused = box, None
            if self.found.has_handle:
                self.symmetry = "none" if has_heading else "unknown_yaw"
        self._unfused = box[CENTRE] - self.box[CENTRE]

    def correct(self, box: np.ndarray) -> None:
        """Takes in the refiner's version of this frame's sighting."""
        self._unfused = self._unfused + self.box[CENTRE] - box[CENTRE]
        self.box = box

    def pixel(self, frame: Frame) -> tuple[int, int] | None:
        """The row and column of its centre, if that is in the image."""
        centre = self.box[CENTRE]
        u, v, _ = frame.K @ centre / max(centre[2], 1e-3)
        height, width = frame.depth.shape
        return (int(v), int(u)) if 0 <= u < width and 0 <= v < height else None

    def _update_velocity(self, box: np.ndarray, time: float) -> None:
        if (elapsed := time - self.seen_at) > 0:
            rate = 1 - np.exp(-elapsed / VELOCITY_SECONDS)
            step = box[CENTRE] - self.box[CENTRE] - self._unfused
            self.velocity += (step / elapsed - self.velocity) * rate

    def _is_setting_off(self) -> bool:
        """A steady motion shows in the velocity before it has gone far enough to end the fusion."""
        usual = MIN_TRAVEL + 2 * self._stillness.noise[CENTRE]
        return bool(length(self.velocity) * VELOCITY_SECONDS > usual)

    def _vote(self, found: ObjectPose) -> None:
        self._category.cast(found.category, found.score)
        if found.category != self._category.winner:
            self.symmetry = self._renamed(found.symmetry)
            return
        if found.category != self.found.category:
            self._shape = Vote(found.symmetry)
        self._shape.cast(found.symmetry, found.score)
        self.found, self.symmetry = found, found.symmetry

    def _renamed(self, symmetry: Symmetry) -> Symmetry:
        """The symmetry to publish for a sighting that was taken for another category."""
        if self.found.has_handle:
            return "unknown_yaw"
        return "continuous" if symmetry in FREE_SPIN else self.found.symmetry

    def _take_fused(self, fused: Fused, camera_from_world: np.ndarray) -> None:
        if not self.found.has_handle:
            if self._shape.winner in FREE_SPIN or fused.votes[HEADING] > 0:
                self.symmetry = self._shape.winner
        elif fused.votes[HEADING] >= HEADING_VOTES:
            self.symmetry = "none"
        box = moved(fused.box, camera_from_world)
        if self.symmetry in FREE_SPIN:
            box = headed(box, self.box[HEADING])
        if self.symmetry == "continuous":
            box[SIZE, :2] = box[SIZE, :2].mean()
        self.box, self.fused = box, fused
