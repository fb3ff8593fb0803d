"""Convolutions on occupied voxels only, in plain PyTorch.

A level's voxels are twice as wide as those of the level before. Features are (V, C), a row per
voxel. A kernel is (side ** 3, inputs, outputs) with x varying fastest, as in MinkowskiEngine.
"""

from abc import ABC, abstractmethod

import torch
import torch.nn.functional as F
from torch import Tensor

LEVELS = 5
AXIS_BITS = 14  # of a voxel's key; at 5 cm they span 800 m


class Voxels(ABC):
    """One batch's occupied voxels at every level. Rows at level 0 are those of `cells`."""

    @abstractmethod
    def __init__(self, cells: Tensor) -> None:
        """`cells` (V, 4) are distinct integer rows: the object's index, then x, y and z."""

    @abstractmethod
    def convolve(self, features: Tensor, kernel: Tensor, source: int, target: int) -> Tensor:
        """From one level's rows to another's.

        Within a level the kernel's side is 3. To the next level it is 2, with stride 2, and the
        way back is that convolution transposed.
        """


class TorchVoxels(Voxels):
    """Each convolution looks up every output's inputs in a table, and is one matrix product."""

    def __init__(self, cells: Tensor) -> None:
        self._tables: dict[tuple[int, int], Tensor] = {}
        around, within = (_offsets(steps, cells.device) for steps in ([-1, 0, 1], [0, 1]))
        halving = cells.new_tensor([1, 2, 2, 2])
        for level in range(LEVELS):
            self._tables[level, level] = _rows_of(cells[:, None] + around, cells)
            if level + 1 < LEVELS:
                coarse, parent = (cells // halving).unique(dim=0, return_inverse=True)
                self._tables[level, level + 1] = _rows_of(
                    (coarse * halving)[:, None] + within, cells
                )
                is_place = ((cells % halving)[:, None] == within).all(2)
                self._tables[level + 1, level] = torch.where(is_place, parent[:, None], len(coarse))
                cells = coarse

    def convolve(self, features: Tensor, kernel: Tensor, source: int, target: int) -> Tensor:
        table = self._tables[source, target]
        gathered = F.pad(features, (0, 0, 0, 1)).index_select(0, table.flatten())
        return gathered.view(len(table), -1) @ kernel.flatten(0, 1)


def _offsets(steps: list[int], device: torch.device) -> Tensor:
    return torch.tensor([[0, x, y, z] for z in steps for y in steps for x in steps], device=device)


def _rows_of(wanted: Tensor, cells: Tensor) -> Tensor:
    """The row in `cells` (V, 4) of each of `wanted` (..., 4), or V where there is none."""
    places = cells.new_tensor([1 << AXIS_BITS * power for power in (3, 2, 1, 0)])
    keys, order = (cells * places).sum(-1).sort()
    sought = (wanted * places).sum(-1)
    nearest = torch.searchsorted(keys, sought).clamp(max=len(keys) - 1)
    return torch.where(keys[nearest] == sought, order[nearest], len(keys))
