"""Recordings made by the RealSense SDK, which keep extrinsics and the depth unit outside TF."""

import re

import numpy as np

from ttacope_core.geometry.poses import quaternions_of
from ttacope_core.sources.bags.recording import Recording
from ttacope_core.sources.bags.transforms import TransformTree, is_pose, matrix_of, values_of

STREAM = re.compile(r"(/device_\d+/sensor_\d+)/(\w+)/(?:image/data|info/camera_info)")


def stream_frame(topic: str) -> str | None:
    """A frame id for an SDK stream. The SDK itself writes the same one on every image."""
    match = STREAM.fullmatch(topic)
    return match[2] if match else None


def depth_unit(bag: Recording, topic: str) -> float:
    """Metres per step of integer depth: the sensor's setting, or else REP 118's millimetre."""
    if match := STREAM.fullmatch(topic):
        for name in ("Depth Units", "Depth_Units"):
            if (message := bag.first(f"{match[1]}/option/{name}/value")) is not None:
                return float(message.data)
    return 0.001


def add_extrinsics(bag: Recording, tree: TransformTree) -> None:
    """The SDK stores each stream's place as stream_from_reference."""
    for topic in bag.topics:
        match = re.fullmatch(r"/device_\d+/sensor_\d+/(\w+)/tf/(\d+)", topic)
        if match and (message := bag.first(topic)) is not None and is_pose(values_of(message)):
            pose = np.linalg.inv(matrix_of(values_of(message)))
            turn = quaternions_of(pose[:3, :3])
            tree.fix(f"reference_{match[2]}", match[1], (*pose[:3, 3], *turn))
