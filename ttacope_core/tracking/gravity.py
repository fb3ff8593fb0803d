"""Which way is up, so that the networks see every scene upright however the camera is mounted."""

import numpy as np

from ttacope_core.geometry.oriented_boxes import lengths
from ttacope_core.tracking.camera import Moment

PERIOD = 0.5  # seconds between looks at the scene
OBJECTS = 3  # under which a support is looked for
STEP, HYSTERESIS = np.radians(30), np.radians(22)  # the networks are trained for smaller rolls
MIN_LEAN = 0.3  # of up, across the view; a camera that looks straight down has no roll
Z = np.array([0.0, 0.0, 1.0])


class Gravity:
    """Takes up from the surface that objects stand on, or else from the fixed frame's z axis.

    That axis counts only if the scene bears it out, as a SLAM system's may point anywhere.
    """

    def __init__(self) -> None:
        self.roll = 0.0  # radians from the image's top, clockwise, to where up is
        self._up: np.ndarray | None = None  # in the fixed frame
        self._looked_at = -np.inf

    def up(self, now: Moment) -> np.ndarray | None:
        """In the camera, if it is known."""
        return None if self._up is None else now.camera_from_world[:3, :3] @ self._up

    def predict(self, now: Moment) -> None:
        is_due = self._up is None and now.is_placed and now.time - self._looked_at >= PERIOD
        if is_due and now.surfaces.has_level(now.camera_from_world[:3, :3] @ Z):
            self._up = Z
        self._set_roll(now)

    def update(self, now: Moment, sightings: np.ndarray) -> None:
        """Looks under the sightings, which come best first."""
        if now.time - self._looked_at < PERIOD:
            return
        self._looked_at = now.time
        # A box can stand against a wall as well as on a table.
        upright = sorted(sightings, key=lambda one: bool(one["category"] == "box"))[:OBJECTS]
        planes = (now.surfaces.plane_under(one["box"]) for one in upright)
        if plane := next(filter(None, planes), None):
            self._up = now.world_from_camera[:3, :3] @ plane.normal
        self._set_roll(now)

    def _set_roll(self, now: Moment) -> None:
        if (up := self.up(now)) is not None and lengths(up[:2]) >= MIN_LEAN:
            roll = np.arctan2(up[0], -up[1])
            if np.cos(roll - self.roll) < np.cos(HYSTERESIS):
                self.roll = float(round(roll / STEP) * STEP)
