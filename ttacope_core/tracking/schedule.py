"""Decides what the networks are spent on in each frame."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ttacope_core.estimation.estimator import Estimates
from ttacope_core.estimation.sightings import distinct_rows, overlapping, transformed
from ttacope_core.frame import Frame
from ttacope_core.geometry.pinhole import image_boxes
from ttacope_core.geometry.rows import is_among, joined
from ttacope_core.segmentation.focus import Focus, focus_on, window_round
from ttacope_core.tracking.camera import Moment
from ttacope_core.tracking.ego_motion import EgoMotion
from ttacope_core.tracking.keyframes import BackgroundKeyframes, Keyframe
from ttacope_core.tracking.rivals import POOR_SCORE
from ttacope_core.tracking.snapshot import Snapshot
from ttacope_core.tracking.steps import NOTHING, Carried, Forecast, Located
from ttacope_core.tracking.templates import TEMPLATE, match, templates_of, view_angles
from ttacope_core.tracking.tracks import MIN_DETECTIONS

JUST_LOST = 0.2  # seconds for which a missed object is looked for in every frame
MAX_VIEW_ANGLE = np.radians(8.0)  # of the camera round an object, after which it is its turn
JUST_MOVED = 0.15  # seconds after its template failed
MAX_GAP = 2.0  # seconds between frames, after which the tracks must be proven anew
MAX_TURNS = 8  # in one keyframe, which bounds how late a new object is found
UNSETTLED_PACE = 4  # times as often it is the turn of what is new or has just come to rest


@dataclass(frozen=True, eq=False)
class Late:
    """An earlier keyframe's estimates, which have just arrived."""

    estimates: Estimates
    camera_from_keyframe: np.ndarray
    sightings: np.ndarray  # row for row with the estimates', in this frame's camera
    confirmed: list[int]  # the distinct rows that this frame confirms

    def split(self, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The confirmed sightings, and the others that are not `known`: new objects that move."""
        moved = self.sightings[[x for x in self.estimates.distinct if x not in self.confirmed]]
        is_new = ~overlapping(moved, known).any(1) & (moved["score"] > POOR_SCORE / 2)
        return self.sightings[self.confirmed], moved[is_new]


@dataclass(frozen=True, eq=False)
class Plan:
    focus: Focus | None  # None if the frame is not segmented
    is_keyframe: bool = False
    carried: Carried = NOTHING
    late: Late | None = None

    @property
    def seeks(self) -> bool:
        """Whether missed tracks are looked for in the depth."""
        return self.focus is not None or self.late is not None

    def sightings_with(self, own: Estimates) -> tuple[np.ndarray, list[int]]:
        """The late sightings followed by the frame's own, and the distinct rows of all those."""
        if self.late is None:
            return own.sightings, own.distinct
        sightings = joined(self.late.sightings, own.sightings)
        rows = self.late.confirmed + [len(self.late.sightings) + row for row in own.distinct]
        return sightings, [rows[row] for row in distinct_rows(sightings[rows])]

    def learned_from(self, own: Estimates) -> tuple[Estimates, np.ndarray]:
        """The estimates that the first of those rows belong to, and this camera from theirs."""
        late = self.late
        return (late.estimates, late.camera_from_keyframe) if late else (own, np.eye(4))


class Schedule:
    """Carries objects that keep still, and has the others estimated in a window round them.

    When the scene changes or an object's turn comes, a keyframe is estimated in the background.
    For each frame call `follow`, `plan` and `update`.
    """

    def __init__(self, is_live: bool) -> None:
        self.keyframes = BackgroundKeyframes(is_live)
        self.reset()

    def reset(self) -> None:
        self._snapshot: Snapshot | None = None
        self._frames = 0  # since the reset
        self._forget()

    @property
    def is_active(self) -> bool:
        return self._snapshot is not None

    def _forget(self) -> None:
        self.keyframes.discard()
        self._motion: EgoMotion | None = None
        self._keyframe: Keyframe | None = None
        self._templates = np.zeros(0, TEMPLATE)
        self._moved: dict[int, float] = {}  # seconds since each id's template last failed

    def follow(self, frame: Frame, period: float) -> np.ndarray | None:
        """Checks the objects against `frame`. Returns this camera from the last, if it is known.

        `period` is the time between an object's turns, in seconds; 0 estimates every frame.
        """
        before, self._period = self._snapshot, period
        gap = _gap(before.frame, frame) if before and period else 0
        if not 0 < gap <= MAX_GAP:
            self.reset()
        elif self.keyframes.fits_in(gap):
            self._forget()
        if not period or frame.stamp is None:
            return None
        self._snapshot, self._frames = Snapshot(frame), self._frames + 1
        if self._motion is None:
            self._motion = EgoMotion(self._snapshot)
            return None
        templates = self._templates
        templates["match"] = self._motion.advance(
            self._snapshot, partial(match, self._snapshot, templates)
        )
        self._moved = {key: x + gap for key, x in self._moved.items() if x + gap < JUST_MOVED}
        if not (confirmed := templates["match"]["confirmed"]).all():
            self._templates = templates[confirmed]
            self._moved |= dict.fromkeys(templates["id"][~confirmed].tolist(), 0.0)
        return self._motion.step

    def plan(self, forecast: Forecast) -> Plan:
        tracks, frame = forecast.tracks, forecast.now.frame
        if self._keyframe is None or self._frames <= MIN_DETECTIONS:
            return Plan(forecast.focus, True)
        late, answered = self._late(tracks)
        # Estimates that disagree on an object that looks unmoved are noise, and can wait.
        has_moved = is_among(tracks.ids, list(self._moved))
        tracks = replace(
            tracks, is_doubted=tracks.is_doubted & (has_moved | tracks.sightings["has_handle"])
        )
        is_unsettled = has_moved & ~tracks.is_settled & (tracks.count >= MIN_DETECTIONS)
        is_held = _stands_on_nothing(tracks, tracks.is_doubted | is_unsettled, forecast.now)
        estimated = tracks.ids[tracks.is_disputed & has_moved | is_held]
        carried = self._carried(tracks, joined(answered, estimated))
        was_seen = tracks.unseen <= 1.5 * forecast.now.gap
        arrived, moved = late.split(tracks.sightings[was_seen]) if late else [NOTHING.sightings] * 2
        is_due = ~is_among(tracks.ids, carried.ids) & (
            tracks.unseen <= JUST_LOST + forecast.now.gap
        )
        if late:
            is_due[is_due] = ~overlapping(tracks.sightings[is_due], arrived).any(1)
        if not is_due.any() and not len(moved):
            return Plan(None, False, carried, late)
        boxes = _boxes(frame, joined(tracks.sightings[is_due], moved))
        if not len(boxes := boxes[(boxes[:, 2:] > boxes[:, :2]).all(1)]):
            return Plan(None, False, carried, late)

        # What has moved and was not in its window may be anywhere.
        has_escaped = is_due & has_moved & ~was_seen & (tracks.unseen < 2.5 * forecast.now.gap)
        window = None if has_escaped.any() else window_round(boxes, frame)
        if is_keyframe := window is None and late is None:
            self.keyframes.discard()
            carried = carried[~is_among(carried.ids, self._turns(tracks))]
        focus = focus_on(frame, joined(tracks.sightings, moved), forecast.focus.roll)
        skipped = _boxes(frame, joined(carried.sightings, arrived))
        return Plan(replace(focus, skipped=skipped, window=window), is_keyframe, carried, late)

    def update(
        self,
        plan: Plan,
        tracks: Located,
        roll: float,
        estimate: Callable[[Frame, Focus], Estimates],
    ) -> None:
        """Takes in what the tracker made of the frame, and starts a keyframe if one is due."""
        assert self._snapshot is not None and self._motion is not None
        snapshot, pose = self._snapshot, self._motion.camera_from_scene
        kept = is_among(self._templates["id"], tracks.ids[tracks.is_carried])
        if (is_fresh := tracks.seen & ~tracks.is_carried).any() or not kept.all():
            new = tracks[is_fresh]
            fresh = templates_of(snapshot, pose, new.ids, new.sightings, new.depth_noise)
            self._templates = joined(self._templates[kept], fresh)
        if plan.is_keyframe:
            self._keyframe = Keyframe(snapshot, pose, NOTHING.ids)
        # After an arrival the networks rest for a frame, in which new weights can be handed over.
        if plan.is_keyframe or plan.late or self.keyframes.is_busy:
            return
        assert self._keyframe is not None
        last, frame, turns = self._keyframe, snapshot.frame, self._turns(tracks)
        if (
            len(turns)
            or _gap(last.snapshot.frame, frame) > self._period + self.keyframes.seconds
            or snapshot.differs_from(last.snapshot, last.camera_from_scene @ np.linalg.inv(pose))
        ):
            skipped = _boxes(frame, tracks.sightings[tracks.seen & ~is_among(tracks.ids, turns)])
            focus = replace(focus_on(frame, tracks.sightings, roll), skipped=skipped)
            self._keyframe = Keyframe(snapshot, pose, turns)
            self.keyframes.start(self._keyframe, lambda frame: estimate(frame, focus))

    def timed(self, plan: Plan, started: float) -> None:
        """Notes that a frame is done, which was begun at `started` by `time.monotonic`."""
        if plan.is_keyframe and not len(plan.carried.ids):
            self.keyframes.timed(started)

    def _turns(self, tracks: Located) -> np.ndarray:
        """The ids whose turn it is. Those nearly due go along, which saves them a keyframe."""
        assert self._motion is not None
        rows, places = np.nonzero(self._templates["id"][:, None] == tracks.ids)
        is_calm = tracks.is_settled & ~tracks.is_disputed
        waited = tracks.since_turn * np.where(is_calm, 1, UNSETTLED_PACE) / self._period
        angles = view_angles(self._templates, self._motion.camera_from_scene)
        waited = np.maximum(waited[places], angles[rows] / MAX_VIEW_ANGLE)
        if not (waited >= 1).any():
            return NOTHING.ids
        rows = np.argsort(-waited, kind="stable")[:MAX_TURNS]
        return tracks.ids[places[rows[waited[rows] > 0.5]]]

    def _carried(self, tracks: Located, without: np.ndarray) -> Carried:
        assert self._motion is not None
        ids = self._templates["id"]
        rows, places = np.nonzero((ids[:, None] == tracks.ids) & ~is_among(tracks.ids, without))
        sightings = transformed(self._templates["sighting"][rows], self._motion.camera_from_scene)
        return Carried(ids[rows], sightings, tracks.is_doubted[places])

    def _late(self, tracks: Located) -> tuple[Late | None, np.ndarray]:
        """Also the ids whose turn it was."""
        assert self._snapshot is not None and self._motion is not None
        if (arrived := self.keyframes.take(self._snapshot.frame.stamp or 0)) is None:
            return None, NOTHING.ids
        (keyframe, estimates), pose = arrived, self._motion.camera_from_scene
        rows, then = np.array(estimates.distinct, int), keyframe.camera_from_scene
        noise = np.full(len(rows), tracks.depth_noise.max(initial=0))
        templates = templates_of(keyframe.snapshot, then, rows, estimates.sightings[rows], noise)
        confirmed = templates["id"][match(self._snapshot, templates, pose)["confirmed"]].tolist()
        motion = pose @ np.linalg.inv(then)
        late = Late(estimates, motion, transformed(estimates.sightings, motion), confirmed)
        return late, keyframe.ids


def _stands_on_nothing(tracks: Located, chosen: np.ndarray, now: Moment) -> np.ndarray:
    """Of those chosen. They may be in a hand, whose fingers a mask from depth would take in."""
    found = chosen.copy()
    found[chosen] = [not now.surfaces.plane_under(box) for box in tracks.sightings["box"][chosen]]
    return found


def _boxes(frame: Frame, sightings: np.ndarray) -> np.ndarray:
    return image_boxes(frame, sightings["box"], sightings["has_handle"])


def _gap(before: Frame, frame: Frame) -> float:
    """Seconds between two frames, or 0 if they are not from the same camera."""
    is_same = (
        frame.stamp is not None
        and (frame.frame_id, frame.depth.shape) == (before.frame_id, before.depth.shape)
        and np.array_equal(frame.K, before.K)
    )
    return ((frame.stamp or 0) - (before.stamp or 0)) / 1e9 * is_same
