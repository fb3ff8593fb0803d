"""Labelled images, as both synthetic scenes and data sets on disk supply them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ttacope_core.compute.batch import Batch
from ttacope_core.geometry.images import Images

NOT_A_TARGET, UNSURE = 0, -1  # a target's class is its category's index plus one
SCENE_SIZE = (288, 384)
WRONG_HINTS = (
    0.3  # so that the pose network checks the segmenter's category instead of repeating it
)


@dataclass(frozen=True, eq=False)
class Truth(Batch):
    """One object, in the camera's frame."""

    rotation: Tensor  # (B, 3, 3)
    position: Tensor  # (B, 3)
    size: Tensor  # (B, 3)
    label: Tensor  # (B,) its class
    symmetry: Tensor  # (B,) index into SYMMETRIES
    hint: Tensor  # (B,) the category that the network is told, not always rightly


@dataclass(frozen=True, eq=False)
class Closeups(Batch):
    """For the pose network: one object in each image."""

    images: Images
    visible: Tensor  # (B, H, W) its pixels in the colour image
    measured: Tensor  # (B, H, W) the pixels whose depth is on it
    others: Tensor  # (B, H, W) pixels of other things that a poor mask might take in
    truth: Truth


@dataclass(frozen=True, eq=False)
class Scenes(Batch):
    """For the segmenter."""

    images: Images
    ids: Tensor  # (B, H, W) int64 columns of `labels`
    labels: Tensor  # (B, M) each thing's class
    min_pixels: Tensor  # (B, M): a target with fewer is too hidden to count either way


def boxes_and_areas(ids: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The box (B, count, 4) and pixel count of each id. An absent id's box is one pixel."""
    low, high = [], []
    for image in (ids, ids.mT):
        length = image.shape[2]
        lines = torch.zeros(len(ids), count, length, device=ids.device)
        lines.scatter_add_(1, image, lines.new_ones(()).expand(image.shape))
        places = torch.arange(length, device=ids.device)
        low.append(torch.where(lines > 0, places, length - 1).amin(2))
        high.append(torch.where(lines > 0, places, 0).amax(2).maximum(low[-1]) + 1)
    return torch.stack([*low, *high], 2).float(), lines.sum(2)
