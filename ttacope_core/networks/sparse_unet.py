"""A Minkowski U-Net (Choy et al., 2019) that owns its weights and leaves the sums to a backend."""

import torch
from torch import Tensor, nn

from ttacope_core.networks.sparse import Voxels

DOWN, UP = (32, 32, 64, 128, 256), (96, 96, 128, 128)  # channels at each level, the finest first


class Convolution(nn.Module):
    """A sparse convolution from level `source` to level `target`, and batch norm."""

    def __init__(self, inputs: int, outputs: int, source: int, target: int) -> None:
        super().__init__()
        self.levels = source, target
        volume = 27 if source == target else 8
        spread = (2 / (volume * outputs)) ** 0.5
        self.kernel = nn.Parameter(torch.randn(volume, inputs, outputs) * spread)
        self.norm = nn.BatchNorm1d(outputs)

    def forward(self, features: Tensor, voxels: Voxels) -> Tensor:
        return self.norm(voxels.convolve(features, self.kernel, *self.levels))


class Stage(nn.Module):
    """A step to another level, and a residual block there, which also takes in any skip."""

    def __init__(self, inputs: int, skipped: int, outputs: int, source: int, target: int) -> None:
        super().__init__()
        self.step = Convolution(inputs, outputs, source, target)
        self.first = Convolution(outputs + skipped, outputs, target, target)
        self.second = Convolution(outputs, outputs, target, target)
        self.shortcut: nn.Module = nn.Identity()
        if skipped:
            projection = nn.Linear(outputs + skipped, outputs, bias=False)
            self.shortcut = nn.Sequential(projection, nn.BatchNorm1d(outputs))

    def forward(self, features: Tensor, voxels: Voxels, *skip: Tensor) -> Tensor:
        features = torch.cat([self.step(features, voxels).relu(), *skip], 1)
        residual = self.second(self.first(features, voxels).relu(), voxels)
        return (residual + self.shortcut(features)).relu()


class SparseUNet(nn.Module):
    """From (V, inputs) to (V, outputs), on the voxels of level 0."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.outputs = UP[0]
        self.stem = Convolution(inputs, DOWN[0], 0, 0)
        levels, below = range(len(UP)), (*UP[1:], DOWN[-1])
        self.down = nn.ModuleList(Stage(DOWN[i], 0, DOWN[i + 1], i, i + 1) for i in levels)
        self.up = nn.ModuleList(Stage(below[i], DOWN[i], UP[i], i + 1, i) for i in levels[::-1])

    def forward(self, features: Tensor, voxels: Voxels) -> Tensor:
        features, skips = self.stem(features, voxels).relu(), []
        for stage in self.down:
            skips.append(features)
            features = stage(features, voxels)
        for stage in self.up:
            features = stage(features, voxels, skips.pop())
        return features
