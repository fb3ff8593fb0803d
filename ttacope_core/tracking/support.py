"""The surface that an object stands on, which shows its tilt better than the object itself does."""

from functools import cached_property

import cv2
import numpy as np

from ttacope_core.frame import Frame
from ttacope_core.tracking.box import AXIS, CENTRE, SIZE, length, lengths

COLUMNS = 40  # of patches across the image
REACH = 0.3  # metres round the object
MIN_PATCHES, MIN_SHARE = 30, 0.3  # within reach; and of those, on the plane
MAX_TILT = np.radians(15.0)  # of the plane against the object
MAX_ROUGHNESS = 0.01  # share of the range
REFITS = 4
_TRIPLES = np.random.default_rng(0).random((192, 3))


class Surfaces:
    """One frame's. Nothing is computed until it is asked for."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame

    @cached_property
    def _points(self) -> np.ndarray:
        """(N, 3) in the camera: the mean of each patch with depth, which evens out its noise."""
        depth = self._frame.depth
        height, width = depth.shape
        size = (COLUMNS, max(round(COLUMNS * height / width), 1))
        total, share = (
            cv2.resize(image, size, interpolation=cv2.INTER_AREA)
            for image in (depth, np.sign(depth))
        )
        rows, columns = np.nonzero(share)
        pixels = (np.stack([columns, rows], 1) + 0.5) * np.divide((width, height), size) - 0.5
        rays = np.c_[pixels, np.ones(len(rows))] @ np.linalg.inv(self._frame.K).T
        return rays * (total[rows, columns] / share[rows, columns])[:, None]

    def normal_under(self, box: np.ndarray) -> np.ndarray | None:
        """In the camera, as `box` is, and the way its axis points. None if there is no plane."""
        side = np.sign(box[AXIS] @ box[CENTRE])  # the camera is taken to be above the plane
        down, apart = box[AXIS] * side, self._points - box[CENTRE]
        reach = length(box[SIZE]) / 2 + REACH
        points = self._points[(apart @ down > 0) & (lengths(apart) < reach)]
        if len(points) < MIN_PATCHES:
            return None
        # A plane is `plane @ point = 1`, so a point misses it by a share of its range.
        first, second, third = points[(_TRIPLES.T * len(points)).astype(int)]
        normals = np.cross(second - first, third - first)
        offsets = (normals * first).sum(1)
        level = (normals @ down) * np.sign(offsets) > np.cos(MAX_TILT) * lengths(normals) + 1e-9
        if not level.any():
            return None
        planes, rank = normals[level] / offsets[level, None], int(len(points) * MIN_SHARE)
        roughness = np.partition(np.abs(planes @ points.T - 1), rank)[:, rank]
        if roughness.min() > MAX_ROUGHNESS:
            return None
        plane, slack = planes[roughness.argmin()], 4 * roughness.min() + 1e-3
        for _ in range(REFITS):
            weighted = points.T / (1 + ((points @ plane - 1) / slack) ** 2) ** 2
            plane = np.linalg.solve(weighted @ points, weighted.sum(1))
        return plane * side / length(plane)
