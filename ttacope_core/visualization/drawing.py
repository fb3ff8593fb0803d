"""Boxes, axes and labels drawn over a frame."""

import itertools
import zlib
from collections.abc import Sequence

import cv2
import numpy as np

from ttacope_core.frame import Frame
from ttacope_core.geometry.pinhole import CORNERS
from ttacope_core.objects import ObjectPose

Color = tuple[int, int, int]
PALETTE: tuple[Color, ...] = (
    (255, 196, 40),
    (60, 220, 235),
    (255, 120, 190),
    (170, 235, 80),
    (190, 150, 255),
    (255, 145, 70),
    (110, 245, 190),
    (135, 190, 255),
)
AXIS_COLORS: tuple[Color, ...] = ((240, 60, 60), (60, 210, 80), (60, 120, 255))  # as in RViz
INK: Color = (20, 22, 28)
EDGES = np.array(
    [(a, b) for a, b in itertools.combinations(range(8), 2) if (a ^ b).bit_count() == 1]
)
NEAR_METRES = 0.02
SUBPIXEL_BITS = 4
FONT = cv2.FONT_HERSHEY_SIMPLEX


def color_of(item: ObjectPose) -> Color:
    """The RGB colour that a track keeps for life."""
    key = item.id - 1 if item.id else zlib.crc32(item.category.encode())
    return PALETTE[key % len(PALETTE)]


def annotate(frame: Frame, objects: Sequence[ObjectPose]) -> np.ndarray:
    """A copy of the colour image, (H, W, 3) RGB, with the objects drawn on it."""
    image = frame.color.copy()
    scale = max(image.shape[1] / 640, 0.5)
    far_to_near = sorted(objects, key=lambda item: -item.position[2])
    outlines = [_draw_object(image, frame.K, item, scale) for item in far_to_near]
    taken: list[tuple[int, int, int, int]] = []
    for item, outline in zip(far_to_near, outlines, strict=True):
        if outline is not None:
            _draw_label(image, item, outline, scale, taken)
    return image


def _draw_object(
    image: np.ndarray, K: np.ndarray, item: ObjectPose, scale: float
) -> np.ndarray | None:
    """Returns the box's corners in pixels, or None if it is not in view."""
    rotation = item.camera_from_object[:3, :3]
    corners = CORNERS * item.size @ rotation.T + item.position
    if not (corners[:, 2] > NEAR_METRES).all():
        return None
    pixels = _project(K, corners)
    if (pixels.max(0) < 0).any() or (pixels.min(0) > image.shape[1::-1]).any():
        return None

    # An edge is in sight if one of the two faces that meet in it looks toward the camera.
    eye = -item.position @ rotation / item.size
    in_sight = (CORNERS[EDGES].mean(1) * eye > 0.25).any(1)
    color, thin, thick = color_of(item), max(round(scale), 1), max(round(2 * scale), 1)
    _lines(image, pixels[EDGES[~in_sight]], _dimmed(color), thin)
    if item.seen:
        reach = 0.45 * float(np.median(item.size))
        ends = _project(K, np.vstack([item.position, item.position + reach * rotation.T]))
        has_yaw = item.symmetry in ("none", "half_turn")
        for axis in (0, 1, 2) if has_yaw else (2,):
            _lines(image, ends[None, [0, axis + 1]], AXIS_COLORS[axis], thick)
    _lines(image, pixels[EDGES[in_sight]], color, thick if item.seen else thin)
    return pixels


def _project(K: np.ndarray, points: np.ndarray) -> np.ndarray:
    projected = points @ K.T
    return (projected[:, :2] / np.maximum(projected[:, 2:], NEAR_METRES)).clip(-3e4, 3e4)


def _dimmed(color: Color) -> Color:
    return color[0] * 3 // 4, color[1] * 3 // 4, color[2] * 3 // 4


def _lines(image: np.ndarray, segments: np.ndarray, color: Color, thickness: int) -> None:
    fixed_point = np.round(segments * 2**SUBPIXEL_BITS).astype(np.int32)
    cv2.polylines(image, list(fixed_point), False, color, thickness, cv2.LINE_AA, SUBPIXEL_BITS)


def _draw_label(
    image: np.ndarray,
    item: ObjectPose,
    outline: np.ndarray,
    scale: float,
    taken: list[tuple[int, int, int, int]],
) -> None:
    text = f"{item.name or item.category} " + (f"{item.score:.2f}" if item.seen else "unseen")
    size, weight, pad = 0.42 * scale, max(round(scale), 1), round(4 * scale)
    (text_width, text_height), _ = cv2.getTextSize(text, FONT, size, weight)
    width, height = text_width + 2 * pad, text_height + 2 * pad
    left = int(np.clip(outline[:, 0].mean() - width / 2, 0, max(image.shape[1] - width, 0)))
    above = max(int(outline[:, 1].min()) - height - pad, 0)

    def is_free(top: int) -> bool:
        return top >= 0 and not any(
            left < x + w and x < left + width and top < y + h and y < top + height
            for x, y, w, h in taken
        )

    top = next(filter(is_free, (above + step * (height + 1) for step in (0, -1, 1, -2))), above)
    taken.append((left, top, width, height))
    cv2.rectangle(image, (left, top), (left + width, top + height), color_of(item), cv2.FILLED)
    origin = left + pad, top + height - pad - 1
    cv2.putText(image, text, origin, FONT, size, INK, weight, cv2.LINE_AA)
