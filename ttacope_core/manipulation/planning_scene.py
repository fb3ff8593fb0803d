"""What a motion planner must be told so that its scene holds the stable objects."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ttacope_core.geometry.oriented_boxes import (
    AXIS,
    CENTRE,
    HEADING,
    SIZE,
    box_of,
    contains,
    lengths,
)
from ttacope_core.geometry.symmetry import FREE_SPIN
from ttacope_core.objects import ObjectPose

MAX_DRIFT = 0.05  # metres that a moving object may leave its place before it is removed
HELD_MARGIN = 0.01  # metres round a box, within which an attached body's origin makes it that body


@dataclass(frozen=True, eq=False)
class Change:
    operation: Literal["add", "move", "remove"]  # adding replaces what has the same name
    item: ObjectPose


class PlanningScene:
    """Remembers what the planner has, by name. Objects must all be in one frame."""

    def __init__(self) -> None:
        self._sent: dict[str, ObjectPose] = {}
        self._doubted: set[str] = set()  # the planner may have them elsewhere, or not at all
        self._released: set[str] = set()  # the robot has moved them since they were sent

    def resend(self) -> None:
        """For a planner that has just started."""
        self._doubted = set(self._sent)

    def changes(
        self,
        objects: Sequence[ObjectPose],
        attached: Mapping[str, np.ndarray | None],
        tolerance: float,
    ) -> list[Change]:
        """`attached` has the name of each body that the robot holds, with its origin if known.

        An object is sent again once a point of it is `tolerance` metres from where it was sent.
        """
        origins = np.reshape([x for x in attached.values() if x is not None], (-1, 3))
        # One that was lost in the gripper and found again has a new name.
        present = {
            item.name: item
            for item in objects
            if not contains(box_of(item), item.has_handle, origins, HELD_MARGIN).any()
        }
        gone = [Change("remove", old) for name, old in self._sent.items() if name not in present]
        changed = filter(None, (self._change(item, tolerance) for item in present.values()))
        return [change for change in (*gone, *changed) if change.item.name not in attached]

    def record(self, changes: Sequence[Change], attached: Collection[str]) -> None:
        """Notes that the planner has been told."""
        for change in changes:
            name = change.item.name
            self._doubted.discard(name)
            self._released.discard(name)
            if change.operation == "remove":
                del self._sent[name]
            elif change.operation == "add":
                self._sent[name] = change.item
            else:
                position, orientation = change.item.position, change.item.orientation
                self._sent[name] = replace(
                    self._sent[name], position=position, orientation=orientation
                )
        self._released |= self._sent.keys() & set(attached)

    def _change(self, item: ObjectPose, tolerance: float) -> Change | None:
        old = self._sent.get(item.name)
        if item.name in self._released:  # the planner knows its place better than memory does
            return Change("add", item) if item.stable and item.seen else None
        if old is None:
            return Change("add", item) if item.stable else None
        if not item.stable:  # a brief doubt must not take an obstacle away
            has_left = lengths(item.position - old.position) > MAX_DRIFT
            return Change("remove", item) if has_left else None
        if item.name in self._doubted or _is_reshaped(old, item, tolerance):
            return Change("add", item)
        return Change("move", item) if _displacement(old, item) > tolerance else None


def _is_reshaped(old: ObjectPose, new: ObjectPose, tolerance: float) -> bool:
    is_round, is_now_round = (item.symmetry == "continuous" for item in (old, new))
    return is_round != is_now_round or bool(np.abs(old.size - new.size).max() / 2 > tolerance)


def _displacement(old: ObjectPose, new: ObjectPose) -> float:
    """Metres, about the most that a point of the shape has moved. Its symmetry is no motion."""
    before, after = box_of(old), box_of(new)
    apart, reach = lengths(after - before), lengths(after[SIZE]) / 2
    if new.symmetry in FREE_SPIN:
        apart[HEADING] = 0
    elif new.symmetry == "half_turn":
        apart[HEADING] = min(apart[HEADING], lengths(after[HEADING] + before[HEADING]))
    return float(max(apart[CENTRE], reach * apart[[AXIS, HEADING]].max()))
