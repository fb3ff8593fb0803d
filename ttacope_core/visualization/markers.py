"""Boxes, axes and labels for a 3D viewer, in the terms of visualization_msgs/Marker."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ttacope_core.geometry.pinhole import CORNERS
from ttacope_core.geometry.poses import transform_points
from ttacope_core.objects import ObjectPose
from ttacope_core.visualization.drawing import AXIS_COLORS, EDGES, Color, color_of

LINE_LIST, TEXT_VIEW_FACING, DELETE_ALL = 5, 9, 3  # the message's constants
LINE_WIDTH, TEXT_HEIGHT = 0.003, 0.025
UNSEEN_ALPHA = 0.35

Rgba = tuple[float, float, float, float]


@dataclass(frozen=True, eq=False)
class Marker:
    ns: str
    id: int
    type: int
    position: np.ndarray
    orientation: np.ndarray
    scale: np.ndarray
    color: Rgba
    points: Sequence[np.ndarray] = ()
    colors: Sequence[Rgba] = ()
    text: str = ""


def markers_of(objects: Sequence[ObjectPose]) -> Iterator[Marker]:
    for index, item in enumerate(objects):
        color, scale = _rgba(color_of(item), item), np.array([LINE_WIDTH, 0, 0])
        pose = item.position, item.orientation
        yield Marker(
            "boxes", index, LINE_LIST, *pose, scale, color, list(CORNERS[EDGES.ravel()] * item.size)
        )
        axes = [end for tip in np.diag(item.size * 0.75) for end in (np.zeros(3), tip)]
        colors = [_rgba(axis_color, item) for axis_color in AXIS_COLORS for _ in range(2)]
        yield Marker("axes", index, LINE_LIST, *pose, scale, color, axes, colors)

        height = item.size[2] * 0.75 + TEXT_HEIGHT
        above = transform_points(np.array([0, 0, height]), item.camera_from_object)
        pose, scale = (above, np.array([0, 0, 0, 1.0])), np.array([0, 0, TEXT_HEIGHT])
        yield Marker("labels", index, TEXT_VIEW_FACING, *pose, scale, color, text=item.name)


def _rgba(color: Color, item: ObjectPose) -> Rgba:
    return color[0] / 255, color[1] / 255, color[2] / 255, 1.0 if item.seen else UNSEEN_ALPHA
