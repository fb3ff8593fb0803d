"""Boxes, axes and labels for RViz."""

from collections.abc import Sequence

from builtin_interfaces.msg import Duration
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from ttacope_core.objects import ObjectPose
from ttacope_core.visualization.markers import DELETE_ALL, Rgba, markers_of
from ttacope_ros.conversions import to_point, to_pose, to_vector

LIFETIME = Duration(sec=5)  # nothing deletes the last markers if the camera stops


def to_markers(header: Header, objects: Sequence[ObjectPose]) -> MarkerArray:
    """Each array replaces the one before."""
    markers = [
        Marker(
            header=header,
            ns=one.ns,
            id=one.id,
            type=one.type,
            pose=to_pose(one.position, one.orientation),
            scale=to_vector(one.scale),
            color=_color(one.color),
            lifetime=LIFETIME,
            points=[to_point(point) for point in one.points],
            colors=[_color(color) for color in one.colors],
            text=one.text,
        )
        for one in markers_of(objects)
    ]
    return MarkerArray(markers=[Marker(header=header, action=DELETE_ALL), *markers])


def _color(color: Rgba) -> ColorRGBA:
    return ColorRGBA(**dict(zip("rgba", color, strict=True)))
