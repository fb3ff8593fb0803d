"""Everything that is published about a frame."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import tf2_ros
from rclpy.node import Node
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import Header
from ttacope.msg import ObjectPoseArray
from vision_msgs.msg import Detection3DArray
from visualization_msgs.msg import MarkerArray

from ttacope_core.frame import Frame
from ttacope_core.objects import ObjectPose
from ttacope_core.visualization.drawing import annotate
from ttacope_ros import conversions
from ttacope_ros.markers import to_markers
from ttacope_ros.observation import Observation
from ttacope_ros.settings import NodeConfig


class Outputs:
    def __init__(self, node: Node) -> None:
        self._namespace_prefix = node.get_namespace().rstrip("/") + "/"
        self._broadcaster = tf2_ros.TransformBroadcaster(node)
        self._detections = node.create_publisher(Detection3DArray, "~/detections", 10)
        self._objects = node.create_publisher(ObjectPoseArray, "~/objects", 10)
        self._markers = node.create_publisher(MarkerArray, "~/markers", 1)
        self._points = node.create_publisher(PointCloud2, "~/points", 1)
        self._debug_image = node.create_publisher(Image, "~/debug_image", 1)

    def publish(
        self,
        frame: Frame,
        in_camera: Sequence[ObjectPose],
        target_from_camera: np.ndarray,
        config: NodeConfig,
    ) -> Observation:
        stamp = conversions.to_time(frame.stamp or 0)
        header = Header(stamp=stamp, frame_id=config.target_frame.lstrip("/") or frame.frame_id)
        prefix = (config.tf.prefix or self._namespace_prefix).lstrip("/")
        objects = [replace(item, name=prefix + item.name) for item in in_camera]
        if config.target_frame:
            objects = [item.transformed(target_from_camera) for item in objects]

        # TF goes first, so that it is there for whoever acts on a detection.
        if config.tf.publish and objects:
            self._broadcaster.sendTransform(
                [
                    conversions.to_transform(header, o.name, o.position, o.orientation)
                    for o in objects
                ]
            )
        self._detections.publish(conversions.to_detections(header, objects))
        self._objects.publish(conversions.to_objects(header, objects))
        if self._markers.get_subscription_count():
            self._markers.publish(to_markers(header, objects))
        if self._points.get_subscription_count():
            self._points.publish(conversions.to_cloud(header, objects))
        if self._debug_image.get_subscription_count():
            camera = Header(stamp=stamp, frame_id=frame.frame_id)
            picture = annotate(frame, in_camera)
            self._debug_image.publish(conversions.to_image(camera, picture, "rgb8"))
        return Observation(frame, header, objects, target_from_camera)
