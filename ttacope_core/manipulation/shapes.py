"""The solids that stand for an object in a motion planner. Lengths are metres, in its frame."""

from dataclasses import dataclass

import numpy as np

from ttacope_core.geometry.symmetry import handle_offset
from ttacope_core.objects import ObjectPose

# The outside of each open vessel from its foot to its rim, in shares of its radius and height.
PROFILES = {
    "bowl": ((0.6, 0.0), (0.9, 0.45), (1.0, 1.0)),
    "mug": ((1.0, 0.0), (1.0, 1.0)),
    "plate": ((0.7, 0.0), (1.0, 1.0)),
}
WALL, HANDLE_WIDTH = 0.004, 0.02
SEGMENTS = 24


@dataclass(frozen=True, eq=False)
class Box:
    centre: np.ndarray  # (3,)
    size: np.ndarray  # (3,)


@dataclass(frozen=True)
class Cylinder:
    """Centred on the origin, along z."""

    radius: float
    height: float


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices: np.ndarray  # (V, 3)
    triangles: np.ndarray  # (T, 3) indices, anticlockwise from outside


Shape = Box | Cylinder | Mesh


def collision_shapes(item: ObjectPose) -> list[Shape]:
    """A hollow mesh for a vessel, so that a finger fits inside; else a cylinder or the box."""
    if item.category not in PROFILES:
        if item.symmetry == "continuous":
            return [Cylinder(float(item.size[:2].max() / 2), float(item.size[2]))]
        return [Box(np.zeros(3), item.size)]
    shapes: list[Shape] = [_shell(item)]
    if overhang := -2 * body_centre(item)[0]:
        centre = np.array([(item.size[0] - overhang) / 2, 0, 0])
        shapes.append(Box(centre, np.array([overhang, HANDLE_WIDTH, item.size[2]])))
    return shapes


def body_centre(item: ObjectPose) -> np.ndarray:
    return np.array([-handle_offset(item.size) * item.has_handle, 0, 0])


def wall_profile(item: ObjectPose) -> np.ndarray:
    """(N, 2): the radius and z of a vessel's outside, from its foot to its rim."""
    _, diameter, height = item.size
    return np.array(PROFILES[item.category]) * (diameter / 2, height) - (0, height / 2)


def _shell(item: ObjectPose) -> Mesh:
    outside = wall_profile(item)
    wall = min(WALL, item.size.min() / 4)
    inside = np.maximum(outside[::-1] - (wall, 0), (0, outside[0, 1] + wall))
    radii, heights = np.r_[outside, inside].T[..., None]
    angles = np.linspace(0, 2 * np.pi, SEGMENTS, endpoint=False)
    rings = np.stack(
        np.broadcast_arrays(radii * np.cos(angles), radii * np.sin(angles), heights), 2
    )
    poles = [[0, 0, outside[0, 1]], [0, 0, inside[-1, 1]]]
    vertices = np.r_[rings.reshape(-1, 3), poles]

    own = np.arange(len(vertices) - 2).reshape(-1, SEGMENTS)
    after = np.roll(own, -1, 1)
    under, floor = (np.full(SEGMENTS, len(vertices) - back) for back in (2, 1))
    corners = [
        (own[:-1], after[:-1], after[1:]),
        (own[:-1], after[1:], own[1:]),
        (under, after[0], own[0]),
        (floor, own[-1], after[-1]),
    ]
    triangles = np.concatenate([np.stack(three, -1).reshape(-1, 3) for three in corners])
    return Mesh(vertices + body_centre(item), triangles)
