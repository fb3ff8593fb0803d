"""A run as one MCAP file for a viewer: the camera's topics, and what the node would publish."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype

from ttacope_core.errors import InputError
from ttacope_core.frame import Frame
from ttacope_core.io.pose_file import PoseRecord, parse_line
from ttacope_core.objects import ObjectPose
from ttacope_core.sources.bags.recording import Recording
from ttacope_core.sources.bags.writer import CameraBagWriter
from ttacope_core.sources.writers import UNRELATED_NANOSECONDS, millimetres
from ttacope_core.visualization.drawing import annotate
from ttacope_core.visualization.markers import DELETE_ALL, Marker, markers_of

# Each frame's line of a poses file, which unlike ~/objects has the name that its labels go by.
POSES_TOPIC = "/ttacope/poses"
OBJECTS_TOPIC, MARKERS_TOPIC = "/ttacope/objects", "/ttacope/markers"
DEBUG_TOPIC = "/ttacope/debug_image"
MAX_STAMP = 2**31 * 10**9  # a message's seconds are an int32


class ReviewWriter(CameraBagWriter):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, compressed=True)
        self._count = 0

    def add(self, frame: Frame, objects: Sequence[ObjectPose]) -> None:
        self._count += 1
        stamp = self._count * UNRELATED_NANOSECONDS if frame.stamp is None else frame.stamp
        if not 0 <= stamp < MAX_STAMP:
            raise InputError(f"frame '{frame.name}': ROS cannot hold its stamp, {stamp} ns")
        header = self._header(stamp, frame.frame_id)
        self.write(frame, stamp, millimetres(frame.depth), None)
        if objects:
            poses = {item.name: item.camera_from_object for item in objects}
            self._send("/tf", stamp, self._tf(header, poses))
        listed = [self._object(item, stamp) for item in objects]
        self._send(OBJECTS_TOPIC, stamp, self._make("ttacope/ObjectPoseArray", header, listed))
        markers = [self._filled("visualization_msgs/Marker", header=header, action=DELETE_ALL)]
        markers += [self._marker(header, one) for one in markers_of(objects)]
        self._send(MARKERS_TOPIC, stamp, self._make("visualization_msgs/MarkerArray", markers))
        self._send(DEBUG_TOPIC, stamp, self._image(header, annotate(frame, objects), "rgb8"))
        line = PoseRecord.of(frame, objects).to_line()
        self._send(POSES_TOPIC, stamp, self._make("std_msgs/String", line))

    def _object(self, item: ObjectPose, stamp: int) -> Any:
        plain = "id category score symmetry inlier_share model views seen stable has_handle"
        body = item.body
        return self._filled(
            "ttacope/ObjectPose",
            **{name: getattr(item, name) for name in plain.split()},
            tf_frame=item.name,
            pose=self._pose(item.position, item.orientation),
            covariance=np.zeros(36) if item.covariance is None else item.covariance.ravel(),
            size=self._make("geometry_msgs/Vector3", *item.size),
            last_seen=self._time(stamp if item.last_seen is None else item.last_seen),
            body_position=self._point(body.position if body else np.zeros(3)),
            body_radius=body.radius if body else 0.0,
        )

    def _marker(self, header: Any, one: Marker) -> Any:
        return self._filled(
            "visualization_msgs/Marker",
            header=header,
            ns=one.ns,
            id=one.id,
            type=one.type,
            pose=self._pose(one.position, one.orientation),
            scale=self._make("geometry_msgs/Vector3", *one.scale),
            color=self._make("std_msgs/ColorRGBA", *one.color),
            points=[self._point(point) for point in one.points],
            colors=[self._make("std_msgs/ColorRGBA", *color) for color in one.colors],
            text=one.text,
        )

    def _point(self, position: np.ndarray) -> Any:
        return self._make("geometry_msgs/Point", *position)

    def _pose(self, position: np.ndarray, orientation: np.ndarray) -> Any:
        turn = self._make("geometry_msgs/Quaternion", *orientation)
        return self._make("geometry_msgs/Pose", self._point(position), turn)

    def _filled(self, kind: str, **given: Any) -> Any:
        """A message whose other fields are zero or empty."""
        name = kind if "/msg/" in kind else kind.replace("/", "/msg/")
        fields = self._types.fielddefs[name][1]
        return self._types.types[name](
            *(given[key] if key in given else self._empty(*spec) for key, spec in fields)
        )

    def _empty(self, node: Nodetype, detail: Any) -> Any:
        if node == Nodetype.NAME:
            return self._filled(detail)
        if node == Nodetype.BASE:
            return "" if detail[0] == "string" else 0
        element, element_detail = detail[0]
        return np.zeros(0, element_detail[0]) if element == Nodetype.BASE else []


@contextmanager
def review_writer(path: Path) -> Iterator[ReviewWriter]:
    """rosbags writes a folder, of which only the MCAP file is kept."""
    with tempfile.TemporaryDirectory(prefix=f"{path.name[:100]}.", dir=path.parent) as parent:
        folder = Path(parent, "review")
        with ReviewWriter(folder) as writer:
            yield writer
        next(folder.glob("*.mcap")).replace(path)


def is_review(bag: Recording) -> bool:
    return POSES_TOPIC in bag.topics and bag.topics[POSES_TOPIC].type == "std_msgs/msg/String"


def read_review(bag: Recording) -> Iterator[PoseRecord]:
    for number, raw in enumerate(bag.raw([POSES_TOPIC]), 1):
        yield parse_line(bag.decode(raw).data, f"{bag.path}, frame {number}")
