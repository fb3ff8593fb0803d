"""Triangle meshes and the few solids that every procedural shape is made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike

CREASE_COSINE = 0.72  # faces that meet more sharply keep their own normals


class Finish(IntEnum):
    """What a part is made of. Each placed object draws one material per finish."""

    PAINT = 0
    HANDLE = 1
    ACCENT = 2
    PRINT = 3
    METAL = 4
    DARK = 5
    SCREEN = 6
    KEYS = 7
    CERAMIC = 8
    GLASS = 9
    SKIN = 10
    CLOTH = 11
    SURFACE = 12
    ROOM = 13
    CASING = 14
    PAPER = 15
    FOIL = 16  # printed metal, which can leave a depth camera blind


@dataclass(frozen=True, eq=False)
class Mesh:
    corners: np.ndarray  # (T, 3, 3)
    normals: np.ndarray  # (T, 3, 3); either side may be outward
    finishes: np.ndarray  # (T,)

    def at(self, x: float = 0, y: float = 0, z: float = 0) -> "Mesh":
        return Mesh(self.corners + np.array([x, y, z]), self.normals, self.finishes)

    def turned(self, axis: str, degrees: float) -> "Mesh":
        rotation = turn(axis, np.radians(degrees)).T
        return Mesh(self.corners @ rotation, self.normals @ rotation, self.finishes)

    def scaled(self, factors: ArrayLike) -> "Mesh":
        factors = np.asarray(factors, dtype=float)
        return Mesh(self.corners * factors, self.normals / factors, self.finishes)

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        points = self.corners.reshape(-1, 3).T.copy()
        return points.min(1), points.max(1)


def turn(axis: str, radians: float) -> np.ndarray:
    i, j = {"x": (1, 2), "y": (2, 0), "z": (0, 1)}[axis]
    rotation = np.eye(3)
    rotation[i, i] = rotation[j, j] = np.cos(radians)
    rotation[j, i] = np.sin(radians)
    rotation[i, j] = -rotation[j, i]
    return rotation


def joined(parts: Sequence[Mesh]) -> Mesh:
    return Mesh(
        np.concatenate([part.corners for part in parts]),
        np.concatenate([part.normals for part in parts]),
        np.concatenate([part.finishes for part in parts]),
    )


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None] + 1e-20)


def surface(grid: np.ndarray, finish: Finish | Sequence[Finish], closed: bool = True) -> Mesh:
    """Skins rows of points (R, C, 3), which are rings if `closed`; a finish per band, or one."""
    if closed:
        grid = np.concatenate([grid, grid[:, :1]], 1)
    quads = np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]], 2)
    faces = _unit(np.cross(quads[:, :, 2] - quads[:, :, 0], quads[:, :, 3] - quads[:, :, 1]))
    rows, columns = (np.arange(count) for count in faces.shape[:2])
    normals = np.repeat(faces[:, :, None], 4, 2)
    for step, row_corners, column_corners in ((-1, [0, 1], [0, 3]), (1, [2, 3], [1, 2])):
        above = faces.take(rows + step, 0, mode="clip")
        beside = faces.take(columns + step, 1, mode="wrap" if closed else "clip")
        for other, touching in ((above, row_corners), (beside, column_corners)):
            smooth = np.einsum("...i,...i", faces, other)[..., None] > CREASE_COSINE
            normals[:, :, touching] += np.where(smooth, other - faces, 0)[:, :, None] / 2
    halves = [0, 1, 2, 0, 2, 3]
    corners, normals = (x[:, :, halves].reshape(-1, 3, 3) for x in (quads, normals))
    finishes = np.repeat(np.broadcast_to(finish, len(rows)), 2 * len(columns)).astype(np.uint8)
    edges = corners - corners[:, [1, 2, 0]]
    solid = np.einsum("...i,...i", edges, edges).min(1) > 1e-14
    return Mesh(corners[solid], normals[solid], finishes[solid])


def lathe(
    profile: ArrayLike,
    finish: Finish | Sequence[Finish],
    oval: ArrayLike = 1.0,
    squareness: ArrayLike = 2.0,
    segments: int = 24,
) -> Mesh:
    """Turns (radius, z) points about z. `oval` is y over x; `squareness` a superellipse's power."""
    radius, z = np.asarray(profile, dtype=float).T[:, :, None]
    angle = np.linspace(0, 2 * np.pi, segments, endpoint=False)
    power = np.reshape(squareness, (-1, 1))
    cos, sin = np.cos(angle), np.sin(angle)
    radius = radius / (np.abs(cos) ** power + np.abs(sin) ** power) ** (1 / power)
    x, y = radius * cos, radius * sin * np.reshape(oval, (-1, 1))
    return surface(np.stack(np.broadcast_arrays(x, y, z), -1), finish)


def cylinder(radius: float, height: float, finish: Finish, segments: int = 14) -> Mesh:
    """Standing on the origin."""
    profile = [(0, 0), (radius, 0), (radius, height), (0, height)]
    return lathe(profile, finish, segments=segments)


def ball(radii: ArrayLike, finish: Finish, segments: int = 12) -> Mesh:
    angle = np.linspace(0, np.pi, segments // 2 + 2)
    profile = np.stack([np.sin(angle), -np.cos(angle)], 1)
    return lathe(profile, finish, segments=segments).scaled(radii)


def box(size: ArrayLike, finish: Finish, rounding: float = 0.0) -> Mesh:
    """Centred on the origin, with these full sides."""
    half = np.asarray(size, dtype=float) / 2
    signs = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])
    if rounding <= 0:
        ring = np.pad(signs, ((0, 0), (0, 1)))
        grid = [ring * reach + (0, 0, z) for reach, z in ((0, -1), (1, -1), (1, 1), (0, 1))]
        return surface(np.array(grid) * half, finish)
    corner = min(rounding, half[:2].min() * 0.95)
    edge = min(corner, half[2] * 0.9)
    angle = (np.arange(4)[:, None] + np.array([0, 0.08, 0.5, 0.92, 1])).ravel() * np.pi / 2
    outward = np.stack([np.cos(angle), np.sin(angle)], 1)
    middles = np.repeat(signs, 5, 0) * (half[:2] - corner)
    inset, drop = edge * np.array([[1, 0.85, 0.3, 0.01, 0], [0, 0.01, 0.3, 0.85, 1]])
    rings = np.concatenate([[middles * 0], middles + outward * (corner - inset)[:, None, None]])
    heights = np.broadcast_to(np.r_[-half[2], drop - half[2]][:, None, None], (6, 20, 1))
    lower = np.concatenate([rings, heights], 2)
    return surface(np.concatenate([lower, lower[::-1] * (1, 1, -1)]), finish)


def tube(
    path: ArrayLike, radius: ArrayLike, finish: Finish, width: float = 1.0, segments: int = 7
) -> Mesh:
    """A capped tube along points (N, 3); `width` widens it across the plane it bends in."""
    path = np.asarray(path, dtype=float)
    along = _unit(np.gradient(path, axis=0))
    flattest = np.linalg.svd(along, full_matrices=True)[2][2]
    inward = _unit(np.cross(along, flattest))
    across = np.cross(inward, along) * width
    angle = np.linspace(0, 2 * np.pi, segments, endpoint=False)[:, None]
    radii = np.broadcast_to(radius, len(path))[:, None, None]
    rings = path[:, None] + radii * (
        np.cos(angle) * inward[:, None] + np.sin(angle) * across[:, None]
    )
    start, end = (
        np.broadcast_to(path[i] + sign * along[i] * radii[i, 0] * 0.6, (1, segments, 3))
        for i, sign in ((0, -1), (-1, 1))
    )
    return surface(np.concatenate([start, rings, end]), finish)
