"""A category from a folder of the user's meshes."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ttacope_core.errors import InputError
from ttacope_core.geometry.symmetry import Symmetry
from ttacope_core.io.mesh_file import read_mesh
from ttacope_core.networks.spec import Category, own_category
from ttacope_core.synthesis.mesh import CREASE_COSINE, Finish, Mesh
from ttacope_core.synthesis.rng import Rng
from ttacope_core.synthesis.shapes.catalogue import Kind
from ttacope_core.synthesis.shapes.shape import Shape, shape

SUFFIXES = (".glb", ".gltf", ".obj", ".off", ".ply", ".stl")
MAX_FACES = 50_000
DIAGONALS = (0.04, 0.8)  # metres: what fits on the scenes' tables
FINISHES = (Finish.PAINT, Finish.PAINT, Finish.PRINT, Finish.CERAMIC, Finish.METAL, Finish.DARK)


@dataclass(frozen=True, eq=False)
class _Variations:
    meshes: tuple[Mesh, ...]
    symmetry: Symmetry
    diagonals: tuple[float, float] | None

    def __call__(self, rng: Rng) -> Shape:
        """One of the meshes, a little stretched, in two finishes that meet at a random height."""
        mesh = rng.choice(self.meshes)
        stretch = rng.vector(0.92, 1.08)
        if self.symmetry == "continuous":
            stretch[1] = stretch[0]
        if self.diagonals:
            stretch *= rng.log(*self.diagonals) / _diagonal(mesh)
        height = mesh.corners[:, 0, 2]
        upper = height > rng(height.min(), 2 * height.max() - height.min())
        finishes = np.where(upper, rng.choice(FINISHES), rng.choice(FINISHES))
        varied = Mesh(mesh.corners, mesh.normals, finishes).scaled(stretch)
        return shape([varied], self.symmetry, turned=self.symmetry == "continuous")


def mesh_kind(
    name: str,
    folder: Path,
    symmetry: Symmetry,
    up: str = "z",
    diagonals: tuple[float, float] | None = None,
) -> Kind:
    """Meshes are in metres, unless `diagonals` gives the range of sizes to scale them to."""
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)
    if not paths:
        raise InputError(f"{folder} holds no meshes ({', '.join(SUFFIXES)})")
    meshes = tuple(_read(path, up, symmetry) for path in paths)
    sizes = diagonals or [_diagonal(mesh) for mesh in meshes]
    for origin, size in zip(["--diagonal"] * 2 if diagonals else paths, sizes, strict=True):
        if not DIAGONALS[0] <= size <= DIAGONALS[1]:
            raise InputError(
                f"{origin}: a box diagonal of {size:.3g} is not {DIAGONALS[0]} to {DIAGONALS[1]} "
                "metres; give meshes in metres, or their real sizes with --diagonal MIN MAX"
            )
    return own_kind(own_category(name, [symmetry], sizes), _Variations(meshes, symmetry, diagonals))


def own_kind(category: Category, make: Callable[[Rng], Shape]) -> Kind:
    return Kind(category.name, make, 2.5, category, {"upright": 8, "lying": 1.5})


def _diagonal(mesh: Mesh) -> float:
    low, high = mesh.bounds()
    return float(np.linalg.norm(high - low))


def _read(path: Path, up: str, symmetry: Symmetry) -> Mesh:
    loaded = read_mesh(path, MAX_FACES)
    flat, smooth = loaded.face_normals[:, None], loaded.vertex_normals[loaded.faces]
    normals = np.where(
        (flat * smooth).sum(2, keepdims=True) > (1 + CREASE_COSINE) / 2, smooth, flat
    )
    mesh = Mesh(np.array(loaded.triangles), normals, np.zeros(len(normals), np.uint8))
    mesh = mesh.turned("x", 90) if up == "y" else mesh
    low, high = mesh.bounds()
    long_side_is_y = high[1] - low[1] > high[0] - low[0]
    return mesh.turned("z", 90) if symmetry == "half_turn" and long_side_is_y else mesh
