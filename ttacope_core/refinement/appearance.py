"""The shape that one track has accumulated."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ttacope_core.frame import Frame
from ttacope_core.geometry.oriented_boxes import AXIS, CENTRE, HEADING, SIZE, lengths, rotation_of
from ttacope_core.geometry.pinhole import project
from ttacope_core.geometry.symmetry import FREE_SPIN
from ttacope_core.objects import ObjectPose
from ttacope_core.refinement.completion import completed, painted
from ttacope_core.refinement.meshes import Model, model_for
from ttacope_core.refinement.sighting import Sighting
from ttacope_core.refinement.surfels import Shapes

MAX_SIGHTINGS = 4
SAME_VIEW = np.cos(np.radians(20))
STALE_SECONDS = 1.0
NEARLY_AS_GOOD = 0.9  # of a kept sighting's score, for a later one from there to replace it
FLIPPED = np.cos(np.radians(60))  # between two sightings: the estimate's doing, not the object's


@dataclass(frozen=True, eq=False)
class _Kept:
    sighting: Sighting
    toward_camera: np.ndarray
    score: float
    time: float


class Appearance:
    """A few sightings from different sides, the newest first. Most frames add none."""

    def __init__(self) -> None:
        self._kept: list[_Kept] = []
        self._last: tuple[ObjectPose, np.ndarray] | None = None
        self._shape: Shapes | None = None

    def __bool__(self) -> bool:
        return bool(self._kept)

    def add(self, frame: Frame, found: ObjectPose, box: np.ndarray, time: float) -> None:
        """`box` is the track's, with which `found`'s points are taken into the object's frame."""
        if self._last and _is_another_frame(found, box, *self._last):
            self._kept = []
        if self._last and found.symmetry != self._last[0].symmetry:
            self._shape = None
        self._last = (found, box)
        rotation, spins = rotation_of(box), found.symmetry in FREE_SPIN
        eye = -box[CENTRE] @ rotation
        toward = eye / lengths(eye)
        alike = [
            kept
            for kept in self._kept
            if kept.toward_camera @ toward > SAME_VIEW and kept.sighting.spins == spins
        ]
        if any(
            time - kept.time < STALE_SECONDS or found.score < NEARLY_AS_GOOD * kept.score
            for kept in alike
        ):
            return
        colors = frame.color[pixels_of(frame, found.points)] / 255
        points = (found.points - box[CENTRE]) @ rotation
        new = _Kept(Sighting(points, colors, eye, box[SIZE], spins), toward, found.score, time)
        self._kept = [new, *(kept for kept in self._kept if kept not in alike)][:MAX_SIGHTINGS]
        self._shape = None

    def shape(self, models: Sequence[Model] = ()) -> Shapes:
        assert self._last is not None
        if self._shape is None:
            (found, box), sightings = self._last, [kept.sighting for kept in self._kept]
            if found.symmetry != "unknown_yaw" and (
                model := model_for(models, found.category, box[SIZE])
            ):
                spins = found.symmetry in FREE_SPIN
                self._shape = painted(model.surface, model.size, sightings, spins)
            else:
                self._shape = completed(sightings, found.symmetry, found.has_handle)
        return self._shape


def pixels_of(frame: Frame, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns at which points (P, 3) are seen."""
    columns, rows = (
        project(frame, points).astype(int).clip(0, np.subtract(frame.depth.shape[::-1], 1)).T
    )
    return rows, columns


def _is_another_frame(
    found: ObjectPose, box: np.ndarray, earlier: ObjectPose, earlier_box: np.ndarray
) -> bool:
    is_headed = found.symmetry not in FREE_SPIN and earlier.symmetry not in FREE_SPIN
    rows = (AXIS, HEADING) if is_headed else (AXIS,)
    turned = any(box[row] @ earlier_box[row] < FLIPPED for row in rows)
    return turned or found.category != earlier.category
