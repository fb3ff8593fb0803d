"""What is rendered: a fixed number of small coloured discs in the object's frame."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.ndimage import distance_transform_edt
from torch import Tensor

from ttacope_core.compute.batch import Batch

SURFELS, GRID = 2048, 24
# A surfel's columns. MEASURED is 0 where symmetry supplied it.
POSITION, NORMAL, COLOR, MEASURED = slice(0, 3), slice(3, 6), slice(6, 9), slice(9, 10)
SPACING = 1 / 56  # of the box's diagonal, where there are surfels enough
GRID_MARGIN = 0.12  # diagonals
CROP_PER_DIAGONAL, CROP_MARGIN = 1.05, 0.02  # metres


@dataclass(frozen=True, eq=False)
class Shapes(Batch):
    """Lengths are in crop widths, about the body's centre."""

    surfels: Tensor  # (N, 10, SURFELS)
    nearest: Tensor  # (N, GRID**3) int16: the surfel nearest to each cell
    reach: Tensor  # (N, 3) half the extent of that grid
    width: Tensor  # (N,) of a crop that holds the object however it is turned, metres
    spins: Tensor  # (N,) whether turning about z changes nothing

    def take(self, indices: Tensor) -> Tensor:
        """The surfels (N, 10, P) at (N, P)."""
        return self.surfels.gather(2, indices[:, None].expand(-1, self.surfels.shape[1], -1))

    def nearest_to(self, points: Tensor) -> Tensor:
        """The surfels (N, 10, P) nearest to (N, 3, P), to within a cell."""
        cells = ((points / self.reach[..., None] + 1) * (GRID / 2)).clamp(0, GRID - 1).floor()
        x, y, z = cells.unbind(1)
        return self.take(self.nearest.gather(1, ((x * GRID + y) * GRID + z).long()).long())


def shape_of(surfels: np.ndarray, size: np.ndarray, spins: bool) -> Shapes:
    """One shape from any number of surfels (S, 10) in metres. Earlier ones are preferred."""
    diagonal = float(np.linalg.norm(size))
    spacing = diagonal * SPACING
    while len(kept := thinned(surfels, spacing)) > SURFELS:
        spacing *= 1.03 * (len(kept) / SURFELS) ** 0.5
    width = diagonal * CROP_PER_DIAGONAL + CROP_MARGIN
    reach = np.abs(kept[:, POSITION]).max(0) + GRID_MARGIN * diagonal
    nearest = _nearest_in_grid(kept[:, POSITION], reach)
    kept = kept[np.arange(SURFELS) % len(kept)]
    kept[:, POSITION] /= width
    return Shapes(
        torch.tensor(kept.T[None].copy(), dtype=torch.float32),
        torch.tensor(nearest.reshape(1, -1)),
        torch.tensor(reach[None] / width, dtype=torch.float32),
        torch.tensor([width], dtype=torch.float32),
        torch.tensor([spins]),
    )


def thinned(rows: np.ndarray, spacing: float) -> np.ndarray:
    """The first row in each cube of this side, in their order."""
    cells = np.floor(rows[:, POSITION] / spacing).astype(np.int64)
    return rows[np.sort(np.unique(cells @ (1 << 40, 1 << 20, 1), return_index=True)[1])]


def _nearest_in_grid(points: np.ndarray, reach: np.ndarray) -> np.ndarray:
    owner = np.full((GRID,) * 3, -1, np.int16)
    cells = ((points / reach + 1) * (GRID / 2)).astype(int)
    owner[tuple(cells[::-1].T)] = np.arange(len(points))[::-1]
    source = distance_transform_edt(owner < 0, reach, return_distances=False, return_indices=True)
    return owner[tuple(source)]
