"""Frames and object poses as ROS messages."""

from collections.abc import Sequence

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Pose, Quaternion, TransformStamped, Vector3
from sensor_msgs.msg import CameraInfo, Image, PointCloud2, PointField
from sensor_msgs_py.point_cloud2 import create_cloud
from std_msgs.msg import Header
from ttacope import msg
from vision_msgs.msg import Detection3D, Detection3DArray, ObjectHypothesisWithPose

from ttacope_core.manipulation.grasps import Grasp
from ttacope_core.objects import ObjectPose

UNTURNED = np.array([0, 0, 0, 1.0])
POINT = np.dtype([("x", "f4"), ("y", "f4"), ("z", "f4"), ("id", "u4")])
POINT_FIELDS = [
    PointField(name="x", offset=0, datatype=PointField.FLOAT32, count=1),
    PointField(name="y", offset=4, datatype=PointField.FLOAT32, count=1),
    PointField(name="z", offset=8, datatype=PointField.FLOAT32, count=1),
    PointField(name="id", offset=12, datatype=PointField.UINT32, count=1),
]


def to_time(nanoseconds: int) -> Time:
    seconds, rest = divmod(int(nanoseconds), 10**9)
    return Time(sec=seconds, nanosec=rest)


def to_point(values: np.ndarray) -> Point:
    return Point(**_components("xyz", values))


def to_vector(values: np.ndarray) -> Vector3:
    return Vector3(**_components("xyz", values))


def from_point(point: Point) -> np.ndarray:
    return np.array([point.x, point.y, point.z])


def to_pose(position: np.ndarray, orientation: np.ndarray = UNTURNED) -> Pose:
    turn = Quaternion(**_components("xyzw", orientation))
    return Pose(position=to_point(position), orientation=turn)


def to_grasp(grasp: Grasp) -> msg.Grasp:
    return msg.Grasp(
        kind=grasp.kind,
        pose=to_pose(grasp.position, grasp.orientation),
        approach=to_vector(grasp.approach),
        width=float(grasp.width),
        opening=float(grasp.opening),
    )


def _covariance(item: ObjectPose) -> np.ndarray:
    return np.zeros(36) if item.covariance is None else item.covariance.ravel()


def _components(names: str, values: np.ndarray) -> dict[str, float]:
    return dict(zip(names, map(float, values), strict=True))


def to_transform(
    header: Header, child: str, position: np.ndarray, orientation: np.ndarray
) -> TransformStamped:
    message = TransformStamped(header=header, child_frame_id=child)
    message.transform.translation = to_vector(position)
    message.transform.rotation = Quaternion(**_components("xyzw", orientation))
    return message


def to_detections(header: Header, objects: Sequence[ObjectPose]) -> Detection3DArray:
    """Only those that were seen: this message cannot say that an object is carried on."""
    detections = [_detection(header, item) for item in objects if item.seen]
    return Detection3DArray(header=header, detections=detections)


def _detection(header: Header, item: ObjectPose) -> Detection3D:
    result = ObjectHypothesisWithPose()
    result.hypothesis.class_id, result.hypothesis.score = item.category, float(item.score)
    result.pose.pose = to_pose(item.position, item.orientation)
    result.pose.covariance = _covariance(item)
    detection = Detection3D(header=header, id=str(item.id), results=[result])
    detection.bbox.center, detection.bbox.size = result.pose.pose, to_vector(item.size)
    return detection


def to_objects(header: Header, objects: Sequence[ObjectPose]) -> msg.ObjectPoseArray:
    return msg.ObjectPoseArray(header=header, objects=[_object(header, o) for o in objects])


def _object(header: Header, item: ObjectPose) -> msg.ObjectPose:
    message = msg.ObjectPose(
        id=int(item.id),
        tf_frame=item.name,
        category=item.category,
        score=float(item.score),
        pose=to_pose(item.position, item.orientation),
        covariance=_covariance(item),
        size=to_vector(item.size),
        symmetry=item.symmetry,
        inlier_share=float(item.inlier_share),
        model=item.model,
        views=int(item.views),
        seen=bool(item.seen),
        stable=bool(item.stable),
        last_seen=header.stamp if item.last_seen is None else to_time(item.last_seen),
    )
    if body := item.body:
        message.has_handle = True
        message.body_position, message.body_radius = to_point(body.position), body.radius
    return message


def to_cloud(header: Header, objects: Sequence[ObjectPose]) -> PointCloud2:
    parts = [np.empty(0, POINT)]
    for item in objects:
        part = np.empty(len(item.points), POINT)
        part["x"], part["y"], part["z"] = item.points.T
        part["id"] = item.id
        parts.append(part)
    return create_cloud(header, POINT_FIELDS, np.concatenate(parts))


def to_image(header: Header, pixels: np.ndarray, encoding: str) -> Image:
    """Not through cv_bridge, which fails beside NumPy 2 or OpenCV 5."""
    height, width = pixels.shape[:2]
    image = Image(header=header, height=height, width=width, encoding=encoding)
    image.step = pixels.nbytes // height
    image.data.frombytes(pixels.tobytes())
    return image


def to_camera_info(header: Header, K: np.ndarray, width: int, height: int) -> CameraInfo:
    return CameraInfo(
        header=header,
        width=width,
        height=height,
        distortion_model="plumb_bob",
        d=[0.0] * 5,
        k=K.ravel().tolist(),
        r=np.eye(3).ravel().tolist(),
        p=np.column_stack([K, np.zeros(3)]).ravel().tolist(),
    )
