"""What one look at an object shows of its surface."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from ttacope_core.refinement.surfels import SPACING, thinned

NEIGHBOURS = 12


@dataclass(frozen=True, eq=False)
class Sighting:
    """In the object's frame, about its body's centre."""

    points: np.ndarray  # (P, 3) metres
    colors: np.ndarray  # (P, 3) RGB in 0..1
    eye: np.ndarray  # (3,) metres: where the camera was
    size: np.ndarray  # (3,) metres
    spins: bool  # whether the frame's turn about z is arbitrary

    @cached_property
    def surfels(self) -> np.ndarray:
        """(S, 10). Worked out on demand, since most tracks are never missed."""
        spacing = float(np.linalg.norm(self.size)) * SPACING
        points, colors = np.hsplit(thinned(np.hstack([self.points, self.colors]), spacing), 2)
        ranks = list(range(1, min(NEIGHBOURS, len(points)) + 1))
        patches = points[KDTree(points).query(points, ranks)[1]]
        patches = patches - patches.mean(1, keepdims=True)
        normals = np.linalg.eigh(patches.swapaxes(1, 2) @ patches)[1][..., 0]
        normals *= np.where((normals * (self.eye - points)).sum(1, keepdims=True) < 0, -1, 1)
        return np.hstack([points, normals, colors, np.ones((len(points), 1))])
