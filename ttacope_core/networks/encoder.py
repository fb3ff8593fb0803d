"""The convolutional trunk of both networks."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.models.resnet import BasicBlock


def downsampling_block(inputs: int, outputs: int) -> BasicBlock:
    shortcut = nn.Sequential(nn.Conv2d(inputs, outputs, 1, 2, bias=False), nn.BatchNorm2d(outputs))
    return BasicBlock(inputs, outputs, 2, shortcut)


class Encoder(nn.Module):
    """ResNet-18 up to stride 16, with a second stem for the channels that follow the colour."""

    def __init__(self, geometry_channels: int) -> None:
        super().__init__()
        self.color_stem = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
        self.geometry_stem = nn.Conv2d(geometry_channels, 64, 5, 2, 2, bias=False)
        self.norm = nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(BasicBlock(64, 64), BasicBlock(64, 64))
        self.layer2 = nn.Sequential(downsampling_block(64, 128), BasicBlock(128, 128))
        self.layer3 = nn.Sequential(downsampling_block(128, 256), BasicBlock(256, 256))

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Features at strides 4, 8 and 16."""
        color, geometry = (
            part.contiguous(memory_format=torch.channels_last)
            for part in (image[:, :3], image[:, 3:])
        )
        stem = self.norm(self.color_stem(color).add_(self.geometry_stem(geometry)))
        stride4 = self.layer1(F.max_pool2d(stem, 3, 2, 1).relu())
        stride8 = self.layer2(stride4)
        return stride4, stride8, self.layer3(stride8)
