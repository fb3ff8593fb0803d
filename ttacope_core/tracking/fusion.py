"""Still objects' boxes in the fixed frame, averaged over the viewpoints they were seen from.

Errors repeat while the camera stands still, so frames are first averaged within a viewpoint, and
each viewpoint then has about one vote: a long stare does not outweigh a short look from the side.
The present viewpoint is in the tracks' arrays, and those before it in each track's `Fusion`.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ttacope_core.geometry.oriented_boxes import AXIS, CENTRE, HEADING, headed, lengths, moved, unit
from ttacope_core.tracking.camera import Moment

VIEW_STEP = np.radians(4.0)  # of camera travel round the object, from one viewpoint to the next
MAX_VIEWS, MIN_BASELINE = 96, np.radians(15.0)
FRAMES_PER_VIEW = 30.0  # older frames fade, so that a nudge too small to notice is followed
HALF_VOTE = 2.0  # frames that earn a viewpoint half of its vote
# Per viewpoint between two looks, for each row of a box. Odometry drifts mostly in position.
KEEP = np.array([0.4, 0.96, 0.96, 0.98])
LEAN_RIDGE = 0.1  # the variance of the bearing, in square radians, at which half a lean is believed
MIN_SUPPORTED = 0.5  # share of the viewpoints that must show a surface under the object
LEVEL_GATE = 2.0  # times the axes' scatter: a smaller tilt against that surface is taken for error
UNLEVELLED = 0.3  # of a vote on the axis, for the present viewpoint beside levelled ones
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

    @cached_property
    def baseline(self) -> float:
        """About the widest angle, in radians, between two viewpoints."""
        if not len(directions := unit(self.cameras)):
            return 0.0
        return 2 * float(lengths(directions - directions.mean(0)).max())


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
    return unit(upright)


def _levelled(axis: np.ndarray, views: _Views, weights: np.ndarray) -> np.ndarray:
    """`axis`, stood upright on its support unless the views agree well enough that it is not."""
    normal = weights @ views.supports
    if lengths(normal) < MIN_SUPPORTED:
        return axis
    step = unit(normal) - axis
    gate = min(LEVEL_GATE * weights @ lengths(views.boxes[:, AXIS] - axis), MAX_LEVELLING)
    level = axis + step / (1 + (lengths(step) / max(gate, 1e-9)) ** 4)
    return unit(level)


class Fusion:
    """The viewpoints that the camera has left, since one object came to rest."""

    def __init__(self) -> None:
        self._views = _Views(0, np.zeros((0, 4, 3)), np.zeros((0, 4)), *np.zeros((2, 0, 3)))

    @property
    def oldest(self) -> int:
        return self._views.first

    @property
    def newest(self) -> int:
        return self._views.first + len(self._views.boxes) - 1

    def add(
        self, box: np.ndarray, frames: np.ndarray, toward: np.ndarray, support: np.ndarray
    ) -> None:
        old = self._views
        dropped = int(len(old.boxes) == MAX_VIEWS)
        columns = (old.boxes, old.frames, old.cameras, old.supports)
        pairs = zip(columns, (box, frames, toward, support), strict=True)
        grown = (np.concatenate([rows[dropped:], row[None]]) for rows, row in pairs)
        self._views = _Views(old.first + dropped, *grown)

    def forget_headings(self) -> None:
        self._views = replace(self._views, frames=self._views.frames * (np.arange(4) != HEADING))

    def around(self, view: int) -> Fused:
        """The box as it was at this viewpoint, judged from those before and after it."""
        views = self._views
        at = max(view - views.first, 0)
        fade = _FADE[np.abs(np.arange(len(views.boxes)) - at)]
        weights = fade * views.frames / (views.frames + HALF_VOTE)
        votes = weights.sum(0)
        weights /= np.maximum(votes, 1e-12)
        box = np.einsum("vr,vrk->rk", weights, views.boxes)
        box[AXIS] = unit(box[AXIS])
        box[AXIS] = _without_lean(box[AXIS], views, weights[:, AXIS])
        box[AXIS] = _levelled(box[AXIS], views, weights[:, AXIS])
        heading = box[HEADING].copy() if votes[HEADING] else views.boxes[at, HEADING]
        box[HEADING] = views.boxes[at, HEADING]
        box = headed(box, heading)
        return Fused(box, votes, (weights * lengths(views.boxes - box)).sum(0))

    @property
    def is_circled(self) -> bool:
        """Whether its viewpoints lie far enough apart to label one another."""
        return self._views.baseline >= MIN_BASELINE


@dataclass(frozen=True, eq=False)
class View:
    """A look at a still object, which the other looks at it can label."""

    fusion: Fusion
    number: int
    camera_from_world: np.ndarray  # (4, 4)


def fused(tracks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each track's box (N, 4, 3), and the votes (N, 4) behind its rows."""
    own = tracks["view_frames"] / (tracks["view_frames"] + HALF_VOTE)
    own[tracks["supported"], AXIS] *= UNLEVELLED
    votes = own + tracks["earlier_votes"]
    share = tracks["earlier_votes"] / np.maximum(votes, 1e-12)
    boxes = tracks["view"] + (tracks["earlier"] - tracks["view"]) * share[..., None]
    boxes[:, AXIS] = unit(boxes[:, AXIS])
    return headed(boxes, boxes[:, HEADING]), votes


def restart(tracks: np.ndarray, chosen: np.ndarray, boxes: np.ndarray, now: Moment) -> None:
    for name in ("view_frames", "earlier_votes", "scatter", "supported"):
        tracks[name][chosen] = 0
    tracks["view"][chosen], tracks["view_camera"][chosen] = boxes[chosen], now.eye
    tracks["views"][chosen] = 1
    tracks["history"][chosen] = [Fusion() for _ in range(chosen.sum())]


def add(
    tracks: np.ndarray, chosen: np.ndarray, boxes: np.ndarray, weights: np.ndarray, now: Moment
) -> np.ndarray:
    """Takes in the chosen boxes, with a weight for each row. True where one opens a viewpoint."""
    travel, toward = now.eye - tracks["view_camera"], tracks["view_camera"] - boxes[:, CENTRE]
    opens = chosen & (lengths(travel) > VIEW_STEP * lengths(toward))
    for row in np.flatnonzero(opens):
        _leave_viewpoint(tracks[row], toward[row], now)
    tracks["view"][opens] = boxes[opens]
    weights = weights * chosen[:, None]
    tracks["view_frames"] = np.minimum(tracks["view_frames"] + weights, FRAMES_PER_VIEW)
    share = weights / np.maximum(tracks["view_frames"], 1e-9)
    tracks["view"] += (boxes - tracks["view"]) * share[..., None]
    return opens


def forget_headings(tracks: np.ndarray, chosen: np.ndarray) -> None:
    tracks["view_frames"][chosen, HEADING] = tracks["earlier_votes"][chosen, HEADING] = 0
    for history in tracks["history"][chosen]:
        history.forget_headings()


def _leave_viewpoint(track: Any, toward: np.ndarray, now: Moment) -> None:
    history, box, support = track["history"], track["view"].copy(), np.zeros(3)
    box[AXIS] = unit(box[AXIS])
    box = headed(box, box[HEADING])
    if plane := now.surfaces.plane_under(moved(box, now.camera_from_world)):
        support = now.world_from_camera[:3, :3] @ plane.normal
    history.add(box, track["view_frames"], toward, support * np.sign(support @ box[AXIS]))
    earlier = history.around(history.newest)
    track["earlier"], track["earlier_votes"], track["scatter"] = (
        earlier.box,
        earlier.votes * KEEP,
        earlier.scatter,
    )
    track["view_frames"], track["view_camera"] = 0, now.eye
    track["supported"] |= plane is not None
    track["views"] = min(track["views"] + 1, MAX_VIEWS)
