"""TF at an image's stamp."""

import threading

import numpy as np
import tf2_ros
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.time import Time

from ttacope_core.errors import InputError
from ttacope_core.geometry.poses import pose_matrix


class Transforms:
    """Listens only once it is needed, since a robot's /tf is costly to follow in Python."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._buffer = tf2_ros.Buffer()
        self._listener: tf2_ros.TransformListener | None = None
        self._lock = threading.Lock()

    def listen(self) -> None:
        with self._lock:
            if self._listener is None:
                self._listener = tf2_ros.TransformListener(self._buffer, self._node)

    def clear(self) -> None:
        """Forget all but the static transforms."""
        self._buffer.clear()

    def at_or_latest(self, target: str, source: str, stamp: int) -> np.ndarray:
        """Without waiting: at the stamp if TF has got that far, and else the newest there is."""
        try:
            return self.lookup(target, source, stamp, 0)
        except InputError:
            return self.lookup(target, source, 0, 0)

    def lookup(self, target: str, source: str, stamp: int, timeout: float) -> np.ndarray:
        """target_from_source, 4x4. Only a timeout of 0 is for the executor's thread."""
        target, source = target.lstrip("/"), source.lstrip("/")
        if target == source:
            return np.eye(4)
        self.listen()
        try:
            found = self._buffer.lookup_transform(
                target, source, Time(nanoseconds=stamp), Duration(seconds=timeout)
            )
        except tf2_ros.TransformException as error:
            raise InputError(
                f"TF does not give '{source}' in '{target}' at the image's stamp: {error}"
            ) from None
        t, q = found.transform.translation, found.transform.rotation
        return pose_matrix((t.x, t.y, t.z), (q.x, q.y, q.z, q.w))
