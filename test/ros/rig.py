"""The installed node as a subprocess, and a second node that plays its camera and its clients."""

import itertools
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rclpy
import tf2_ros
from ament_index_python.packages import get_package_prefix, get_package_share_path
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import GetParameters, SetParametersAtomically
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from scipy.spatial.transform import Rotation
from std_msgs.msg import Header
from ttacope.msg import ObjectPoseArray

from ttacope_core.sources.messages import stamp_of
from ttacope_ros import conversions
from ttacope_ros.dds import profile_environment

NODE = Path(get_package_prefix("ttacope"), "lib/ttacope/ttacope_node")
SHARE = get_package_share_path("ttacope")
TOPICS = "color/image", "depth/image", "color/camera_info"
SECOND, HOUR = 10**9, 3600 * 10**9
PATIENCE = 90  # seconds; only a failing test waits this long
_numbers = itertools.count()


@contextmanager
def private_ros(home):
    """rclpy, and every process started meanwhile, on a domain of their own on this machine."""
    for name in ("ROS_DISCOVERY_SERVER", "ROS_STATIC_PEERS"):
        os.environ.pop(name, None)
    os.environ["ROS_DOMAIN_ID"] = str(60 + os.getpid() % 40)
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    os.environ["ROS_HOME"] = str(home)
    os.environ.update(profile_environment(SHARE / "config/fastdds.xml", os.environ))
    rclpy.init(signal_handler_options=rclpy.SignalHandlerOptions.NO)
    try:
        yield
    finally:
        rclpy.shutdown()


def documented_example(word):
    page = (Path(__file__).parents[2] / "docs/ros.md").read_text(encoding="utf-8")
    return next(code for code in re.findall("```python(.*?)```", page, re.S) if word in code)


def header(stamp, frame_id="camera"):
    return Header(stamp=conversions.to_time(stamp), frame_id=frame_id)


def messages(frame, stamp, frame_id="camera"):
    """Colour, depth and camera_info."""
    return [
        conversions.to_image(header(stamp, frame_id), frame.color, "rgb8"),
        conversions.to_image(header(stamp, frame_id), frame.depth, "32FC1"),
        conversions.to_camera_info(header(stamp, frame_id), frame.K, *frame.depth.shape[::-1]),
    ]


def xyz(value):
    return np.array([value.x, value.y, value.z])


def matrix(position, q):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_quat([q.x, q.y, q.z, q.w]).as_matrix(), xyz(position)
    return pose


def poses(answer):
    """(N, 4, 4), for an ObjectPoseArray."""
    return np.array([matrix(o.pose.position, o.pose.orientation) for o in answer.objects])


class Rig:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.namespace = f"/rig{os.getpid()}_{next(_numbers)}"
        self.probe = rclpy.create_node("probe", namespace=self.namespace)
        self.tf = tf2_ros.TransformBroadcaster(self.probe)
        self.static_tf = tf2_ros.StaticTransformBroadcaster(self.probe)
        self.topics, self.qos = TOPICS, 10
        self.process = None
        self._publishers, self._clients = {}, {}
        self._hours = itertools.count(1)
        self._reports = self.listen(DiagnosticArray, "/diagnostics")
        self.answers = self.listen(ObjectPoseArray, "ttacope/objects")
        self._spinning = True
        self._thread = threading.Thread(target=self._spin)
        self._thread.start()

    def _spin(self):
        executor = SingleThreadedExecutor()
        executor.add_node(self.probe)
        while self._spinning:
            executor.spin_once(timeout_sec=0.05)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process and self.process.poll() is None:
            self.process.send_signal(signal.SIGINT)
            try:
                self.process.wait(PATIENCE)
            except subprocess.TimeoutExpired:
                os.killpg(self.process.pid, signal.SIGKILL)
        self._spinning = False
        self._thread.join()
        self.probe.destroy_node()

    def start(self, settings=None, arguments=(), program=NODE):
        settings = {
            "input.reliability": "reliable",
            "adaptation.enabled": False,
            "checkpoint.directory": self.folder / "checkpoints",
            **(settings or {}),
        }
        options = [text for name, value in settings.items() for text in ("-p", f"{name}:={value}")]
        namespace = ["-r", f"__ns:={self.namespace}"]
        return self.run([sys.executable, program, "--ros-args", *namespace, *options, *arguments])

    def run(self, command):
        with (self.folder / "output.txt").open("w") as log:
            self.process = subprocess.Popen(
                command, stdout=log, stderr=log, cwd=self.folder, start_new_session=True
            )
        return self

    @property
    def log(self):
        return (self.folder / "output.txt").read_text()

    def until(self, condition, meanwhile=None):
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            assert self.process.poll() is None, f"the node has ended:\n{self.log}"
            assert time.monotonic() < deadline, f"gave up waiting:\n{self.log}"
            if meanwhile:
                meanwhile()
            time.sleep(0.05)
        return result

    def listen(self, kind, topic):
        received = deque(maxlen=200)
        self.probe.create_subscription(kind, topic, lambda message: received.append(message), 50)
        return received

    def publisher(self, kind, topic, qos=None):
        if topic not in self._publishers:
            self._publishers[topic] = self.probe.create_publisher(kind, topic, qos or self.qos)
        return self._publishers[topic]

    def publish(self, topic, message, qos=None):
        publisher = self.publisher(type(message), topic, qos)
        self.until(publisher.get_subscription_count)
        publisher.publish(message)

    def send(self, color, depth, info=None):
        if info:
            self.publish(self.topics[2], info)
        self.publish(self.topics[0], color)
        self.publish(self.topics[1], depth)

    def place(self, parent, pose, stamp=None, child="camera"):
        """Publish parent_from_child, as a static transform if there is no stamp."""
        turn = Rotation.from_matrix(pose[:3, :3]).as_quat()
        message = conversions.to_transform(header(stamp or 0, parent), child, pose[:3, 3], turn)
        (self.static_tf if stamp is None else self.tf).sendTransform(message)

    def fresh_stamp(self):
        """So long after the last that no track survives."""
        return next(self._hours) * HOUR

    def received(self, inbox, stamp, meanwhile=None):
        return self.until(lambda: [m for m in list(inbox) if stamp_of(m) == stamp], meanwhile)[-1]

    def ask(self, color, depth, info=None):
        self.send(color, depth, info)
        return self.received(self.answers, stamp_of(color))

    def see(self, frame, stamp=None):
        return self.ask(*messages(frame, stamp or self.fresh_stamp()))

    def status(self, wanted=lambda status: True, meanwhile=None):
        """The next diagnostics that are `wanted`: their values, with level and message."""
        self._reports.clear()

        def found():
            while self._reports:
                for report in self._reports.popleft().status:
                    values = {pair.key: pair.value for pair in report.values}
                    values.update(level=report.level, message=report.message)
                    if report.name == f"{self.namespace}/ttacope" and wanted(values):
                        return values
            return None

        return self.until(found, meanwhile)

    def ready(self):
        self.status(lambda status: status["state"] == "active")
        return self

    def complaint(self, text, meanwhile=None):
        return self.status(lambda status: text in status["message"], meanwhile)

    def request(self, kind, name, /, **fields):
        if name not in self._clients:
            self._clients[name] = self.probe.create_client(kind, f"ttacope/{name}")
        self.until(self._clients[name].service_is_ready)
        return self._clients[name].call_async(kind.Request(**fields))

    def call(self, kind, name, /, **fields):
        future = self.request(kind, name, **fields)
        self.until(future.done)
        return future.result()

    def set(self, settings):
        parameters = [Parameter(k, value=v).to_parameter_msg() for k, v in settings.items()]
        service = "set_parameters_atomically"
        return self.call(SetParametersAtomically, service, parameters=parameters).result

    def get(self, name):
        (value,) = self.call(GetParameters, "get_parameters", names=[name]).values
        message = Parameter(name).to_parameter_msg()
        message.value = value
        return Parameter.from_parameter_msg(message).value

    @contextmanager
    def having(self, settings):
        before = {name: self.get(name) for name in settings}
        result = self.set(settings)
        assert result.successful, result.reason
        try:
            yield
        finally:
            self.set(before)

    def transition(self, name):
        transition = Transition(id=getattr(Transition, f"TRANSITION_{name.upper()}"))
        return self.call(ChangeState, "change_state", transition=transition).success

    @property
    def state(self):
        return self.call(GetState, "get_state").current_state.label
