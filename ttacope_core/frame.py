"""One RGB-D image as the pipeline takes it, checked once on the way in."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ttacope_core.errors import InputError
from ttacope_core.geometry.poses import checked_pose
from ttacope_core.manipulation.keep_out import KeepOut

MIN_SIDE, MAX_SIDE = 32, 4096
MAX_INSTANCES = 256
MAX_DEPTH_METRES = 1000.0
# The image's longer side over the focal length: fields of view from 3 to 136 degrees.
MIN_VIEW, MAX_VIEW = 0.05, 5.0


@dataclass(frozen=True, eq=False)
class Instances:
    """Masks from the caller's own segmenter. Pixels whose id is not listed are background."""

    ids: np.ndarray  # (H, W) integers
    categories: Mapping[int, str]
    scores: Mapping[int, float] = field(default_factory=dict)  # 1 where left out

    def __post_init__(self) -> None:
        if self.ids.ndim != 2 or self.ids.dtype.kind not in "iu":
            raise InputError(
                f"instance ids must be an HxW integer image, not {self.ids.dtype} {self.ids.shape}"
            )
        if len(self.categories) > MAX_INSTANCES:
            raise InputError(f"{len(self.categories)} instances; the limit is {MAX_INSTANCES}")
        if not all(0 <= score <= 1 for score in self.scores.values()):
            raise InputError("instance scores must be between 0 and 1")


@dataclass(frozen=True, eq=False)
class Frame:
    """Colour and depth on one undistorted pixel grid.

    Depth may be given as float metres or uint16 millimetres (REP 118). It is held as float32
    metres, with 0 wherever it was not a distance, and enlarged if it shows the same view in fewer
    pixels. K is the colour image's. Without a stamp, a frame is unrelated to others.
    """

    color: np.ndarray  # (H, W, 3) uint8, RGB
    depth: np.ndarray  # (H, W), along the optical axis
    K: np.ndarray  # (3, 3), pixels
    stamp: int | None = None  # nanoseconds
    frame_id: str = "camera"
    name: str = ""
    instances: Instances | None = None  # replaces the built-in segmenter
    world_from_camera: np.ndarray | None = None  # (4, 4)
    keep_out: KeepOut | None = None  # where nothing is reported or learned

    def __post_init__(self) -> None:
        color = _checked_color(np.asarray(self.color))
        size = color.shape[:2]
        object.__setattr__(self, "color", color)
        object.__setattr__(self, "depth", enlarged(_metres(np.asarray(self.depth)), size))
        object.__setattr__(self, "K", _checked_intrinsics(self.K, size))
        if self.world_from_camera is not None:
            pose = checked_pose(self.world_from_camera, "the camera's pose")
            object.__setattr__(self, "world_from_camera", pose)
        if self.instances is not None and self.instances.ids.shape != size:
            raise InputError(
                f"the mask is {_named(self.instances.ids.shape)} but colour is {_named(size)}"
            )


def _named(size: tuple[int, ...]) -> str:
    return "x".join(map(str, reversed(size)))


def _checked_color(color: np.ndarray) -> np.ndarray:
    if color.dtype != np.uint8 or color.ndim != 3 or color.shape[2] != 3:
        raise InputError(f"colour must be HxWx3 uint8 RGB, not {color.dtype} {color.shape}")
    if min(color.shape[:2]) < MIN_SIDE or max(color.shape[:2]) > MAX_SIDE:
        raise InputError(
            f"the image is {_named(color.shape[:2])}; "
            f"each side must be {MIN_SIDE} to {MAX_SIDE} pixels"
        )
    return np.ascontiguousarray(color)


def is_same_view(depth_size: tuple[int, ...], color_size: tuple[int, ...]) -> bool:
    """Whether depth is as large as colour, or smaller and of the same shape to within a pixel."""
    if len(depth_size) != 2 or not 0 < depth_size[1] <= color_size[1]:
        return False
    return depth_size[0] > 0 and (
        abs(color_size[0] * depth_size[1] / color_size[1] - depth_size[0]) < 1
    )


def enlarged(metres: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """Aligned depth at the colour image's size. Blending would invent surfaces along its edges."""
    if not is_same_view(metres.shape, size):
        raise InputError(
            f"depth is {_named(metres.shape)} but colour is {_named(size)}; "
            "depth must be aligned to the colour image"
        )
    if metres.shape == size:
        return metres
    return cv2.resize(metres, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def _metres(depth: np.ndarray) -> np.ndarray:
    if depth.dtype.kind == "u" and depth.dtype.itemsize == 2:
        return np.multiply(depth, np.float32(0.001), dtype=np.float32, order="C")
    if depth.dtype.kind != "f":
        raise InputError(f"depth must be float metres or uint16 millimetres, not {depth.dtype}")
    is_distance = (depth > 0) & (depth < MAX_DEPTH_METRES)
    return np.ascontiguousarray(np.where(is_distance, depth, 0), dtype=np.float32)


def _checked_intrinsics(values: ArrayLike, size: tuple[int, ...]) -> np.ndarray:
    try:
        K = np.array(values, dtype=np.float64).reshape(3, 3)
    except (TypeError, ValueError):
        raise InputError("K must be nine numbers, flat or as a 3x3 matrix") from None
    if not np.isfinite(K).all() or K[0, 0] <= 0 or K[1, 1] <= 0 or K[2].tolist() != [0, 0, 1]:
        raise InputError(
            f"K must be [fx 0 cx; 0 fy cy; 0 0 1], row by row, with fx, fy > 0, not {K.tolist()}"
        )
    if not MIN_VIEW <= max(size[1] / K[0, 0], size[0] / K[1, 1]) <= MAX_VIEW:
        raise InputError(
            f"K's focal length ({K[0, 0]:g}, {K[1, 1]:g}) is not one, in pixels, "
            f"for a {_named(size)} image"
        )
    return K
