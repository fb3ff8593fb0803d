"""The surface that an object stands on, which shows its tilt better than the object itself does."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ttacope_core.frame import Frame
from ttacope_core.geometry.oriented_boxes import AXIS, CENTRE, SIZE, lengths, rotation_of
from ttacope_core.geometry.pinhole import back_project

COLUMNS = 40  # of patches across the image
REACH = 0.3  # metres round the object
MIN_PATCHES, MIN_SHARE = 30, 0.3  # within reach; and of those, on the plane
MAX_TILT = np.radians(15.0)  # of the plane against the expected one
# Metres between a plane and the object's foot; the second for one found under another object.
MAX_GAP, SHARED_GAP = 0.04, 0.015
MAX_ROUGHNESS = 0.01  # share of the range
REFITS = 4
LEVEL_SHARE, LEVEL_THICKNESS = 0.2, 0.03  # of all patches; metres
_TRIPLES = np.random.default_rng(0).random((192, 3))


@dataclass(frozen=True, eq=False)
class Plane:
    normal: np.ndarray  # (3,) toward the camera's side
    distance: float  # metres from the camera

    def heights(self, points: np.ndarray) -> np.ndarray:
        return points @ self.normal + self.distance


class Surfaces:
    """Finds planes in one frame's depth. Nothing is computed until it is asked for."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self._planes: list[Plane] = []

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
        pixels = (np.stack([columns, rows], 1) + 0.5) * np.divide((width, height), size)
        return back_project(self._frame, pixels, total[rows, columns] / share[rows, columns])

    def has_level(self, up: np.ndarray) -> bool:
        """Whether much of the image is one surface below the camera, at right angles to `up`."""
        heights = np.sort(self._points @ up)
        heights, count = heights[heights < -0.1], int(len(heights) * LEVEL_SHARE) + MIN_PATCHES
        return bool((heights[count:] - heights[:-count] < LEVEL_THICKNESS).any())

    def plane_under(self, box: np.ndarray, up: np.ndarray | None = None) -> Plane | None:
        """The plane that a box in the camera rests on, with a normal near `up` or its axis."""
        down = box[AXIS] if up is None else up
        down = down * np.sign(down @ box[CENTRE])  # the camera is taken to be above the plane
        for plane in self._planes:  # most objects share a table
            if plane.normal @ down < -np.cos(MAX_TILT) and abs(_gap(box, plane)) < SHARED_GAP:
                return plane
        apart = self._points - box[CENTRE]
        points = self._points[
            (apart @ down > 0) & (lengths(apart) < lengths(box[SIZE]) / 2 + REACH)
        ]
        if (found := fit_plane(points, down)) is None or abs(_gap(box, found)) >= MAX_GAP:
            return None
        self._planes.append(found)
        return found


def _gap(box: np.ndarray, plane: Plane) -> np.ndarray:
    return plane.heights(box[CENTRE]) - np.abs(plane.normal @ rotation_of(box)) @ box[SIZE] / 2


def fit_plane(points: np.ndarray, down: np.ndarray | None = None) -> Plane | None:
    """The plane that many of the points (N, 3) lie on, facing about against `down` if given."""
    if len(points) < MIN_PATCHES:
        return None
    # A plane is `plane @ point = 1`, so a point misses it by a share of its range.
    first, second, third = points[(_TRIPLES.T * len(points)).astype(int)]
    normals = np.cross(second - first, third - first)
    offsets = (normals * first).sum(1)
    usable = np.abs(offsets) > 1e-9
    if down is not None:
        usable &= (normals @ down) * np.sign(offsets) > np.cos(MAX_TILT) * lengths(normals) + 1e-9
    if not usable.any():
        return None
    planes, rank = normals[usable] / offsets[usable, None], int(len(points) * MIN_SHARE)
    roughness = np.partition(np.abs(planes @ points.T - 1), rank)[:, rank]
    if roughness.min() > MAX_ROUGHNESS:
        return None
    plane, slack = planes[roughness.argmin()], 4 * roughness.min() + 1e-3
    for _ in range(REFITS):
        weighted = points.T / (1 + ((points @ plane - 1) / slack) ** 2) ** 2
        plane = np.linalg.solve(weighted @ points + 1e-12 * np.eye(3), weighted.sum(1))
    return Plane(-plane / lengths(plane), float(1 / lengths(plane)))
