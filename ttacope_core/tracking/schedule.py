"""Decides what the networks are spent on in each frame. It goes by stamps, so a run repeats."""

from dataclasses import dataclass

import numpy as np

from ttacope_core.frame import Frame
from ttacope_core.geometry.pinhole import image_boxes
from ttacope_core.tracking.keyframe import NOTHING, Carried, Keyframe
from ttacope_core.tracking.steps import Located


@dataclass(frozen=True, eq=False)
class Plan:
    is_keyframe: bool = True  # everything is estimated
    segments: bool = True
    carried: Carried = NOTHING  # confirmed by this frame, and not estimated
    skipped: np.ndarray | None = None  # (N, 4) their boxes in the image


class Schedule:
    """Between keyframes, objects that keep still are carried, and only the others are estimated.

    Those get their masks from the depth, unless one of them is new, moving or lost.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._keyframe: Keyframe | None = None
        self._seen = self._doubted = NOTHING.ids
        self._needs_masks = True  # an object is new, moving or has just been lost

    def plan(self, frame: Frame, period: float) -> Plan:
        """`period` is the longest time between keyframes, in seconds."""
        if self._keyframe is None or not self._keyframe.is_fresh(frame, period):
            return Plan()
        confirmed = self._keyframe.carry(frame)
        if 2 * len(confirmed.ids) < len(self._seen):  # little would be saved
            return Plan()
        kept = ~np.isin(confirmed.ids, self._doubted)
        carried = Carried(confirmed.ids[kept], confirmed.sightings[kept])
        boxes = image_boxes(frame, carried.sightings["box"], carried.sightings["has_handle"])
        return Plan(False, self._needs_masks, carried, boxes)

    def update(self, frame: Frame, plan: Plan, tracks: Located, period: float) -> None:
        """Takes in what the tracker made of the frame."""
        before, self._seen = self._seen, tracks.ids[tracks.seen]
        is_lost = not np.isin(before, self._seen).all()
        self._needs_masks = is_lost or not tracks.is_settled[tracks.seen].all()
        if plan.is_keyframe:
            settled = tracks[tracks.seen & tracks.is_settled]
            # A mug that turns looks the same but for its handle, which is too small to check.
            shows_handle = tracks.sightings["has_handle"] & (tracks.sightings["symmetry"] == "none")
            self._doubted = tracks.ids[tracks.may_turn | shows_handle]
            objects = Carried(settled.ids, settled.sightings)
            self._keyframe = (
                Keyframe(frame, objects) if period and frame.stamp is not None else None
            )
