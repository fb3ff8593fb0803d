"""Frames as the messages that a RealSense driver would publish, written to a ROS 2 bag."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from typing_extensions import Self

from ttacope_core.frame import Frame
from ttacope_core.geometry.poses import quaternions_of
from ttacope_core.sources.bags.definitions import DEFINITIONS, INSTANCES, OBJECTS

COLOR_TOPIC = "/camera/camera/color/image_raw"
INFO_TOPIC = "/camera/camera/color/camera_info"
DEPTH_TOPIC = "/camera/camera/aligned_depth_to_color/image_raw"
INSTANCES_TOPIC = "/camera/camera/color/instances"
WORLD_FRAME = "odom"


class CameraBagWriter:
    def __init__(self, path: Path, *, compressed: bool = False) -> None:
        self._writer = Writer(path, version=8, storage_plugin=StoragePlugin.MCAP)
        if compressed:  # the file's chunks, which every MCAP reader can undo
            self._writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
        self._types = get_typestore(Stores.ROS2_HUMBLE)
        for kind in (INSTANCES, OBJECTS):
            self._types.register(get_types_from_msg(DEFINITIONS[kind], kind))
        self._connections: dict[str, Any] = {}

    def __enter__(self) -> Self:
        self._writer.open()
        return self

    def __exit__(self, *error: Any) -> None:
        self._writer.__exit__(*error)

    def write(self, frame: Frame, stamp: int, depth: np.ndarray, ids: np.ndarray | None) -> None:
        """`depth` is uint16 millimetres; `ids` is the image of the frame's instances."""
        header = self._header(stamp, frame.frame_id)
        if frame.world_from_camera is not None:
            world = self._header(stamp, WORLD_FRAME)
            self._send("/tf", stamp, self._tf(world, {frame.frame_id: frame.world_from_camera}))
        self._send(INFO_TOPIC, stamp, self._info(header, frame))
        if ids is not None and frame.instances is not None:
            items = [
                self._make("ttacope/Instance", int(id), name, frame.instances.scores.get(id, 1.0))
                for id, name in frame.instances.categories.items()
            ]
            image = self._image(header, ids, f"mono{8 * ids.itemsize}")
            self._send(
                INSTANCES_TOPIC, stamp, self._make("ttacope/Instances", header, image, items)
            )
        self._send(COLOR_TOPIC, stamp, self._image(header, frame.color, "rgb8"))
        self._send(DEPTH_TOPIC, stamp, self._image(header, depth, "16UC1"))

    def _make(self, kind: str, *fields: Any) -> Any:
        return self._types.types[kind.replace("/", "/msg/")](*fields)

    def _send(self, topic: str, stamp: int, message: Any) -> None:
        kind = message.__msgtype__
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                topic, kind, typestore=self._types
            )
        self._writer.write(
            self._connections[topic], stamp, self._types.serialize_cdr(message, kind)
        )

    def _time(self, stamp: int) -> Any:
        return self._make("builtin_interfaces/Time", *divmod(stamp, 10**9))

    def _header(self, stamp: int, frame_id: str) -> Any:
        return self._make("std_msgs/Header", self._time(stamp), frame_id)

    def _image(self, header: Any, pixels: np.ndarray, encoding: str) -> Any:
        height, width = pixels.shape[:2]
        data = np.ascontiguousarray(pixels).view(np.uint8).ravel()
        step = len(data) // height
        return self._make("sensor_msgs/Image", header, height, width, encoding, 0, step, data)

    def _info(self, header: Any, frame: Frame) -> Any:
        matrices = frame.K.ravel(), np.eye(3).ravel(), (frame.K @ np.eye(3, 4)).ravel()
        whole = self._make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
        model = "plumb_bob", np.zeros(5), *matrices
        return self._make("sensor_msgs/CameraInfo", header, *frame.depth.shape, *model, 0, 0, whole)

    def _tf(self, header: Any, children: Mapping[str, np.ndarray]) -> Any:
        stamped = [
            self._make("geometry_msgs/TransformStamped", header, child, self._transform(pose))
            for child, pose in children.items()
        ]
        return self._make("tf2_msgs/TFMessage", stamped)

    def _transform(self, pose: np.ndarray) -> Any:
        return self._make(
            "geometry_msgs/Transform",
            self._make("geometry_msgs/Vector3", *pose[:3, 3]),
            self._make("geometry_msgs/Quaternion", *quaternions_of(pose[:3, :3])),
        )
