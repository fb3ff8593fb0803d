"""TEST DOUBLE of tf2_ros. It does not interpolate: a stamp must have been published exactly."""

import time
from collections import OrderedDict

import numpy as np
from geometry_msgs.msg import TransformStamped
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time
from scipy.spatial.transform import Rotation
from tf2_msgs.msg import TFMessage

LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
KEPT = 5000


class TransformException(Exception):
    pass


class Buffer:
    def __init__(self):
        self._static, self._moving = {}, OrderedDict()

    def clear(self):
        self._moving.clear()

    def set_transform(self, message, authority):
        stamp = Time.from_msg(message.header.stamp).nanoseconds
        self._moving[message.child_frame_id, stamp] = message
        self._moving[message.child_frame_id, 0] = message  # a stamp of 0 asks for the latest
        if len(self._moving) > KEPT:
            self._moving.popitem(last=False)

    def set_transform_static(self, message, authority):
        self._static[message.child_frame_id] = message

    def lookup_transform(self, target_frame, source_frame, stamp, timeout=None):
        deadline = time.monotonic() + (0 if timeout is None else timeout.nanoseconds / 1e9)
        while True:
            target = self._ancestors(target_frame, stamp.nanoseconds)
            source = self._ancestors(source_frame, stamp.nanoseconds)
            if common := next((frame for frame in source if frame in target), None):
                return _message(np.linalg.inv(target[common]) @ source[common])
            if time.monotonic() > deadline:
                raise TransformException(f"{target_frame} and {source_frame} are not connected")
            time.sleep(0.02)

    def _ancestors(self, frame, stamp):
        found = {frame: np.eye(4)}
        while link := self._static.get(frame) or self._moving.get((frame, stamp)):
            t, q, matrix = link.transform.translation, link.transform.rotation, np.eye(4)
            matrix[:3, :3] = Rotation.from_quat([q.x, q.y, q.z, q.w]).as_matrix()
            matrix[:3, 3] = t.x, t.y, t.z
            found[link.header.frame_id] = matrix @ found[frame]
            frame = link.header.frame_id
        return found


def _message(matrix):
    message = TransformStamped()
    t, q = message.transform.translation, message.transform.rotation
    t.x, t.y, t.z = matrix[:3, 3].tolist()
    q.x, q.y, q.z, q.w = Rotation.from_matrix(matrix[:3, :3]).as_quat().tolist()
    return message


class TransformListener:
    def __init__(self, buffer, node):
        def subscribe(topic, store, qos):
            def receive(message):
                for transform in message.transforms:
                    store(transform, "")

            node.create_subscription(TFMessage, topic, receive, qos)

        subscribe("/tf", buffer.set_transform, 100)
        subscribe("/tf_static", buffer.set_transform_static, LATCHED)


class TransformBroadcaster:
    def __init__(self, node):
        self._publisher = node.create_publisher(TFMessage, "/tf", 100)

    def sendTransform(self, transforms):
        listed = transforms if isinstance(transforms, list) else [transforms]
        self._publisher.publish(TFMessage(transforms=listed))


class StaticTransformBroadcaster(TransformBroadcaster):
    def __init__(self, node):
        self._publisher = node.create_publisher(TFMessage, "/tf_static", LATCHED)
