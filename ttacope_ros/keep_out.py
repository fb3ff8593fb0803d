"""The workspace and the robot's links, placed by TF for one image."""

from collections.abc import Callable
from functools import cache
from itertools import pairwise

import numpy as np

from ttacope_core.errors import InputError
from ttacope_core.manipulation.keep_out import Capsule, KeepOut, Workspace
from ttacope_ros.settings import NodeConfig


def place_keep_out(config: NodeConfig, camera_from: Callable[[str], np.ndarray]) -> KeepOut | None:
    """None if none is set. A frame that TF lacks is an error: the arm could be anywhere."""
    space, robot = config.workspace, config.robot
    if not (space.frame or robot.links):
        return None

    @cache
    def origin(link: str) -> np.ndarray:
        return camera_from(link)[:3, 3]

    try:
        spans = zip(pairwise(robot.links), robot.span_radii, strict=True)
        return KeepOut(
            Workspace(camera_from(space.frame), space.min, space.max) if space.frame else None,
            [Capsule(origin(start), origin(end), radius) for (start, end), radius in spans],
            [Capsule(origin(grip), origin(grip), robot.grip_radius) for grip in robot.grip_frames],
        )
    except InputError as error:
        raise InputError(f"cannot place the workspace or the robot: {error}") from None
