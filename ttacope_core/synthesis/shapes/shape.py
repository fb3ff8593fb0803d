"""A mesh with the facts that labels and layouts need."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ttacope_core.geometry.symmetry import Symmetry
from ttacope_core.synthesis.mesh import Mesh, joined


@dataclass(frozen=True, eq=False)
class Traits:
    size: np.ndarray  # (3,) of the tight box, which is centred on the origin
    origin: np.ndarray  # (3,) where the point that the shape was drawn around now lies
    symmetry: Symmetry = "none"
    reversible: bool = False  # looks the same upside down
    cuboid: bool = False  # any face can be its top
    turned: bool = False  # textures wrap round z instead of lying on the sides of a box
    grip: float = 0.0  # for a hand: the radius it is closed to


@dataclass(frozen=True, eq=False)
class Shape:
    mesh: Mesh
    traits: Traits


def shape(
    parts: Sequence[Mesh],
    symmetry: Symmetry = "none",
    *,
    reversible: bool = False,
    cuboid: bool = False,
    turned: bool = False,
    grip: float = 0.0,
) -> Shape:
    mesh = joined(parts)
    low, high = mesh.bounds()
    origin = -(low + high) / 2
    traits = Traits(high - low, origin, symmetry, reversible, cuboid, turned, grip)
    return Shape(mesh.at(*origin), traits)
