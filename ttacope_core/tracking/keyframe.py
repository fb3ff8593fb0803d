"""Carries objects on from the last keyframe, for as long as colour and depth confirm them.

A keyframe is a frame in which everything was estimated. The camera's motion since then comes from
its poses or, where those do not explain the image, from features that are tracked in it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ttacope_core.estimation.sightings import SIGHTING, transformed
from ttacope_core.frame import Frame
from ttacope_core.geometry.pinhole import back_project, depth_at, in_image, project
from ttacope_core.geometry.poses import transform_points

WIDTH, POINTS = 320, 256  # of the grey image; on each object
FEATURES, MIN_FEATURES, MAX_REPROJECTION = 120, 12, 0.7  # the last in the grey image's pixels
# A point has changed if its grey has by more than a shift of SLIP pixels and noise would give.
SLIP, GREY_NOISE, MIN_EDGE = 0.8, 6.0, 5.0
MAX_CHANGED, MAX_EDGES_CHANGED = 0.15, 0.2
MAX_GAIN = 1.25  # by which exposure and light may change an object
DEPTH_SHIFT, DEPTH_STEP, MAX_OFF_SURFACE = 0.008, 0.012, 0.22  # metres, up to a range of one


@dataclass(frozen=True, eq=False)
class Carried:
    ids: np.ndarray  # of tracks
    sightings: np.ndarray  # in this frame's camera


NOTHING = Carried(np.zeros(0, int), np.zeros(0, SIGHTING))


class Keyframe:
    """Remembers how objects looked. It shares no memory with the caller's arrays."""

    def __init__(self, frame: Frame, objects: Carried) -> None:
        has_points = np.array([len(points) > 0 for points in objects.sightings["points"]], bool)
        self._ids, self._sightings = objects.ids[has_points], objects.sightings[has_points]
        self._frame = Frame(
            frame.color.copy(),
            frame.depth,
            frame.K,
            frame.stamp,
            world_from_camera=frame.world_from_camera,
        )
        self._scale = WIDTH / frame.depth.shape[1]
        self._motion = np.eye(4)  # camera_from_keyframe, as last measured

    def is_fresh(self, frame: Frame, period: float) -> bool:
        """Whether it is recent, and from the same camera with the same kind of pose."""
        key = self._frame
        return (
            0 < (frame.stamp or 0) - (key.stamp or 0) < period * 1e9
            and frame.depth.shape == key.depth.shape
            and np.array_equal(frame.K, key.K)
            and (frame.world_from_camera is None) == (key.world_from_camera is None)
        )

    def carry(self, frame: Frame) -> Carried:
        """The objects that have not moved in the scene, where `frame` shows them."""
        grey, found = self._grey_of(frame), self._sightings.copy()
        confirmed = np.zeros(len(found), bool)
        for motion in self._motions(frame, grey) if len(found) else ():
            rows = ~confirmed & self._is_confirmed(frame, grey, motion)
            found[rows], confirmed = transformed(self._sightings[rows], motion), confirmed | rows
            if confirmed.all():
                break
        return Carried(self._ids[confirmed], found[confirmed])

    def _motions(self, frame: Frame, grey: np.ndarray) -> Iterator[np.ndarray]:
        before, now = self._frame.world_from_camera, frame.world_from_camera
        if before is not None and now is not None:
            self._motion = np.linalg.inv(now) @ before
            yield self._motion
        if (measured := self._measured_motion(frame, grey)) is not None:
            self._motion = measured
        yield self._motion

    def _is_confirmed(self, frame: Frame, grey: np.ndarray, motion: np.ndarray) -> np.ndarray:
        points, before, edges = self._looks
        points = transform_points(points, motion)
        pixels, z = project(frame, points), points[..., 2]
        inside, depth = in_image(frame, pixels), depth_at(frame, pixels)
        after, has_depth = self._sample(grey, pixels), depth > 0
        gain = ((before * inside).sum(1) + 1) / ((after * inside).sum(1) + 1)
        after *= gain.clip(1 / MAX_GAIN, MAX_GAIN)[:, None]
        changed = inside & (np.abs(after - before) > SLIP * edges + GREY_NOISE)
        is_edge, apart = inside & (edges > MIN_EDGE), (depth - z) / np.maximum(z * z, 1)
        is_near = has_depth & (np.abs(apart) < 2 * DEPTH_STEP)
        shift = (apart * is_near).sum(1) / np.maximum(is_near.sum(1), 1)
        is_on = has_depth & (np.abs(apart - shift[:, None]) < DEPTH_STEP)
        return (
            (has_depth.mean(1) > 0.5)
            & (is_on.sum(1) > (1 - MAX_OFF_SURFACE) * has_depth.sum(1))
            & (np.abs(shift) < DEPTH_SHIFT)
            & (changed.sum(1) < MAX_CHANGED * inside.sum(1))
            & ((changed & is_edge).sum(1) < MAX_EDGES_CHANGED * is_edge.sum(1) + 3)
        )

    def _measured_motion(self, frame: Frame, grey: np.ndarray) -> np.ndarray | None:
        corners, points = self._features
        if len(corners) < MIN_FEATURES:
            return None
        guess = project(frame, transform_points(points, self._motion))
        guess = (guess * self._scale - 0.5).astype(np.float32)
        options = {"winSize": (11, 11), "maxLevel": 3, "flags": cv2.OPTFLOW_USE_INITIAL_FLOW}
        moved, found, _ = cv2.calcOpticalFlowPyrLK(self._grey, grey, corners, guess, **options)  # type: ignore[call-overload]
        if (kept := found.ravel() > 0).sum() < MIN_FEATURES:
            return None
        pixels = (moved[kept].astype(float) + 0.5) / self._scale - 0.5
        # OpenCV's RANSAC starts from a fixed seed on every call, so a run repeats.
        solved, turn, shift, inliers = cv2.solvePnPRansac(
            points[kept],
            pixels,
            frame.K,
            None,
            iterationsCount=20,
            reprojectionError=MAX_REPROJECTION / self._scale,
        )
        if not solved or len(inliers) < MIN_FEATURES:
            return None
        return np.block([[cv2.Rodrigues(turn)[0], shift], [np.eye(4)[3]]])

    @cached_property
    def _grey(self) -> np.ndarray:
        return self._grey_of(self._frame)

    @cached_property
    def _looks(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Points on each object, their grey, and how steeply it changes there."""
        points = np.array([np.resize(x, (POINTS, 3)) for x in self._sightings["points"]])
        pixels, grey = project(self._frame, points), self._grey.astype(np.float32)
        slopes = (self._sample(cv2.Sobel(grey, -1, x, 1 - x, scale=1 / 8), pixels) for x in (0, 1))
        return points, self._sample(grey, pixels), np.hypot(*slopes)

    @cached_property
    def _features(self) -> tuple[np.ndarray, np.ndarray]:
        """Corners in the grey image that have depth, and their points."""
        found = cv2.goodFeaturesToTrack(self._grey, FEATURES, 0.01, 8)
        corners = np.zeros((0, 2), np.float32) if found is None else found.reshape(-1, 2)
        pixels = (corners + 0.5) / self._scale
        depth = depth_at(self._frame, pixels)
        return corners[depth > 0], back_project(self._frame, pixels, depth)[depth > 0]

    def _grey_of(self, frame: Frame) -> np.ndarray:
        grey = cv2.cvtColor(frame.color, cv2.COLOR_RGB2GRAY)
        small = cv2.resize(grey, None, fx=self._scale, fy=self._scale, interpolation=cv2.INTER_AREA)
        return cv2.blur(small, (3, 3))

    def _sample(self, image: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        places = (pixels * self._scale - 0.5).astype(np.float32)
        return cv2.remap(image, places, None, cv2.INTER_LINEAR).astype(np.float32)  # type: ignore[call-overload]
