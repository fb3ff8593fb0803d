"""One still object's box in the fixed frame, averaged over the viewpoints it was seen from.

Errors repeat while the camera stands still, so frames are first averaged within a viewpoint, and
each viewpoint then has about one vote: a long stare does not outweigh a short look from the side.
"""

from dataclasses import dataclass, replace

import numpy as np

from ttacope_core.tracking.box import AXIS, CENTRE, HEADING, headed, length, lengths

VIEW_STEP = np.radians(4.0)  # of camera travel round the object, from one viewpoint to the next
MAX_VIEWS = 96
FRAMES_PER_VIEW = 30.0  # older frames fade, so that a nudge too small to notice is followed
HALF_VOTE = 2.0  # frames that earn a viewpoint half of its vote
# Per viewpoint between two looks, for each row of a box. Odometry drifts mostly in position.
KEEP = np.array([0.4, 0.96, 0.96, 0.98])
LEAN_RIDGE = 0.1  # the variance of the bearing, in square radians, at which half a lean is believed
MIN_SUPPORTED = 0.5  # share of the viewpoints that must show a surface under the object
LEVEL_GATE = 2.0  # times the axes' scatter: a smaller tilt against that surface is taken for error
MAX_LEVELLING = np.radians(7.0)
_FADE = KEEP ** np.arange(MAX_VIEWS)[:, None]


@dataclass(frozen=True, eq=False)
class Fused:
    box: np.ndarray  # (4, 3) in the fixed frame
    votes: np.ndarray  # (4,) behind each row; 0 for a heading that no view showed
    scatter: np.ndarray  # (4,) mean distance of the viewpoints from each row


@dataclass(frozen=True, eq=False)
class _Views:
    """Replaced whole and never changed, so that the learning thread can read it."""

    first: int  # the number of the oldest one kept
    boxes: np.ndarray  # (V, 4, 3)
    frames: np.ndarray  # (V, 4) weight behind each row
    cameras: np.ndarray  # (V, 3) from the object to the camera
    supports: np.ndarray  # (V, 3) the normal of the surface under it; zeros where none was found


def _without_lean(axis: np.ndarray, views: _Views, weights: np.ndarray) -> np.ndarray:
    """The mean `axis`, less the lean toward or away from the camera that all its views share.

    Unfamiliar depth mostly causes that error. It does not average out unless the camera goes all
    the way round, but it turns with the camera, so a regression on the camera's bearing finds it.
    """
    bearings = views.cameras - np.outer(views.cameras @ axis, axis)
    bearings /= np.maximum(lengths(bearings), 1e-9)[:, None]
    usual = weights @ bearings
    bearings -= usual
    lean = weights @ (bearings * views.boxes[:, AXIS]).sum(1)
    upright = axis - usual * lean / (weights @ lengths(bearings) ** 2 + LEAN_RIDGE)
    return upright / max(length(upright), 1e-12)


def _levelled(axis: np.ndarray, views: _Views, weights: np.ndarray) -> np.ndarray:
    """`axis`, stood upright on its support unless the views agree well enough that it is not."""
    normal = weights @ views.supports
    if length(normal) < MIN_SUPPORTED:
        return axis
    step = normal / length(normal) - axis
    gate = min(LEVEL_GATE * weights @ lengths(views.boxes[:, AXIS] - axis), MAX_LEVELLING)
    level = axis + step / (1 + (length(step) / max(gate, 1e-9)) ** 4)
    return level / length(level)


class Fusion:
    def __init__(self, box: np.ndarray, weights: np.ndarray, camera: np.ndarray) -> None:
        toward = camera - box[CENTRE]
        self._views = _Views(0, box[None], weights[None], toward[None], np.zeros((1, 3)))
        self._camera = camera  # where the newest viewpoint began
        self.confirmed = 0  # the object is known not to have moved before this viewpoint
        self.latest = Fused(box, weights / (weights + HALF_VOTE), np.zeros(4))

    @property
    def oldest(self) -> int:
        return self._views.first

    @property
    def newest(self) -> int:
        return self._views.first + len(self._views.boxes) - 1

    def add(self, box: np.ndarray, weights: np.ndarray, camera: np.ndarray) -> bool:
        """Takes in a frame with a weight for each row. True if it opens a new viewpoint."""
        old, toward = self._views, camera - self.latest.box[CENTRE]
        is_new = length(camera - self._camera) > VIEW_STEP * length(toward)
        if is_new:
            self._camera = camera
            dropped = int(len(old.boxes) == MAX_VIEWS)
            columns = (old.boxes, old.frames, old.cameras, old.supports)
            pairs = zip(columns, (box, weights, toward, np.zeros(3)), strict=True)
            grown = (np.concatenate([rows[dropped:], row[None]]) for rows, row in pairs)
            self._views = _Views(old.first + dropped, *grown)
        else:
            boxes, frames = old.boxes.copy(), old.frames.copy()
            frames[-1] = np.minimum(frames[-1] + weights, FRAMES_PER_VIEW)
            boxes[-1] += (box - boxes[-1]) * (weights / np.maximum(frames[-1], 1e-9))[:, None]
            self._views = replace(old, boxes=boxes, frames=frames)
        self.latest = self.around(self.newest)
        return is_new

    def rest_on(self, normal: np.ndarray) -> None:
        """Takes in the surface that the newest viewpoint shows under the object."""
        supports = np.concatenate([self._views.supports[:-1], normal[None]])
        self._views = replace(self._views, supports=supports)

    def around(self, view: int) -> Fused:
        """The box as it was at this viewpoint, judged from those before and after it."""
        views = self._views
        at = max(view - views.first, 0)
        fade = _FADE[np.abs(np.arange(len(views.boxes)) - at)]
        weights = fade * views.frames / (views.frames + HALF_VOTE)
        votes = weights.sum(0)
        weights /= np.maximum(votes, 1e-12)
        box = np.einsum("vr,vrk->rk", weights, views.boxes)
        box[AXIS] /= max(length(box[AXIS]), 1e-12)
        box[AXIS] = _without_lean(box[AXIS], views, weights[:, AXIS])
        box[AXIS] = _levelled(box[AXIS], views, weights[:, AXIS])
        heading = box[HEADING].copy() if votes[HEADING] else views.boxes[at, HEADING]
        box[HEADING] = views.boxes[at, HEADING]
        box = headed(box, heading)
        return Fused(box, votes, (weights * lengths(views.boxes - box)).sum(0))

    def baseline(self) -> float:
        """About the widest angle, in radians, between two viewpoints."""
        cameras = self._views.cameras
        directions = cameras / np.maximum(lengths(cameras), 1e-9)[:, None]
        return 2 * float(lengths(directions - directions.mean(0)).max())


@dataclass(frozen=True, eq=False)
class View:
    """A look at a still object, which the other looks at it can label."""

    fusion: Fusion
    number: int
    camera_from_world: np.ndarray  # (4, 4)
