"""Where the camera is in the fixed frame, and without a pose, whether it stands still."""

from dataclasses import dataclass

import cv2
import numpy as np

from ttacope_core.frame import Frame
from ttacope_core.geometry.oriented_boxes import lengths
from ttacope_core.geometry.surfaces import Surfaces

BRIEF = 1.0  # seconds without a pose, after which the camera's own frame serves as the fixed one
MAX_COAST = 0.2  # seconds for which a camera without a pose is expected to keep its motion
LEVER = 0.5  # metres of travel that a radian of turning counts as
THUMBNAIL = (80, 60)
MIN_EDGE = np.array([6.0, 0.04])  # per cell: grey levels, and the logarithm of depth
OCCLUDER = 0.15  # of depth's logarithm: what has come this much nearer is in front of the scene
MIN_EDGES, MAX_CHANGED = 20, 0.25  # cells; share of them


@dataclass(frozen=True, eq=False)
class Moment:
    frame: Frame
    surfaces: Surfaces
    time: float  # seconds since the tracks began
    gap: float  # since the frame before
    world_from_camera: np.ndarray  # a guess, unless `is_placed`
    camera_from_world: np.ndarray
    is_placed: bool
    is_guessed: bool  # the pose has only just gone missing, and is expected back
    still_since: float  # without a pose: from when the camera is seen not to have moved
    travelled: float  # metres

    @property
    def eye(self) -> np.ndarray:
        return self.world_from_camera[:3, 3]


class Camera:
    """Follows the camera from frame to frame."""

    def __init__(self) -> None:
        self.placed_at = -np.inf  # when it last had a pose
        self._pose, self._step = np.eye(4), np.eye(4)
        self._travelled = self._still_since = 0.0
        self._reference: np.ndarray | None = None

    def advance(self, frame: Frame, time: float, gap: float, step: np.ndarray | None) -> Moment:
        """`step` is this camera from the last as the images show it, for a frame without a pose."""
        pose, previous = frame.world_from_camera, self._pose
        if is_placed := pose is not None:
            if time - self.placed_at <= gap * 1.001:
                self._step = np.linalg.inv(previous) @ pose
                turned = lengths((self._step[:3, :3] - np.eye(3)).ravel()) / 2**0.5
                self._travelled += float(lengths(self._step[:3, 3]) + LEVER * turned)
            self.placed_at, self._reference, self._still_since = time, None, np.inf
        else:
            pose = previous @ self._step if time - self.placed_at <= MAX_COAST else previous
            pose = pose if step is None else previous @ np.linalg.inv(step)
            thumbnail = _thumbnail(frame)
            if self._reference is None or not _is_same_view(self._reference, thumbnail):
                self._reference, self._still_since = thumbnail, time
        assert pose is not None
        self._pose, is_guessed = pose, 0 < time - self.placed_at <= BRIEF
        return Moment(
            frame,
            Surfaces(frame),
            time,
            gap,
            pose,
            np.linalg.inv(pose),
            is_placed,
            is_guessed,
            self._still_since,
            self._travelled,
        )


def _thumbnail(frame: Frame) -> np.ndarray:
    """(rows, columns, 2): grey, and the logarithm of depth, which is NaN where there is none."""
    grey = cv2.resize(
        cv2.cvtColor(frame.color, cv2.COLOR_RGB2GRAY), THUMBNAIL, interpolation=cv2.INTER_AREA
    )
    depth = cv2.resize(frame.depth, THUMBNAIL, interpolation=cv2.INTER_NEAREST)
    return np.stack([grey, np.log(np.where(depth > 0, depth, np.nan))], 2)


def _is_same_view(before: np.ndarray, now: np.ndarray) -> bool:
    """Only edges tell: a bare table looks the same from a camera that slides over it."""
    edges = np.hypot(*np.gradient(before, axis=(0, 1)))
    change = np.abs(now - before)
    telling = (edges > MIN_EDGE) & np.isfinite(change)
    telling &= ~(now[..., 1:] < before[..., 1:] - OCCLUDER)
    changed = telling & (change > edges / 2 + MIN_EDGE / 2)
    return bool(telling.sum() >= MIN_EDGES and changed.sum() < MAX_CHANGED * telling.sum())
