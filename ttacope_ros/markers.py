"""Boxes, axes and labels for RViz."""

from collections.abc import Iterator, Sequence

import numpy as np
from builtin_interfaces.msg import Duration
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from ttacope_core.geometry.pinhole import CORNERS
from ttacope_core.objects import ObjectPose
from ttacope_core.visualization.drawing import AXIS_COLORS, EDGES, color_of
from ttacope_ros.conversions import to_point, to_pose

LINE_WIDTH, TEXT_HEIGHT = 0.003, 0.025
LIFETIME = Duration(sec=5)  # nothing deletes the last markers if the camera stops
UNSEEN_ALPHA = 0.35


def to_markers(header: Header, objects: Sequence[ObjectPose]) -> MarkerArray:
    """Each array replaces the one before."""
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    for index, item in enumerate(objects):
        for marker in _markers(item):
            marker.header, marker.id, marker.lifetime = header, index, LIFETIME
            markers.append(marker)
    return MarkerArray(markers=markers)


def _markers(item: ObjectPose) -> Iterator[Marker]:
    alpha = 1.0 if item.seen else UNSEEN_ALPHA
    color = _rgba(color_of(item), alpha)

    box = Marker(ns="boxes", type=Marker.LINE_LIST, pose=to_pose(item), color=color)
    box.points = [to_point(corner) for corner in CORNERS[EDGES.ravel()] * item.size]
    box.scale.x = LINE_WIDTH
    yield box

    axes = Marker(ns="axes", type=Marker.LINE_LIST, pose=to_pose(item), color=color)
    axes.scale.x = LINE_WIDTH
    for tip, axis_color in zip(np.diag(item.size * 0.75), AXIS_COLORS, strict=True):
        axes.points += [to_point(np.zeros(3)), to_point(tip)]
        axes.colors += [_rgba(axis_color, alpha)] * 2
    yield axes

    label = Marker(ns="labels", type=Marker.TEXT_VIEW_FACING, text=item.name, color=color)
    above = item.camera_from_object @ [0, 0, item.size[2] * 0.75 + TEXT_HEIGHT, 1]
    label.pose.position, label.scale.z = to_point(above[:3]), TEXT_HEIGHT
    yield label


def _rgba(color: Sequence[int], alpha: float) -> ColorRGBA:
    return ColorRGBA(r=color[0] / 255, g=color[1] / 255, b=color[2] / 255, a=alpha)
