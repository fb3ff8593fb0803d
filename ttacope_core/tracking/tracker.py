"""Gives each object an id and a name that last, and publishes the best that is known of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from ttacope_core.config import Config
from ttacope_core.frame import Frame
from ttacope_core.geometry.poses import quaternions_of, rotations_of
from ttacope_core.objects import ObjectPose
from ttacope_core.tracking.association import match
from ttacope_core.tracking.box import CENTRE, SIZE, box_of, length, pose_of
from ttacope_core.tracking.fusion import View
from ttacope_core.tracking.names import MAX_NAMES, Names
from ttacope_core.tracking.support import Surfaces
from ttacope_core.tracking.track import Moment, Track
from ttacope_core.tracking.uncertainty import covariance

JUMP_MARGIN = 0.25  # of matching cost per object, by which odometry must lose to be doubted
CARRY_SIGHTINGS, CARRY_SPEED = 3, 0.05  # metres a second
NO_POINTS = np.empty((0, 3), np.float32)
FOLLOWED_SECONDS = 0.2  # a followed pose is as uncertain as one that was carried for so long
# Given the tracks that were seen, those that were missed and the time: the missed that it found.
Follow = Callable[[Frame, list[Track], list[Track], float], list[Track]]


@dataclass(frozen=True)
class Tracked:
    objects: list[ObjectPose]  # the sightings in their order, then those carried on unseen
    views: dict[int, View]  # by row, the sightings that show a still object from a new viewpoint
    circled: frozenset[int]  # the rows of still objects that have more than one viewpoint


class Tracker:
    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self._ids, self._names = count(1), Names()
        self._origin = self._stamp = 0  # nanoseconds: of the first frame and of the last
        self._frame_id = ""
        self._world_from_camera: np.ndarray | None = None

    def forget(self) -> None:
        self._keep([])

    def restart(self) -> None:
        """For when the weights are replaced: identities stay, and estimates start afresh."""
        for track in self.tracks:
            track.restart()

    def update(
        self, frame: Frame, objects: list[ObjectPose], config: Config, follow: Follow | None = None
    ) -> Tracked:
        now, gap = self._advance(frame, config)
        rotations = rotations_of(np.reshape([o.orientation for o in objects], (-1, 4)))
        boxes = np.array([box_of(*pair) for pair in zip(objects, rotations, strict=True)])
        matched = self._associate(objects, boxes, now, gap)
        unseen = [track for track in self.tracks if track not in matched.values()]
        # With stamps that stand still nothing would ever expire.
        unseen = sorted(unseen, key=lambda track: -track.seen_at) if gap else []
        unseen = unseen[: MAX_NAMES - len(objects)]
        self._keep([*matched.values(), *unseen])

        seen, views = [], {}
        for row, (found, box) in enumerate(zip(objects, boxes, strict=True)):
            if row not in matched:
                matched[row] = Track(next(self._ids), found, box, now.time)
                self.tracks.append(matched[row])
            track = matched[row]
            if view := track.update(found, box, now, config.tracking.fuse):
                views[row] = view
            self._name(track)
            seen.append(track)
        room = config.filter.max_objects - len(seen)
        missed = [track for track in unseen if room > 0 and _is_wanted(track, config)]
        followed = follow(frame, seen, missed, now.time) if follow else []
        carried = [
            track
            for track in missed
            if (track in followed and _is_wanted(track, config))
            or (track not in followed and _is_carried(track, frame, now, config))
        ]
        published = (seen + carried)[: config.filter.max_objects]
        circled = frozenset(row for row, track in enumerate(seen) if track.views > 1)
        return Tracked(self._describe(published, len(seen), now), views, circled)

    def _advance(self, frame: Frame, config: Config) -> tuple[Moment, float]:
        """Ends the tracks that this frame cannot continue. Gives the seconds since the last."""
        stamp = frame.stamp or 0
        is_related = frame.stamp is not None and config.tracking.enabled
        if not is_related or stamp < self._stamp or frame.frame_id != self._frame_id:
            self.forget()
        if not is_related or stamp < self._stamp:
            self._names = Names()
        if not self.tracks:
            self._origin = stamp
        gap, time = (stamp - self._stamp) / 1e9, (stamp - self._origin) / 1e9
        self._keep([t for t in self.tracks if time - t.seen_at <= config.tracking.max_age])
        self._stamp, self._frame_id = stamp, frame.frame_id
        pose = frame.world_from_camera if is_related else None
        inverse = None if pose is None else np.linalg.inv(pose)
        return Moment(time, pose, inverse, Surfaces(frame)), gap

    def _associate(
        self, objects: list[ObjectPose], boxes: np.ndarray, now: Moment, gap: float
    ) -> dict[int, Track]:
        """Moves the tracks with the camera, unless the sightings show that odometry jumped."""
        previous, self._world_from_camera = self._world_from_camera, now.world_from_camera
        if previous is None or now.camera_from_world is None:
            return match(self.tracks, objects, boxes, np.eye(4), now.time, gap).tracks
        motion = now.camera_from_world @ previous
        matching = match(self.tracks, objects, boxes, motion, now.time, gap)
        if matching.cost > JUMP_MARGIN * len(objects):
            unmoved = match(self.tracks, objects, boxes, np.eye(4), now.time, gap)
            if unmoved.cost < matching.cost - JUMP_MARGIN * len(objects):
                self.restart()
                return unmoved.tracks
        for track in self.tracks:
            track.follow_camera(motion)
        return matching.tracks

    def _keep(self, tracks: list[Track]) -> None:
        for track in self.tracks:
            if track not in tracks:
                self._names.release(track.name, self._stamp)
        self.tracks = tracks

    def _name(self, track: Track) -> None:
        if track.name.rpartition("_")[0] != track.found.category:
            if track.name:
                self._names.release(track.name, self._stamp)
            track.name = self._names.take(track.found.category, self._stamp)

    def _describe(self, tracks: list[Track], seen: int, now: Moment) -> list[ObjectPose]:
        if not tracks:
            return []
        poses = [pose_of(track.box, track.found.has_handle) for track in tracks]
        quaternions = quaternions_of(np.array([pose[0] for pose in poses]))
        described = []
        for row, track in enumerate(tracks):
            found = track.sighting
            unseen = now.time - track.seen_at
            if row >= seen:
                found = replace(found, seen=False, points=NO_POINTS)
                unseen = unseen or FOLLOWED_SECONDS
            described.append(
                replace(
                    found,
                    id=track.id,
                    name=track.name,
                    category=track.found.category,
                    has_handle=track.found.has_handle,
                    symmetry=track.symmetry,
                    position=poses[row][1],
                    orientation=quaternions[row],
                    size=track.box[SIZE].copy(),
                    score=track.score,
                    views=track.views if track.fused else 1,
                    covariance=covariance(
                        track.box, track.symmetry, track.inlier_share, track.fused, unseen
                    ),
                )
            )
        return described


def _is_wanted(track: Track, config: Config) -> bool:
    return config.filter.accepts(track.found.category, track.score, length(track.box[CENTRE]))


def _is_carried(track: Track, frame: Frame, now: Moment, config: Config) -> bool:
    """Whether an unseen object can be taken to be where it was."""
    return (
        now.time - track.seen_at <= config.tracking.carry
        and track.sightings >= CARRY_SIGHTINGS
        and length(track.velocity) < CARRY_SPEED
        and _may_be_hidden(track, frame, now)
    )


def _may_be_hidden(track: Track, frame: Frame, now: Moment) -> bool:
    """False where the camera sees that the object's place is empty, or cannot know its place."""
    if (pixel := track.pixel(frame)) is None:
        return now.world_from_camera is not None
    return bool(frame.depth[pixel] < track.box[CENTRE, 2] + track.box[SIZE].min() / 2)
