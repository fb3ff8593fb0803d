"""What an ideal camera sees at one pixel: light, depth, and what the sensors' faults depend on."""

import math
from typing import Any

import numpy as np
from numba import float32

from ttacope_core.synthesis.kernels import (
    Vector,
    along,
    clamp,
    dot,
    grey,
    minus,
    mix,
    product,
    shared,
    times,
    unit,
    vector,
)
from ttacope_core.synthesis.mesh import Finish
from ttacope_core.synthesis.rays import meet_triangle, to_mesh, trace
from ttacope_core.synthesis.textures import FAMILIES, SIDE

# Layers 0 to 2 are linear red, green and blue.
DEPTH, KEY_SHARE, SHADOW, ECHO, ECHO_DEPTH, LAYERS = range(3, 9)
FINISHES = len(Finish)  # an id is placed object * FINISHES + finish, or -1
FAR, SHADOW_REACH = 12.0, 0.6
PICTURES, FAMILY_COUNT = FAMILIES.index("picture"), len(FAMILIES)
OPAQUE_TO_INFRARED = 0.55  # clearer materials show the depth camera what is behind them


@shared
def _mirrored(index: int) -> int:
    index = index & (2 * SIDE - 1)
    return min(index, 2 * SIDE - 1 - index)


@shared
def _texel(texture: Any, u: float, v: float) -> Vector:
    x, y = float32(u * SIDE), float32(v * SIDE)
    left, top = math.floor(x), math.floor(y)
    total = grey(0)
    for corner in range(4):
        column, row = left + (corner & 1), top + (corner >> 1)
        weight = (1 - abs(x - column)) * (1 - abs(y - row))
        rgb = texture[_mirrored(int(row)), _mirrored(int(column))]
        total = along(total, (float32(rgb[0]), float32(rgb[1]), float32(rgb[2])), weight / 255)
    return total


@shared
def _albedo(material: Any, textures: Any, point: Vector, normal: Vector, wrap: float) -> Vector:
    """Linear reflectance at a point given in metres along the object's own axes."""
    if abs(normal[2]) > 0.8:
        u, v = point[1], point[0]
    elif wrap > 0:
        u, v = float32(math.atan2(point[1], point[0]) * wrap), -point[2]
    else:
        u, v = point[1] if abs(normal[0]) > abs(normal[1]) else point[0], -point[2]
    texel = _texel(
        textures[material.texture],
        u * material.repeat + material.offset[0],
        v * material.repeat + material.offset[1],
    )
    color = product(vector(material.color), mix(grey(1), times(texel, 2), material.grained))
    color = mix(color, texel, material.pasted)
    return product(color, color)


@shared
def _light(
    view: Any, material: Any, textures: Any, albedo: Vector, normal: Vector, ray: Vector
) -> tuple[Vector, Any]:
    """Linear colour without shadows, and the share of it that the key light gives."""
    key, fill = vector(view.key), vector(view.fill)
    direct = max(dot(normal, key), float32(0))
    diffuse = view.ambient * (0.75 + 0.25 * normal[2]) + max(dot(normal, fill), float32(0)) + direct
    facing = -dot(normal, ray)
    bounce = along(ray, normal, 2 * facing)
    per_family = len(textures) // FAMILY_COUNT
    picture = textures[PICTURES * per_family + view.surroundings % per_family]
    seen = _texel(picture, 0.5 + 0.3 * bounce[0] + 0.2 * bounce[1], 0.5 - 0.45 * bounce[2])
    seen = mix(grey(0.35), times(product(seen, seen), 1.4), material.gloss)
    sharpness = float32(6 + 250 * material.gloss**3)
    highlight = max(dot(bounce, unit(key)), float32(1e-3)) ** sharpness
    highlight += 0.5 * max(dot(bounce, unit(fill)), float32(1e-3)) ** sharpness
    seen = along(seen, grey(highlight), 1 + sharpness * 0.12)
    fresnel = material.gloss * (0.045 + 0.35 * (1 - facing) ** 4)
    color = mix(times(albedo, diffuse), product(albedo, seen), material.metal)
    color = along(along(color, seen, fresnel), albedo, material.glow)
    return color, float32(direct / (diffuse + 2 * material.glow) * (1 - 0.6 * material.metal))


@shared
def shade_pixel(image: int, row: int, column: int, arguments: Any) -> None:
    views, scenes, nodes, triangles, faces, materials, textures, layers, ids = arguments
    view = views[image]
    scene, eye, out = scenes[view.scene], vector(view.eye), layers[image]
    ray = along(
        vector(view.forward), vector(view.right), (column + 0.5 - view.centre[0]) / view.focal
    )
    ray = along(ray, vector(view.down), (row + 0.5 - view.centre[1]) / view.focal)
    heading = unit(ray)
    color, through, ignored, answered = grey(0), grey(1), -1, False
    for layer in range(DEPTH, LAYERS):
        out[layer, row, column] = 0
    ids[image, row, column] = -1
    for behind in range(2):  # the second pass looks through a clear object
        depth, index, triangle = trace(scene, nodes, triangles, eye, ray, FAR, ignored, False)
        if index < 0:
            break
        placed, face = scene[index], faces[triangle]
        material = materials[placed.look % len(materials), face.finish]
        start, course = to_mesh(placed, minus(eye, vector(placed.position))), to_mesh(placed, ray)
        _, u, v = meet_triangle(triangles[triangle], start, course)
        own = unit(
            along(along(times(vector(face.a), 1 - u - v), vector(face.b), u), vector(face.c), v)
        )
        normal = times(vector(placed.x), own[0])
        normal = unit(along(along(normal, vector(placed.y), own[1]), vector(placed.z), own[2]))
        normal = times(normal, -1 if dot(normal, ray) > 0 else 1)
        local = product(along(start, course, depth), vector(placed.scale))
        albedo = _albedo(material, textures, local, own, placed.wrap)
        lit, key_share = _light(view, material, textures, albedo, normal, heading)
        facing = -dot(normal, heading)
        clear = float32(0) if behind else material.clear * math.sqrt(facing)
        color = along(color, product(lit, through), 1 - clear)

        point = along(along(eye, ray, depth), normal, 0.001)
        if not behind:
            out[DEPTH, row, column], out[KEY_SHARE, row, column] = depth, key_share
            ids[image, row, column] = index * FINISHES + face.finish
            key = unit(vector(view.key))
            blocker = trace(scene, nodes, triangles, point, key, SHADOW_REACH, -1, True)[1]
            out[SHADOW, row, column] = blocker >= 0
        if not answered and (behind or material.clear < OPAQUE_TO_INFRARED):
            projector = minus(along(eye, vector(view.right), view.baseline), point)
            hidden = trace(scene, nodes, triangles, point, projector, 0.9, ignored, True)[1] >= 0
            echo = material.echo * facing ** float32(0.6 + material.gloss) * (1 - material.clear)
            echo *= 0.15 if behind else 1
            out[ECHO, row, column] = 0 if hidden else clamp(echo, 1e-3, 2)
            out[ECHO_DEPTH, row, column], answered = depth, True
        if clear <= 0:
            break
        through, ignored = times(mix(albedo, grey(1), 0.3), clear), index
    out[0, row, column], out[1, row, column], out[2, row, column] = color


@shared
def shade_rows(shape: tuple[int, int, int], first: int, step: int, arguments: Any) -> None:
    for image, row, column in np.ndindex(shape):
        if row % step == first:
            shade_pixel(image, row, column, arguments)
