"""What the node's benchmarks share: the tests' rig, and a camera that loops at a steady rate."""

import argparse
import itertools
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rclpy.qos import qos_profile_sensor_data
from ttacope.msg import ObjectPoseArray

from ttacope_core.frame import Frame
from ttacope_core.sources import open_source
from ttacope_core.sources.messages import stamp_of
from ttacope_core.sources.writers import millimetres
from ttacope_ros.conversions import to_image, to_time

TESTS = Path(__file__).resolve().parents[1] / "test/ros"
sys.path.insert(0, str(TESTS))

from rig import NODE, Rig, messages, private_ros  # noqa: E402

MAX_FRAMES = 90
Fault = Callable[[list[Any]], list[Any]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--input", help="a frame folder or bag (default: the demo clip)")
    parser.add_argument("--rate", type=float, default=30, help="the camera's, in Hz")
    parser.add_argument("--against", type=Path, help="run the node of this other checkout")
    parser.add_argument("--device", default="auto", choices=["auto", "cpu", "cuda"])


def encoded(frame: Frame) -> list[Any]:
    """Colour, depth and camera_info as a RealSense sends them."""
    color, depth, info = messages(frame, 1)
    return [color, to_image(depth.header, millimetres(frame.depth), "16UC1"), info]


def load_frames(path: str | None) -> list[Frame]:
    if path:
        return list(itertools.islice(open_source(path), MAX_FRAMES))
    from ttacope_core.synthesis.demo import demo_clip

    return [frame for frame, _ in demo_clip()]


class Camera(threading.Thread):
    """Plays the frames forward and back, stamped with the time at which they are sent."""

    def __init__(self, rig: Rig, frames: list[Frame], rate: float) -> None:
        super().__init__()
        self.fault: Fault | None = None  # changes or withholds a frame's messages
        self.behind = 0  # nanoseconds by which the stamps have been set back
        self.sent = 0
        self.lags: list[tuple[float, float]] = []  # when each answer came, and how late; seconds
        self.stopping = threading.Event()
        clip = [encoded(frame) for frame in frames]
        self._clip, self._period = clip + clip[-2:0:-1], 1 / rate
        self._sent_at: dict[int, float] = {}
        self._publishers = [
            rig.publisher(type(message), topic, qos_profile_sensor_data)
            for topic, message in zip(rig.topics, clip[0], strict=True)
        ]
        rig.probe.create_subscription(ObjectPoseArray, "ttacope/objects", self._answered, 10)

    def run(self) -> None:
        due = time.monotonic()
        for parts in itertools.cycle(self._clip):
            due = max(due + self._period, time.monotonic() - self._period)
            if self.stopping.wait(due - time.monotonic()):
                return
            fault = self.fault
            parts = fault(parts) if fault else parts
            stamp = time.time_ns() - self.behind
            self._sent_at[stamp] = time.monotonic()
            for publisher, message in zip(self._publishers, parts, strict=False):
                message.header.stamp = to_time(stamp)
                publisher.publish(message)
            self.sent += bool(parts)

    def _answered(self, answer: ObjectPoseArray) -> None:
        now = time.monotonic()
        self.lags.append((now, now - self._sent_at[stamp_of(answer)]))

    def lags_between(self, start: float, end: float) -> list[float]:
        return [lag for when, lag in self.lags if start <= when < end]


@contextmanager
def streaming(
    frames: list[Frame], arguments: argparse.Namespace, program: Path = NODE
) -> Iterator[tuple[Rig, Camera]]:
    """The node at its defaults, once it has answered the camera."""
    settings = {
        "input.reliability": "best_effort",
        "adaptation.enabled": True,
        "device": arguments.device,
    }
    if arguments.against:
        os.environ["PYTHONPATH"] = f"{arguments.against.resolve()}:{os.environ['PYTHONPATH']}"
    with tempfile.TemporaryDirectory() as folder, private_ros(folder), Rig(folder) as rig:
        rig.start(settings, program=program).ready()
        camera = Camera(rig, frames, arguments.rate)
        camera.start()
        try:
            rig.until(lambda: camera.lags)
            yield rig, camera
        finally:
            camera.stopping.set()
            camera.join()
