"""The camera's motion, from its poses or from corners that are tracked in its images."""

from collections.abc import Callable

import cv2
import numpy as np

from ttacope_core.geometry.pinhole import project
from ttacope_core.geometry.poses import transform_points
from ttacope_core.tracking.snapshot import Snapshot

MIN_FEATURES = 12
# In the grey image's pixels: an inlier's error; the flow of a camera that stands still; and that
# from which the anchor is replaced.
MAX_REPROJECTION, STILL, MAX_FLOW = 0.7, 0.08, 16.0
MIN_INLIER_SHARE = 0.5  # of the anchor's corners, below which it is replaced
ITERATIONS = 20


class EgoMotion:
    """Chains the motion from frame to frame. The scene's frame is that of the first camera."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.camera_from_scene = np.eye(4)
        self.step = np.eye(4)  # this camera from the one before
        self._last = snapshot
        self._anchor, self._anchor_from_scene = snapshot, np.eye(4)

    def advance(self, snapshot: Snapshot, match: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Takes the `camera_from_scene` that confirms the most templates, and returns its matches.

        Of equals, the camera's own poses come first, then the image, then standing still.
        """
        before, now = self._last.frame.world_from_camera, snapshot.frame.world_from_camera
        previous, guess = self.camera_from_scene, self.step @ self.camera_from_scene
        tried: list[tuple[np.ndarray, np.ndarray, bool]] = []  # and whether the anchor holds

        def confirms_all(pose: np.ndarray, holds: bool) -> bool:
            tried.append((match(pose), pose, holds))
            return bool(tried[-1][0]["confirmed"].all())

        if before is not None and now is not None:
            guess = np.linalg.inv(now) @ before @ previous
        if before is None or now is None or not confirms_all(guess, False):
            measured = self._measure(snapshot, guess)
            if measured is None or not confirms_all(*measured):
                confirms_all(previous, False)
        matches, pose, holds = max(tried, key=lambda one: one[0]["confirmed"].sum())
        self.camera_from_scene, self.step = pose, pose @ np.linalg.inv(previous)
        self._last = snapshot
        if not holds:
            self._anchor, self._anchor_from_scene = snapshot, pose
        return matches

    def _measure(self, snapshot: Snapshot, guess: np.ndarray) -> tuple[np.ndarray, bool] | None:
        """`camera_from_scene`, and whether the anchor will serve for the next frame too."""
        (corners, points), frame, scale = self._anchor.features, snapshot.frame, snapshot.scale
        if len(corners) < MIN_FEATURES:
            return None
        start = transform_points(points, guess @ np.linalg.inv(self._anchor_from_scene))
        start = (project(frame, start) * scale - 0.5).astype(np.float32)
        options = {"winSize": (11, 11), "maxLevel": 3, "flags": cv2.OPTFLOW_USE_INITIAL_FLOW}
        moved, found, _ = cv2.calcOpticalFlowPyrLK(  # type: ignore[call-overload]
            self._anchor.grey, snapshot.grey, corners, start, **options
        )
        if (kept := found.ravel() > 0).sum() < MIN_FEATURES:
            return None
        if (flow := np.median(np.hypot(*(moved - corners)[kept].T))) < STILL:
            return self._anchor_from_scene, True
        # OpenCV's RANSAC starts from a fixed seed on every call, so a run repeats.
        solved, turn, shift, inliers = cv2.solvePnPRansac(
            points[kept],
            (moved[kept].astype(float) + 0.5) / scale - 0.5,
            frame.K,
            None,
            iterationsCount=ITERATIONS,
            reprojectionError=MAX_REPROJECTION / scale,
        )
        if not solved or len(inliers) < MIN_FEATURES:
            return None
        motion = np.block([[cv2.Rodrigues(turn)[0], shift], [np.eye(4)[3]]])
        holds = flow < MAX_FLOW and len(inliers) > MIN_INLIER_SHARE * len(corners)
        return motion @ self._anchor_from_scene, holds
