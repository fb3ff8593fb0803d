"""Finds what a ray meets among a scene's placed meshes."""

from typing import Any

import numpy as np
from numba import float32, int32

from ttacope_core.synthesis.kernels import Vector, cross, dot, minus, product, shared, vector

PLACED = np.dtype(
    [
        ("low", "f4", 3),  # its bounds in the world
        ("high", "f4", 3),
        ("root", "i4"),  # -1 ends the scene
        ("position", "f4", 3),
        ("x", "f4", 3),  # the rows of mesh_from_world, scale included
        ("y", "f4", 3),
        ("z", "f4", 3),
        ("scale", "f4", 3),
        ("look", "i4"),
        ("wrap", "f4"),  # the radius that textures wrap round; 0 lays them flat
    ],
    align=True,
)


@shared
def to_mesh(placed: Any, direction: Vector) -> Vector:
    return (
        dot(vector(placed.x), direction),
        dot(vector(placed.y), direction),
        dot(vector(placed.z), direction),
    )


@shared
def _reciprocal(a: Vector) -> Vector:
    one, tiny = float32(1), float32(1e-12)
    return one / (a[0] + tiny), one / (a[1] + tiny), one / (a[2] + tiny)


@shared
def _meets_box(box: Any, origin: Vector, inverse: Vector, far: Any) -> bool:
    a = product(minus(vector(box.low), origin), inverse)
    b = product(minus(vector(box.high), origin), inverse)
    enter = max(max(min(a[0], b[0]), min(a[1], b[1])), max(min(a[2], b[2]), float32(0)))
    leave = min(min(max(a[0], b[0]), max(a[1], b[1])), min(max(a[2], b[2]), far))
    return bool(enter <= leave)


@shared
def meet_triangle(triangle: Any, origin: Vector, direction: Vector) -> Vector:
    """Möller and Trumbore's distance and barycentric coordinates."""
    u, v = vector(triangle.u), vector(triangle.v)
    normal, offset = cross(direction, v), minus(origin, vector(triangle.corner))
    inverse = float32(1) / (dot(u, normal) + float32(1e-25))
    turned = cross(offset, u)
    return dot(v, turned) * inverse, dot(offset, normal) * inverse, dot(direction, turned) * inverse


@shared
def trace(
    scene: Any,
    nodes: Any,
    triangles: Any,
    origin: Vector,
    direction: Vector,
    far: float,
    ignored: int,
    any_hit: bool,
) -> tuple[Any, Any, Any]:
    """The distance in units of `direction`, the placed object (-1 for none) and the triangle."""
    nearest, found, found_triangle = float32(far), int32(-1), int32(0)
    inverse, seam = _reciprocal(direction), float32(-1e-4)
    for index in range(len(scene)):
        placed = scene[index]
        if placed.root < 0:
            break
        if index == ignored or not _meets_box(placed, origin, inverse, nearest):
            continue
        start = to_mesh(placed, minus(origin, vector(placed.position)))
        heading = to_mesh(placed, direction)
        local_inverse = _reciprocal(heading)
        at = placed.root
        end = at + nodes[at].size
        while at < end:
            node = nodes[np.uint32(at)]
            if not _meets_box(node, start, local_inverse, nearest):
                at += node.size
                continue
            at += 1
            for triangle in range(node.first, node.first + node.count):
                distance, u, v = meet_triangle(triangles[np.uint32(triangle)], start, heading)
                if min(min(u, v), float32(1) - u - v) > seam and float32(0) < distance < nearest:
                    nearest, found, found_triangle = distance, int32(index), int32(triangle)
            if any_hit and found >= 0:
                return nearest, found, found_triangle
    return nearest, found, found_triangle
