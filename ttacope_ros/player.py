"""A stand-in for a camera: publishes a bag, a frame folder or the demo clip, with /clock."""

import threading
import time
import traceback
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count, cycle

import numpy as np
import tf2_ros
from pydantic import Field
from rclpy.node import Node
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from ttacope.msg import ObjectPoseArray

from ttacope_core.config import Settings
from ttacope_core.errors import InputError
from ttacope_core.frame import Frame
from ttacope_core.geometry.poses import quaternions_of
from ttacope_core.sources import SourceOptions, open_source
from ttacope_core.sources.base import SCENE_GAP_NANOSECONDS
from ttacope_core.sources.messages import stamp_of
from ttacope_ros import conversions
from ttacope_ros.errors import NodeFailure
from ttacope_ros.parameters import given_parameters

VIEW_FRAME = "replay"
# Upright for a level camera, which is the best guess where its pose is unknown.
VIEW_FROM_CAMERA = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]])
LONGEST_PAUSE, ANSWER_TIMEOUT = 1.0, 15.0  # seconds
DEMO_PERIOD_NANOSECONDS = 10**9 // 30


class PlayerConfig(Settings):
    path: str = ""  # empty for the demo clip, which plays for ever
    rate: float = Field(1.0, ge=0)  # 0 waits for the node's answer to each frame
    loop: bool = False
    max_skew: float = Field(SourceOptions.max_skew, ge=0)
    fixed_frame: str = ""
    color: str = ""
    depth: str = ""
    color_info: str = ""
    depth_info: str = ""


class Player(Node):
    def __init__(self) -> None:
        super().__init__("ttacope_player")
        self._config = PlayerConfig().updated(given_parameters(self))
        self._time = self.create_publisher(Clock, "/clock", 10)
        self._info = self.create_publisher(CameraInfo, "color/camera_info", 5)
        self._color = self.create_publisher(Image, "color/image", 5)
        self._depth = self.create_publisher(Image, "depth/image", 5)
        self._tf = tf2_ros.TransformBroadcaster(self)
        self._answers = self.create_subscription(
            ObjectPoseArray, "ttacope/objects", self._answered, 10
        )
        self._changed = threading.Condition()
        self._answered_stamp: int | None = None
        self._closing = False
        self._error = ""
        self._thread = threading.Thread(target=self._run, name="player")
        self._thread.start()

    def finished(self) -> bool:
        if self._thread.is_alive():
            return False
        if self._error:
            raise NodeFailure(self._error)
        return True

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        try:
            self._play(self._recorded() if self._config.path else _demo())
        except Exception as error:
            self._error = str(error) if isinstance(error, InputError) else traceback.format_exc()

    def _recorded(self) -> Iterator[Frame]:
        config = self._config
        source = open_source(
            config.path,
            color_topic=config.color or None,
            depth_topic=config.depth or None,
            info_topic=config.color_info or None,
            depth_info_topic=config.depth_info or None,
            world_frame=config.fixed_frame or None,
            max_skew=config.max_skew,
        )
        for lap in count() if config.loop else [0]:
            yield from source
            for note in source.notes if lap == 0 else ():
                self.get_logger().warning(note)

    def _play(self, frames: Iterable[Frame]) -> None:
        previous, due = None, 0.0
        for index, frame in enumerate(frames):
            # Frames without stamps are unrelated, and to ROS a stamp of 0 is no stamp.
            stamp = max(index * SCENE_GAP_NANOSECONDS if frame.stamp is None else frame.stamp, 1)
            if previous is None:
                while not (self._closing or self._is_connected()):
                    self._wait(0.1)
            elif self._config.rate:
                due += min(max(stamp - previous, 0) / 1e9, LONGEST_PAUSE) / self._config.rate
                self._wait(due - time.monotonic())
            else:
                self._wait(ANSWER_TIMEOUT, for_answer_to=previous)
            if self._closing:
                return
            previous, due = stamp, max(due, time.monotonic() - 0.1)
            self._answered_stamp = None  # a loop brings the same stamps again
            self._publish(frame, stamp)
        self._wait(ANSWER_TIMEOUT, for_answer_to=previous)

    def _is_connected(self) -> bool:
        publishers = self._info, self._color, self._depth
        return all(publisher.get_subscription_count() for publisher in publishers) and bool(
            self.count_publishers(self._answers.topic_name)
        )

    def _wait(self, seconds: float, for_answer_to: int | None = None) -> None:
        def is_over() -> bool:
            answered = for_answer_to is not None and self._answered_stamp == for_answer_to
            return answered or self._closing

        with self._changed:
            self._changed.wait_for(is_over, seconds)

    def _answered(self, message: ObjectPoseArray) -> None:
        with self._changed:
            self._answered_stamp = stamp_of(message)
            self._changed.notify()
        names = ", ".join(item.tf_frame for item in message.objects) or "nothing"
        self.get_logger().info(f"the node sees {names}", throttle_duration_sec=2.0)

    def _publish(self, frame: Frame, stamp: int) -> None:
        header = Header(stamp=conversions.to_time(stamp), frame_id=frame.frame_id)
        self._time.publish(Clock(clock=header.stamp))
        fixed_frame = self._config.fixed_frame.lstrip("/")
        pose = frame.world_from_camera if fixed_frame else VIEW_FROM_CAMERA
        if pose is not None:
            parent = Header(stamp=header.stamp, frame_id=fixed_frame or VIEW_FRAME)
            orientation = quaternions_of(pose[:3, :3])
            self._tf.sendTransform(
                conversions.to_transform(parent, frame.frame_id, pose[:3, 3], orientation)
            )
        height, width = frame.depth.shape
        self._info.publish(conversions.to_camera_info(header, frame.K, width, height))
        self._color.publish(conversions.to_image(header, frame.color, "rgb8"))
        self._depth.publish(conversions.to_image(header, frame.depth, "32FC1"))


def _demo() -> Iterator[Frame]:
    """The clip over and over, with stamps that go on rising."""
    from ttacope_core.synthesis.demo import demo_clip  # its renderer is slow to import

    for number, (frame, _) in enumerate(cycle(demo_clip()), 1):
        yield replace(frame, stamp=number * DEMO_PERIOD_NANOSECONDS)
