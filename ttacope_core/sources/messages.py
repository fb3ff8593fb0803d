"""From camera messages to a Frame, for the node and for bags alike.

Messages are duck-typed: rclpy's classes and rosbags' ROS 1 and ROS 2 classes all serve.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ttacope_core.errors import InputError
from ttacope_core.frame import Frame, Instances, enlarged, is_same_view
from ttacope_core.sources.camera import Camera, camera_from_info, register_depth
from ttacope_core.sources.depth import depth_in_metres
from ttacope_core.sources.encodings import decode_color, decode_depth, decode_ids

__all__ = [
    "TransformLookup",
    "decode_ids",
    "frame_from_messages",
    "frame_id_of",
    "is_rectified",
    "stamp_of",
]

# (target frame, source frame, stamp in nanoseconds) -> 4x4 target_from_source, or None if unknown
TransformLookup = Callable[[str, str, int], np.ndarray | None]
ALIGN_ADVICE = (
    "use the driver's aligned depth (RealSense: align_depth.enable:=true; "
    "Orbbec: depth_registration:=true)"
)


def stamp_of(message: Any) -> int:
    """The header's stamp in nanoseconds."""
    return int(message.header.stamp.sec) * 10**9 + int(message.header.stamp.nanosec)


def frame_id_of(message: Any) -> str:
    """The header's frame, without the leading slash that tf2 rejects."""
    return str(message.header.frame_id).lstrip("/")


def is_rectified(topic: str) -> bool:
    """Whether a topic's name says that its images are already undistorted."""
    if "color/image_rect_raw" in topic:  # a RealSense D405's, which has the distortion it reports
        return False
    return any(word in ("rect", "rectified") for word in topic.replace("/", "_").split("_"))


def frame_from_messages(
    color: Any,
    depth: Any,
    color_info: Any,
    *,
    depth_info: Any = None,
    lookup: TransformLookup | None = None,
    rectified: bool = False,
    depth_rectified: bool = False,
    instances: Instances | None = None,
    world_from_camera: np.ndarray | None = None,
    depth_unit: float = 0.001,
    float_depth_unit: float = 1.0,
    depth_along_rays: bool = False,
) -> Frame:
    """Decode, align and undistort one pair of images, or raise InputError with the cause.

    `color` and `depth` are Image or CompressedImage; the infos are the latest CameraInfo seen.
    Depth in another frame or size is registered through `depth_info` and `lookup`. The info of a
    `rectified` image still describes the raw one, so its P is used and its distortion is not.
    `instances` lie on the colour image as received. The units are metres per integer step, and
    per 1.0 of float depth. Depth `along_rays` is the distance to the camera's centre, not z.
    """
    if color_info is None:
        raise InputError("no camera_info has been received for the colour image")
    rgb = decode_color(color)
    camera = camera_from_info(color_info, rgb.shape, rectified=rectified)
    values = decode_depth(depth)
    is_float = values.dtype.kind == "f"
    metres = depth_in_metres(
        values,
        float_depth_unit if is_float else depth_unit,
        f"give the metres per unit with input.{'float_' * is_float}depth_unit or --depth-unit "
        "(0.001 for millimetres)",
    )
    other = _depth_camera(color, depth, depth_info, camera, metres.shape, depth_rectified)
    if other is None:
        metres = camera.pinhole_depth(enlarged(metres, rgb.shape[:2]), depth_along_rays)
    else:
        metres = other.pinhole_depth(metres, depth_along_rays)
        if frame_id_of(depth) != frame_id_of(color) or not _same_pinhole(other, camera):
            metres = register_depth(metres, other, camera, _color_from_depth(color, depth, lookup))
    stamp = stamp_of(color)
    return Frame(
        camera.undistort(rgb, blend=True),
        metres,
        camera.K,
        stamp=stamp,
        frame_id=frame_id_of(color) or frame_id_of(color_info) or "camera",
        name=str(stamp),
        instances=camera.undistort_instances(instances),
        world_from_camera=world_from_camera,
    )


def _depth_camera(
    color: Any, depth: Any, info: Any, camera: Camera, size: tuple[int, ...], rectified: bool
) -> Camera | None:
    """The camera that took the depth image, or None if it has only the colour image's."""
    same_frame = frame_id_of(depth) == frame_id_of(color)
    looks_aligned = same_frame and is_same_view(size, (camera.height, camera.width))
    # A driver that switches alignment on or off leaves a stale info behind for a moment.
    if info is None or frame_id_of(info) not in ("", frame_id_of(depth)):
        if looks_aligned:
            return None
        difference = (
            f"depth is {size[1]}x{size[0]} but colour is {camera.width}x{camera.height}"
            if same_frame
            else f"depth is in frame '{frame_id_of(depth)}' but colour in '{frame_id_of(color)}'"
        )
        raise InputError(f"{difference}, and depth has no camera_info of its own; {ALIGN_ADVICE}")
    try:
        return camera_from_info(info, size, rectified=rectified, what="depth's camera_info")
    except InputError:
        if looks_aligned:
            return None
        raise


def _same_pinhole(a: Camera, b: Camera) -> bool:
    return (a.width, a.height) == (b.width, b.height) and np.allclose(a.K, b.K, atol=0.5)


def _color_from_depth(color: Any, depth: Any, lookup: TransformLookup | None) -> np.ndarray:
    target, source = frame_id_of(color), frame_id_of(depth)
    if target == source:
        return np.eye(4)
    transform = lookup(target, source, stamp_of(depth)) if lookup else None
    if transform is None or not np.isfinite(transform).all():
        raise InputError(
            f"depth is in frame '{source}' but colour in '{target}', "
            f"and TF does not link them; {ALIGN_ADVICE}"
        )
    return transform


def instances_from_message(message: Any) -> Instances:
    return Instances(
        decode_ids(message.ids),
        {item.id: item.category for item in message.instances},
        {item.id: item.score for item in message.instances},
    )
