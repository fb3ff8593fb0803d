"""Between a frame's pixels and points in its camera, on the host. Pixel (0, 0) covers [0, 1)²."""

from itertools import product

import numpy as np

from ttacope_core.frame import Frame
from ttacope_core.geometry.oriented_boxes import SIZE, position_of, rotation_of

NEAR = 0.02  # metres
CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))


def project(frame: Frame, points: np.ndarray) -> np.ndarray:
    """(..., 2) for (..., 3). What is behind the camera lands far outside the image."""
    pixels = points[..., :2] / np.maximum(points[..., 2:], NEAR) * frame.K.diagonal()[:2]
    return np.where(points[..., 2:] > NEAR, pixels + frame.K[:2, 2] + 0.5, -1e4)


def back_project(frame: Frame, pixels: np.ndarray, depth: np.ndarray) -> np.ndarray:
    plane = (pixels - 0.5 - frame.K[:2, 2]) / frame.K.diagonal()[:2]
    return np.concatenate([plane * depth[..., None], depth[..., None]], -1)


def in_image(frame: Frame, pixels: np.ndarray) -> np.ndarray:
    x, y = pixels[..., 0], pixels[..., 1]
    return (x >= 0) & (y >= 0) & (x < frame.depth.shape[1]) & (y < frame.depth.shape[0])


def depth_at(frame: Frame, pixels: np.ndarray) -> np.ndarray:
    """0 where there is none, and outside the image."""
    inside = in_image(frame, pixels)
    cells = (pixels * inside[..., None]).astype(int)
    return frame.depth[cells[..., 1], cells[..., 0]] * inside


def image_boxes(
    frame: Frame, box: np.ndarray, has_handle: np.ndarray, margin: np.ndarray | float = 0.0
) -> np.ndarray:
    """Left, top, right and bottom (N, 4) of the boxes in the image; empty for one out of view."""
    sides = box[:, None, SIZE] + 2 * np.reshape(margin, (-1, 1, 1))
    corners = (
        CORNERS * sides @ rotation_of(box).swapaxes(1, 2) + position_of(box, has_handle)[:, None]
    )
    pixels = project(frame, corners).clip(0, frame.depth.shape[::-1])
    in_front = (corners[..., 2] > NEAR).all(1, keepdims=True)
    return np.concatenate([pixels.min(1), pixels.max(1)], 1) * in_front
